/* For the option by_content: looks at the leading bytes of a source file whose name promises nothing. */
#pragma once
#include "fs/tree/node.h"

/* Whether the regular file is to be decoded although its name does not say so. It may then prove to be a file
 * or a folder. */
bool pfs_content_is_packed(PfsView *view, const char *path, bool follow, const PfsStamp *stamp);
