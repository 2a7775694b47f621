/* Turns an entry of libarchive into a member. */
#pragma once
#include "decode/base/member.h"

struct archive_entry;

/* Call before libarchive handles a name. If it cannot convert one while errno still holds ENOMEM from
 * anything earlier, it ends the process. */
static inline void
pfs_forget_errno(void)
{
    errno = 0;
}

/* Fills in the names, type, mode, time and size. The strings still belong to entry. */
void pfs_member_from_entry(PfsMember *self, struct archive_entry *entry);
