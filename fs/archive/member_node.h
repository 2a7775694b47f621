/* Members that are more than a range of their archive's content, and so get packed nodes of their own. */
#pragma once
#include "fs/archive/packed.h"

bool pfs_member_needs_node(const PfsPacked *archive, const PfsRecord *record);

/* Gives the child, which has its name and cookie, the member's node. */
PFS_CHECKED bool pfs_member_node_get(PfsPacked *archive, uint32_t id, const PfsRecord *record, uint32_t links,
                                     PfsChild *child, GError **error);
