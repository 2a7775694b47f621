/* Works out permissions and ACLs for mounts that let other users in. The rule is that what is decoded from a
 * source file may be read by those who may read that file. */
#pragma once
#include "fs/tree/tree.h"

#define PFS_ACL_XATTR "system.posix_acl_access"

/* The source's permission bits, with `x` wherever they have `r` if `executable`, and nowhere else. */
mode_t pfs_access_mode(mode_t source, bool executable);

/* The ACL of what is at the file's path. Fails with ENODATA if there is none and, if `same_file`, with
 * ESTALE if another file is there by now. */
GBytes *pfs_access_read_acl(PfsFile *file, bool same_file, GError **error);

/* The ACL for an entry of this mode that is decoded from a file with that ACL. */
GBytes *pfs_access_derive_acl(GBytes *acl, mode_t mode);

/* Whether all who may read or enter `other` may surely read `entry`. Both must have been ready. */
bool pfs_access_covers(PfsEntry entry, PfsEntry other);

/* True also if that cannot be found out. */
bool pfs_access_may_have_acl(PfsFile *file);

/* Sets *alike if two source files have the same owner, group, readers and ACL. */
[[nodiscard]] bool pfs_access_compare(PfsFile *one, PfsFile *other, bool *alike, GError **error);
