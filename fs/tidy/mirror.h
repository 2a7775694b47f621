/* A stand-in for a folder: the same tree made of hard links, but with the outputs in place of the parts.
 * Users may change it while it stands in, and those changes are brought back to the original. */
#pragma once
#include "fs/tidy/journal.h"

/* Links all but the parts and their sidecars, gives each folder its original's attributes, and syncs them.
 * It adds what it finds to the journal. */
PFS_CHECKED bool pfs_mirror_build(PfsJournal *journal, int original, int stand_in, GError **error);

/* Gives the original back what was carried over and has gone from there, but not from the stand-in. */
PFS_CHECKED bool pfs_mirror_replenish(PfsJournal *journal, int original, int stand_in, GError **error);

/* Deletes from the original, and from the journal, what users have deleted from the stand-in. */
PFS_CHECKED bool pfs_mirror_repeat_deletions(PfsJournal *journal, int original, int stand_in, GError **error);

/* Empties a stand-in that has retired: drops what the journal knows, and moves the rest to the original. */
PFS_CHECKED bool pfs_mirror_drain(PfsJournal *journal, int original, int stand_in, GError **error);
