/* The node of a file that `merge` shows in place of several others, its *parts*. It reads as their text, one
 * after another. Its contents never change: if the parts do, the name gets a new node. */
#pragma once
#include "fs/reshape/part.h"

/* `parts` holds one PfsPart or more, the empty and the corrupt ones too. The node takes its own reference to
 * the array. */
PfsNode *pfs_merged_get(PfsEntry folder, GPtrArray *parts, const PfsJoining *joining);
