#include "fs/predict/siblings.h"

#include "fs/tree/node.h"

/* So many walks, or levels of one, are followed at once. */
constexpr int PARENTS = 16;
/* A step may pass this many files. */
constexpr int NEAR = 4;
/* How many children ahead of the walk are prepared. With fewer, a worker would pause for each listing. */
constexpr int WINDOW = 3;
/* After this many children that gained nothing, the rest of a folder is left. */
constexpr int MOST_MISSES = 4;
/* About what the first reply to a listing holds. */
constexpr uint32_t MOST_CHILDREN = 200;

/* The subfolder that was listed last. */
typedef struct {
    uint64_t parent;
    uint32_t position;
    uint32_t frontier; /* the first position not yet given out */
} Visit;

/* Some children of a folder. */
typedef struct {
    PfsEntry parent;
    uint32_t first, end;
} Job;

struct PfsSiblings {
    pthread_mutex_t lock; /* guards the rest */
    Visit visits[PARENTS];
};

PfsSiblings *
pfs_siblings_new(void)
{
    PfsSiblings *self = g_new(PfsSiblings, 1);
    *self = (PfsSiblings){.lock = PTHREAD_MUTEX_INITIALIZER};
    return self;
}

void
pfs_siblings_free(PfsSiblings *self)
{
    g_free(self);
}

static Job
note_step(PfsSiblings *self, PfsEntry parent, uint32_t position)
{
    uint64_t id = pfs_entry_id(parent);
    PFS_LOCKED(&self->lock);
    Visit *visit = &self->visits[parent.node->number % PARENTS];
    bool is_step = visit->parent == id && position > visit->position && position <= visit->position + NEAR;
    Job job = {parent, position + 1, position + 1};
    if (is_step)
        job = (Job){parent, MAX(visit->frontier, position + 1), position + 1 + WINDOW};
    *visit = (Visit){id, position, job.end};
    return job;
}

static void
prepare(PfsEntry folder)
{
    g_autoptr(PfsListing) listing = pfs_entry_list(folder, PFS_LIST_RECENT, nullptr);
    pfs_node_keep(folder.node);
    folder.node->view->cache->counters.folders_prepared++;
    uint32_t end = listing != nullptr ? MIN(listing->count, MOST_CHILDREN) : 0;
    for (uint32_t position = 0, misses = 0; position < end && misses < MOST_MISSES; position++) {
        g_auto(PfsChild) child = {};
        if (!pfs_listing_get(listing, position, &child, nullptr))
            continue;
        pfs_child_pass_over(&child);
        /* A child that is ready at once, as a plain file is, costs as much to find again. */
        if (!child.ready && pfs_child_settle(&child, PFS_EFFORT_PEEK, nullptr))
            pfs_node_keep(child.entry.node);
        else
            misses++;
    }
}

static void
job_run(void *data)
{
    const Job *job = data;
    g_autoptr(PfsListing) listing = pfs_entry_list(job->parent, PFS_LIST_KNOWN, nullptr);
    for (uint32_t position = job->first; listing != nullptr && position < MIN(job->end, listing->count);
         position++) {
        g_auto(PfsChild) child = {};
        if (!pfs_listing_get(listing, position, &child, nullptr))
            continue;
        pfs_child_pass_over(&child);
        /* Another file system may hang, or be mounted only by entering it. */
        if (child.ready && S_ISDIR(child.attr.stat.st_mode) &&
            child.entry.node->origin->stamp.device == job->parent.node->origin->stamp.device)
            prepare(child.entry);
    }
}

static void
job_free(void *job)
{
    pfs_entry_clear(&((Job *)job)->parent);
    g_free(job);
}

void
pfs_siblings_note_listed(PfsSiblings *self, PfsEntry folder)
{
    PfsEntry parent;
    int64_t position;
    g_autoptr(PfsListing) listing =
        folder.node->ops->shows_origin ? pfs_entry_locate(folder, &parent, &position) : nullptr;
    if (listing == nullptr || !pfs_device_gives(parent.node->origin->stamp.device, PFS_GIVES_LOCAL))
        return;
    Job job = note_step(self, parent, position);
    if (job.first >= MIN(job.end, listing->count))
        return;
    job.parent = pfs_entry_copy(parent);
    pfs_schedule(parent.node->view->cache->scheduler, PFS_LATER,
                 (PfsTask){job_run, job_free, g_memdup2(&job, sizeof job)});
}
