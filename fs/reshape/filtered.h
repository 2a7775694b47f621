/* The node of a folder as `merge` and `hide_empty` show it: merged files take the place of the files that
 * they join, and empty files are left out. A link whose target has lost its name to `merge` or `flat` shows
 * as that file itself. A link to a hidden file, or to a folder that `flat` has dissolved, is left out. */
#pragma once
#include "fs/tree/node.h"

/* `parent` is empty for the root. */
PfsNode *pfs_filtered_get(PfsEntry parent, PfsEntry inner);
