/* For `compact --output`: writes the joined files and copies of the rest into another folder, and leaves the
 * source as it is. It needs nothing of either file system but to read, to write a file from start to end, and
 * to rename it. */
#pragma once
#include "fs/compact/compaction.h"

/* Makes the folder, which must be new or empty, and must neither lie in the source nor hold it. Returns its
 * absolute path. With `dry_run` it only checks. */
char *pfs_export_prepare(const char *output, const char *source, bool dry_run, GError **error);

/* Writes the outputs into the same folder below `top`, and copies every file that they do not replace. If it
 * fails, it leaves none of them there. */
[[nodiscard]] bool pfs_export_folder(PfsCompaction *compaction, const char *top, GError **error);

/* Gives a folder below `top` its source's attributes, if it was made. Until then it is private. */
void pfs_export_finish_folder(const char *source, const char *top, const char *path);
