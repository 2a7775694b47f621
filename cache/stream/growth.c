/* The content is a row of segments, each of which is a stream over a stretch of the file. The last one, the
 * tail, is replaced at each scan, until it is long enough to be sealed. */
#include "cache/stream/growth.h"

#include "cache/stream/state.h"

/* Scanning a tail of this size again is quick, and shorter segments would each cost an index. */
constexpr uint64_t SEAL_SIZE = 256 << 10;
constexpr uint64_t COSTLY_SIZE = 4 << 20;

/* Where a scan starts: at a member's first byte, or else at a seek point that counts from that byte. */
typedef struct {
    uint64_t offset;
    PfsSeekPoint point;
    GBytes *state; /* of the point, or nullptr if there is no point */
} Start;

/* What a file holds now, from a start on. Appending to the file does not change it. */
typedef struct {
    PfsSource source;
    PfsFile *file;
    Start start;
} Stretch;

struct PfsGrowth {
    PfsCache *cache;
    PfsFile *file;
    const PfsFormat *format;
    uint64_t size, edges; /* of the file, as it was last scanned */

    GPtrArray *sealed; /* of PfsSource */
    Start tail;
    /* How many segments were verified, and where the member after them starts. A scan that resumes inside a
     * member cannot verify it, so that member is scanned once more when it has ended. */
    unsigned verified_count;
    uint64_t verified_end;

    PfsGrown grown;
};

static bool
stretch_read(PfsSource *source, void *buffer, size_t length, uint64_t offset, GError **error)
{
    Stretch *self = (Stretch *)source;
    size_t count;
    return pfs_file_read_live(self->file, buffer, length, self->start.offset + offset, &count, error) &&
           (count == length || pfs_fault(error, ESTALE, "the file has shrunk"));
}

static void
stretch_destroy(PfsSource *source)
{
    Stretch *self = (Stretch *)source;
    g_bytes_unref(self->start.state);
    pfs_file_unref(self->file);
    g_free(self);
}

static PfsSource *
stretch_new(PfsFile *file, Start start, uint64_t end)
{
    static const PfsSourceOps ops = {stretch_read, stretch_destroy};
    Stretch *self = g_new(Stretch, 1);
    *self = (Stretch){.file = (PfsFile *)pfs_source_ref(&file->source), .start = start};
    if (start.state != nullptr)
        g_bytes_ref(start.state);
    pfs_source_init(&self->source, &ops, end - start.offset);
    return &self->source;
}

bool
pfs_growth_edges(PfsFile *file, uint64_t size, uint64_t *edges, GError **error)
{
    g_autoptr(PfsSource) bytes = stretch_new(file, (Start){}, size);
    return pfs_index_edges(bytes, edges, error);
}

/* BGZF gets its end marker last. */
static bool
ends_at_member(const PfsIndex *index)
{
    return index->verdict.kind == PFS_SOUND || index->verdict.kind == PFS_ODD_NO_END_MARKER;
}

static bool
may_go_on(const PfsIndex *index)
{
    const PfsFormat *format = index->format;
    return format->file_suffixes != nullptr && !format->has_no_end && !pfs_index_is_direct(index) &&
           (ends_at_member(index) || index->verdict.kind == PFS_DAMAGE_TRUNCATED);
}

static PfsJoin *
join_sealed(const PfsGrowth *self)
{
    PfsJoin *join = pfs_join_new();
    for (unsigned i = 0; i < self->sealed->len; i++) {
        PfsSource *segment = self->sealed->pdata[i];
        pfs_join_add(join, segment, 0, segment->size);
    }
    return join;
}

static void
move_tail(PfsGrowth *self, Start start)
{
    g_bytes_unref(self->tail.state);
    self->tail = start;
}

/* Seals the first `length` bytes of the tail, and takes over the start of the next. */
static void
seal(PfsGrowth *self, PfsStream *tail, uint64_t length, Start next)
{
    bool is_verified = self->verified_count == self->sealed->len && next.state == nullptr;
    g_ptr_array_add(self->sealed, pfs_source_slice(&tail->source, 0, length));
    move_tail(self, next);
    if (is_verified) {
        self->verified_count = self->sealed->len;
        self->verified_end = next.offset;
    }
}

/* Returns how many bytes it has sealed. If the point cannot be read, the next scan only starts further back.
 */
static uint64_t
seal_at_last_point(PfsGrowth *self, PfsStream *tail)
{
    PfsIndex *index = tail->index;
    PfsSpan span;
    Start next = {.offset = self->tail.offset};
    if (!pfs_index_find_span(index, index->header.size, &span, nullptr) || span.start < SEAL_SIZE ||
        (next.state = pfs_index_read_point(index, &span, &next.point, nullptr)) == nullptr)
        return 0;
    next.point.output = 0;
    if (next.point.context == 0) {
        next.offset += next.point.input_bit / 8;
        g_clear_pointer(&next.state, g_bytes_unref);
    }
    seal(self, tail, span.start, next);
    return span.start;
}

/* The tail was scanned up to self->size. */
static void
take_tail(PfsGrowth *self, PfsStream *tail)
{
    const PfsIndex *index = tail->index;
    uint64_t length = index->header.size;
    PfsGrown *grown = &self->grown;
    self->format = index->format;
    grown->is_whole = index->verdict.kind == PFS_SOUND;
    if (ends_at_member(index) || (index->header.flags & PFS_INDEX_ENDS_AT_FLUSH) != 0) {
        PfsJoin *join = join_sealed(self);
        pfs_join_add(join, &tail->source, 0, length);
        g_clear_pointer(&grown->content, pfs_source_unref);
        grown->content = pfs_join_finish(join);
        grown->is_verified = ends_at_member(index);
    }
    if (ends_at_member(index) && length >= SEAL_SIZE)
        seal(self, tail, length, (Start){.offset = self->size});
    else if (self->format->scans_from_points)
        length -= seal_at_last_point(self, tail);
    grown->is_costly = !ends_at_member(index) && length >= COSTLY_SIZE;
}

PfsGrowth *
pfs_growth_new(PfsStream *first, PfsFile *file)
{
    const PfsIndex *index = first->index;
    if (first->recipe.input != &first->recipe.origin->source || !may_go_on(index))
        return nullptr;
    PfsGrowth *self = g_new(PfsGrowth, 1);
    *self = (PfsGrowth){.cache = first->cache,
                        .file = (PfsFile *)pfs_source_ref(&file->source),
                        .size = first->recipe.input->size,
                        .edges = index->header.edges,
                        .sealed = g_ptr_array_new_with_free_func((GDestroyNotify)pfs_source_unref)};
    take_tail(self, first);
    return self;
}

void
pfs_growth_free(PfsGrowth *self)
{
    g_clear_pointer(&self->grown.content, pfs_source_unref);
    g_bytes_unref(self->tail.state);
    g_ptr_array_unref(self->sealed);
    pfs_file_unref(self->file);
    g_free(self);
}

static PfsStream *
scan_tail(PfsGrowth *self, uint64_t size, uint64_t max_size, GError **error)
{
    g_autoptr(PfsSource) sealed = pfs_join_finish(join_sealed(self));
    g_autoptr(PfsSource) input = stretch_new(self->file, self->tail, size);
    const Start *start = &((Stretch *)input)->start;
    PfsRecipe recipe = {.input = input,
                        .origin = self->file,
                        .format = self->format,
                        .max_size = max_size - MIN(max_size, sealed->size),
                        .is_growing = true,
                        .is_resumed = self->sealed->len > 0,
                        .from = start->state != nullptr ? &start->point : nullptr};
    self->cache->counters.scans_resumed += recipe.is_resumed;
    g_autoptr(PfsStream) tail = pfs_stream_new(self->cache, &recipe);
    const PfsIndex *index = pfs_stream_settle(tail, PFS_EFFORT_WAIT, error);
    if (index == nullptr || may_go_on(index))
        return index != nullptr ? g_steal_pointer(&tail) : nullptr;
    pfs_set_fault(error, ESTALE, "what was added does not continue the file");
    return nullptr;
}

bool
pfs_growth_advance(PfsGrowth *self, uint64_t size, uint64_t max_size, GError **error)
{
    uint64_t old_edges;
    uint64_t edges;
    if (!pfs_growth_edges(self->file, size, &edges, error) ||
        !pfs_growth_edges(self->file, self->size, &old_edges, error))
        return false;
    if (size < self->size || old_edges != self->edges)
        return pfs_fault(error, ESTALE, "the file was rewritten");
    if (size == self->size)
        return true;
    g_autoptr(PfsStream) tail = scan_tail(self, size, max_size, error);
    if (tail != nullptr && ends_at_member(tail->index) && self->verified_count < self->sealed->len) {
        g_ptr_array_set_size(self->sealed, (int)self->verified_count);
        move_tail(self, (Start){.offset = self->verified_end});
        pfs_stream_unref(tail);
        tail = scan_tail(self, size, max_size, error);
    }
    if (tail == nullptr)
        return false;
    self->size = size;
    self->edges = edges;
    take_tail(self, tail);
    return true;
}

const PfsGrown *
pfs_growth_state(const PfsGrowth *self)
{
    return &self->grown;
}
