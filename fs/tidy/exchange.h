/* Replaces some files of a folder, the *parts*, with others, the *outputs*, in one atomic step.
 *
 *  1. A *stand-in* for the folder is built in a work folder beside it. It holds the outputs, and hard links
 *     to all other files. (It has nothing to do with the stand-ins of `lazy`.)
 *  2. Once the folder has not changed for a moment, the journal (journal.h) is synced, and the stand-in is
 *     exchanged with the original. Readers now see the outputs.
 *  3. Out of sight, the outputs are linked into the original and then the parts are moved out, so that it is
 *     never empty. If a part proves to have changed or to be open for writing, that is undone.
 *  4. The two are exchanged again, so that processes that work in the folder or watch it are not cut off.
 *     But if a user has changed the stand-in meanwhile, it stays: going back would hide their changes.
 *  5. Once nobody has the hidden folder open, what has arrived in it moves to the shown one. Only then are
 *     the parts deleted.
 *
 * At every moment, a reader of the folder finds each row of data exactly once. Each step is on disk before
 * the next begins, and pfs_exchange_recover() goes on from any of them. */
#pragma once
#include "fs/tidy/guard.h"

typedef struct PfsExchange PfsExchange;

/* `path` is absolute and has no links. `listed` is the folder's stamp from before its parts were chosen. A
 * folder that cannot be exchanged, or that changes from then until step 2, is PFS_LEFT_ALONE. */
PfsExchange *pfs_exchange_begin(const char *path, const PfsStamp *listed, PfsGuardFlags flags,
                                GError **error);

void pfs_exchange_add_part(PfsExchange *self, const char *name, const PfsStamp *stamp);

/* Returns the descriptor of a new file, for the caller to fill and close. */
int pfs_exchange_add_output(PfsExchange *self, const char *name, GError **error);

/* The folder in which the outputs are made. Borrowed. */
int pfs_exchange_stand_in(const PfsExchange *self);

/* Sets *lingers if the work folder is left for the next run, as a reader still has the hidden folder open. */
[[nodiscard]] bool pfs_exchange_commit(PfsExchange *self, bool *lingers, GError **error);

/* Removes the work folder of an exchange that did not get as far as step 2. */
void pfs_exchange_free(PfsExchange *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsExchange, pfs_exchange_free)

/* The name of the work folder for a folder of this name. The caller frees it. */
char *pfs_exchange_work_name(const char *name);

/* Finishes what an interrupted process left in a work folder, and removes that. */
[[nodiscard]] bool pfs_exchange_recover(const char *work_path, PfsGuardFlags flags, GError **error);
