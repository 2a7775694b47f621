/* A folder as `merge` and `hide_empty` show it, with the links mended that they or `flat` would break. */
#pragma once
#include "fs/tree/node.h"

/* `parent` is empty for the root. */
PfsNode *pfs_filtered_get(PfsEntry parent, PfsEntry inner);
