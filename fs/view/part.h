/* One version of a file that `merge` may join, with what joining needs to know about its text. */
#pragma once
#include "fs/view/census.h"

typedef struct {
    PfsSource source; /* the bytes as they were examined; it fails with ESTALE if they have changed */
    char *name;
    PfsEntry entry;
    PfsAttr attr;
    uint64_t version; /* PfsCounted.version */

    uint8_t flags;       /* PFS_INDEX_ */
    uint32_t header_end; /* after the first record's line ending; 0 unless there is a header */
    PfsKey header;       /* of that record, without a byte-order mark or line ending */
    uint32_t *checksums; /* of each chunk, if the file can change */
} PfsPart;

/* Waits for the file's scan, or reads it through. A header that never ends makes it PFS_INDEX_NOT_TEXT. */
PfsPart *pfs_part_new(const PfsCounted *file, bool with_header, GError **error);
PfsPart *pfs_part_ref(PfsPart *self);
void pfs_part_unref(PfsPart *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsPart, pfs_part_unref)

/* 0 if it has none. */
uint32_t pfs_part_bom_size(const PfsPart *self);

/* How far a record of a table has got. It starts as zeros. */
typedef struct {
    bool quoted, in_field;
} PfsQuoting;

/* Goes on through a stretch of text. Returns the position of a CR or LF outside quotes, or else `size`. */
size_t pfs_quoting_find_break(PfsQuoting *self, const char *text, size_t size);
