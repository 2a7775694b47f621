#include "cache/stream/stream.h"

#include "cache/origin/trust.h"
#include "cache/stream/ahead.h"
#include "cache/stream/content.h"
#include "cache/stream/fill.h"
#include "cache/stream/scan_job.h"
#include "cache/stream/scan_run.h"

const PfsIndex *
pfs_stream_settle(PfsStream *self, PfsEffort effort, GError **error)
{
    return pfs_scan_job_settle(self, effort, error) ? self->index : nullptr;
}

PfsEstimate
pfs_stream_estimate(PfsStream *self)
{
    const PfsRecipe *recipe = &self->recipe;
    PfsDecoderSetup setup = pfs_stream_setup(self);
    bool is_near = recipe->depth == 0 && pfs_device_gives(recipe->origin->stamp.device, PFS_GIVES_LOCAL);
    return pfs_glance_estimate(&setup, recipe->format, recipe->new_catalog != nullptr, is_near);
}

bool
pfs_stream_glance(PfsStream *self, uint8_t *buffer)
{
    PfsDecoderSetup setup = pfs_stream_setup(self);
    return self->recipe.max_size >= PFS_GLANCE_SIZE && pfs_glance_read(&setup, self->recipe.format, buffer);
}

bool
pfs_stream_is_last(PfsStream *self)
{
    return !self->recipe.has_readers;
}

bool
pfs_stream_read_early(PfsStream *self, void *buffer, size_t length, uint64_t offset)
{
    return pfs_scan_job_read(self, buffer, length, offset);
}

typedef bool (*Reader)(PfsStream *self, PfsIndex *index, void *buffer, size_t length, uint64_t offset,
                       GError **error);

static bool
read_or_recover(PfsStream *self, Reader reader, void *buffer, size_t length, uint64_t offset, GError **error)
{
    for (bool first = true;; first = false) {
        g_autoptr(GError) cause = nullptr;
        PfsIndex *index = self->index;
        if (reader(self, index, buffer, length, offset, &cause))
            return true;
        if (cause->code == ESTALE) /* the input may be a layer that has gone stale */
            self->stale = true;
        if (cause->code != PFS_BAD_INDEX)
            return pfs_pass_on(error, &cause);
        if (!first)
            return pfs_fault(error, EIO, "%s", cause->message);
        if (!pfs_scan_job_recover(self, index, error))
            return false;
    }
}

static bool
read_content(PfsStream *self, PfsIndex *index, void *buffer, size_t length, uint64_t offset, GError **error)
{
    if (!pfs_index_is_direct(index)) {
        pfs_read_ahead(self, offset, length);
        pfs_fill_if_due(self);
        return pfs_stream_read(self, index, buffer, length, offset, error);
    }
    /* There are no checksums, so only its stamp and its headers can vouch for a file. */
    return pfs_source_read(self->recipe.input, buffer, length, offset, error) &&
           (self->recipe.input != &self->recipe.origin->source ||
            pfs_file_check_content(self->recipe.origin, pfs_stream_has_same_layout, self, error));
}

static bool
content_read(PfsSource *source, void *buffer, size_t length, uint64_t offset, GError **error)
{
    return read_or_recover((PfsStream *)source, read_content, buffer, length, offset, error);
}

void
pfs_stream_prefetch(PfsStream *self, uint64_t offset, uint64_t length)
{
    if (!pfs_index_is_direct(self->index) && length > 0)
        pfs_stream_decode_missing(self, offset - offset % PFS_CHUNK, MIN(offset + length, self->source.size),
                                  false);
}

void
pfs_stream_retire(PfsStream *self)
{
    PfsCache *cache = self->cache;
    cache->counters.chunks_retired +=
        pfs_chunks_retire(cache->chunks, self->owner, 0, MIN(self->source.size, cache->options.memory));
}

void
pfs_stream_note_taken(PfsStream *self, uint64_t offset, uint64_t length)
{
    PfsCache *cache = self->cache;
    /* A push and its reader may both ask for a member, and the second must not set a solid archive back. */
    if (length > 0 && pfs_index_has_quick_access(self->index))
        cache->counters.chunks_used_up +=
            pfs_chunks_note_taken(cache->chunks, self->owner, offset, offset + length);
}

static bool
read_catalog([[maybe_unused]] PfsStream *self, PfsIndex *index, void *buffer, size_t length, uint64_t offset,
             GError **error)
{
    return pfs_index_read_catalog(index, buffer, length, offset, error);
}

bool
pfs_stream_read_catalog(PfsStream *self, void *buffer, size_t length, uint64_t offset, GError **error)
{
    return read_or_recover(self, read_catalog, buffer, length, offset, error);
}

static void
content_destroy(PfsSource *source)
{
    PfsStream *self = (PfsStream *)source;
    pfs_stream_retire(self);
    pfs_stream_drop(self);
    if (self->index != nullptr)
        pfs_index_unref(self->index);
    g_slist_free_full(self->replaced, (GDestroyNotify)pfs_index_unref);
    pfs_budget_release(&self->cache->budget, PFS_USE_NODES, self->charged);
    g_bytes_unref(self->recipe.parameters);
    pfs_source_unref(self->recipe.input);
    pfs_file_unref(self->recipe.origin);
    g_free(self);
}

PfsStream *
pfs_stream_new(PfsCache *cache, const PfsRecipe *recipe)
{
    static const PfsSourceOps ops = {content_read, content_destroy};
    PfsStream *self = g_new(PfsStream, 1);
    *self = (PfsStream){.cache = cache,
                        .recipe = *recipe,
                        .owner = pfs_chunks_new_owner(cache->chunks),
                        .secret = recipe->secret,
                        .charged = sizeof *self};
    pfs_budget_charge(&cache->budget, PFS_USE_NODES, self->charged);
    pfs_source_ref(recipe->input);
    pfs_source_ref(&recipe->origin->source);
    if (recipe->parameters != nullptr)
        g_bytes_ref(recipe->parameters);
    pfs_source_init(&self->source, &ops, 0);
    return self;
}

void
pfs_stream_unref(PfsStream *self)
{
    pfs_source_unref(&self->source);
}

PfsSource *
pfs_stream_content(PfsStream *self)
{
    return &self->source;
}

void
pfs_stream_drop_output(PfsStream *self)
{
    pfs_stream_drop(self);
}

bool
pfs_stream_is_secret(PfsStream *self)
{
    return self->secret;
}

bool
pfs_stream_is_stale(PfsStream *self)
{
    return self->stale;
}
