/* The scan: one pass over one input, which verifies it and yields its index. */
#pragma once
#include "decode/scan/index.h"

typedef struct {
    GError *verdict; /* on what the builder came to only at the end, or nullptr */
    bool has_rejected_members;
} PfsCatalogReport;

/* Turns an archive's members into the table that its index stores. The scan does not look inside. */
typedef struct PfsCatalogBuilder PfsCatalogBuilder;
struct PfsCatalogBuilder {
    PfsMemberSink sink;
    /* Frees the builder. The same members must give the same bytes. */
    PfsSource *(*finish)(PfsCatalogBuilder *self, PfsCatalogReport *report, GError **error);
};

/* A stretch of decoded output, which starts at a chunk. */
typedef struct {
    const uint8_t *data;
    size_t size;
    uint64_t offset;
    const uint32_t *checksums; /* of each chunk */
    const PfsFormat *format;
    bool seekable; /* the stream has shown that it has seek points */
    bool secret;   /* see PfsDecoder.secret */
} PfsScanOutput;

typedef struct {
    PfsDecoderSetup setup;      /* without `points` and `members`; the output of any `from` must be 0 */
    const PfsFormat *format;    /* what the name promises, or one of those in guess.h */
    PfsCatalogBuilder *catalog; /* set if an archive is expected; the scan finishes it in any case */
    uint64_t identity;          /* the caller's own mark, which the index keeps */
    uint64_t max_size;          /* more output is over the `limit` */
    bool web_page;              /* the name promises HTML, which is otherwise taken for an error page */
    bool is_resumed;            /* the input continues a file that is known to have this format */

    /* Sees the output in order, before the verdict is known. It may end the scan with a fault. */
    bool (*observe)(void *data, const PfsScanOutput *output, GError **error);
    void *data;
} PfsScan;

/* Returns the bytes of the index. The verdict is recorded there, so only a fault is a failure. */
PfsSource *pfs_scan(const PfsScan *scan, GError **error);

#define PFS_BOM "\xef\xbb\xbf"
constexpr int PFS_BOM_SIZE = 3;

/* Folds the next stretch of a text into its PFS_INDEX_ flags. The first must hold the whole mark, if any. */
uint8_t pfs_text_flags(uint8_t flags, const uint8_t *data, size_t size, uint64_t offset);
