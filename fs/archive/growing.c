#include "fs/archive/growing.h"

#include "cache/stream/growth.h"
#include "fs/archive/sightings.h"
#include "fs/tree/plain.h"
#include "fs/tree/provisional.h"

/* Asking for a writer would slow down a walk over tiny files, so a sound one is asked about only if it has
 * changed lately. */
constexpr uint64_t TINY_FILE = 64 << 10;
constexpr GTimeSpan LATELY = G_TIME_SPAN_MINUTE;

/* A lookup settles a node and then asks for its attributes, and one scan should serve both. */
constexpr GTimeSpan MIN_PAUSE = 5 * G_TIME_SPAN_MILLISECOND;
/* Some formats can only be scanned again from the start of a member. That must not take most of the time. */
constexpr int PAUSE_PER_COST = 4;

/* What the node shows. */
typedef struct {
    PfsStamp stamp;     /* of the file, as it was last scanned */
    PfsSource *content; /* or nullptr, and then reading fails */
    uint64_t size;
    PfsVerdictKind kind;
    bool is_whole; /* the content is all that the file holds */
} Shown;

struct PfsGrowing {
    PfsPacked *packed;
    PfsKey file;
    bool may_show; /* there is a growth, and its content needs no more decoding */

    _Atomic bool is_lost;     /* it cannot follow the file any further */
    _Atomic bool is_retired;  /* it no longer answers for the name, though descriptors may go on following */
    _Atomic uint64_t version; /* see pfs_growing_version() */
    _Atomic gint64 next_scan;

    pthread_mutex_t scanning; /* guards the growth; taken before `lock` */
    PfsGrowth *growth;        /* or nullptr, and then it stands for one size of the file */
    pthread_mutex_t lock;     /* guards the rest */
    Shown shown;
};

static PfsVerdict
verdict_of(PfsVerdictKind kind)
{
    return (PfsVerdict){kind, kind == PFS_UNREADABLE_UNFINISHED ? "the file is still being written"
                              : kind == PFS_ODD_UNVERIFIED
                                  ? "the file is still being written, and no checksum covers its end yet"
                                  : nullptr};
}

static PfsKey
key_of_file(const PfsView *view, const char *path, const PfsStamp *stamp)
{
    return pfs_key_add_text(pfs_key_of_source(view, path, stamp), path);
}

static PfsKey
key_of_origin(const PfsNode *node)
{
    g_autofree char *path = pfs_file_path(node->origin);
    return key_of_file(node->view, path, &node->origin->stamp);
}

/* Its content is borrowed, and may be gone at any time. */
static Shown
shown_now(PfsGrowing *self)
{
    PFS_LOCKED(&self->lock);
    return self->shown;
}

/* Shows what the growth has got to. */
static void
show(PfsGrowing *self, const PfsStamp *stamp)
{
    static const PfsGrown nothing;
    const PfsGrown *grown = self->may_show ? pfs_growth_state(self->growth) : &nothing;
    Shown next = {.stamp = *stamp,
                  .size = PFS_UNREADABLE_SIZE,
                  .kind = PFS_UNREADABLE_UNFINISHED,
                  .is_whole = grown->is_whole};
    if (grown->content != nullptr) {
        next.content = pfs_source_ref(grown->content);
        next.size = grown->content->size;
        next.kind = grown->is_verified ? PFS_SOUND : PFS_ODD_UNVERIFIED;
    }
    g_autoptr(PfsSource) earlier = nullptr;
    PFS_LOCKED(&self->lock);
    earlier = self->shown.content;
    self->shown = next;
}

/* `layers` are those of the version that has `stamp`. */
static PfsGrowing *
growing_new(PfsPacked *packed, const PfsLayers *layers, const PfsStamp *stamp)
{
    PfsGrowing *self = g_new(PfsGrowing, 1);
    *self = (PfsGrowing){.packed = packed,
                         .file = key_of_origin(&packed->node),
                         .version = 1,
                         .scanning = PTHREAD_MUTEX_INITIALIZER,
                         .lock = PTHREAD_MUTEX_INITIALIZER};
    if (layers->layer != nullptr &&
        (self->growth = pfs_growth_new(layers->layer, packed->node.origin)) != nullptr)
        self->may_show = pfs_stream_is_last(layers->layer);
    /* An archive may be cut short within a whole member of its codec. */
    if (self->growth != nullptr && !self->may_show && pfs_growth_state(self->growth)->is_whole)
        g_clear_pointer(&self->growth, pfs_growth_free);
    show(self, stamp);
    return self;
}

void
pfs_growing_free(PfsGrowing *self)
{
    g_clear_pointer(&self->shown.content, pfs_source_unref);
    g_clear_pointer(&self->growth, pfs_growth_free);
    g_free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsGrowing, pfs_growing_free)

static bool
has_written_piece(const PfsJoined *joined)
{
    for (unsigned i = 0; i < joined->files->len; i++) {
        if (pfs_file_is_being_written(joined->files->pdata[i]))
            return true;
    }
    return false;
}

/* Whether the verdict is one that a file would get which lacks its end. */
static bool
may_lack_end(const PfsLayers *layers)
{
    PfsVerdictKind kind = layers->verdict.kind;
    return pfs_verdict_class(kind) == PFS_CLASS_DAMAGED || kind == PFS_ODD_NO_END_MARKER ||
           (kind == PFS_SOUND && layers->has_no_end);
}

/* A writer who closes a file at a member's end may well come back, and waiting for that hides no damage. */
static bool
is_active(const PfsSighting *sighting, bool is_whole)
{
    return pfs_sighting_is_unfinished(sighting) ||
           (is_whole && pfs_sighting_was_active_within(sighting, PFS_SIGHTING_LIFE));
}

/* Notes the version that a node has scanned, and returns whether the file is still being written. */
static bool
sight_scanned(PfsNode *node, const PfsLayers *layers, bool is_whole)
{
    PfsSightings *sightings = node->view->sightings;
    PfsFile *origin = node->origin;
    PfsKey file = key_of_origin(node);
    PfsStamp stamp = origin->stamp;
    PfsSighting sighting = {.size = stamp.size, .edges = layers->edges, .seen_at = g_get_monotonic_time()};
    bool needs_look =
        pfs_sightings_recall(sightings, file, &sighting) || !is_whole || pfs_file_is_being_written(origin);
    if (needs_look && !pfs_sighting_renew(&sighting, origin, &stamp))
        return false;
    if (stamp.size == origin->stamp.size) /* a rewrite may have kept the size */
        sighting.edges = layers->edges;
    pfs_sightings_note(sightings, file, &sighting);
    pfs_sightings_set_node(sightings, file, node->key);
    /* A writer may have finished the file and gone during the scan. */
    return is_active(&sighting, is_whole) || stamp.size > origin->stamp.size;
}

static PfsGrowing *
new_if_written(PfsPacked *packed, const PfsLayers *layers)
{
    const PfsStamp *stamp = &packed->node.origin->stamp;
    bool lacks_end = may_lack_end(layers);
    if (!lacks_end && layers->verdict.kind != PFS_SOUND)
        return nullptr;
    if (layers->joined != nullptr)
        return lacks_end && has_written_piece(layers->joined) ? growing_new(packed, layers, stamp) : nullptr;
    if ((!lacks_end && stamp->size < TINY_FILE && pfs_stamp_age(stamp) > LATELY) ||
        !sight_scanned(&packed->node, layers, !lacks_end))
        return nullptr;
    g_autoptr(PfsGrowing) self = growing_new(packed, layers, stamp);
    return lacks_end || self->shown.content != nullptr ? g_steal_pointer(&self) : nullptr;
}

/* Takes over *growing, unless another thread has settled the node. */
static void
install(PfsPacked *packed, PfsGrowing **growing)
{
    PFS_LOCKED(&packed->node.view->lock);
    if (packed->settled)
        return;
    pfs_provisional_finish(&packed->node, 0);
    packed->node.outlasts_first_hold = true;
    packed->layers.done = true;
    packed->growing = g_steal_pointer(growing);
    packed->settled = true;
}

static bool
begin(PfsPacked *packed, const PfsLayers *layers)
{
    g_autoptr(PfsGrowing) self = new_if_written(packed, layers);
    if (self == nullptr)
        return false;
    install(packed, &self);
    return true;
}

static bool
is_current(PfsGrowing *self)
{
    PfsNode *node = &self->packed->node;
    if (self->packed->layers.joined != nullptr)
        return has_written_piece(self->packed->layers.joined);
    Shown shown = shown_now(self);
    PfsSighting sighting;
    PfsStamp stamp;
    if (!pfs_sightings_recall(node->view->sightings, self->file, &sighting) ||
        !pfs_sighting_renew(&sighting, node->origin, &stamp))
        return false;
    pfs_sightings_note(node->view->sightings, self->file, &sighting);
    /* A write changes the times before it changes the size. */
    bool may_follow = stamp.size == shown.stamp.size
                          ? sighting.has_writer || pfs_stamp_same_state(&stamp, &shown.stamp)
                          : stamp.size > shown.stamp.size && self->growth != nullptr;
    return may_follow && is_active(&sighting, shown.is_whole);
}

/* Retires the node unless it is still to answer for its name. */
static bool
review(PfsGrowing *self)
{
    if (!self->is_retired && !is_current(self))
        self->is_retired = true;
    return !self->is_retired;
}

static PfsGrowing *
growing_of(PfsNode *node)
{
    const PfsPacked *packed = pfs_packed_of(node);
    return packed != nullptr ? packed->growing : nullptr;
}

PfsNode *
pfs_growing_find(PfsView *view, PfsKey key, const char *path, const PfsStamp *stamp, PfsNode **earlier)
{
    g_autoptr(PfsNode) node = pfs_node_find(view, key);
    bool is_this_version = node != nullptr;
    PfsKey last;
    if (node == nullptr && pfs_sightings_get_node(view->sightings, key_of_file(view, path, stamp), &last))
        node = pfs_node_find(view, last);
    PfsGrowing *self = growing_of(node);
    if (self == nullptr && !is_this_version)
        *earlier = g_steal_pointer(&node);
    if (self == nullptr)
        return g_steal_pointer(&node);
    if (!pfs_file_recognise(node->origin, stamp))
        self->is_retired = true;
    self->version = pfs_key_add_version((PfsKey){}, stamp).low | 1;
    return review(self) ? g_steal_pointer(&node) : nullptr;
}

PfsNode *
pfs_growing_find_set(PfsView *view, PfsKey key)
{
    g_autoptr(PfsNode) node = pfs_node_find(view, key);
    PfsGrowing *self = growing_of(node);
    return self == nullptr || review(self) ? g_steal_pointer(&node) : nullptr;
}

PfsNode *
pfs_growing_succeed(PfsPacked *fresh, PfsNode *earlier)
{
    const PfsPacked *scanned = (PfsPacked *)earlier;
    const PfsStamp *stamp = &earlier->origin->stamp;
    if (!scanned->settled || fresh->input_size <= stamp->size)
        return nullptr;
    g_autoptr(PfsGrowing) self = growing_new(fresh, &scanned->layers, stamp);
    if (!review(self))
        return nullptr;
    install(fresh, &self);
    PfsNode *node = pfs_node_publish(&fresh->node);
    pfs_sightings_set_node(node->view->sightings, key_of_origin(node), node->key);
    pfs_node_keep(node); /* a listing would drop it, and the next scan could then not resume */
    return node;
}

static void
log_verdict(PfsGrowing *self)
{
    PfsNode *node = &self->packed->node;
    g_autofree char *path = pfs_file_path(node->origin);
    pfs_verdict_log_note(node->view->verdict_log, path, pfs_growing_verdict(self));
}

/* A file that is gone has nothing new, and its readers keep what it showed. */
static bool
has_news(PfsGrowing *self, PfsStamp *stamp)
{
    if (self->is_lost || self->growth == nullptr)
        return false;
    if (g_get_monotonic_time() < self->next_scan) {
        self->packed->node.view->cache->counters.scans_put_off++;
        return false;
    }
    Shown shown = shown_now(self);
    return pfs_file_restamp(self->packed->node.origin, stamp, nullptr) &&
           !pfs_stamp_same_state(stamp, &shown.stamp);
}

static void
lose(PfsGrowing *self)
{
    self->is_lost = true;
    self->is_retired = true;
}

/* Scans what has been added, if anything, and sets *moved if it has. */
static bool
follow(PfsGrowing *self, bool *moved, GError **error)
{
    PFS_LOCKED(&self->scanning);
    PfsStamp stamp;
    *moved = has_news(self, &stamp);
    if (!*moved)
        return true;
    gint64 start = g_get_monotonic_time();
    uint64_t max_size = pfs_options_size_limit(self->packed->node.view->options, stamp.size);
    g_autoptr(GError) cause = nullptr;
    if (!pfs_growth_advance(self->growth, stamp.size, max_size, &cause) && cause->code != ESTALE)
        return pfs_pass_on(error, &cause);
    const PfsGrown *grown = pfs_growth_state(self->growth);
    if (cause != nullptr || (grown->is_whole && !self->may_show)) {
        lose(self);
        return true;
    }
    show(self, &stamp);
    gint64 now = g_get_monotonic_time();
    self->next_scan = now + MAX(MIN_PAUSE, grown->is_costly ? PAUSE_PER_COST * (now - start) : 0);
    return true;
}

static bool
settle(PfsGrowing *self, PfsEffort effort, GError **error)
{
    bool was_retired = self->is_retired;
    bool moved = false;
    if (effort == PFS_EFFORT_PEEK && has_news(self, &(PfsStamp){}))
        return pfs_fault(error, PFS_NOT_READY, "the file has grown");
    if (effort != PFS_EFFORT_PEEK && !follow(self, &moved, error))
        return false;
    return was_retired || !moved || review(self) || pfs_fault(error, ESTALE, "the file has changed");
}

const PfsGrowthFollower pfs_growth_follower = {begin, settle};

bool
pfs_growing_stat(PfsGrowing *self, PfsAttr *attr, GError **error)
{
    if (!follow(self, &(bool){false}, error))
        return false;
    if (!self->is_retired)
        log_verdict(self);
    Shown shown = shown_now(self);
    const PfsStamp *stamp = &shown.stamp;
    pfs_packed_attr_as_of((PfsEntry){&self->packed->node, 0}, stamp, S_IFREG | (stamp->mode & 07777),
                          stamp->mtime, attr);
    pfs_attr_set_size(attr, shown.size);
    attr->lasting = false;
    return true;
}

static PfsSource *
content_now(PfsGrowing *self)
{
    PFS_LOCKED(&self->lock);
    return self->shown.content != nullptr ? pfs_source_ref(self->shown.content) : nullptr;
}

bool
pfs_growing_read(PfsGrowing *self, void *buffer, size_t length, uint64_t offset, size_t *count,
                 GError **error)
{
    g_autoptr(PfsSource) content = content_now(self);
    if (content == nullptr)
        return pfs_fault(error, pfs_verdict_errno(PFS_UNREADABLE_UNFINISHED), "%s",
                         verdict_of(PFS_UNREADABLE_UNFINISHED).reason);
    g_autoptr(GError) cause = nullptr;
    if (pfs_read_range(content, 0, content->size, buffer, length, offset, count, &cause))
        return true;
    if (cause->code == ESTALE)
        lose(self);
    return pfs_pass_on(error, &cause);
}

uint64_t
pfs_growing_size(PfsGrowing *self)
{
    return shown_now(self).size;
}

PfsVerdict
pfs_growing_verdict(PfsGrowing *self)
{
    return verdict_of(shown_now(self).kind);
}

bool
pfs_growing_is_stale(PfsGrowing *self)
{
    return self->is_retired;
}

uint64_t
pfs_growing_version(PfsEntry entry)
{
    PfsGrowing *self = growing_of(entry.node);
    return self != nullptr
               ? pfs_key_add_numbers((PfsKey){}, self->version, shown_now(self).stamp.size).low | 1
               : 0;
}
