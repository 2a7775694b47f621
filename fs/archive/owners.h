/* For the option `owners`: the owner and the xattrs that an archive stores for a member. */
#pragma once
#include "fs/archive/packed.h"

/* Gives the attributes of a member the stored owner, if there is one. */
[[nodiscard]] bool pfs_owners_apply(PfsPacked *archive, uint32_t member, PfsAttr *attr, GError **error);

/* The stored xattrs of an entry, laid out as in decode/container/xattrs.h. Most entries have no bytes of
 * them. */
GBytes *pfs_owners_xattrs(PfsEntry entry, GError **error);
