/* A folder of the source tree. */
#pragma once
#include "fs/tree/node.h"

PfsNode *pfs_folder_get(PfsView *view, PfsEntry parent, const char *path, const PfsStamp *stamp);
