/* A file that is made of parts. It never changes: other parts make another one. */
#pragma once
#include "fs/view/part.h"

/* `parts` is not empty. The node takes its own reference to the array. */
PfsNode *pfs_merged_get(PfsEntry folder, GPtrArray *parts);

/* The PfsPart of each file that was joined, in order, the empty and the corrupt ones too. NULL if the entry
 * is no merged file. Borrowed. */
const GPtrArray *pfs_merged_parts(PfsEntry entry);

/* The content, without the read-ahead that pfs_entry_read() sets off. Borrowed. */
PfsSource *pfs_merged_bytes(PfsEntry entry);

/* How many leading bytes of a merged file are its header, with any byte-order mark and the line ending. */
uint64_t pfs_merged_header_size(PfsEntry entry);
