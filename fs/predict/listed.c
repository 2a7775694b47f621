#include "fs/predict/listed.h"

#include "cache/work/share.h"
#include "fs/archive/lazy.h"
#include "fs/predict/walk.h"

constexpr int BATCH = 96;
/* Fewer children than this are prepared sooner than a worker could join in. */
constexpr int WORTH_SHARING = 8;
constexpr uint64_t TINY_INPUT = 8 << 10;
constexpr off_t TINY_OUTPUT = 128 << 10;
/* So many folders can be listed at once and still have their files pushed. */
constexpr int FOLDERS = 8;

/* Ids keep nothing alive, so a listing that is given up costs nothing. */
typedef struct {
    uint64_t folder;
    GArray *files; /* their ids, or nullptr */
} Sent;

struct PfsListed {
    pthread_mutex_t lock; /* guards the rest */
    Sent sent[FOLDERS];
};

struct PfsPage {
    PfsListed *listed;
    PfsEntry folder;
    PfsListing *listing;
    bool keeps_pace;
    bool has_pushed;
    GArray *files;
    uint32_t first; /* the position of children[0] */
    unsigned next, prepared, count;
    PfsListedChild children[BATCH];
};

PfsListed *
pfs_listed_new(void)
{
    PfsListed *self = g_new(PfsListed, 1);
    *self = (PfsListed){.lock = PTHREAD_MUTEX_INITIALIZER};
    return self;
}

void
pfs_listed_free(PfsListed *self)
{
    for (size_t i = 0; i < FOLDERS; i++)
        g_clear_pointer(&self->sent[i].files, g_array_unref);
    g_free(self);
}

/* Takes over `files`, which may be nullptr, and returns what the folder had before. */
static GArray *
exchange_sent(PfsListed *self, PfsEntry folder, GArray *files)
{
    uint64_t id = pfs_entry_id(folder);
    g_autoptr(GArray) displaced = nullptr;
    PFS_LOCKED(&self->lock);
    Sent *sent = &self->sent[folder.node->number % FOLDERS];
    if (sent->folder != id && files == nullptr)
        return nullptr;
    if (sent->folder != id)
        displaced = g_steal_pointer(&sent->files);
    GArray *earlier = sent->files;
    *sent = (Sent){id, files};
    return earlier;
}

static PfsScheduler *
helpers_for(const PfsPage *self, unsigned count)
{
    return count >= WORTH_SHARING ? self->folder.node->view->cache->scheduler : nullptr;
}

static void
push_file(void *data, unsigned index)
{
    const PfsPage *self = data;
    PfsView *view = self->folder.node->view;
    g_auto(PfsEntry) file = pfs_view_find(view, g_array_index(self->files, uint64_t, index));
    if (file.node != nullptr)
        view->cache->counters.files_pushed_by_listings +=
            pfs_entry_push(file, 0, ((PfsPacked *)file.node)->size);
}

PfsPage *
pfs_page_begin(PfsListed *listed, PfsEntry folder, PfsListing *listing, uint32_t first)
{
    PfsPage *self = g_malloc(sizeof *self);
    memset(self, 0, offsetof(PfsPage, children));
    self->listed = listed;
    self->folder = folder;
    self->listing = listing;
    self->first = first;
    self->files = exchange_sent(listed, folder, nullptr);
    self->has_pushed = self->files != nullptr;
    if (self->has_pushed)
        pfs_share(helpers_for(self, self->files->len), self->files->len, push_file, self);
    g_clear_pointer(&self->files, g_array_unref);
    self->keeps_pace = pfs_device_gives(folder.node->origin->stamp.device, PFS_GIVES_LOCAL) &&
                       pfs_walk_takes_small_files(folder.node->view);
    return self;
}

static bool
is_to_be_pushed(const PfsPage *self, const PfsChild *child)
{
    const PfsPacked *packed = pfs_packed_of(child->entry.node);
    return self->keeps_pace && S_ISREG(child->attr.stat.st_mode) && packed != nullptr &&
           child->entry.member == 0 && packed->id == 0 && packed->input_size <= TINY_INPUT &&
           !pfs_node_is_held(child->entry.node);
}

static void
prepare(PfsPage *self, unsigned index)
{
    PfsListedChild *listed = &self->children[index];
    PfsChild *child = &listed->child;
    *listed = (PfsListedChild){};
    if (!pfs_listing_get(self->listing, self->first + index, child, &listed->error) ||
        pfs_lazy_stand_in(child))
        return;
    listed->is_wanted = is_to_be_pushed(self, child);
    /* One that stays unready is looked up, which reports the fault. */
    pfs_ignore(pfs_child_settle(
        child, child->cheap || listed->is_wanted ? PFS_EFFORT_SPECULATE : PFS_EFFORT_PEEK, nullptr));
    listed->is_wanted &= child->ready && child->attr.lasting && child->attr.stat.st_size <= TINY_OUTPUT;
    /* The reader gets the page before its files can be pushed, so the pushes must outrun it. */
    if (listed->is_wanted)
        pfs_entry_prefetch(child->entry, child->attr.stat.st_size);
}

static void
clear_batch(PfsPage *self)
{
    for (unsigned i = 0; i < self->count; i++) {
        PfsChild *child = &self->children[i].child;
        if (i >= self->next)
            pfs_child_pass_over(child);
        if (i >= self->next && child->ready && child->attr.lasting) /* for the next page */
            pfs_node_keep(child->entry.node);
        pfs_child_clear(child);
        g_clear_error(&self->children[i].error);
    }
    self->first += self->next;
    self->next = self->count = 0;
}

static void
prepare_later_one(void *page, unsigned number)
{
    prepare(page, ((PfsPage *)page)->prepared + number);
}

/* Workers are worth waking only if there are scans to share. */
static void
prepare_batch(PfsPage *self)
{
    bool has_scans = self->keeps_pace;
    for (self->prepared = 0; self->prepared < self->count && !has_scans; self->prepared++) {
        prepare(self, self->prepared);
        has_scans = self->children[self->prepared].child.cheap;
    }
    unsigned rest = self->count - self->prepared;
    pfs_share(helpers_for(self, rest), rest, prepare_later_one, self);
}

PfsListedChild *
pfs_page_peek(PfsPage *self, unsigned expected)
{
    if (self->next == self->count) {
        clear_batch(self);
        self->count = MIN(self->listing->count - self->first, CLAMP(expected, 1, BATCH));
        prepare_batch(self);
    }
    return self->next < self->count ? &self->children[self->next] : nullptr;
}

void
pfs_page_advance(PfsPage *self)
{
    const PfsListedChild *listed = &self->children[self->next++];
    const PfsChild *child = &listed->child;
    if (!listed->is_wanted)
        return;
    if (self->files == nullptr)
        self->files = g_array_new(false, false, sizeof(uint64_t));
    g_array_append_vals(self->files, &(uint64_t){pfs_entry_id(child->entry)}, 1);
}

bool
pfs_page_has_pushed(const PfsPage *self)
{
    return self->has_pushed;
}

void
pfs_page_end(PfsPage *self)
{
    clear_batch(self);
    if (self->files != nullptr) {
        pfs_walk_note_pushed(self->folder, self->first);
        [[maybe_unused]] g_autoptr(GArray) earlier = exchange_sent(self->listed, self->folder, self->files);
    }
    g_free(self);
}
