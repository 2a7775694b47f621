#include "fs/view/survey.h"

#include "fs/archive/packed.h"
#include "fs/tree/links.h"

/* Beyond this many waiting folders the walk goes depth first, which needs no queue. */
constexpr int MAX_WAITING = 1024;
/* A source that changes while it is scanned gets this many more chances. */
constexpr int RETRIES = 3;
constexpr GTimeSpan GIVE_WAY = 20 * G_TIME_SPAN_MILLISECOND;
/* A zip without members is its end record alone. */
constexpr int EMPTY_ZIP_SIZE = 22;

typedef struct {
    PfsEntry entry;
    PfsListing *listing;
    uint32_t next; /* guarded by the survey's lock */
    PfsRefs refs;
} Folder;

struct PfsSurvey {
    PfsSurveyor surveyor;
    _Atomic uint64_t sources, bytes;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t work_waits, ended;
    GQueue listed;  /* folders with children left to give out; the head comes first */
    GQueue waiting; /* folders not yet listed */
    unsigned busy;
    unsigned workers; /* that have not ended */
    bool finished;
};

static Folder *
folder_ref(Folder *folder)
{
    pfs_refs_add(&folder->refs);
    return folder;
}

static void
folder_unref(void *data)
{
    Folder *folder = data;
    if (!pfs_refs_drop(&folder->refs))
        return;
    g_clear_pointer(&folder->listing, pfs_listing_free);
    pfs_entry_clear(&folder->entry);
    g_free(folder);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Folder, folder_unref)

static Folder *
folder_new(PfsEntry entry)
{
    Folder *folder = g_new0(Folder, 1);
    folder->entry = pfs_entry_copy(entry);
    return folder_ref(folder);
}

static bool
is_in_archive(PfsEntry folder)
{
    return S_ISREG(pfs_entry_origin(folder)->stamp.mode);
}

/* `name` is that of a child of the entry, or empty. */
static void
report_fault(PfsSurvey *self, PfsEntry entry, const char *name, const GError *fault)
{
    if (self->surveyor.fail == nullptr || fault->code == ENOENT)
        return;
    g_autofree char *own = pfs_entry_source_path(entry);
    g_autofree char *path = *name != '\0' ? pfs_path_join(own, name) : g_steal_pointer(&own);
    self->surveyor.fail(self->surveyor.data, *path != '\0' ? path : ".", fault);
}

static void
list_folder(PfsSurvey *self, Folder *folder)
{
    g_autoptr(GError) fault = nullptr;
    folder->listing = pfs_entry_list(folder->entry, PFS_LIST_EXACT, &fault);
    /* ESTALE says that the folder has been removed. */
    if (folder->listing == nullptr && fault->code != ESTALE)
        report_fault(self, folder->entry, "", fault);
    if (folder->listing == nullptr || folder->listing->count == 0)
        return;
    PFS_LOCKED(&self->lock);
    g_queue_push_head(&self->listed, folder_ref(folder));
    pthread_cond_broadcast(&self->work_waits);
}

static bool
postpone(PfsSurvey *self, Folder *folder)
{
    PFS_LOCKED(&self->lock);
    if (self->waiting.length >= MAX_WAITING)
        return false;
    g_queue_push_tail(&self->waiting, folder_ref(folder));
    pthread_cond_signal(&self->work_waits);
    return true;
}

static void
enter(PfsSurvey *self, PfsEntry entry)
{
    g_autoptr(Folder) folder = folder_new(entry);
    /* An archive cannot wait, as its scan's output is in the cache now. */
    if (is_in_archive(entry)) {
        if (self->surveyor.effort != PFS_EFFORT_PEEK)
            list_folder(self, folder);
        return;
    }
    g_autofree char *path = pfs_entry_source_path(entry);
    if (g_strcmp0(path, self->surveyor.left_out) != 0 && !postpone(self, folder))
        list_folder(self, folder);
}

/* An archive that shows no member may still hold devices, or bytes after its end marker. */
static bool
is_blank(PfsSource *content)
{
    if (content->size <= EMPTY_ZIP_SIZE)
        return true;
    uint8_t chunk[PFS_CHUNK];
    for (uint64_t offset = 0; offset < content->size; offset += sizeof chunk) {
        size_t size = MIN(sizeof chunk, content->size - offset);
        if (!pfs_source_read(content, chunk, size, offset, nullptr) || !pfs_all_zeros(chunk, size))
            return false;
    }
    return true;
}

static bool
is_empty(const PfsPacked *packed)
{
    if (packed->growing != nullptr || !pfs_name_is_decodable(packed->node.view->options, packed->name))
        return false;
    if (packed->layers.verdict.kind != PFS_SOUND)
        return packed->input_size == 0;
    if (packed->archive == nullptr)
        return packed->size == 0;
    return packed->archive->catalog.header.child_count == 0 && is_blank(packed->layers.bytes);
}

static bool
is_packed(PfsEntry entry)
{
    return entry.member == 0 && entry.node->ops->verdict != nullptr;
}

/* The child's entry may be set even on failure. */
static bool
get_settled(PfsSurvey *self, Folder *folder, uint32_t position, PfsChild *child, GError **error)
{
    const PfsSurveyor *surveyor = &self->surveyor;
    for (unsigned retries = RETRIES;;) {
        g_autoptr(GError) fault = nullptr;
        if (pfs_listing_get(folder->listing, position, child, &fault) &&
            ((surveyor->count_only && is_packed(child->entry)) ||
             pfs_child_settle(child, surveyor->effort, &fault)))
            return true;
        if (fault->code == PFS_NOT_READY && surveyor->effort == PFS_EFFORT_BACKGROUND)
            g_usleep(GIVE_WAY);
        else if (fault->code != ESTALE || retries-- == 0)
            return pfs_pass_on(error, &fault);
        pfs_child_clear(child);
    }
}

static void
examine(PfsSurvey *self, Folder *folder, uint32_t position)
{
    g_auto(PfsChild) child = {};
    g_autoptr(GError) fault = nullptr;
    if (!get_settled(self, folder, position, &child, &fault)) {
        bool known = child.entry.node != nullptr;
        report_fault(self, known ? child.entry : folder->entry, known ? "" : child.name, fault);
        return;
    }
    if (is_packed(child.entry)) {
        const PfsPacked *packed = (PfsPacked *)child.entry.node;
        bool nested = is_in_archive(folder->entry);
        self->sources += !nested;
        self->bytes += nested ? 0 : packed->input_size;
        if (child.ready && self->surveyor.visit != nullptr)
            self->surveyor.visit(self->surveyor.data, &(PfsSurveyed){child.entry, nested, is_empty(packed)});
    }
    if (child.ready && S_ISDIR(child.attr.stat.st_mode))
        enter(self, child.entry);
}

/* Ends the thread's last task and waits for another: a child of a listed folder, or a folder to list.
 * Returns nullptr at the end. */
static Folder *
next_task(PfsSurvey *self, bool is_first, uint32_t *position)
{
    PFS_LOCKED(&self->lock);
    self->busy -= !is_first;
    while (!self->finished && self->listed.length + self->waiting.length == 0 && self->busy > 0)
        pthread_cond_wait(&self->work_waits, &self->lock);
    if (self->finished || self->listed.length + self->waiting.length == 0) {
        self->finished = true;
        pthread_cond_broadcast(&self->work_waits);
        pthread_cond_broadcast(&self->ended);
        return nullptr;
    }
    self->busy++;
    Folder *folder = g_queue_peek_head(&self->listed);
    if (folder == nullptr)
        return g_queue_pop_head(&self->waiting);
    *position = folder->next++;
    return folder->next == folder->listing->count ? g_queue_pop_head(&self->listed) : folder_ref(folder);
}

static void
work(void *data)
{
    PfsSurvey *self = data;
    uint32_t position = 0;
    for (Folder *folder = next_task(self, true, &position); folder != nullptr;
         folder = next_task(self, false, &position)) {
        if (folder->listing == nullptr)
            list_folder(self, folder);
        else
            examine(self, folder, position);
        folder_unref(folder);
    }
}

static void
end_work(void *data)
{
    PfsSurvey *self = data;
    PFS_LOCKED(&self->lock);
    self->finished |= --self->workers == 0;
    pthread_cond_broadcast(&self->ended);
}

PfsSurvey *
pfs_survey_start(PfsView *view, const PfsSurveyor *surveyor)
{
    unsigned count = surveyor->count_only ? 1 : view->cache->options.decode.threads;
    PfsSurvey *self = g_new(PfsSurvey, 1);
    *self = (PfsSurvey){.surveyor = *surveyor,
                        .workers = count,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .work_waits = PTHREAD_COND_INITIALIZER,
                        .ended = PTHREAD_COND_INITIALIZER};
    pfs_store_start(view->cache->store);
    g_queue_push_head(&self->waiting, folder_new(view->source_folder));
    PfsUrgency urgency = surveyor->effort == PFS_EFFORT_BACKGROUND ? PFS_IDLE : PFS_AT_ONCE;
    for (unsigned i = 0; i < count; i++)
        pfs_schedule(view->cache->scheduler, urgency, (PfsTask){work, end_work, self});
    return self;
}

PfsSurveyTally
pfs_survey_wait(PfsSurvey *self, gint64 patience)
{
    PFS_LOCKED(&self->lock);
    if (!self->finished && patience > 0)
        pfs_wait_at_most(&self->ended, &self->lock, patience);
    return (PfsSurveyTally){self->sources, self->bytes, self->finished};
}

void
pfs_survey_free(PfsSurvey *self)
{
    {
        PFS_LOCKED(&self->lock);
        self->finished = true;
        pthread_cond_broadcast(&self->work_waits);
        while (self->workers > 0)
            pthread_cond_wait(&self->ended, &self->lock);
    }
    g_queue_clear_full(&self->listed, folder_unref);
    g_queue_clear_full(&self->waiting, folder_unref);

    g_free(self);
}
