/* A *part* is one version of a file that `merge` may join with others. It holds what the rules in joining.h
 * need to know about the file's text, and its reads fail if that text has changed since. */
#pragma once
#include "fs/reshape/joining.h"
#include "fs/reshape/snapshot.h"

typedef struct {
    PfsSource source; /* the bytes as they were examined; it fails with ESTALE if they have changed */
    char *name;
    PfsEntry entry;
    PfsAttr attr;
    uint64_t version; /* PfsCounted.version */

    PfsText text;
    bool joinable;            /* false if its verdict keeps it apart */
    bool is_unfinished;       /* it is neither joined nor shown */
    uint32_t *checksums;      /* of each chunk, if the file can change */
    _Atomic bool has_changed; /* a read has found other bytes than those */
} PfsPart;

/* Waits for the file's scan, or reads it through. If it has only grown since `earlier`, which may be nullptr,
 * just the rest is read. */
PfsPart *pfs_part_new(const PfsCounted *file, PfsPart *earlier, GError **error);
PfsPart *pfs_part_ref(PfsPart *self);
void pfs_part_unref(PfsPart *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsPart, pfs_part_unref)

/* Whether any part in the array, which may hold NULLs, `has_changed`. */
bool pfs_parts_have_changed(const GPtrArray *parts);
