#include "cache/stream/cache.h"

constexpr uint64_t MIN_SCRATCH = 1 << 30;

static PfsDatabase *
open_own(PfsCache *self)
{
    const PfsCacheOptions *options = &self->options;
    if (options->index == nullptr)
        return nullptr;
    if (g_mkdir_with_parents(options->index, 0700) == 0)
        return pfs_database_new(options->index, PFS_DATABASE_OWN, options->index_size, &self->store_failure);
    pfs_set_fault(&self->store_failure, errno, "making the index folder %s", options->index);
    return nullptr;
}

static bool
spill_in(PfsCache *self, const char *folder)
{
    if (folder == nullptr || g_mkdir_with_parents(folder, 0700) != 0)
        return false;
    self->spill = pfs_spill_new(folder, self->options.spill);
    if (self->spill != nullptr)
        self->spill_folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return self->spill != nullptr;
}

/* Returns the folder of the spill file, or nullptr. */
static const char *
open_spill(PfsCache *self)
{
    const PfsCacheOptions *options = &self->options;
    const char *first = options->spill_dir != nullptr ? options->spill_dir : options->index;
    if (spill_in(self, first))
        return first;
    if (options->spill_dir == nullptr && spill_in(self, "/var/tmp"))
        return "/var/tmp";
    self->spill = pfs_spill_new_empty();
    return nullptr;
}

static PfsStore *
open_store(PfsCache *self)
{
    const PfsCacheOptions *options = &self->options;
    PfsDatabase *own = open_own(self);
    PfsDatabase *shared = nullptr;
    PfsDatabase *scratch = nullptr;
    const char *spill_dir = open_spill(self);
    if (options->shared_index != nullptr)
        shared = pfs_database_new_shared(options->shared_index, self->spill_folder);
    if (spill_dir != nullptr)
        scratch =
            pfs_database_new(spill_dir, PFS_DATABASE_SCRATCH, MAX(options->index_size, MIN_SCRATCH), nullptr);
    return pfs_store_new(self->chunks, &self->budget, own, shared, scratch);
}

PfsCache *
pfs_cache_new(const PfsCacheOptions *options, GError **error)
{
    PfsCache *self = g_new(PfsCache, 1);
    *self = (PfsCache){
        .options = *options,
        .spill_folder = -1,
        /* The kernel starts to throttle writers when about a tenth of memory is dirty. */
        .quick_spill = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 16,
        .budget.memory = options->memory,
        .readers.lock = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    self->chunks = pfs_chunks_new(&self->budget, error);
    if (self->chunks == nullptr) {
        g_free(self);
        return nullptr;
    }
    self->scheduler = pfs_scheduler_new(options->decode.threads);
    self->cursors = pfs_cursors_new(&self->budget);
    self->loans = pfs_loans_new(&self->budget, pfs_cursors_reclaim, self->cursors);
    self->options.decode.lender = pfs_loans_lender(self->loans);
    self->options.decode.helpers = pfs_scheduler_helpers(self->scheduler);
    self->options.decode.pieces_used = &self->counters.pieces_used;
    self->store = open_store(self);
    return self;
}

void
pfs_cache_start(PfsCache *self)
{
    pfs_scheduler_start(self->scheduler);
}

static void
open_store_early(void *store)
{
    pfs_ignore(pfs_store_owns(store, (PfsKey){})); /* asking is what opens it */
}

void
pfs_cache_warm_up(PfsCache *self)
{
    pfs_schedule(self->scheduler, PFS_AT_ONCE, (PfsTask){open_store_early, nullptr, self->store});
}

void
pfs_cache_stop(PfsCache *self)
{
    pfs_scheduler_stop(self->scheduler);
}

void
pfs_cache_free(PfsCache *self)
{
    pfs_scheduler_stop(self->scheduler);
    pfs_store_free(self->store);
    pfs_cursors_free(self->cursors);
    pfs_loans_free(self->loans);
    pfs_scheduler_free(self->scheduler);
    pfs_spill_free(self->spill);
    pfs_chunks_free(self->chunks);
    g_clear_error(&self->store_failure);
    if (self->spill_folder >= 0)
        close(self->spill_folder);
    g_free(self);
}
