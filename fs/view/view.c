#include "fs/view/view.h"

#include "fs/archive/archive.h"
#include "fs/archive/sightings.h"
#include "fs/archive/watch.h"
#include "fs/predict/long_reads.h"
#include "fs/predict/walk.h"
#include "fs/reshape/filtered.h"
#include "fs/reshape/flat.h"
#include "fs/tree/folder.h"
#include "fs/tree/links.h"
#include "fs/tree/source_names.h"
#include "fs/view/named.h"
#include "fs/view/single.h"
#include "fs/view/union.h"

/* The path relative to the top if it lies below it, or else nullptr. */
static char *
path_below(const char *top, const char *path)
{
    g_autofree char *real = path != nullptr ? pfs_real_path(path, nullptr) : nullptr;
    const char *inside = real != nullptr ? pfs_path_within(top, real) : nullptr;
    return inside != nullptr && *inside != '\0' ? g_strdup(inside) : nullptr;
}

/* One piece stands for its whole set, so the others that a pattern such as t.7z.* names are dropped. */
static void
drop_further_pieces(PfsView *self, PfsSources *sources)
{
    g_autoptr(GHashTable) covered = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (size_t i = 0; sources->paths != nullptr && sources->paths[i] != nullptr;) {
        if (g_hash_table_contains(covered, sources->paths[i])) {
            pfs_sources_remove(sources, i);
            continue;
        }
        const char *path = sources->paths[i++];
        g_autoptr(PfsPieceSet) set = pfs_piece_set_around(self, path, &(bool){false});
        g_autofree char *folder = nullptr;
        pfs_path_split(path, &folder);
        for (unsigned piece = 0; set != nullptr && piece < set->names->len; piece++)
            g_hash_table_add(covered, pfs_path_join(folder, set->names->pdata[piece]));
    }
}

static bool
open_top(PfsView *self, PfsSources *sources, GError **error)
{
    self->top = g_strdup(sources->top);
    int root = open(self->top, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return pfs_fault(error, errno, "cannot use %s", self->top);
    self->files =
        pfs_files_new(root, self->cache->scheduler, &self->cache->counters, pfs_source_follow, self);
    drop_further_pieces(self, sources);
    self->named = g_strdupv(sources->paths);
    if (self->named != nullptr && self->named[1] == nullptr)
        self->only = g_strdup(self->named[0]);
    return true;
}

/* Named sources are reached by their paths from the top, which must not lead into the mount itself. */
static bool
check_uncovered(const PfsView *self, GError **error)
{
    for (char **path = self->named; path != nullptr && *path != nullptr && self->hidden[0] != nullptr;
         path++) {
        if (pfs_path_within(self->hidden[0], *path) != nullptr) {
            g_set_error(error, PFS_FAULT, EINVAL, "the mount would cover %s; choose another MOUNTPOINT",
                        *path);
            return false;
        }
    }
    return true;
}

/* A single file whose name says how to open it is left to the top folder, which also shows its original. */
static PfsNode *
make_source_folder(PfsView *self, const PfsSources *sources)
{
    g_autoptr(PfsPieceSet) set =
        self->only != nullptr ? pfs_piece_set_around(self, self->only, &(bool){false}) : nullptr;
    if (self->named == nullptr || set != nullptr ||
        (self->only != nullptr && pfs_name_is_decodable(self->options, self->only)))
        return pfs_node_ref(self->top_folder.node);
    return pfs_named_new(self, sources);
}

static bool
make_root(PfsView *self, const PfsSources *sources, GError **error)
{
    PfsStamp stamp;
    g_auto(PfsFd) probe = pfs_files_open(self->files, "", O_PATH, error);
    if (probe < 0) {
        g_prefix_error(error, "plainfs needs Linux 5.6 or later, with openat2: ");
        return false;
    }
    if (!pfs_stamp_at(probe, "", &stamp, error))
        return false;
    self->top_device = stamp.device;
    self->top_folder.node = pfs_folder_get(self, (PfsEntry){}, "", &stamp);
    if (self->only != nullptr && !pfs_files_stamp(self->files, self->only, true, &stamp, error))
        return false;
    self->source_folder.node = make_source_folder(self, sources);
    const PfsViewOptions *options = self->options;
    g_auto(PfsEntry) plain = {self->only != nullptr ? pfs_single_new(self, &stamp)
                              : options->as_union
                                  ? pfs_union_root(self->source_folder, self->named != nullptr)
                                  : pfs_node_ref(self->source_folder.node),
                              0};
    g_auto(PfsEntry) inner = options->flat ? (PfsEntry){pfs_flat_root(plain), 0} : pfs_entry_copy(plain);
    bool filtered = options->flat || options->merge || options->hide_empty;
    self->root.node = filtered ? pfs_filtered_get((PfsEntry){}, inner) : pfs_node_ref(inner.node);
    return true;
}

PfsView *
pfs_view_new(const char *const *sources, const char *mount_point, const PfsViewOptions *options,
             PfsCache *cache, GError **error)
{
    g_autoptr(PfsView) self = g_new(PfsView, 1);
    *self = (PfsView){
        .options = options,
        .cache = cache,
        .get_decoded = pfs_decoded_file_get,
        .note_slow_lookup = pfs_walk_note_lookup,
        .get_set = pfs_decoded_set_get,
        .mount_point = g_strdup(mount_point),
        .verdict_log = pfs_verdict_log_new(),
        .walks = pfs_walks_new(cache->options.memory),
        .long_reads = pfs_long_reads_new(),
        .watch = pfs_watch_new(),
        .sightings = pfs_sightings_new(),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .by_key = g_hash_table_new(pfs_key_hash, pfs_key_equal),
        .by_number = g_hash_table_new(g_int64_hash, g_int64_equal),
    };
    /* Under allow_other no link is followed once mounted, as another user may be able to point it elsewhere.
     */
    g_auto(PfsSources) located = {};
    if (!pfs_sources_locate(&located, sources, options->allow_other, error) ||
        !open_top(self, &located, error))
        return nullptr;
    self->hidden[0] = path_below(self->top, mount_point);
    self->hidden[1] = path_below(self->top, cache->options.index);
    return check_uncovered(self, error) && make_root(self, &located, error) ? g_steal_pointer(&self)
                                                                            : nullptr;
}

void
pfs_view_free(PfsView *self)
{
    pfs_cache_stop(self->cache);
    pfs_nodes_release_all(self);
    pfs_entry_clear(&self->root);
    pfs_entry_clear(&self->source_folder);
    pfs_entry_clear(&self->top_folder);
    g_hash_table_unref(self->by_key);
    g_hash_table_unref(self->by_number);
    pfs_watch_free(self->watch);
    pfs_sightings_free(self->sightings);
    pfs_long_reads_free(self->long_reads);
    pfs_walks_free(self->walks);
    pfs_verdict_log_free(self->verdict_log);
    g_clear_pointer(&self->files, pfs_files_free);
    for (size_t i = 0; i < G_N_ELEMENTS(self->hidden); i++)
        g_free(self->hidden[i]);
    g_free(self->mount_point);
    g_free(self->only);
    g_strfreev(self->named);
    g_free(self->top);
    g_free(self);
}

void
pfs_view_set_client(PfsView *self, const PfsViewClient *client)
{
    self->client = *client;
}

const char *
pfs_view_top(PfsView *self)
{
    return self->top;
}

PfsFiles *
pfs_view_files(PfsView *self)
{
    return self->files;
}

PfsVerdictLog *
pfs_view_verdicts(PfsView *self)
{
    return self->verdict_log;
}

void
pfs_view_tick(PfsView *self)
{
    pfs_watch_poll(self);
    pfs_files_close_idle(self->files);
    pfs_cursors_drop_unused(self->cache->cursors);
}
