/* Makes one archive of the *volumes* of a rar, the files over which it is split. libarchive can pass from one
 * volume to the next by itself, but then it cannot start at a member in the middle, and it takes a missing
 * volume for the end. */
#pragma once
#include "decode/container/pieces.h"

/* `joined` holds the volumes end to end. This reads all of their headers, and none of their data. */
PfsSource *pfs_rar_volumes_unite(PfsSource *joined, const PfsPieces *pieces, GError **error);

/* Sets *is_volume for a file that begins as a rar does. Any other file gets a verdict. */
[[nodiscard]] bool pfs_rar_is_volume(PfsSource *file, bool *is_volume, GError **error);
