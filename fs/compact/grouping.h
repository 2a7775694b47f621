/* Decides which files of one series (series.h) `compact` joins into which new file, or *output*. It goes by
 * their sizes, formats and permissions, and never divides a file between two outputs. */
#pragma once
#include "fs/compact/writer.h"

/* Whether some of these files would be joined, going by the sizes in their records. They need not be decoded.
 */
bool pfs_grouping_may_join(const PfsCompactor *compactor, GPtrArray *files);

/* Applies the rules of joining to the decoded files, which are in the order of their parts' names. It passes
 * over those that stay apart, adds those that are joined to `replaced`, and adds a PfsNewFile to `outputs`
 * for each output. Returns what the rules have found. */
PfsJoining pfs_grouping_plan(const PfsCompactor *compactor, GPtrArray *files, GPtrArray *replaced,
                             GPtrArray *outputs);
