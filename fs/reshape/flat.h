/* The node of a folder under `flat`, which shows the members of its archives as files of the folder itself.
 * It applies the rules in flatten.h, and applies them again when the folder has changed. */
#pragma once
#include "fs/tree/node.h"

PfsNode *pfs_flat_root(PfsEntry inner);
