/* Tar, from a file or from any stream. Tars that were joined are read through. */
#pragma once
#include "decode/base/feed.h"

/* Reports the members of every tar in the feed, and reads the feed to its end. Damage to the stream takes
 * precedence over the damage to the tar that it caused. With `needs_marker`, a tar without its end marker is
 * truncated. */
PFS_CHECKED bool pfs_tar_list(PfsFeed *feed, PfsMemberSink *members, bool needs_marker, GError **error);
