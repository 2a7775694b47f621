#include "fs/view/damage_log.h"

#include "fs/view/node.h"

#define MAX_KEPT 100000

struct PfsDamageLog {
    pthread_mutex_t lock; /* guards the rest */
    GTree *by_path;
    uint64_t not_kept;
};

static int
compare_paths(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    return strcmp(a, b);
}

PfsDamageLog *
pfs_damage_log_new(void)
{
    PfsDamageLog *self = g_new(PfsDamageLog, 1);
    *self =
        (PfsDamageLog){PTHREAD_MUTEX_INITIALIZER, g_tree_new_full(compare_paths, NULL, g_free, g_free), 0};
    return self;
}

void
pfs_damage_log_free(PfsDamageLog *self)
{
    g_tree_unref(self->by_path);
    g_free(self);
}

bool
pfs_damage_log_is_empty(PfsDamageLog *self)
{
    PFS_LOCKED(&self->lock);
    return g_tree_nnodes(self->by_path) == 0;
}

/* Returns whether this is news. A file that is still being written is truncated somewhere else each time. */
static bool
record(PfsDamageLog *self, const char *path, const char *damage)
{
    PFS_LOCKED(&self->lock);
    const char *known = g_tree_lookup(self->by_path, path);
    bool news = damage != NULL && (known == NULL || strncmp(known, damage, strcspn(damage, ":")) != 0);
    if (damage == NULL)
        g_tree_remove(self->by_path, path);
    else if (known != NULL || g_tree_nnodes(self->by_path) < MAX_KEPT)
        g_tree_replace(self->by_path, g_strdup(path), g_strdup(damage));
    else
        self->not_kept++;
    return news;
}

void
pfs_damage_log_note(PfsDamageLog *self, const char *path, const char *damage)
{
    if (record(self, path, damage))
        g_warning("%s: %s", path, damage);
}

uint64_t
pfs_view_visit_damage(PfsView *view, GTraverseFunc visit, void *data)
{
    PfsDamageLog *self = view->damage_log;
    PFS_LOCKED(&self->lock);
    g_tree_foreach(self->by_path, visit, data);
    return g_tree_nnodes(self->by_path) + self->not_kept;
}
