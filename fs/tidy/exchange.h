/* Replaces some files of a folder, its parts, with others, the outputs, in one atomic step.
 *
 *  1. A stand-in is built in a work folder beside the folder: the outputs, and hard links to all else.
 *  2. The journal is synced, and the stand-in is exchanged with the original. Readers now see the outputs.
 *  3. Out of sight, the parts are moved out of the original and the outputs are linked in. If a part proves
 *     to have changed or to be open for writing, that is undone.
 *  4. The two are exchanged again. The original thus keeps its identity, and so do its subfolders: processes
 *     that work in them or watch them are not cut off.
 *  5. What has arrived in the stand-in moves to the original. Only then are the parts deleted.
 *
 * At every moment the folder's name leads to each row exactly once. Each step is on disk before the next
 * begins, and pfs_exchange_recover() goes on from any of them. */
#pragma once
#include "fs/tidy/guard.h"

typedef struct PfsExchange PfsExchange;

/* `path` is absolute and has no links. A folder that cannot be exchanged is PFS_LEFT_ALONE. */
PfsExchange *pfs_exchange_begin(const char *path, PfsGuardFlags flags, GError **error);

void pfs_exchange_add_part(PfsExchange *self, const char *name, const PfsStamp *stamp);

/* Returns the descriptor of a new file, for the caller to fill, sync and close. */
int pfs_exchange_add_output(PfsExchange *self, const char *name, GError **error);

PFS_CHECKED bool pfs_exchange_commit(PfsExchange *self, GError **error);

/* Removes the work folder of an exchange that did not get as far as step 2. */
void pfs_exchange_free(PfsExchange *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsExchange, pfs_exchange_free)

/* The name of the work folder for a folder of this name. The caller frees it. */
char *pfs_exchange_work_name(const char *name);

/* Finishes what an interrupted process left in a work folder, and removes that. */
PFS_CHECKED bool pfs_exchange_recover(const char *work_path, PfsGuardFlags flags, GError **error);
