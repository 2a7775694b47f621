/* One input, decoded once: its index comes from the store or from a scan, and its content is a source.
 * If the index is lost or proves wrong, it scans again. Safe from any thread. */
#pragma once
#include "cache/stream/cache.h"
#include "cache/stream/recipe.h"

typedef struct PfsDecoded PfsDecoded;

/* Takes its own references to what the recipe names. */
PfsDecoded *pfs_decoded_new(PfsCache *cache, const PfsRecipe *recipe);
void pfs_decoded_unref(PfsDecoded *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsDecoded, pfs_decoded_unref)

/* Reads output of the scan under way, which it starts if need be, before any checksum has covered that. False
 * if the scan ends first or has not kept these bytes, and they must be read after pfs_decoded_settle(). */
bool pfs_decoded_read_early(PfsDecoded *self, void *buffer, size_t length, uint64_t offset);

/* Gets the index, which lives as long as self. Its header and verdict never change. The functions below
 * need this to have succeeded. */
const PfsIndex *pfs_decoded_settle(PfsDecoded *self, PfsEffort effort, GError **error);

/* Borrowed. A read gives the bytes that the scan saw, or fails: with ESTALE if the source has changed. */
PfsSource *pfs_decoded_content(PfsDecoded *self);

/* Decodes whatever the cache lacks of a range of the content. */
void pfs_decoded_prefetch(PfsDecoded *self, uint64_t offset, uint64_t length);

/* Says that the content is unlikely to be read again, so that the memory of its beginning is reused first. */
void pfs_decoded_retire(PfsDecoded *self);

PFS_CHECKED bool pfs_decoded_read_catalog(PfsDecoded *self, void *buffer, size_t length, uint64_t offset,
                                          GError **error);

/* Frees the disk space of a scan's output that nobody will read. */
void pfs_decoded_drop_output(PfsDecoded *self);

/* Whether the content was decrypted, by this layer or one below. */
bool pfs_decoded_is_secret(PfsDecoded *self);

/* Whether the input was found to differ from what the index describes. Only a new PfsDecoded can read it. */
bool pfs_decoded_is_stale(PfsDecoded *self);
