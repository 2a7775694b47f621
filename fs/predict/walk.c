#include "fs/predict/walk.h"

#include "cache/work/share.h"
#include "fs/archive/lazy.h"
#include "fs/tree/plain.h"

constexpr int MAX_WALKS = 32;
/* A step may skip this many children: subfolders, links, empty files, or names sorted another way. */
constexpr int NEAR = 8;
/* A walk that has taken this many steps is evident. Its window then doubles with each step. */
constexpr int EVIDENT = 2;
constexpr int MAX_STREAK = 9;
/* The most children in a window. A member costs no system call, and no listing pushes it as well. */
constexpr unsigned MOST_FILES = 64;
constexpr unsigned MOST_MEMBERS = 256;
/* How far ahead to work, judging the coming files by the recent ones. */
constexpr uint64_t WINDOW_BYTES = 4 << 20;
/* Where each file costs a request, a walk looks this much further, to have more of them in flight. */
constexpr int REMOTE_REACH = 8;
/* A walk that enters a folder this soon after its last step is the same walk. */
constexpr GTimeSpan MOMENTUM_LIFE = 200 * G_TIME_SPAN_MILLISECOND;
/* Pushes silence the reads that would show that a walk goes on. So they stop this long or this many bytes
 * after the last read. */
constexpr GTimeSpan TRUST_LIFE = MOMENTUM_LIFE / 2;
constexpr uint64_t TRUST_BYTES = 4 * WINDOW_BYTES;
/* Less than this is pushed sooner than a worker could join in. */
constexpr uint64_t SHARED_BYTES = 1 << 20;
/* grep and find take a large folder by inode number. After this many reads of small files in no order, each
 * further one pushes some of the folder. */
constexpr int STRAYS = 64;
constexpr int STRAY_STEP = 32;
constexpr uint64_t SMALL_FILE = 32 << 10;
constexpr size_t PUSH_LIMIT = 1 << 20;
/* A first read shorter than this, of a longer file, may come from a reader who wants only its beginning. It
 * takes several in a row with no read further on, as ripgrep also starts with a peek. */
constexpr size_t WHOLE_FILE_READ = 64 << 10;
constexpr unsigned BEGINNINGS = 3;

typedef struct {
    uint64_t folder;
    int64_t position; /* of the last step */
    int64_t frontier; /* the first position not yet given out */
    int direction;
    unsigned streak;
    unsigned strays; /* reads in no order */
    uint32_t pushed; /* how many children were pushed on account of those */
    gint64 time;
} Walk;

typedef struct {
    Walk walks[MAX_WALKS];
    unsigned momentum; /* the streak of the last step in any folder */
    int heading;       /* the recent steps added up, each as 1 or -1 */
    gint64 time;
    uint64_t typical_size;
    uint64_t window_bytes;
} Tracker;

struct PfsWalks {
    pthread_mutex_t lock; /* guards the rest */
    Tracker lookups, reads;
    size_t push_limit;
    unsigned beginnings; /* short first reads since one went on */
    gint64 last_read;
    uint64_t on_trust; /* bytes given out since then, as estimated */
};

/* The children at `first`, `first + direction` and so on. */
typedef struct {
    PfsEntry folder;
    int64_t first;
    uint32_t count;
    int direction;
    uint32_t marker; /* every child at a multiple of this is not pushed, so that its read reports progress */
    uint64_t typical_size;
    size_t push_limit;
} Stretch;

PfsWalks *
pfs_walks_new(uint64_t memory)
{
    PfsWalks *self = g_new0(PfsWalks, 1);
    pthread_mutex_init(&self->lock, nullptr);
    self->push_limit = PUSH_LIMIT;
    /* What a walk passes over must stay cached until it is read, or a solid archive is decoded anew. */
    self->lookups.window_bytes = self->reads.window_bytes = MIN(WINDOW_BYTES, memory / 8);
    return self;
}

void
pfs_walks_free(PfsWalks *self)
{
    g_free(self);
}

static Walk *
find_walk(Tracker *tracker, uint64_t folder)
{
    Walk *oldest = tracker->walks;
    for (Walk *walk = tracker->walks; walk < tracker->walks + MAX_WALKS; walk++) {
        if (walk->folder == folder)
            return walk;
        if (walk->time < oldest->time)
            oldest = walk;
    }
    return oldest;
}

static void
enter_folder(const Tracker *tracker, Walk *walk, uint64_t folder, int64_t position, uint32_t count,
             gint64 now)
{
    int64_t from_end = count - 1 - position;
    bool at_an_end = MIN(position, from_end) < NEAR;
    unsigned momentum = now - tracker->time < MOMENTUM_LIFE ? tracker->momentum : 0;
    *walk = (Walk){.folder = folder};
    walk->direction = position <= from_end ? 1 : -1;
    walk->streak = at_an_end ? MIN(momentum + 1, MAX_STREAK) : momentum / 2;
    walk->frontier = position;
}

static void
take_step(Walk *walk, int64_t position)
{
    int64_t step = (position - walk->position) * walk->direction;
    int64_t past_frontier = (position - walk->frontier) * walk->direction;
    if (step > 0 && past_frontier < NEAR) {
        walk->streak = MIN(walk->streak + 1, MAX_STREAK);
    } else if (step <= -NEAR || past_frontier >= NEAR) {
        walk->streak /= 4;
        walk->frontier = position;
    } else if (step < 0 && walk->streak <= EVIDENT) {
        walk->direction = -walk->direction;
        walk->frontier = position;
    }
}

/* A walk that a listing began stands outside its folder, so its first step shows no heading. */
static void
note_heading(Tracker *tracker, int64_t from, int64_t to, uint32_t count)
{
    if (from >= 0 && from < count)
        tracker->heading = CLAMP(tracker->heading + (to > from) - (to < from), -MAX_STREAK, MAX_STREAK);
}

static bool
is_remote(const Stretch *stretch)
{
    return !pfs_device_gives(stretch->folder.node->origin->stamp.device, PFS_GIVES_LOCAL);
}

/* Notes a step, and gives out the children that are newly within the walk's window. */
static void
advance(Tracker *tracker, int64_t position, uint32_t count, uint64_t size, unsigned least, Stretch *stretch)
{
    gint64 now = g_get_monotonic_time();
    uint64_t folder = pfs_entry_id(stretch->folder);
    Walk *walk = find_walk(tracker, folder);
    if (walk->folder != folder) {
        enter_folder(tracker, walk, folder, position, count, now);
    } else {
        note_heading(tracker, walk->position, position, count);
        take_step(walk, position);
    }
    walk->position = position;
    tracker->time = walk->time = now;
    tracker->momentum = walk->streak;
    tracker->typical_size = tracker->typical_size == 0 ? size : (7 * tracker->typical_size + size) / 8;

    int direction = walk->direction;
    if ((walk->frontier - position) * direction <= 0)
        walk->frontier = position + direction;
    if (walk->streak < EVIDENT)
        return;
    uint64_t reach = tracker->window_bytes * (is_remote(stretch) ? REMOTE_REACH : 1);
    unsigned most = pfs_packed_of(stretch->folder.node) != nullptr ? MOST_MEMBERS : MOST_FILES;
    uint64_t window = CLAMP(reach / (tracker->typical_size + 1), least, most);
    window = MIN(window, 1U << (walk->streak - 1));
    int64_t end = CLAMP(position + direction * (int64_t)(window + 1), -1, (int64_t)count);
    stretch->first = walk->frontier;
    stretch->count = MAX((end - walk->frontier) * direction, 0);
    stretch->direction = direction;
    stretch->typical_size = tracker->typical_size;
    stretch->marker = MAX(window / 2, 1);
    walk->frontier += direction * (int64_t)stretch->count;
}

static bool
child_in(PfsListing *listing, const Stretch *stretch, uint32_t index, PfsChild *child)
{
    int64_t position = stretch->first + (int64_t)index * stretch->direction;
    if (position >= listing->count || !pfs_listing_get(listing, position, child, nullptr))
        return false;
    pfs_child_pass_over(child);
    return true;
}

static void
scan_stretch(void *data)
{
    const Stretch *stretch = data;
    g_autoptr(PfsListing) listing = pfs_entry_list(stretch->folder, PFS_LIST_KNOWN, nullptr);
    for (uint32_t i = 0; listing != nullptr && i < stretch->count; i++) {
        g_auto(PfsChild) child = {};
        if (!child_in(listing, stretch, i, &child) || pfs_lazy_defers(&child) ||
            pfs_child_settle(&child, PFS_EFFORT_PEEK, nullptr))
            continue;
        child.entry.node->foreseen = true;
        child.entry.node->view->cache->counters.scans_ahead++;
        pfs_node_keep(child.entry.node);
        pfs_ignore(pfs_child_settle(&child, PFS_EFFORT_SPECULATE, nullptr)); /* its reader meets the fault */
    }
}

static bool
is_overtaken(const Stretch *stretch, int64_t position)
{
    PfsWalks *walks = stretch->folder.node->view->walks;
    uint64_t folder = pfs_entry_id(stretch->folder);
    PFS_LOCKED(&walks->lock);
    const Walk *walk = find_walk(&walks->reads, folder);
    return walk->folder == folder && walk->position == position;
}

typedef struct {
    PfsListing *listing;
    const Stretch *stretch;
} Share;

static void
push_child(void *data, unsigned index)
{
    const Stretch *stretch = ((Share *)data)->stretch;
    PfsListing *listing = ((Share *)data)->listing;
    g_auto(PfsChild) child = {};
    int64_t position = stretch->first + (int64_t)index * stretch->direction;
    if (!child_in(listing, stretch, index, &child) || !pfs_child_settle(&child, PFS_EFFORT_PEEK, nullptr) ||
        !S_ISREG(child.attr.stat.st_mode) ||
        !(child.attr.lasting || pfs_plain_is_at_rest(child.entry.node)) || is_overtaken(stretch, position))
        return;
    PfsNode *node = child.entry.node;
    if (node->foreseen) /* its scan has just put it in a cache */
        return;
    bool wanted = node->view->client.push != nullptr && pfs_node_is_held(node);
    if (!wanted && child.attr.lasting)
        pfs_node_keep(node);
    bool marker = position % stretch->marker == 0 && position >= stretch->marker &&
                  position + stretch->marker < listing->count;
    size_t size = MIN(stretch->push_limit, (size_t)child.attr.stat.st_size);
    if (!wanted || marker) {
        pfs_entry_prefetch(child.entry, size);
    } else if (pfs_entry_push(child.entry, 0, size)) {
        node->view->cache->counters.files_pushed++;
        node->view->cache->counters.bytes_pushed_by_walks += size;
    }
}

static void
push_from(PfsListing *listing, const Stretch *stretch)
{
    bool worth_helpers = stretch->count * stretch->typical_size >= SHARED_BYTES || is_remote(stretch);
    PfsScheduler *helpers = worth_helpers ? stretch->folder.node->view->cache->scheduler : nullptr;
    pfs_share(helpers, stretch->count, push_child, &(Share){listing, stretch});
}

static void
stretch_free(void *stretch)
{
    pfs_entry_clear(&((Stretch *)stretch)->folder);
    g_free(stretch);
}

/* Gives each file of the stretch to the workers. */
static void
scan_later(Stretch stretch)
{
    for (uint32_t i = 0; i < stretch.count; i++) {
        Stretch *job = g_memdup2(&stretch, sizeof stretch);
        job->folder = pfs_entry_copy(stretch.folder);
        job->first += (int64_t)i * stretch.direction;
        job->count = 1;
        pfs_schedule(stretch.folder.node->view->cache->scheduler, PFS_LATER,
                     (PfsTask){scan_stretch, stretch_free, job});
    }
}

static bool
takes_small_files(const Tracker *tracker, gint64 now)
{
    return tracker->momentum > EVIDENT && now - tracker->time < TRUST_LIFE &&
           tracker->typical_size <= SMALL_FILE;
}

bool
pfs_walk_takes_small_files(PfsView *view)
{
    gint64 now = g_get_monotonic_time();
    PFS_LOCKED(&view->walks->lock);
    return takes_small_files(&view->walks->lookups, now) || takes_small_files(&view->walks->reads, now);
}

bool
pfs_walk_pushes_first(PfsEntry folder)
{
    PfsWalks *walks = folder.node->view->walks;
    bool is_local = pfs_device_gives(folder.node->origin->stamp.device, PFS_GIVES_LOCAL);
    PFS_LOCKED(&walks->lock);
    return is_local && walks->reads.heading < 0;
}

void
pfs_walk_note_pushed(PfsEntry folder, uint32_t end)
{
    PfsWalks *walks = folder.node->view->walks;
    uint64_t id = pfs_entry_id(folder);
    PFS_LOCKED(&walks->lock);
    Walk *walk = find_walk(&walks->reads, id);
    int64_t position = walk->folder == id ? walk->position : -1;
    *walk = (Walk){.folder = id,
                   .position = position,
                   .frontier = end,
                   .direction = 1,
                   .streak = MAX_STREAK,
                   .time = g_get_monotonic_time()};
}

void
pfs_walk_note_lookup(PfsEntry file)
{
    PfsView *view = file.node->view;
    Stretch stretch = {};
    int64_t position;
    g_autoptr(PfsListing) listing = pfs_entry_locate(file, &stretch.folder, &position);
    if (listing == nullptr)
        return;
    {
        PFS_LOCKED(&view->walks->lock);
        advance(&view->walks->lookups, position, listing->count, ((PfsPacked *)file.node)->input_size * 4,
                view->cache->options.decode.threads, &stretch);
    }
    scan_later(stretch);
}

static void
push_for_strays(Tracker *tracker, uint32_t count, Stretch *stretch)
{
    Walk *walk = find_walk(tracker, pfs_entry_id(stretch->folder));
    if (walk->streak >= EVIDENT || ++walk->strays < STRAYS || tracker->typical_size > SMALL_FILE)
        return;
    stretch->first = walk->pushed;
    stretch->count = MIN(STRAY_STEP, count - MIN(count, walk->pushed));
    stretch->direction = 1;
    stretch->marker = UINT32_MAX;
    stretch->push_limit = MIN(stretch->push_limit, 4 * SMALL_FILE);
    walk->pushed += stretch->count;
}

void
pfs_walk_note_read(PfsEntry file, size_t length, size_t count)
{
    PfsView *view = file.node->view;
    PfsWalks *walks = view->walks;
    Stretch stretch = {};
    int64_t position;
    g_autoptr(PfsListing) listing = pfs_entry_locate(file, &stretch.folder, &position);
    if (listing == nullptr)
        return;
    {
        PFS_LOCKED(&walks->lock);
        if (length >= WHOLE_FILE_READ)
            walks->push_limit = PUSH_LIMIT;
        else if (count == length && ++walks->beginnings >= BEGINNINGS)
            walks->push_limit = length;
        stretch.push_limit = walks->push_limit;
        walks->last_read = g_get_monotonic_time();
        walks->on_trust = 0;
        advance(&walks->reads, position, listing->count, count, 2, &stretch);
        if (file.member == 0) /* the inode numbers of members are in their folder's order */
            push_for_strays(&walks->reads, listing->count, &stretch);
    }
    if (stretch.count > 0)
        push_from(listing, &stretch);
}

void
pfs_walk_note_further_read(PfsEntry file, uint64_t offset)
{
    PfsWalks *walks = file.node->view->walks;
    if (offset >= WHOLE_FILE_READ)
        return;
    PFS_LOCKED(&walks->lock);
    walks->beginnings = 0;
    walks->push_limit = PUSH_LIMIT;
}

void
pfs_walk_note_listed(PfsEntry folder, PfsListing *listing)
{
    PfsWalks *walks = folder.node->view->walks;
    Tracker *reads = &walks->reads;
    Stretch stretch = {.folder = folder};
    {
        PFS_LOCKED(&walks->lock);
        if (reads->momentum <= EVIDENT || g_get_monotonic_time() - walks->last_read > TRUST_LIFE ||
            walks->on_trust > TRUST_BYTES)
            return;
        find_walk(reads, pfs_entry_id(folder))->folder = 0;
        stretch.push_limit = walks->push_limit;
        advance(reads, reads->heading < 0 ? (int64_t)listing->count : -1, listing->count, reads->typical_size,
                2, &stretch);
        walks->on_trust += stretch.count * reads->typical_size;
    }
    folder.node->view->cache->counters.folders_pushed_from_last += stretch.direction < 0;
    push_from(listing, &stretch);
}
