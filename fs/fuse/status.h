/* What a mount tells `plainfs status`: a JSON object in an unlisted xattr of its root.
 *
 * An xattr holds 64 KiB at most, so the verdicts come in pages. If there are more, "next" is a number,
 * and the xattr with that number after its name and a dot goes on from there. */
#pragma once
#include "cache/stream/cache.h"
#include "fs/fuse/json.h"

#define PFS_STATUS_XATTR "user.plainfs.status"
/* The first page with a null "store". Counting the indexes reads them all, which is too much for polling. */
#define PFS_BRIEF_STATUS_XATTR PFS_STATUS_XATTR ".brief"

typedef struct PfsSession PfsSession;

/* `name` begins with PFS_STATUS_XATTR. The status names files that others may not see, so it is refused to
 * all but root and the user who mounted. */
GBytes *pfs_status_read(const PfsSession *session, const char *name, uid_t caller, GError **error);

/* The "folder" of a store, its number of "indexes", their "bytes" and its "budget". */
json_t *pfs_status_of_store(PfsDatabase *database, const PfsCacheOptions *options, GError **error);
