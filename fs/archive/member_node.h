/* Gives a member a node of its own (packed.h) if it cannot be read as a plain range of its archive's stream.
 * That is so for a file that needs decoding, is sparse, or is damaged or unreadable, and for every file when
 * text is converted from another character set. */
#pragma once
#include "fs/archive/packed.h"

bool pfs_member_needs_node(const PfsPacked *archive, const PfsRecord *record);

/* Gives the child, which has its name and cookie, the member's node. */
[[nodiscard]] bool pfs_member_node_get(PfsPacked *archive, uint32_t id, const PfsRecord *record,
                                       uint32_t links, PfsChild *child, GError **error);
