#include "fs/archive/lazy_reader.h"

#include <inttypes.h>

/* A program that only wants to know a file's type may skip about within this many bytes. */
constexpr uint64_t SNIFFED = 64 << 10;

struct PfsLazyReader {
    PfsStandIn *file;
    PfsRefs refs;
    bool stops_at_size;
    _Atomic bool knows_size;
    _Atomic bool read_early;   /* it has had bytes that no verdict covered */
    _Atomic uint64_t furthest; /* the end of what it has read */

    pthread_mutex_t lock; /* guards the rest */
    bool glanced;
    uint8_t *head; /* the first PFS_GLANCE_SIZE bytes, or nullptr */
};

PfsLazyReader *
pfs_lazy_reader_new(PfsStandIn *file, bool stops_at_size)
{
    PfsLazyReader *self = g_new(PfsLazyReader, 1);
    *self = (PfsLazyReader){.file = (PfsStandIn *)pfs_node_ref(&file->node),
                            .refs = 1,
                            .stops_at_size = stops_at_size,
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    return self;
}

PfsLazyReader *
pfs_lazy_reader_ref(PfsLazyReader *self)
{
    pfs_refs_add(&self->refs);
    return self;
}

void
pfs_lazy_reader_unref(PfsLazyReader *self)
{
    if (!pfs_refs_drop(&self->refs))
        return;
    pfs_node_unref(&self->file->node);
    g_free(self->head);
    g_free(self);
}

/* File managers read the first bytes of every file that they show, which must not start a scan of each. */
static bool
read_head(PfsLazyReader *self, PfsStream *layer, PfsLazyRead read)
{
    PFS_LOCKED(&self->lock);
    if (!self->glanced) {
        self->glanced = true;
        self->head = g_malloc(PFS_GLANCE_SIZE);
        if (!pfs_stream_glance(layer, self->head))
            g_clear_pointer(&self->head, g_free);
    }
    if (self->head != nullptr)
        memcpy(read.buffer, self->head + read.offset, read.length);
    return self->head != nullptr;
}

static bool
read_unverified(PfsLazyReader *self, PfsLazyRead read)
{
    PfsPacked *packed = self->file->packed;
    g_autoptr(PfsStream) layer = pfs_packed_last_layer(packed);
    if (layer == nullptr)
        return false;
    if (read.offset + read.length <= PFS_GLANCE_SIZE && read_head(self, layer, read))
        return true;
    pfs_node_keep(&packed->node);
    return pfs_stream_read_early(layer, read.buffer, read.length, read.offset);
}

static bool
report_wrong_size(const PfsLazyReader *self, GError **error)
{
    return pfs_fault(error, EIO,
                     "a program relied on the estimate of %" PRIu64 " bytes, but there are %" PRIu64
                     "; it can try again now",
                     self->file->estimate.size, self->file->packed->size);
}

static bool
is_misled(const PfsLazyReader *self)
{
    return !self->knows_size && self->file->packed->size != self->file->estimate.size;
}

/* `trusting` says that the read looks as if it were worked out from the estimate. */
static bool
read_verified(PfsLazyReader *self, PfsLazyRead read, bool trusting, size_t *count, GError **error)
{
    PfsPacked *packed = self->file->packed;
    uint64_t estimate = self->file->estimate.size;
    if (!pfs_stand_in_settle(self->file, error))
        return false;
    if (self->read_early && (!pfs_packed_shows_output(packed) || self->furthest > packed->size))
        return pfs_fault(error, EIO, "what was read so far has proved wrong: %s",
                         packed->layers.verdict.reason != nullptr ? packed->layers.verdict.reason
                                                                  : "it is not packed");
    if (is_misled(self)) {
        bool meets_an_end = read.offset + read.length >= MIN(estimate, packed->size);
        if (trusting || (self->stops_at_size && meets_an_end))
            return report_wrong_size(self, error);
        /* A program that then reads no further has relied on the estimate, and close() says so. */
        if (read.offset < estimate)
            read.length = MIN(read.length, estimate - read.offset);
    }
    return pfs_entry_read((PfsEntry){&packed->node, 0}, read.buffer, read.length, read.offset, count, error);
}

bool
pfs_lazy_reader_read(PfsLazyReader *self, PfsLazyRead read, size_t *count, GError **error)
{
    uint64_t estimate = self->file->estimate.size;
    uint64_t end = read.offset + read.length;
    bool jumps = read.offset > MAX(self->furthest, SNIFFED) && !self->file->corrected;
    bool trusting = read.is_mapped || jumps || end == estimate;
    bool crosses = read.offset < estimate && end > estimate;
    *count = read.length;
    if (!trusting && !crosses && read_unverified(self, read))
        self->read_early = true;
    else if (!read_verified(self, read, trusting, count, error))
        return false;
    if (*count > 0 && read.offset + *count > self->furthest)
        self->furthest = read.offset + *count;
    return true;
}

bool
pfs_lazy_reader_learn_size(PfsLazyReader *self, GError **error)
{
    self->knows_size = true;
    return pfs_stand_in_settle(self->file, error);
}

bool
pfs_lazy_reader_finish(PfsLazyReader *self, GError **error)
{
    bool stopped_there = self->furthest == self->file->estimate.size && self->file->packed->settled;
    return !stopped_there || !is_misled(self) || report_wrong_size(self, error);
}
