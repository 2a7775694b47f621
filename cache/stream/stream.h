/* A stream is the decoded form of one compressed file or member. Its index comes from the store or from a
 * scan, and its content can then be read at any offset. If the index is lost or proves wrong, it scans again.
 * Safe from any thread. */
#pragma once
#include "cache/stream/cache.h"
#include "cache/stream/recipe.h"
#include "decode/scan/glance.h"

typedef struct PfsStream PfsStream;

/* Takes its own references to what the recipe names. */
PfsStream *pfs_stream_new(PfsCache *cache, const PfsRecipe *recipe);
void pfs_stream_unref(PfsStream *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsStream, pfs_stream_unref)

/* These two take a quick look and start no scan: see decode/scan/glance.h. */
PfsEstimate pfs_stream_estimate(PfsStream *self);
bool pfs_stream_glance(PfsStream *self, uint8_t *buffer);

/* Whether its content is shown as it is, with no other layer or catalog on top. */
bool pfs_stream_is_last(PfsStream *self);

/* Reads output of the scan under way, which it starts if need be, before any checksum has covered that. False
 * if the scan ends first or has not kept these bytes, and they must be read after pfs_stream_settle(). */
bool pfs_stream_read_early(PfsStream *self, void *buffer, size_t length, uint64_t offset);

/* Gets the index, which lives as long as self. Its header and verdict never change. The functions below
 * need this to have succeeded. */
const PfsIndex *pfs_stream_settle(PfsStream *self, PfsEffort effort, GError **error);

/* Borrowed. A read gives the bytes that the scan saw, or fails: with ESTALE if the source has changed. */
PfsSource *pfs_stream_content(PfsStream *self);

/* Decodes whatever the cache lacks of a range of the content. */
void pfs_stream_prefetch(PfsStream *self, uint64_t offset, uint64_t length);

/* Says that the content is unlikely to be read again, so that the memory of its beginning is reused first. */
void pfs_stream_retire(PfsStream *self);

/* Says that the reader of a range keeps its bytes, so that their memory can be reused. */
void pfs_stream_note_taken(PfsStream *self, uint64_t offset, uint64_t length);

[[nodiscard]] bool pfs_stream_read_catalog(PfsStream *self, void *buffer, size_t length, uint64_t offset,
                                           GError **error);

/* Frees the disk space of a scan's output that nobody will read. */
void pfs_stream_drop_output(PfsStream *self);

/* Whether the content was decrypted, by this layer or one below. */
bool pfs_stream_is_secret(PfsStream *self);

/* Whether the input was found to differ from what the index describes. Only a new PfsStream can read it. */
bool pfs_stream_is_stale(PfsStream *self);
