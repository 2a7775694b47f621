#include "cache/stream/scan_run.h"

#include "cache/store/indexes.h"
#include "cache/stream/content.h"

/* A small member of a zip on disk is scanned sooner than the store could find its index. */
constexpr uint64_t TRIVIAL_SIZE = 8 << 10;

/* What the buffers of a scan take at most, and how fast a short input can fill them. */
constexpr uint64_t SCAN_MEMORY = 2 << 20;
constexpr int USUAL_RATIO = 16;

static bool
bypasses_store(const PfsStream *stream)
{
    const PfsRecipe *recipe = &stream->recipe;
    return recipe->is_growing ||
           (recipe->parameters != nullptr && recipe->depth == 1 && recipe->input->size <= TRIVIAL_SIZE);
}

static PfsIndexed
indexed_of(PfsStream *stream)
{
    const PfsRecipe *recipe = &stream->recipe;
    return (PfsIndexed){recipe->key, recipe->options, recipe->origin, recipe->top, pfs_stream_setup(stream)};
}

static bool
may_be_stored(const PfsStream *stream)
{
    return !stream->cache->options.ignore_stored && !stream->secret && !bypasses_store(stream);
}

PfsIndex *
pfs_stream_load_index(PfsStream *stream)
{
    PfsCache *cache = stream->cache;
    if (!may_be_stored(stream))
        return nullptr;
    PfsIndexed indexed = indexed_of(stream);
    bool may_follow;
    PfsIndex *index = pfs_indexed_load(&indexed, cache->store, &may_follow);
    stream->may_follow = may_follow;
    cache->counters.indexes_loaded += index != nullptr;
    return index;
}

static bool
may_go_on(PfsScanRun *self, GError **error)
{
    self->loan.steps++;
    return pfs_scheduler_check(self->stream->cache->scheduler, error) &&
           (!self->abandoned || pfs_fault(error, PFS_NOT_READY, "the scan gave way"));
}

static bool
input_read(PfsSource *source, void *buffer, size_t length, uint64_t offset, GError **error)
{
    PfsScanRun *self = (PfsScanRun *)source;
    uint64_t counted = MIN(length, source->size - MIN(source->size, self->done));
    self->done += counted;
    self->stream->cache->scanned_bytes += counted;
    return may_go_on(self, error) &&
           pfs_source_read(self->stream->recipe.input, buffer, length, offset, error);
}

static void
input_destroy([[maybe_unused]] PfsSource *source)
{
}

static bool
keeps_output(const PfsScanRun *self)
{
    bool is_wanted = self->effort != PFS_EFFORT_BACKGROUND && !self->stream->cache->options.verdicts_only;
    return self->lost == nullptr && (is_wanted || self->stream->recipe.has_readers);
}

static bool
observe(void *data, const PfsScanOutput *output, GError **error)
{
    PfsScanRun *self = data;
    PfsStream *stream = self->stream;
    const PfsRecipe *recipe = &stream->recipe;
    stream->cache->decoded_bytes += output->size;
    if (output->secret)
        stream->secret = true;
    if (!may_go_on(self, error))
        return false;
    if (!keeps_output(self))
        return true;
    bool diverted = recipe->divert != nullptr && recipe->divert(recipe->divert_data, output);
    /* The other cache may drop it at any time, which must not cost a slow pass from the start. */
    if (!diverted || (output->format->slow && !output->seekable))
        pfs_stream_keep_scanned(stream, output);
    self->on_output(self, output);
    return true;
}

static PfsSource *
scan_input(PfsScanRun *self, PfsSource *tap, GError **error)
{
    PfsStream *stream = self->stream;
    PfsCache *cache = stream->cache;
    const PfsRecipe *recipe = &stream->recipe;
    PfsLender *lender = cache->options.decode.lender;
    uint64_t size = recipe->input->size;
    self->loan.lane = PFS_DEPTH_MAX + recipe->depth;
    self->loan.input_size = size;
    lender->lend(lender, &self->loan, MIN(size, SCAN_MEMORY / USUAL_RATIO) * USUAL_RATIO);
    cache->counters.scans++;

    /* Whether an archive's names are encrypted is known only once they have arrived. */
    int spill_folder = cache->options.decode.password != nullptr ? -1 : cache->spill_folder;
    PfsKey seed = pfs_indexed_lineage(self->lost, recipe->key);
    PfsScan request = {
        .setup = pfs_stream_setup(stream),
        .format = recipe->format,
        .catalog = recipe->new_catalog != nullptr
                       ? recipe->new_catalog(recipe->catalog_data, recipe->levels, seed, spill_folder)
                       : nullptr,
        .max_size = recipe->max_size,
        .web_page = recipe->web_page,
        .is_resumed = recipe->is_resumed,
        .observe = observe,
        .data = self,
    };
    request.setup.input = tap;
    PFS_BUSY(cache->scheduler);
    PfsSource *bytes = pfs_scan(&request, error);
    lender->lend(lender, &self->loan, 0);
    return bytes;
}

static const PfsSourceOps input_ops = {input_read, input_destroy};

bool
pfs_stream_has_same_layout(void *stream)
{
    PfsScanRun run = {.stream = stream, .effort = PFS_EFFORT_WAIT, .lost = ((PfsStream *)stream)->index};
    pfs_source_init(&run.input, &input_ops, run.stream->recipe.input->size);
    g_autoptr(PfsSource) bytes = scan_input(&run, &run.input, nullptr);
    g_autoptr(PfsIndex) now = bytes != nullptr ? pfs_index_open(bytes, nullptr) : nullptr;
    return now != nullptr && now->header.digest == run.lost->header.digest &&
           now->header.edges == run.lost->header.edges;
}

static bool
may_store(PfsStream *stream, const PfsIndex *index)
{
    /* A key must not reveal the password, so it cannot tell a wrong one from the right one. */
    bool maybe_wrong_password =
        !pfs_verdict_is_usable(index->verdict.kind) && stream->cache->options.decode.password != nullptr;
    return !stream->secret && !maybe_wrong_password;
}

/* A file that only grows holds what the scan saw. One that was rewritten meanwhile gave it a mixture. */
static bool
check_not_rewritten(PfsFile *origin, const PfsIndex *index, GError **error)
{
    PfsStamp now;
    if (!pfs_file_restamp(origin, &now, error))
        return false;
    bool mismatch = index->verdict.kind == PFS_DAMAGE_CHECKSUM;
    return pfs_stamp_same_version(&now, &origin->stamp) || (now.size > origin->stamp.size && !mismatch) ||
           pfs_fault(error, ESTALE, "the file changed during its scan");
}

PfsIndex *
pfs_scan_run(PfsScanRun *self, GError **error)
{
    PfsStream *stream = self->stream;
    PfsStore *store = stream->cache->store;
    PfsFile *origin = stream->recipe.origin;
    if (!stream->recipe.is_growing)
        pfs_stamp_wait_until_settled(&origin->stamp);
    pfs_source_init(&self->input, &input_ops, stream->recipe.input->size);
    self->is_scanning = true;
    PfsIndexed indexed = indexed_of(stream);
    PfsIndex *followed = self->lost == nullptr && stream->may_follow
                             ? pfs_indexed_follow(&indexed, store, &self->input)
                             : nullptr;
    stream->cache->counters.indexes_loaded += followed != nullptr;
    if (followed != nullptr)
        return followed;

    self->done = 0;
    g_autoptr(PfsSource) tap = pfs_indexed_tap(&indexed, &self->input);
    g_autoptr(PfsSource) bytes = scan_input(self, tap, error);
    if (bytes == nullptr)
        return nullptr;
    g_autoptr(PfsIndex) index = pfs_index_open(bytes, error);
    if (index == nullptr || bypasses_store(stream))
        return g_steal_pointer(&index);
    if (!pfs_indexed_is_as_scanned(&indexed, tap, &self->input)) {
        bool verified_below = stream->recipe.input != &origin->source;
        return verified_below || check_not_rewritten(origin, index, error) ? g_steal_pointer(&index)
                                                                           : nullptr;
    }
    return may_store(stream, index) ? pfs_indexed_save(&indexed, store, index, tap, self->lost)
                                    : g_steal_pointer(&index);
}
