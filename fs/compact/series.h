/* Decides by their names alone which files `compact` may join with each other. Such files are a *series*.
 * Their names differ only in numbers and ids, as part-00001.json.gz and part-00002.json.gz do, or they match
 * the same --include pattern and have the same extension and suffix. */
#pragma once
#include "decode/base/format.h"
#include "fs/reshape/joining.h"

typedef struct {
    char *stem;              /* the name without its codec's suffix */
    const char *suffix;      /* that suffix in the name, with its dot; or empty */
    const PfsFormat *format; /* nullptr for a plain file */
    char *extension;         /* of its outputs, with its dot; or empty */
    PfsRowFormat rows;

    /* Files with equal keys may be joined. nullptr if the name rules that out, and `reason` then says why. */
    char *key;
    const char *reason;
    const char *flag; /* that would take it, or nullptr */

    char *label; /* the words that the names of its series share, for the names of outputs; may be empty */
} PfsSeries;

/* `path` is relative to the source. `globs` are those of --include, or nullptr. The series borrows the path.
 */
void pfs_series_of(PfsSeries *self, const char *path, const PfsViewOptions *options, char **globs);
void pfs_series_clear(PfsSeries *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PfsSeries, pfs_series_clear)

#define PFS_FLAG_INCLUDE "--include"
#define PFS_FLAG_HEADER "-o header=yes|no"
