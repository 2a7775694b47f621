#include "cache/stream/content.h"

#include "cache/stream/small.h"

/* Decoded at a time: long enough to amortise a decoder's call, and short enough for the CPU's cache. */
constexpr size_t BATCH = 4 * PFS_CHUNK;
/* The first bytes of any stream stay in memory, as sparse spill blocks would waste their budget. */
constexpr uint64_t ALWAYS_IN_MEMORY = 1 << 20;
/* A span is long if its chunks cost more to decode again than to fetch from a disk. */
constexpr uint64_t LONG_SPAN = 8 << 20;

/* What a reader waits for. A prefetch has no buffer. */
typedef struct {
    uint8_t *buffer;
    uint64_t start, end;
    bool to_disk;
} Want;

static bool
spill(PfsStream *self, const uint8_t *data, size_t size, uint64_t offset, const uint32_t *checksums,
      bool keep_own)
{
    if (self->secret || offset < ALWAYS_IN_MEMORY)
        return false;
    self->spilled = true;
    return pfs_spill_put(self->cache->spill, self->owner, data, size, offset, checksums, keep_own);
}

void
pfs_stream_keep_scanned(PfsStream *self, const PfsScanOutput *output)
{
    PfsCache *cache = self->cache;
    const PfsCacheOptions *options = &cache->options;
    if (output->offset + output->size <= PFS_SMALL_STREAM) {
        pfs_small_stream_keep(self, output->data, output->size);
        return;
    }
    /* Each thread may be scanning, and none should push out what the others keep. */
    uint64_t share = options->memory / 2 / MAX(options->decode.threads, 2);
    /* From seek points, the workers decode a quick format again sooner than the disk takes it. */
    bool wanted_on_disk =
        output->format->slow || (!output->seekable && !options->verdicts_only && output->offset >= share &&
                                 output->offset < cache->quick_spill);
    if (wanted_on_disk && spill(self, output->data, output->size, output->offset, output->checksums, true))
        return;
    if (output->offset < (self->secret || pfs_spill_budget(cache->spill) == 0 ? options->memory / 2 : share))
        pfs_chunks_put(cache->chunks, self->owner, output->data, output->size, output->offset);
}

static bool
is_cached(void *stream, uint64_t offset)
{
    PfsStream *self = stream;
    return pfs_chunks_has(self->cache->chunks, self->owner, offset) ||
           (self->spilled && pfs_spill_has(self->cache->spill, self->owner, offset));
}

/* A stream that is read out of order is worth spilling once the detours have cost a good part of a pass. */
static bool
is_costly(const PfsStream *self, const PfsIndex *index, const PfsSpan *span)
{
    uint64_t size = index->header.size;
    return index->format->slow || span->end - span->start > LONG_SPAN ||
           (self->detours > MAX(size, self->delivered) && size > self->cache->options.memory / 2);
}

bool
pfs_index_has_quick_access(const PfsIndex *index)
{
    return !pfs_index_is_direct(index) && !index->format->slow &&
           index->header.size / (index->header.point_count + 1) <= LONG_SPAN;
}

static bool
decode_batch(PfsStream *self, PfsIndex *index, PfsDecoder *decoder, uint8_t *batch, size_t size,
             GError **error)
{
    g_autoptr(GError) cause = nullptr;
    uint64_t offset = decoder->output;
    size_t count;
    bool sound = pfs_decoder_read(decoder, batch, size, &count, &cause);
    self->cache->decoded_bytes += count;
    if (!sound && !pfs_is_verdict(cause))
        return pfs_pass_on(error, &cause);
    /* A verdict right after the last byte is the one that the scan gave. */
    if (count < size || (!sound && offset + size < index->header.size))
        return pfs_fault(error, PFS_BAD_INDEX, "the source no longer decodes as it did");
    return offset % PFS_CHUNK != 0 || pfs_index_verify(index, batch, size, offset, error);
}

static bool
open_cursor(PfsStream *self, PfsIndex *index, const PfsSpan *span, PfsCursor *cursor, GError **error)
{
    g_autoptr(GError) cause = nullptr;
    if (cursor->decoder == nullptr)
        cursor->decoder = pfs_index_open_span(index, span, pfs_stream_setup(self), &cause);
    if (pfs_is_verdict(cause))
        return pfs_fault(error, PFS_BAD_INDEX, "the source no longer opens as it did");
    return cause == nullptr || pfs_pass_on(error, &cause);
}

static void
deliver(const Want *want, const uint8_t *data, size_t size, uint64_t offset)
{
    uint64_t start = MAX(want->start, offset);
    uint64_t end = MIN(want->end, offset + size);
    if (want->buffer != nullptr && start < end)
        memcpy(want->buffer + (start - want->start), data + (start - offset), end - start);
}

/* What becomes of the chunks that a cursor decodes. */
typedef enum {
    KEEP_BRIEFLY,
    KEEP_IN_MEMORY,
    KEEP_ON_DISK_TOO,
} Keeping;

static Keeping
choose_keeping(const PfsStream *self, const PfsIndex *index, const PfsSpan *span, const PfsDecoder *decoder,
               const Want *want)
{
    uint64_t size = index->header.size;
    if (is_costly(self, index, span))
        return KEEP_ON_DISK_TOO;
    if (want->buffer == nullptr)
        return KEEP_IN_MEMORY;
    /* Touching new memory costs about as much as decoding into it. Stray reads earn it once their detours
     * have cost a pass, and only if the stream fits. */
    bool stray = want->end - want->start < PFS_CHUNK && decoder->output == span->start;
    bool earned = self->detours >= size && size <= self->cache->options.memory / 2;
    return stray && !earned ? KEEP_BRIEFLY : KEEP_IN_MEMORY;
}

static void
keep_briefly(PfsStream *self, const uint8_t *data, size_t size, uint64_t offset)
{
    pfs_chunks_put(self->cache->chunks, self->owner, data, size, offset);
    pfs_chunks_retire(self->cache->chunks, self->owner, offset, offset + size);
}

/* Returns whether decoding on is of use: past the wanted range it is only while the disk takes the output. */
static bool
keep_batch(PfsStream *self, Keeping keeping, const Want *want, const uint8_t *batch, size_t size,
           uint64_t offset)
{
    if (want->to_disk && spill(self, batch, size, offset, nullptr, true))
        return true;
    bool kept = keeping == KEEP_ON_DISK_TOO &&
                (is_cached(self, offset) || spill(self, batch, size, offset, nullptr, false));
    /* Whoever takes a whole stream at once will not be back for more. */
    if (want->buffer != nullptr && want->start == 0 && want->end == self->source.size)
        return true;
    bool extra = offset >= want->end;
    /* A long detour would only sweep the memory cache clean. */
    bool near = offset + self->cache->options.memory / 4 >= want->start;
    if (keeping == KEEP_BRIEFLY)
        keep_briefly(self, batch, size, offset);
    else if (extra ? !kept : near)
        pfs_chunks_put(self->cache->chunks, self->owner, batch, size, offset);
    return kept || !extra;
}

static bool
run_cursor(PfsStream *self, PfsIndex *index, const PfsSpan *span, PfsCursor *cursor, uint64_t end,
           const Want *want, GError **error)
{
    PfsCache *cache = self->cache;
    PfsDecoder *decoder = cursor->decoder;
    g_autofree uint8_t *scratch = g_malloc(MIN(BATCH, end - decoder->output));
    Keeping keeping = choose_keeping(self, index, span, decoder, want);
    self->detours += want->start - decoder->output;
    self->delivered += want->to_disk ? 0 : want->end - want->start;

    for (bool useful = true; useful && decoder->output < end;) {
        /* A seek point lies inside a chunk, whose rest can be neither checked nor kept. */
        uint64_t offset = decoder->output;
        bool whole = offset % PFS_CHUNK == 0;
        size_t size = MIN(whole ? BATCH : PFS_CHUNK - offset % PFS_CHUNK, end - offset);
        bool in_place = want->buffer != nullptr && offset >= want->start && offset + size <= want->end;
        uint8_t *batch = in_place ? want->buffer + (offset - want->start) : scratch;
        if (!pfs_scheduler_check(cache->scheduler, error) ||
            !decode_batch(self, index, decoder, batch, size, error))
            return false;
        if (!whole)
            continue;
        if (!in_place)
            deliver(want, batch, size, offset);
        useful = keep_batch(self, keeping, want, batch, size, offset);
        pfs_cursors_advance(cache->cursors, cursor, offset + size);
    }
    return true;
}

/* Readers that take turns can keep losing their cursors to the memory budget. If each new start runs on into
 * the spill file for longer than its detour, all of them together cost no more than a few passes. */
static uint64_t
end_after_new_start(const PfsStream *self, const PfsSpan *span, uint64_t start, uint64_t end)
{
    uint64_t detour = start - span->start;
    if (self->detours == 0 || span->end - span->start <= LONG_SPAN)
        return end;
    uint64_t further = MIN(end + MIN(3 * detour, pfs_spill_budget(self->cache->spill) / 8), span->end);
    return MAX(end, further - further % PFS_CHUNK);
}

/* Sets *decoded unless the first wanted chunk turned up in the cache instead, or a prefetch gave it up. */
static bool
decode(PfsStream *self, PfsIndex *index, const Want *want, bool *decoded, GError **error)
{
    uint64_t start = want->start - want->start % PFS_CHUNK;
    uint64_t end = MIN((want->end + PFS_CHUNK - 1) / PFS_CHUNK * PFS_CHUNK, index->header.size);
    PfsSpan span;
    if (!pfs_index_find_span(index, start, &span, error))
        return false;
    PfsCursors *cursors = self->cache->cursors;
    /* Read-ahead that comes late, for what the reader has passed, must not start a long span over. */
    bool optional = want->buffer == nullptr && !want->to_disk && span.end - span.start > LONG_SPAN;
    uint64_t max_detour = optional ? self->cache->options.memory / 4 : UINT64_MAX;
    PfsCursor *cursor = pfs_cursors_take(
        cursors, &(PfsCursorRequest){self->owner, span.start, start, end, max_detour, is_cached, self});
    *decoded = cursor != nullptr;
    if (cursor == nullptr)
        return true;
    if (cursor->decoder == nullptr)
        end = end_after_new_start(self, &span, start, end);
    else
        self->cache->counters.cursors_reused++;
    bool sound = open_cursor(self, index, &span, cursor, error) &&
                 run_cursor(self, index, &span, cursor, end, want, error);
    end = sound ? cursor->decoder->output : end;
    pfs_cursors_return(cursors, cursor, sound && end < index->header.size,
                       end < span.end ? end - span.start : 0);
    return sound;
}

static size_t
read_spilled(PfsStream *self, uint8_t *buffer, size_t length, uint64_t offset)
{
    PfsCache *cache = self->cache;
    size_t within = offset % PFS_CHUNK;
    if (within == 0 && length >= PFS_CHUNK)
        return pfs_spill_get(cache->spill, self->owner, buffer, length - length % PFS_CHUNK, offset);

    /* Only whole chunks can be checked. The rest of this one will be wanted soon. */
    uint8_t chunk[PFS_CHUNK];
    size_t size = MIN(PFS_CHUNK, self->source.size - (offset - within));
    if (pfs_spill_get(cache->spill, self->owner, chunk, size, offset - within) == 0)
        return 0;
    keep_briefly(self, chunk, size, offset - within);
    size_t count = MIN(length, size - within);
    memcpy(buffer, chunk + within, count);
    return count;
}

[[gnu::nonnull(3)]] bool
pfs_stream_read(PfsStream *self, PfsIndex *index, uint8_t *buffer, size_t length, uint64_t offset,
                GError **error)
{
    if (pfs_small_stream_read(self, buffer, length, offset))
        return true;
    for (Want want = {buffer, offset, offset + length, false}; want.start < want.end;) {
        size_t rest = want.end - want.start;
        size_t count = pfs_chunks_get(self->cache->chunks, self->owner, want.buffer, rest, want.start);
        self->cache->counters.bytes_from_chunks += count;
        self->delivered += count;
        if (count == 0 && self->spilled) {
            count = read_spilled(self, want.buffer, rest, want.start);
            self->cache->counters.bytes_from_spill += count;
        }
        bool decoded = false;
        if (count == 0 && !decode(self, index, &want, &decoded, error))
            return false;
        if (decoded)
            break;
        want.buffer += count;
        want.start += count;
    }
    return true;
}

void
pfs_stream_decode_missing(PfsStream *self, uint64_t start, uint64_t end, bool to_disk)
{
    if (self->source.size <= PFS_SMALL_STREAM) {
        uint8_t whole[PFS_SMALL_STREAM];
        if (self->small == nullptr &&
            pfs_stream_read(self, self->index, whole, self->source.size, 0, nullptr))
            pfs_small_stream_keep(self, whole, self->source.size);
        return;
    }
    for (bool decoded = false; start < end && !decoded; start += PFS_CHUNK) {
        if (!is_cached(self, start) &&
            !decode(self, self->index, &(Want){nullptr, start, end, to_disk}, &decoded, nullptr))
            return;
    }
}

void
pfs_stream_drop(PfsStream *self)
{
    pfs_small_stream_drop(self);
    pfs_cursors_drop_owner(self->cache->cursors, self->owner);
    if (self->spilled)
        pfs_spill_drop(self->cache->spill, self->owner);
}
