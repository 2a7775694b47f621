/* Where to cut a text into pieces, so that every row stays whole. */
#pragma once
#include "decode/base/source.h"

typedef struct {
    uint64_t count; /* of pieces of about equal size, or 0 */
    uint64_t size;  /* else the most that a piece may hold with its header, unless one row is longer */
} PfsCutting;

/* Returns an array of where each piece ends. The first begins after the header, which is to be repeated
 * before each. In a `table`, a line break between quotes ends no row. The cuts depend on the text alone. */
GArray *pfs_cuts_find(PfsSource *text, uint64_t header_size, bool table, const PfsCutting *cutting,
                      GError **error);
