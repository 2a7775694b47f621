/* The root of the tree when SOURCE is one file. It shows that file's members if it is a sound archive, and
 * otherwise just the file. The choice waits until someone looks inside, as mounting must not scan. */
#pragma once
#include "fs/tree/node.h"

PfsNode *pfs_single_new(PfsView *view, const PfsStamp *stamp);
