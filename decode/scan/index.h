/* What one scan learnt about one input. An index is a string of bytes, read piecemeal so that a large one
 * is never loaded whole:
 *
 *     header | verdict's reason | chunk checksums | point records | point states | catalog
 *
 * Numbers are in the machine's byte order. Change PFS_INDEX_VERSION with any of these parts. */
#pragma once
#include "decode/base/format.h"

/* Version 1 has a header that ends before `decoders`. */
constexpr int PFS_INDEX_VERSION = 2;

typedef enum {
    PFS_CONTENT_FILE,
    PFS_CONTENT_ARCHIVE,
    PFS_CONTENT_WRAPPED, /* an archive was expected, and the output needs decoding once more */
} PfsContent;

enum {
    PFS_INDEX_NOT_TEXT = 1, /* it holds a NUL, or begins like UTF-16 */
    PFS_INDEX_HAS_BOM = 2,
    PFS_INDEX_ENDS_IN_NEWLINE = 4,
    PFS_INDEX_SECRET = 8,         /* see PfsDecoder.secret */
    PFS_INDEX_ENDS_AT_FLUSH = 16, /* it is truncated, exactly where its writer flushed it */
};

typedef struct {
    uint32_t version;
    uint8_t content; /* PfsContent */
    uint8_t verdict; /* PfsVerdictKind */
    uint8_t flags;
    uint8_t message_size;
    char format[16];
    uint64_t size;     /* of the content; after damage, of what precedes it */
    uint64_t edges;    /* pfs_index_edges() of the input */
    uint64_t identity; /* PfsScan.identity */
    uint64_t digest;   /* of the verdict, content and catalog: the same for every scan of the same bytes */
    uint64_t point_count;
    uint64_t states_size;
    uint64_t catalog_size;
    uint64_t decoders; /* pfs_formats_fingerprint() if a verdict in it may be revised, and else 0 */
} PfsIndexHeader;

/* Immutable and shared between threads. Its functions fail with PFS_BAD_INDEX if the bytes make no sense. */
typedef struct {
    PfsIndexHeader header;
    const PfsFormat *format;
    PfsVerdict verdict;
    PfsSource *bytes;
    uint64_t lineage[2]; /* zeros, unless the store names the index before it is shared */
    PfsRefs refs;
} PfsIndex;

/* The parts after the message, in order. */
typedef struct {
    GBytes *checksums;
    GBytes *points;
    GBytes *states;
    PfsSource *catalog; /* or nullptr */
} PfsIndexParts;

/* Completes the header and takes over the parts. Returns the index's bytes. */
PfsSource *pfs_index_assemble(PfsIndexHeader header, const GError *verdict, PfsIndexParts parts,
                              GError **error);

/* Takes its own reference to bytes. */
PfsIndex *pfs_index_open(PfsSource *bytes, GError **error);
PfsIndex *pfs_index_ref(PfsIndex *self);
void pfs_index_unref(PfsIndex *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsIndex, pfs_index_unref)

/* Whether the content is the input itself, as in a plain tar or a zip. It then has no checksums. */
static inline bool
pfs_index_is_direct(const PfsIndex *self)
{
    return self->format->open == nullptr;
}

/* Checks decoded chunks, the first of which starts at `offset`. */
[[nodiscard]] bool pfs_index_verify(PfsIndex *self, const uint8_t *chunks, size_t size, uint64_t offset,
                                    GError **error);

/* The stretch of content between two seek points. */
typedef struct {
    uint64_t number; /* how many points lie at or before its start */
    uint64_t start;
    uint64_t end;
} PfsSpan;

[[nodiscard]] bool pfs_index_find_span(PfsIndex *self, uint64_t offset, PfsSpan *span, GError **error);

/* Gets the point at the start of a span other than the first. Returns the bytes that hold its state. */
GBytes *pfs_index_read_point(PfsIndex *self, const PfsSpan *span, PfsSeekPoint *point, GError **error);

/* Opens a decoder that stands at the start of the span. */
PfsDecoder *pfs_index_open_span(PfsIndex *self, const PfsSpan *span, PfsDecoderSetup setup, GError **error);

[[nodiscard]] bool pfs_index_read_catalog(PfsIndex *self, void *buffer, size_t length, uint64_t offset,
                                          GError **error);

/* Whether the checksums and the catalog are those that the scan made. It reads them all. */
bool pfs_index_matches_digest(PfsIndex *self);

/* The bytes of the same index in the current version. */
PfsSource *pfs_index_upgrade(PfsIndex *self);

/* A hash of an input's first and last bytes, which tells apart files of the same name, size and times. */
[[nodiscard]] bool pfs_index_edges(PfsSource *input, uint64_t *edges, GError **error);
