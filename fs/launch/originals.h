/* Notices when the command of `plainfs run` names an *original*: a compressed file under its own name, which
 * the mount serves as it is stored but never lists. The user's shell makes such names from a glob, and a
 * search in them finds nothing and reports no error. */
#pragma once
#include "fs/tree/options.h"

/* A sentence that names the first such argument and says what to type instead, or nullptr if there is none.
 * The caller frees it. `top` is that of the sources (fs/view/sources.h). */
char *pfs_originals_describe(const char *const *command, const char *mount_point, const char *top,
                             const PfsViewOptions *options);
