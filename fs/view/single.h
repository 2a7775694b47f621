/* The root of a view of one file: that file's members if it is a sound archive, or else a folder that holds
 * just the file. Which of the two is left open until someone looks inside, as mounting must not scan. */
#pragma once
#include "fs/tree/node.h"

PfsNode *pfs_single_new(PfsView *view, const PfsStamp *stamp);
