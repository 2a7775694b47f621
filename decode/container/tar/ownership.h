/* Reads a member's owner and xattrs from the records of a pax extended header (pax.h). A malformed one is
 * ignored, because the member's data does not depend on it. */
#pragma once
#include "decode/base/member.h"
#include "decode/container/tar/input.h"

/* Start with zeros. */
typedef struct {
    bool has_uid, has_gid;
    uint64_t uid, gid;
    GString *xattrs; /* or nullptr */
    GBytes *applied; /* the xattrs that the member was given, or nullptr */
} PfsTarOwnership;

/* Takes note of a record if it is one of these. `keyword` is a field of that width with as much of the record
 * as was read, and the value stops at `end`. The input is left anywhere up to there. */
void pfs_tar_ownership_read(PfsTarOwnership *self, const char *keyword, size_t width, PfsTarInput *input,
                            uint64_t end);

/* `uid` and `gid` come from the member's own header. The member borrows its xattrs. */
void pfs_tar_ownership_apply(PfsTarOwnership *self, uint64_t uid, uint64_t gid, PfsMember *member);

/* Forgets all, and leaves it ready for the next member. */
void pfs_tar_ownership_clear(PfsTarOwnership *self);
