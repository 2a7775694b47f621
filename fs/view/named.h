/* The node of a folder that shows side by side the files and folders that the user has named as SOURCE, in
 * the order given. They get the names that they would have in one real folder. A file whose name has no known
 * suffix is recognised by its first bytes. */
#pragma once
#include "fs/tree/node.h"
#include "fs/view/sources.h"

PfsNode *pfs_named_new(PfsView *view, const PfsSources *sources);
