#include "fs/archive/packed.h"

#include "fs/tree/access.h"
#include "fs/tree/links.h"
#include "fs/tree/names.h"
#include "fs/tree/provisional.h"

/* Finds how many bytes precede and include the last newline. */
static bool
whole_lines(PfsSource *source, uint64_t *size, GError **error)
{
    g_autofree char *buffer = g_malloc(PFS_CHUNK);
    for (*size = source->size; *size > 0;) {
        uint64_t start = (*size - 1) / PFS_CHUNK * PFS_CHUNK;
        if (!pfs_source_read(source, buffer, *size - start, start, error))
            return false;
        const char *newline = memrchr(buffer, '\n', *size - start);
        *size = newline != nullptr ? start + (newline - buffer) + 1 : start;
        if (newline != nullptr)
            break;
    }
    return true;
}

static char *
member_path(PfsNode *node, uint32_t member)
{
    PfsPacked *self = (PfsPacked *)node;
    g_autofree char *own =
        self->id != 0 ? member_path(node->parent.node, self->id) : pfs_file_path(node->origin);
    if (member == 0)
        return g_steal_pointer(&own);
    g_autofree char *inside = pfs_catalog_path(&self->archive->catalog, member);
    return pfs_path_join(own, inside);
}

/* That a member's stored bytes are sound says nothing about what they decode to. */
static void
log_verdict(PfsPacked *self)
{
    PfsVerdictLog *log = self->node.view->verdict_log;
    if (self->layers.verdict.kind == PFS_SOUND && (self->as_stored || pfs_verdict_log_is_empty(log)))
        return;
    g_autofree char *path = member_path(&self->node, 0);
    pfs_verdict_log_note(log, path, self->layers.verdict);
}

static bool
reading_fails(const PfsLayers *layers, const PfsViewOptions *options)
{
    PfsVerdictClass grade = pfs_verdict_class(layers->verdict.kind);
    return grade == PFS_CLASS_UNREADABLE ||
           (grade == PFS_CLASS_DAMAGED && options->on_error == PFS_ON_ERROR_EIO);
}

/* What is shown as it is stored did not come from its scan, whatever that gave before it failed. */
static bool
is_decoder_output(const PfsLayers *layers)
{
    return layers->layer != nullptr &&
           !pfs_index_is_direct(pfs_stream_settle(layers->layer, PFS_EFFORT_PEEK, nullptr));
}

/* Works out what the peeled layers show, and installs that unless another thread was first. */
static bool
conclude(PfsPacked *self, const PfsLayers *layers, GError **error)
{
    PfsView *view = self->node.view;
    if (self->follower != nullptr && self->follower->begin(self, layers))
        return true;
    bool usable = pfs_verdict_is_usable(layers->verdict.kind);
    bool shown = pfs_layers_are_shown(layers, view->options);
    uint64_t size = shown                                  ? layers->bytes->size
                    : reading_fails(layers, view->options) ? PFS_UNREADABLE_SIZE
                                                           : 0;
    g_autofree PfsArchive *archive = shown && layers->is_archive ? g_new0(PfsArchive, 1) : nullptr;
    if (archive != nullptr) {
        archive->options = pfs_options_below(view->options, layers->levels);
        if (!pfs_catalog_open(&archive->catalog, layers->layer, error))
            return false;
    } else if (shown && !usable && !whole_lines(layers->bytes, &size, error)) {
        return false;
    }
    if (!shown && layers->layer != nullptr)
        pfs_stream_drop_output(layers->layer);
    {
        PFS_LOCKED(&view->lock);
        if (self->settled)
            return true;
        if (archive == nullptr)
            pfs_provisional_finish(&self->node, usable && is_decoder_output(layers) ? size : 0);
        self->size = size;
        self->archive = g_steal_pointer(&archive);
        self->settled = true;
    }
    log_verdict(self);
    return true;
}

static PfsLayers
current_layers(PfsPacked *self)
{
    PFS_LOCKED(&self->node.view->lock);
    return pfs_layers_copy(&self->layers);
}

/* Swaps in the next step, unless another thread has moved on from `from` already. */
static void
install_layers(PfsPacked *self, const PfsStream *from, PfsLayers *next)
{
    PFS_LOCKED(&self->node.view->lock);
    if (self->layers.done || self->layers.layer != from)
        return;
    PfsLayers previous = self->layers;
    self->layers = *next;
    *next = previous;
}

/* Settles the layers, or with `last` only those below the last one, of which it then stores a reference. */
static bool
peel(PfsPacked *self, PfsEffort effort, PfsStream **last, GError **error)
{
    while (!self->settled) {
        g_auto(PfsLayers) layers = current_layers(self);
        if (layers.done)
            return conclude(self, &layers, error);
        if (last != nullptr && pfs_stream_is_last(layers.layer)) {
            *last = g_steal_pointer(&layers.layer);
            return true;
        }
        const PfsStream *from = layers.layer;
        const PfsIndex *index = pfs_stream_settle(layers.layer, effort, error);
        if (index == nullptr)
            return false;
        pfs_layers_advance(&layers, &self->node, self->name, index);
        install_layers(self, from, &layers);
    }
    return true;
}

static bool
packed_settle(PfsNode *node, PfsEffort effort, GError **error)
{
    PfsPacked *self = (PfsPacked *)node;
    return peel(self, effort, nullptr, error) &&
           (self->growing == nullptr || self->follower->settle(self->growing, effort, error));
}

PfsStream *
pfs_packed_last_layer(PfsPacked *self)
{
    PfsStream *last = nullptr;
    pfs_ignore(peel(self, PFS_EFFORT_WAIT, &last, nullptr)); /* whoever settles the node meets the fault */
    return last;
}

bool
pfs_packed_estimate(PfsPacked *self, PfsEstimate *estimate)
{
    g_auto(PfsLayers) layers = current_layers(self);
    if (layers.done)
        return false;
    *estimate = pfs_stream_estimate(layers.layer);
    if (!estimate->is_archive && layers.stem > 0) {
        g_autofree char *rest = g_strndup(self->name, layers.stem);
        if (pfs_name_stem(self->node.view->options, rest, &estimate->is_archive) < layers.stem)
            estimate->size = pfs_glance_guess_size(estimate->size);
    }
    return true;
}

bool
pfs_packed_shows_output(const PfsPacked *self)
{
    return self->archive == nullptr && pfs_layers_are_shown(&self->layers, self->node.view->options) &&
           is_decoder_output(&self->layers);
}

void
pfs_packed_attr(PfsEntry entry, mode_t mode, struct timespec mtime, PfsAttr *attr)
{
    pfs_packed_attr_as_of(entry, &entry.node->origin->stamp, mode, mtime, attr);
}

void
pfs_packed_attr_as_of(PfsEntry entry, const PfsStamp *stamp, mode_t mode, struct timespec mtime,
                      PfsAttr *attr)
{
    pfs_attr_from_stamp(attr, entry, stamp);
    if (S_ISLNK(mode))
        mode = S_IFLNK | 0777;
    else if (entry.node->view->options->allow_other)
        mode = (mode & S_IFMT) | pfs_access_mode(stamp->mode, S_ISDIR(mode) || (mode & 0111) != 0);
    attr->stat.st_mode = mode;
    attr->stat.st_nlink = 1;
    attr->stat.st_atim = attr->stat.st_mtim = mtime;
    pfs_attr_set_size(attr, 0);
    attr->lasting = true;
}

static const PfsExtent *
extents_of(const PfsPacked *self, size_t *count)
{
    const PfsExtent *extents = g_bytes_get_data(self->extents, count);
    *count /= sizeof *extents;
    return extents;
}

static bool
packed_stat(PfsNode *node, [[maybe_unused]] uint32_t member, PfsAttr *attr, [[maybe_unused]] GError **error)
{
    PfsPacked *self = (PfsPacked *)node;
    if (self->archive != nullptr) {
        pfs_packed_attr((PfsEntry){node, 0}, S_IFDIR | pfs_access_mode(self->mode, true), self->mtime, attr);
        return true;
    }
    pfs_packed_attr((PfsEntry){node, 0}, S_IFREG | self->mode, self->mtime, attr);
    attr->stat.st_nlink = self->links;
    size_t count = 0;
    const PfsExtent *extents = self->extents != nullptr ? extents_of(self, &count) : nullptr;
    uint64_t stored = self->extents != nullptr ? 0 : self->size;
    for (size_t i = 0; i < count; i++)
        stored += extents[i].length;
    pfs_attr_set_size(attr, stored);
    attr->stat.st_size = (off_t)self->size;
    return true;
}

static bool
is_unreadable(const PfsPacked *self)
{
    return reading_fails(&self->layers, self->node.view->options);
}

static bool
packed_read(PfsNode *node, [[maybe_unused]] uint32_t member, void *buffer, size_t length, uint64_t offset,
            size_t *count, GError **error)
{
    PfsPacked *self = (PfsPacked *)node;
    if (is_unreadable(self))
        return pfs_fault(error, pfs_verdict_errno(self->layers.verdict.kind), "%s",
                         self->layers.verdict.reason);
    return pfs_read_range(self->layers.bytes, 0, self->size, buffer, length, offset, count, error);
}

static void
packed_prefetch(PfsNode *node, uint32_t member, uint64_t length)
{
    PfsPacked *self = (PfsPacked *)node;
    PfsRecord range = {.size = self->size};
    if (self->layers.layer == nullptr || is_unreadable(self))
        return;
    if (self->archive == nullptr || pfs_catalog_record(&self->archive->catalog, member, &range, nullptr))
        pfs_stream_prefetch(self->layers.layer, range.offset, MIN(length, range.size));
}

static void
packed_retire(PfsNode *node)
{
    PfsPacked *self = (PfsPacked *)node;
    if (self->layers.layer != nullptr && self->archive == nullptr)
        pfs_stream_retire(self->layers.layer);
}

static bool
packed_seek(PfsNode *node, int whence, uint64_t *offset, GError **error)
{
    PfsPacked *self = (PfsPacked *)node;
    size_t count = 1;
    const PfsExtent whole = {0, self->size};
    const PfsExtent *extents = self->extents != nullptr ? extents_of(self, &count) : &whole;
    for (const PfsExtent *extent = extents; extent < extents + count; extent++) {
        if (extent->length == 0 || extent->offset + extent->length <= *offset)
            continue;
        if (whence == SEEK_DATA)
            *offset = MAX(*offset, extent->offset);
        if (whence == SEEK_DATA || extent->offset > *offset)
            return true;
        *offset = extent->offset + extent->length;
    }
    return whence == SEEK_HOLE || pfs_fault(error, ENXIO, "seeking");
}

static PfsVerdict
packed_verdict(PfsNode *node)
{
    PfsPacked *self = (PfsPacked *)node;
    return self->settled ? self->layers.verdict : (PfsVerdict){};
}

static bool
packed_text_flags(PfsNode *node, uint8_t *flags)
{
    PfsPacked *self = (PfsPacked *)node;
    if (self->layers.verdict.kind != PFS_SOUND || self->layers.layer == nullptr)
        return false;
    *flags = pfs_stream_settle(self->layers.layer, PFS_EFFORT_PEEK, nullptr)->header.flags;
    return true;
}

static bool
packed_is_stale(PfsNode *node)
{
    PfsPacked *self = (PfsPacked *)node;
    return self->settled && ((self->archive != nullptr && self->archive->stale) ||
                             (self->layers.layer != nullptr && pfs_stream_is_stale(self->layers.layer)));
}

static void
packed_clear(PfsNode *node)
{
    PfsPacked *self = (PfsPacked *)node;
    pfs_layers_clear(&self->layers);
    g_clear_pointer(&self->extents, g_bytes_unref);
    g_free(self->archive);
    g_free(self->shown);
}

const PfsNodeOps pfs_packed_ops = {
    .settle = packed_settle,
    .stat = packed_stat,
    .read = packed_read,
    .prefetch = packed_prefetch,
    .retire = packed_retire,
    .seek = packed_seek,
    .verdict = packed_verdict,
    .text_flags = packed_text_flags,
    .member_path = member_path,
    .is_stale = packed_is_stale,
    .clear = packed_clear,
};

PfsPacked *
pfs_packed_new(const PfsNodeOps *ops, PfsKey key, PfsFile *origin, PfsEntry parent, const char *shown,
               const char *name, PfsLayers layers)
{
    PfsPacked *self = pfs_node_new(sizeof *self, ops, parent.node->view, key, origin, parent);
    self->shown = g_strconcat(shown, "/", name, nullptr);
    self->shown[strlen(shown)] = '\0';
    self->name = self->shown + strlen(shown) + 1;
    self->input_size = layers.bytes->size;
    self->links = 1;
    self->layers = layers;
    self->layers.stem = strlen(name);
    return self;
}

bool
pfs_packed_check_stale(PfsPacked *self)
{
    PfsArchive *archive = self->archive;
    archive->checked = g_get_monotonic_time();
    if (pfs_stream_is_stale(self->layers.layer) || !pfs_layers_are_current(&self->layers, self->node.origin))
        archive->stale = true;
    return archive->stale;
}

uint64_t
pfs_child_provisional_id(PfsChild *self)
{
    PfsNode *node = self->entry.node;
    if (self->ready || pfs_packed_of(node) == nullptr || !S_ISREG(self->attr.stat.st_mode) ||
        self->entry.member != 0 || node->view->client.push == nullptr || node->view->options->lazy)
        return 0;
    const PfsPacked *packed = (PfsPacked *)node;
    uint64_t id = packed->input_size <= node->view->cache->quick_spill ? pfs_provisional_open(node) : 0;
    if (id != 0)
        pfs_packed_attr(self->entry, S_IFREG | packed->mode, packed->mtime, &self->attr);
    return id;
}
