/* The folder that shows the named sources side by side, in the order given. They get the names that they
 * would have in one real folder, and a file whose name says nothing is opened by its content. */
#pragma once
#include "fs/tree/node.h"
#include "fs/view/sources.h"

PfsNode *pfs_named_new(PfsView *view, const PfsSources *sources);
