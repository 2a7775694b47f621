/* What the readers of ar and cpio archives share. In both, a header holds its numbers as digits, and the
 * member's bytes follow it uncompressed. */
#pragma once
#include "decode/base/format.h"

/* Reads a number that fills the field but for spaces around it. False if anything else is there. */
bool pfs_field_number(const uint8_t *field, size_t width, unsigned base, uint64_t *value);

/* Reports the member whose `size` bytes come next in the input, and moves past them. If the input ends first,
 * the member has the bytes that are there, and it and the archive are truncated. */
[[nodiscard]] bool pfs_stored_member_add(PfsMember member, PfsInput *input, const char *what,
                                         PfsMemberSink *members, GError **error);
