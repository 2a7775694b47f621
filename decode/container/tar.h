/* Lists the members of a tar, whether it is a plain file or the output of a decoder. If several tars were
 * concatenated, it lists them all. */
#pragma once
#include "decode/base/feed.h"

/* Reports the members of every tar in the feed, and reads the feed to its end. Damage to the stream takes
 * precedence over the damage to the tar that it caused. With `needs_marker`, a tar without its end marker is
 * truncated. */
[[nodiscard]] bool pfs_tar_list(PfsFeed *feed, PfsMemberSink *members, bool needs_marker, GError **error);
