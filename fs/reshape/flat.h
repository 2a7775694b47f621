/* A folder as `flat` shows it. */
#pragma once
#include "fs/tree/node.h"

PfsNode *pfs_flat_root(PfsEntry inner);
