/* The node of a source folder. It lists and looks up the folder's names, and gives each the right kind of
 * node. It keeps the names that it has read until the folder's stamp changes, or only briefly where the stamp
 * cannot be trusted to show a change. */
#pragma once
#include "fs/tree/node.h"

PfsNode *pfs_folder_get(PfsView *view, PfsEntry parent, const char *path, const PfsStamp *stamp);
