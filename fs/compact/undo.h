/* For `compact --undo`: cuts the files that `compact` has joined (its *outputs*) into the original files
 * (their *parts*) again, as each one's record says (record.h). */
#pragma once
#include "fs/compact/compaction.h"

/* Plans to replace each output in the folder with its parts. It passes over an output that has no sound
 * record, and one whose parts would take a name that is in use. */
[[nodiscard]] bool pfs_undo_plan(PfsCompaction *self, GError **error);
