/* Under `lazy`, a file or archive that would take long to scan is shown by a *stand-in*: a node that has an
 * estimated size, or is a folder, and scans only when it is read or listed. Only the mount makes stand-ins,
 * so the commands and the nodes of fs/reshape never meet one. */
#pragma once
#include "fs/archive/packed.h"

typedef struct {
    PfsNode node;
    PfsPacked *packed;
    PfsEstimate estimate;
    _Atomic bool corrected; /* someone has since been told the true size */
} PfsStandIn;

/* Whether `lazy` leaves this child, which is not ready, unscanned until it is used. */
bool pfs_lazy_defers(const PfsChild *child);

/* Makes the child ready without a long scan, or else returns false. It may give it a stand-in as its entry.
 */
bool pfs_lazy_stand_in(PfsChild *child);

/* Like pfs_child_await(), but it gives a stand-in rather than wait. */
[[nodiscard]] bool pfs_lazy_await(PfsChild *child, GError **error);

/* nullptr unless the entry stands in for a file. Borrowed. */
PfsStandIn *pfs_lazy_file(PfsEntry entry);

/* Waits for the scan. It fails with EIO, or the verdict's own code, if there is nothing to show after all. */
[[nodiscard]] bool pfs_stand_in_settle(PfsStandIn *self, GError **error);
