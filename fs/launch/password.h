/* Asks a person for the password of an archive that they have named as SOURCE. */
#pragma once
#include "fs/view/view.h"

/* A command that asks in a window. It gets the question as its last argument, and prints the answer. */
#define PFS_ASKPASS_VARIABLE "PLAINFS_ASKPASS"

/* Sets *password, for the caller to free, if one of the archives needs one and the person gives it. It does
 * nothing without a terminal or that variable. It fails after three wrong answers, or if the window is
 * closed. The process must not have started any thread. */
[[nodiscard]] bool pfs_password_ask(const char *const *sources, const PfsViewOptions *view,
                                    const PfsCacheOptions *cache, char **password, GError **error);
