/* Builds the stand-in that takes a folder's place during an exchange (exchange.h): hard links to the folder's
 * files, but with the new files (outputs) in place of those that they replace (parts). Users may change
 * either folder meanwhile, and this brings their changes together in the one that stays.
 *
 * Folders with subfolders are not mirrored. Journals of the first release may name subfolders, so all
 * functions but pfs_mirror_build() go down into them. */
#pragma once
#include "fs/tidy/journal.h"

/* Links all but the parts and their sidecars, gives the stand-in the original's attributes, and syncs it.
 * It adds what it finds to the journal. */
[[nodiscard]] bool pfs_mirror_build(PfsJournal *journal, int original, int stand_in, GError **error);

/* Whether the folder holds just the files that the journal gives it, under their names. False if it cannot
 * tell. */
bool pfs_mirror_is_untouched(PfsJournal *journal, int folder, bool is_stand_in);

/* Links into the original the outputs that it lacks, and with `all` whatever else the two should share. */
[[nodiscard]] bool pfs_mirror_replenish(PfsJournal *journal, int original, int stand_in, bool all,
                                        GError **error);

/* Takes a file out of the shown folder if a user has renamed it in the hidden one, or with `deletions` has
 * deleted it there. */
[[nodiscard]] bool pfs_mirror_repeat_departures(PfsJournal *journal, int shown, int hidden, bool deletions,
                                                GError **error);

/* Empties the hidden folder: it drops the links that the journal knows, and moves the rest to the shown one.
 */
[[nodiscard]] bool pfs_mirror_drain(PfsJournal *journal, int shown, int hidden, GError **error);
