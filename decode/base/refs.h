/* A reference count. It is not GLib's, because ThreadSanitizer cannot see inside that library. */
#pragma once
#include <stdatomic.h>

typedef _Atomic unsigned PfsRefs;

static inline void
pfs_refs_add(PfsRefs *self)
{
    atomic_fetch_add(self, 1);
}

/* Returns whether that was the last reference. */
static inline bool
pfs_refs_drop(PfsRefs *self)
{
    return atomic_fetch_sub(self, 1) == 1;
}
