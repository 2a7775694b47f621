/* A file that is made of parts. It never changes: other parts make another one. */
#pragma once
#include "fs/reshape/part.h"

/* `parts` holds one PfsPart or more, the empty and the corrupt ones too. The node takes its own reference to
 * the array. */
PfsNode *pfs_merged_get(PfsEntry folder, GPtrArray *parts, const PfsJoining *joining);
