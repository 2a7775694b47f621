#include "cache/stream/decoded.h"

#include "cache/stream/ahead.h"
#include "cache/stream/sweep.h"
#include "decode/base/lock.h"
#include "cache/store/indexes.h"

struct PfsDecoded {
    PfsStream stream;
    PfsKey key;
    PfsFile *origin;
    const PfsFormat *format;
    uint64_t max_size;
    PfsNewCatalog new_catalog;
    const void *catalog_data;
    bool (*divert)(void *divert_data, const PfsScanOutput *output);
    void *divert_data;
    bool has_readers;
    bool web_page;
    uint8_t levels;
    _Atomic bool stale;
    _Atomic unsigned waiters;

    /* Guarded by the cache's lock. */
    bool busy;   /* a thread is loading or scanning */
    bool missed; /* the store had no index when last asked */
    GSList *replaced;
};

typedef struct {
    PfsDecoded *decoded;
    PfsSource *input;
    PfsEffort effort;
    bool keep;
} Scan;

/* A small member of a zip on disk is scanned sooner than the store could find its index. */
#define TRIVIAL_SIZE ((uint64_t)8 << 10)

static bool
is_trivial(const PfsStream *stream)
{
    return stream->parameters != NULL && stream->depth == 1 && stream->input->size <= TRIVIAL_SIZE;
}

static PfsIndexed
indexed_of(PfsDecoded *self)
{
    return (PfsIndexed){self->key, self->origin, pfs_stream_setup(&self->stream)};
}

static PfsIndex *
load(PfsDecoded *self)
{
    PfsCache *cache = self->stream.cache;
    bool may_be_stored = !cache->options.ignore_stored && !self->stream.secret && !is_trivial(&self->stream);
        PfsIndexed indexed = indexed_of(self);
    return may_be_stored ? pfs_indexed_load(&indexed, cache->store) : NULL;
}

static bool
observe(void *data, const PfsScanOutput *output, GError **error)
{
    Scan *scan = data;
    PfsStream *stream = &scan->decoded->stream;
    stream->cache->decoded_bytes += output->size;
    if (output->secret)
        stream->secret = true;
    const PfsDecoded *decoded = scan->decoded;
    bool diverted = scan->keep && decoded->divert != NULL && decoded->divert(decoded->divert_data, output);
    /* The other cache may drop it at any time, which must not cost a slow pass from the start. */
    if (scan->keep && (!diverted || (output->format->slow && !output->seekable)))
        pfs_stream_keep_scanned(stream, output);
    /* At idle priority a caller could wait for ever. It had better start over, unless the end is near. */
    if (scan->effort == PFS_EFFORT_BACKGROUND && scan->decoded->waiters > 0 &&
        pfs_scan_progress(scan->input) < 0.5)
        return pfs_fault(error, PFS_NOT_READY, "the scan gave way");
    return pfs_scans_check(stream->cache->scans, error);
}

static PfsSource *
run_scan(PfsDecoded *self, PfsEffort effort, bool again, GError **error)
{
    PfsCache *cache = self->stream.cache;
    /* A second scan takes no turn: its caller may be a scan that holds one. */
    g_autoptr(PfsSource) input =
        pfs_scans_begin(cache->scans, self->stream.input, self->origin, effort == PFS_EFFORT_WAIT && !again);
    bool wanted = effort != PFS_EFFORT_BACKGROUND && !cache->options.verdicts_only;
    Scan scan = {self, input, effort, !again && (wanted || self->has_readers)};
    /* Whether an archive's names are encrypted is known only once they have arrived. */
    int spill_folder = cache->options.decode.password != NULL ? -1 : cache->spill_folder;
    PfsIndexed indexed = indexed_of(self);
    PfsScan request = {
        .setup = pfs_stream_setup(&self->stream),
        .format = self->format,
        .catalog = self->new_catalog != NULL
                       ? self->new_catalog(self->catalog_data, self->levels, self->key, spill_folder)
                       : NULL,
        .identity = pfs_indexed_identity(&indexed),
        .max_size = self->max_size,
        .web_page = self->web_page,
        .observe = observe,
        .data = &scan,
    };
    request.setup.input = input;
    return pfs_scan(&request, error);
}

static bool
may_store(PfsDecoded *self, const PfsIndex *index)
{
    /* A key must not reveal the password, so it cannot tell a wrong one from the right one. */
    bool maybe_wrong_password =
        !pfs_verdict_is_usable(index->verdict.kind) && self->stream.cache->options.decode.password != NULL;
    return !self->stream.secret && !maybe_wrong_password && pfs_file_check(self->origin, NULL);
}

/* A file that only grows holds what the scan saw. One that was rewritten meanwhile gave it a mixture. */
static bool
check_not_rewritten(PfsDecoded *self, const PfsIndex *index, GError **error)
{
    const PfsStamp *before = &self->origin->stamp;
    PfsStamp now;
    if (!pfs_file_restamp(self->origin, &now, error))
        return false;
    bool mismatch = index->verdict.kind == PFS_DAMAGE_CHECKSUM;
    return pfs_stamp_same_version(&now, before) || (now.size > before->size && !mismatch) ||
           pfs_fault(error, ESTALE, "the file changed during its scan");
}

/* `lost` is the index that failed, if there was one. */
static PfsIndex *
scan(PfsDecoded *self, PfsEffort effort, const PfsIndex *lost, GError **error)
{
    pfs_stamp_wait_until_settled(&self->origin->stamp);
    g_autoptr(PfsSource) bytes = run_scan(self, effort, lost != NULL, error);
    if (bytes == NULL)
        return NULL;
    g_autoptr(PfsIndex) index = pfs_index_open(bytes, error);
    if (index == NULL || is_trivial(&self->stream))
        return g_steal_pointer(&index);
    if (!may_store(self, index)) {
        bool verified_below = self->stream.input != &self->origin->source;
        return verified_below || check_not_rewritten(self, index, error) ? g_steal_pointer(&index) : NULL;
    }
        PfsIndexed indexed = indexed_of(self);
    return pfs_indexed_save(&indexed, self->stream.cache->store, bytes, lost != NULL, error);
}

/* Makes this thread the one that loads or scans, unless the index is no longer `seen` or effort forbids. */
static bool
claim(PfsDecoded *self, const PfsIndex *seen, PfsEffort effort, bool *missed)
{
    PfsCache *cache = self->stream.cache;
    PFS_LOCKED(&cache->lock);
    while (self->busy && effort >= PFS_EFFORT_BACKGROUND) {
        self->waiters += effort == PFS_EFFORT_WAIT;
        pthread_cond_wait(&cache->settled, &cache->lock);
        self->waiters -= effort == PFS_EFFORT_WAIT;
    }
    if (self->busy || self->stale || self->stream.index != seen)
        return false;
    *missed = self->missed;
    self->busy = true;
    return true;
}

static void
release(PfsDecoded *self, PfsIndex *index)
{
    PfsStream *stream = &self->stream;
    PFS_LOCKED(&stream->cache->lock);
    if (index != NULL) {
        if (stream->index != NULL)
            self->replaced = g_slist_prepend(self->replaced, stream->index);
        else
            stream->source.size = index->header.size;
        stream->index = index;
    }
    self->missed = true;
    self->busy = false;
    pthread_cond_broadcast(&stream->cache->settled);
}

const PfsIndex *
pfs_decoded_settle(PfsDecoded *self, PfsEffort effort, GError **error)
{
    PfsStream *stream = &self->stream;
    bool missed;
    if (stream->index == NULL && claim(self, NULL, effort, &missed)) {
        /* A large input is worth asking for again: another process may have indexed it meanwhile. */
        PfsIndex *index = !missed || stream->input->size > (1 << 20) ? load(self) : NULL;
        bool scanning = index == NULL && effort != PFS_EFFORT_PEEK;
        if (scanning)
            index = scan(self, effort, NULL, error);
        bool failed = scanning && index == NULL;
        if (failed) { /* what it kept was never verified */
            if (self->divert != NULL)
                self->divert(self->divert_data, NULL);
            pfs_stream_drop(stream);
            stream->owner = pfs_chunks_new_owner(stream->cache->chunks);
        }
        release(self, index);
        if (failed)
            return NULL;
    }
    const PfsIndex *index = stream->index;
    if (index == NULL)
        g_set_error_literal(error, PFS_FAULT, PFS_NOT_READY, "not scanned yet");
    return index;
}

/* Replaces an index that failed with an equal one, or finds that the input has changed. */
static bool
recover(PfsDecoded *self, const PfsIndex *lost, GError **error)
{
    bool missed;
    if (claim(self, lost, PFS_EFFORT_WAIT, &missed)) {
        g_autoptr(GError) cause = NULL;
        g_autoptr(PfsIndex) index = NULL;
        if (pfs_file_check(self->origin, &cause))
            index = scan(self, PFS_EFFORT_WAIT, lost, &cause);
        bool differs = index != NULL && index->header.digest != lost->header.digest;
        if (differs) /* or our successor would load the old index again */
            pfs_ignore(pfs_store_flush(self->stream.cache->store, NULL));
        self->stale = differs || (index == NULL && cause->code == ESTALE);
        pfs_cursors_drop_owner(self->stream.cache->cursors, self->stream.owner);
        release(self, self->stale ? NULL : g_steal_pointer(&index));
        if (cause != NULL)
            return pfs_pass_on(error, &cause);
    }
    return !self->stale || pfs_fault(error, ESTALE, "the source has changed since it was scanned");
}

typedef bool (*Reader)(PfsDecoded *self, PfsIndex *index, void *buffer, size_t length, uint64_t offset,
                       GError **error);

static bool
read_or_recover(PfsDecoded *self, Reader reader, void *buffer, size_t length, uint64_t offset, GError **error)
{
    for (bool first = true;; first = false) {
        g_autoptr(GError) cause = NULL;
        PfsIndex *index = self->stream.index;
        if (reader(self, index, buffer, length, offset, &cause))
            return true;
        if (cause->code == ESTALE) /* the input may be a layer that has gone stale */
            self->stale = true;
        if (cause->code != PFS_BAD_INDEX)
            return pfs_pass_on(error, &cause);
        if (!first)
            return pfs_fault(error, EIO, "%s", cause->message);
        if (!recover(self, index, error))
            return false;
    }
}

static bool
read_content(PfsDecoded *self, PfsIndex *index, void *buffer, size_t length, uint64_t offset, GError **error)
{
    PfsStream *stream = &self->stream;
    if (!pfs_index_is_direct(index)) {
        pfs_read_ahead(stream, offset, length);
        pfs_sweep_if_due(stream);
        return pfs_stream_read(stream, index, buffer, length, offset, error);
    }
    /* There are no checksums, so only its stamp can vouch for a file. */
    return pfs_source_read(stream->input, buffer, length, offset, error) &&
           (stream->input != &self->origin->source || pfs_file_check(self->origin, error));
}

static bool
content_read(PfsSource *source, void *buffer, size_t length, uint64_t offset, GError **error)
{
    return read_or_recover((PfsDecoded *)source, read_content, buffer, length, offset, error);
}

void
pfs_decoded_prefetch(PfsDecoded *self, uint64_t offset, uint64_t length)
{
    PfsStream *stream = &self->stream;
    if (!pfs_index_is_direct(stream->index) && length > 0)
        pfs_stream_prefetch(stream, offset - offset % PFS_CHUNK, MIN(offset + length, stream->source.size),
                            false);
}

void
pfs_decoded_retire(PfsDecoded *self)
{
    PfsStream *stream = &self->stream;
    PfsCache *cache = stream->cache;
    pfs_chunks_retire(cache->chunks, stream->owner, 0, MIN(stream->source.size, cache->options.memory));
}

static bool
read_catalog(G_GNUC_UNUSED PfsDecoded *self, PfsIndex *index, void *buffer, size_t length, uint64_t offset,
             GError **error)
{
    return pfs_index_read_catalog(index, buffer, length, offset, error);
}

bool
pfs_decoded_read_catalog(PfsDecoded *self, void *buffer, size_t length, uint64_t offset, GError **error)
{
    return read_or_recover(self, read_catalog, buffer, length, offset, error);
}

static void
content_destroy(PfsSource *source)
{
    PfsDecoded *self = (PfsDecoded *)source;
    pfs_decoded_retire(self);
    pfs_stream_drop(&self->stream);
    if (self->stream.index != NULL)
        pfs_index_unref(self->stream.index);
    g_slist_free_full(self->replaced, (GDestroyNotify)pfs_index_unref);
    g_clear_pointer(&self->stream.parameters, g_bytes_unref);
    pfs_source_unref(self->stream.input);
    pfs_file_unref(self->origin);
    g_free(self);
}

PfsDecoded *
pfs_decoded_new(PfsCache *cache, const PfsRecipe *recipe)
{
    static const PfsSourceOps ops = {content_read, content_destroy};
    PfsDecoded *self = g_new(PfsDecoded, 1);
    *self = (PfsDecoded){
        .stream = {.cache = cache,
                   .owner = pfs_chunks_new_owner(cache->chunks),
                   .input = pfs_source_ref(recipe->input),
                   .parameters = recipe->parameters != NULL ? g_bytes_ref(recipe->parameters) : NULL,
                   .secret = recipe->secret,
                   .depth = recipe->depth},
        .key = recipe->key,
        .origin = (PfsFile *)pfs_source_ref(&recipe->origin->source),
        .format = recipe->format,
        .max_size = recipe->max_size,
        .new_catalog = recipe->new_catalog,
        .catalog_data = recipe->catalog_data,
        .divert = recipe->divert,
        .divert_data = recipe->divert_data,
        .has_readers = recipe->has_readers,
        .web_page = recipe->web_page,
        .levels = recipe->levels,
    };
    pfs_source_init(&self->stream.source, &ops, 0);
    return self;
}

void
pfs_decoded_unref(PfsDecoded *self)
{
    pfs_source_unref(&self->stream.source);
}

PfsSource *
pfs_decoded_content(PfsDecoded *self)
{
    return &self->stream.source;
}

void
pfs_decoded_drop_output(PfsDecoded *self)
{
    pfs_stream_drop(&self->stream);
}

bool
pfs_decoded_is_secret(PfsDecoded *self)
{
    return self->stream.secret;
}

bool
pfs_decoded_is_stale(PfsDecoded *self)
{
    return self->stale;
}
