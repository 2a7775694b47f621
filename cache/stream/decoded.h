/* One input, decoded once: its index comes from the store or from a scan, and its content is a source.
 * If the index is lost or proves wrong, it scans again. Safe from any thread. */
#pragma once
#include "cache/stream/stream.h"

typedef PfsCatalogBuilder *(*PfsNewCatalog)(const void *catalog_data, unsigned levels, PfsKey key,
                                            int spill_folder);

typedef struct {
    PfsKey key; /* stands for the input's bytes and for every option that affects the scan */
    PfsSource *input;
    PfsFile *origin; /* the source file in which the input lies */
    const PfsFormat *format;
    GBytes *parameters; /* or NULL */
    uint64_t max_size;
    unsigned depth;
    bool secret;      /* the input was decrypted */
    bool has_readers; /* another layer will decode the content */
    bool web_page;    /* see PfsScan.web_page */

    /* May be NULL. It is offered the output that pfs_decoded_settle() would keep, and returns whether it has
     * kept that elsewhere. It gets NULL if the scan fails, and what it got was thus never verified. */
    bool (*divert)(void *divert_data, const PfsScanOutput *output);
    void *divert_data;

    /* Set if an archive is expected. `catalog_data` outlives the cache. */
    PfsNewCatalog new_catalog;
    const void *catalog_data;
    unsigned levels; /* of nesting, with this one */
} PfsRecipe;

typedef enum {
    PFS_EFFORT_PEEK,       /* use a stored index, but neither scan nor wait */
    PFS_EFFORT_SPECULATE,  /* scan, unless another thread is scanning already */
    PFS_EFFORT_BACKGROUND, /* scan without keeping the output, and give way if a caller wants it */
    PFS_EFFORT_WAIT,
} PfsEffort;

/* The fault of anything that would need more effort than it was allowed. */
#define PFS_NOT_READY EWOULDBLOCK

typedef struct PfsDecoded PfsDecoded;

/* Takes its own references to what the recipe names. */
PfsDecoded *pfs_decoded_new(PfsCache *cache, const PfsRecipe *recipe);
void pfs_decoded_unref(PfsDecoded *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsDecoded, pfs_decoded_unref)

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
