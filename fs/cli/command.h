/* The commands. Each gets the arguments from its own name on, and returns the exit status. */
#pragma once
#include "fs/cli/settings.h"

enum {
    PFS_EXIT_OK,
    PFS_EXIT_FINDINGS, /* a source is corrupt, or a partition was skipped */
    PFS_EXIT_FAILURE,
};

/* On PFS_EXIT_FAILURE, main() prints the error if one is set. */
typedef int (*PfsCommand)(int argc, char **argv, GError **error);

int pfs_command_mount(int argc, char **argv, GError **error);

/* The text of --help, for the caller to free. */
char *pfs_usage(void);
