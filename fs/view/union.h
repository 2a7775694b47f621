/* For `-o union`: lays the archives of one folder over each other, as if they were extracted in turn into one
 * place. Folders of one name become one. Of two files with one name the later wins, and a file whose name a
 * folder needs gets "~file" added to its name. Anything that does not open as an archive, such as a damaged
 * one, shows as it is, and counts as earlier than all archives. */
#pragma once
#include "fs/tree/node.h"

/* With `folders_too`, the real subfolders of `base` are laid over each other like its archives. */
PfsNode *pfs_union_root(PfsEntry base, bool folders_too);
