#include "fs/tree/verdict_log.h"

#include "decode/base/lock.h"

constexpr int MAX_KEPT = 100000;

struct PfsVerdictLog {
    pthread_mutex_t lock; /* guards the rest */
    GTree *by_path;
    uint64_t counts[PFS_CLASSES];
};

static int
compare_paths(const void *a, const void *b, [[maybe_unused]] void *data)
{
    return strcmp(a, b);
}

static void
verdict_free(void *verdict)
{
    pfs_verdict_clear(verdict);
    g_free(verdict);
}

PfsVerdictLog *
pfs_verdict_log_new(void)
{
    PfsVerdictLog *self = g_new(PfsVerdictLog, 1);
    *self = (PfsVerdictLog){
        PTHREAD_MUTEX_INITIALIZER, g_tree_new_full(compare_paths, nullptr, g_free, verdict_free), {0}};
    return self;
}

void
pfs_verdict_log_free(PfsVerdictLog *self)
{
    g_tree_unref(self->by_path);
    g_free(self);
}

bool
pfs_verdict_log_is_empty(PfsVerdictLog *self)
{
    PFS_LOCKED(&self->lock);
    return g_tree_nnodes(self->by_path) == 0;
}

/* Returns whether this is news. A file that is still being written is truncated somewhere else each time. */
static bool
record(PfsVerdictLog *self, const char *path, PfsVerdict verdict)
{
    PFS_LOCKED(&self->lock);
    const PfsVerdict *known = g_tree_lookup(self->by_path, path);
    bool news = verdict.kind != PFS_SOUND && (known == nullptr || known->kind != verdict.kind);
    if (known != nullptr) {
        self->counts[pfs_verdict_class(known->kind)]--;
        g_tree_remove(self->by_path, path);
    }
    if (verdict.kind == PFS_SOUND)
        return false;
    self->counts[pfs_verdict_class(verdict.kind)]++;
    if (g_tree_nnodes(self->by_path) < MAX_KEPT) {
        PfsVerdict copy = pfs_verdict_copy(verdict);
        g_tree_insert(self->by_path, g_strdup(path), g_memdup2(&copy, sizeof copy));
    }
    return news;
}

void
pfs_verdict_log_note(PfsVerdictLog *self, const char *path, PfsVerdict verdict)
{
    if (record(self, path, verdict))
        g_warning("%s: %s: %s", path, pfs_verdict_kind_name(verdict.kind), verdict.reason);
}

void
pfs_verdict_log_visit(PfsVerdictLog *self, GTraverseFunc visit, void *data, uint64_t counts[PFS_CLASSES])
{
    PFS_LOCKED(&self->lock);
    g_tree_foreach(self->by_path, visit, data);
    memcpy(counts, self->counts, sizeof self->counts);
}
