/* Decides from its first bytes whether to decode a source file whose name has no known suffix. That is done
 * under `by_content`, and for a file that the user names as SOURCE. Such a file may prove to be an archive,
 * and then shows as a folder. */
#pragma once
#include "decode/base/format.h"
#include "fs/tree/node.h"

/* Whether the option by_content has this regular file decoded. */
bool pfs_content_is_packed(PfsView *view, const char *path, bool follow, const PfsStamp *stamp);

/* What to ask of the scan of a file that the user has named as SOURCE, or nullptr if it shows as it is
 * stored. Unlike by_content, this opens every kind of archive. */
const PfsFormat *pfs_content_format_of_named(PfsView *view, const char *path, const PfsStamp *stamp);
