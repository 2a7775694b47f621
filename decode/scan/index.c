#include "decode/scan/index.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

constexpr size_t EDGE = 1024;
constexpr size_t FEW_CHECKSUMS = 32 * sizeof(uint32_t);

static uint64_t
reason_at(const PfsIndex *self)
{
    return self->header.version == 1 ? offsetof(PfsIndexHeader, decoders) : sizeof self->header;
}

static uint64_t
checksums_at(const PfsIndex *self)
{
    return reason_at(self) + self->header.message_size;
}

static uint64_t
points_at(const PfsIndex *self)
{
    uint64_t chunks = pfs_index_is_direct(self) ? 0 : (self->header.size + PFS_CHUNK - 1) / PFS_CHUNK;
    return checksums_at(self) + chunks * sizeof(uint32_t);
}

static uint64_t
states_at(const PfsIndex *self)
{
    return points_at(self) + self->header.point_count * sizeof(PfsPointRecord);
}

static uint64_t
catalog_at(const PfsIndex *self)
{
    return states_at(self) + self->header.states_size;
}

static bool
invalid(GError **error)
{
    return pfs_fault(error, PFS_BAD_INDEX, "the index is damaged");
}

/* `catalog` may be nullptr. */
static bool
find_digest(const PfsIndexHeader *header, GBytes *checksums, PfsSource *catalog, uint64_t *digest,
            GError **error)
{
    *digest = XXH3_64bits_withSeed(g_bytes_get_data(checksums, nullptr), g_bytes_get_size(checksums),
                                   header->size << 4 | header->verdict);
    uint8_t page[4096];
    for (uint64_t offset = 0; offset < header->catalog_size; offset += sizeof page) {
        size_t size = MIN(sizeof page, header->catalog_size - offset);
        if (!pfs_source_read(catalog, page, size, offset, error))
            return false;
        *digest = XXH3_64bits_withSeed(page, size, *digest);
    }
    return true;
}

PfsSource *
pfs_index_assemble(PfsIndexHeader header, const GError *verdict, PfsIndexParts parts, GError **error)
{
    g_autoptr(GBytes) checksums = parts.checksums;
    g_autoptr(GBytes) points = parts.points;
    g_autoptr(GBytes) states = parts.states;
    g_autoptr(PfsSource) catalog = parts.catalog;
    const char *message = verdict != nullptr ? verdict->message : "";
    header.version = PFS_INDEX_VERSION;
    header.verdict = verdict != nullptr ? verdict->code : PFS_SOUND;
    header.message_size = MIN(strlen(message), UINT8_MAX);
    header.point_count = g_bytes_get_size(points) / sizeof(PfsPointRecord);
    header.states_size = g_bytes_get_size(states);
    header.catalog_size = catalog != nullptr ? catalog->size : 0;
    if (!find_digest(&header, checksums, catalog, &header.digest, error))
        return nullptr;

    /* For most files this is all, and there may be very many of them. */
    uint8_t front[sizeof header + UINT8_MAX + FEW_CHECKSUMS];
    uint8_t *end = mempcpy(mempcpy(front, &header, sizeof header), message, header.message_size);
    size_t size = g_bytes_get_size(checksums);
    if (size > 0 && size <= FEW_CHECKSUMS && header.point_count + header.states_size == 0 &&
        catalog == nullptr) {
        memcpy(end, g_bytes_get_data(checksums, nullptr), size);
        return pfs_source_new_copy(front, end + size - front);
    }
    PfsJoin *join = pfs_join_new();
    pfs_join_add_bytes(join, g_bytes_new(front, end - front));
    pfs_join_add_bytes(join, g_steal_pointer(&checksums));
    pfs_join_add_bytes(join, g_steal_pointer(&points));
    pfs_join_add_bytes(join, g_steal_pointer(&states));
    pfs_join_add(join, catalog, 0, header.catalog_size);
    return pfs_join_finish(join);
}

static bool
makes_sense(const PfsIndex *self)
{
    const PfsIndexHeader *header = &self->header;
    uint64_t size = self->bytes->size;
    return header->version >= 1 && header->version <= PFS_INDEX_VERSION && self->format != nullptr &&
           header->verdict < PFS_VERDICT_KINDS && header->content <= PFS_CONTENT_WRAPPED &&
           header->size <= INT64_MAX && header->point_count <= size && header->states_size <= size &&
           header->catalog_size <= size && catalog_at(self) + header->catalog_size == size;
}

static bool
read_header(PfsIndex *self, GError **error)
{
    PfsIndexHeader *header = &self->header;
    if (!pfs_source_read(self->bytes, header, offsetof(PfsIndexHeader, decoders), 0, error) ||
        !pfs_source_read(self->bytes, header, reason_at(self), 0, error))
        return false;
    header->format[sizeof header->format - 1] = '\0';
    self->format = pfs_format_by_name(header->format);
    if (!makes_sense(self))
        return invalid(error);
    char message[UINT8_MAX + 1] = {};
    if (!pfs_source_read(self->bytes, message, header->message_size, reason_at(self), error))
        return false;
    if (header->verdict != PFS_SOUND)
        self->verdict = (PfsVerdict){header->verdict, g_strdup(message)};
    return true;
}

PfsIndex *
pfs_index_open(PfsSource *bytes, GError **error)
{
    g_autoptr(PfsIndex) self = g_new0(PfsIndex, 1);
    self->refs = 1;
    self->bytes = pfs_source_ref(bytes);
    return read_header(self, error) ? g_steal_pointer(&self) : nullptr;
}

PfsIndex *
pfs_index_ref(PfsIndex *self)
{
    pfs_refs_add(&self->refs);
    return self;
}

void
pfs_index_unref(PfsIndex *self)
{
    if (!pfs_refs_drop(&self->refs))
        return;
    pfs_verdict_clear(&self->verdict);
    pfs_source_unref(self->bytes);
    g_free(self);
}

bool
pfs_index_verify(PfsIndex *self, const uint8_t *chunks, size_t size, uint64_t offset, GError **error)
{
    for (size_t done = 0; done < size; done += PFS_CHUNK) {
        uint32_t stored;
        uint64_t place = checksums_at(self) + (offset + done) / PFS_CHUNK * sizeof stored;
        if (!pfs_source_read(self->bytes, &stored, sizeof stored, place, error))
            return false;
        if (stored != pfs_chunk_checksum(chunks + done, MIN(PFS_CHUNK, size - done)))
            return pfs_fault(error, PFS_BAD_INDEX, "decoded bytes at %" PRIu64 " differ from the scan's",
                             offset + done);
    }
    return true;
}

/* Points count from 1. Point 0 is the start of the input, and is not stored. */
static bool
read_point(PfsIndex *self, uint64_t number, PfsPointRecord *record, GError **error)
{
    *record = (PfsPointRecord){};
    return number == 0 || pfs_source_read(self->bytes, record, sizeof *record,
                                          points_at(self) + (number - 1) * sizeof *record, error);
}

bool
pfs_index_find_span(PfsIndex *self, uint64_t offset, PfsSpan *span, GError **error)
{
    *span = (PfsSpan){0, 0, self->header.size};
    for (uint64_t last = self->header.point_count; span->number < last;) {
        uint64_t middle = last - (last - span->number) / 2;
        PfsPointRecord record;
        if (!read_point(self, middle, &record, error))
            return false;
        if (record.output <= offset) {
            span->number = middle;
            span->start = record.output;
        } else {
            last = middle - 1;
            span->end = MIN(record.output, span->end);
        }
    }
    return true;
}

static GBytes *
read_state(PfsIndex *self, uint64_t start, uint64_t end, GError **error)
{
    if (start > end || end - start > 2 * PFS_POINT_STATE_MAX) {
        invalid(error);
        return nullptr;
    }
    if (start == end)
        return g_bytes_new(nullptr, 0);
    g_autofree void *packed = g_malloc(end - start);
    if (!pfs_source_read(self->bytes, packed, end - start, states_at(self) + start, error))
        return nullptr;
    GBytes *state = pfs_point_state_unpack(packed, end - start);
    if (state == nullptr)
        invalid(error);
    return state;
}

GBytes *
pfs_index_read_point(PfsIndex *self, const PfsSpan *span, PfsSeekPoint *point, GError **error)
{
    PfsPointRecord previous;
    PfsPointRecord record;
    if (!read_point(self, span->number - 1, &previous, error) ||
        !read_point(self, span->number, &record, error))
        return nullptr;
    GBytes *state = read_state(self, previous.state_end, record.state_end, error);
    *point = (PfsSeekPoint){record.output, record.input_bit, record.context, nullptr, 0};
    if (state != nullptr)
        point->state = g_bytes_get_data(state, &point->state_size);
    return state;
}

PfsDecoder *
pfs_index_open_span(PfsIndex *self, const PfsSpan *span, PfsDecoderSetup setup, GError **error)
{
    if (span->number == 0)
        return self->format->open(&setup, error);
    PfsSeekPoint point;
    g_autoptr(GBytes) state = pfs_index_read_point(self, span, &point, error);
    if (state == nullptr)
        return nullptr;
    setup.from = &point;
    return self->format->open(&setup, error);
}

bool
pfs_index_read_catalog(PfsIndex *self, void *buffer, size_t length, uint64_t offset, GError **error)
{
    if (offset > self->header.catalog_size)
        return invalid(error);
    return pfs_source_read(self->bytes, buffer, length, catalog_at(self) + offset, error);
}

bool
pfs_index_matches_digest(PfsIndex *self)
{
    size_t size = points_at(self) - checksums_at(self);
    void *data = g_malloc(size);
    g_autoptr(GBytes) checksums = g_bytes_new_take(data, size);
    g_autoptr(PfsSource) catalog = pfs_source_slice(self->bytes, catalog_at(self), self->header.catalog_size);
    uint64_t digest;
    return pfs_source_read(self->bytes, data, size, checksums_at(self), nullptr) &&
           find_digest(&self->header, checksums, catalog, &digest, nullptr) && digest == self->header.digest;
}

PfsSource *
pfs_index_upgrade(PfsIndex *self)
{
    PfsIndexHeader header = self->header;
    header.version = PFS_INDEX_VERSION;
    PfsJoin *join = pfs_join_new();
    pfs_join_add_bytes(join, g_bytes_new(&header, sizeof header));
    pfs_join_add(join, self->bytes, reason_at(self), self->bytes->size - reason_at(self));
    return pfs_join_finish(join);
}

bool
pfs_index_edges(PfsSource *input, uint64_t *edges, GError **error)
{
    uint8_t bytes[2 * EDGE];
    size_t head = input->size <= sizeof bytes ? input->size : EDGE;
    size_t tail = input->size <= sizeof bytes ? 0 : EDGE;
    if (!pfs_source_read(input, bytes, head, 0, error) ||
        !pfs_source_read(input, bytes + head, tail, input->size - tail, error))
        return false;
    *edges = XXH3_64bits(bytes, head + tail);
    return true;
}
