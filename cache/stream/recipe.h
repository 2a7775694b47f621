/* A *recipe* holds all that is needed to make a stream: its compressed input, its format and its limits. An
 * *effort* says how much work and waiting a caller will accept to get the stream's index. */
#pragma once
#include "cache/origin/files.h"
#include "decode/scan/scan.h"

typedef PfsCatalogBuilder *(*PfsNewCatalog)(const void *catalog_data, unsigned levels, PfsKey key,
                                            int spill_folder);

typedef struct {
    PfsKey key;     /* stands for the input's bytes and for every option that affects the scan */
    PfsKey options; /* these two are as in PfsIndexed */
    const char *top;
    PfsSource *input;
    PfsFile *origin; /* the source file in which the input lies */
    const PfsFormat *format;
    GBytes *parameters; /* or nullptr */
    uint64_t max_size;
    unsigned depth;
    bool secret;      /* the input was decrypted */
    bool has_readers; /* another layer will decode the content */
    bool web_page;    /* see PfsScan.web_page */

    /* These are for a stretch of a file that is still growing, whose index is never stored. */
    bool is_growing;
    bool is_resumed;          /* see PfsScan.is_resumed */
    const PfsSeekPoint *from; /* where the stream starts, or nullptr; it lives as long as the input */

    /* May be nullptr. It is offered the output that pfs_stream_settle() would keep, and returns whether it
     * has kept that elsewhere. It gets nullptr if the scan fails, and what it got was thus never verified. */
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
constexpr int PFS_NOT_READY = EWOULDBLOCK;
