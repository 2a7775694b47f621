/* The commands. Each is one file, and one row in the table in main.c. */
#pragma once
#include "fs/cli/arguments.h"

/* The worst that applies is the exit status. */
typedef enum {
    PFS_EXIT_OK,
    PFS_EXIT_FINDINGS, /* a source is corrupt, or a partition was skipped */
    PFS_EXIT_FAILURE,
} PfsExit;

struct PfsCommand {
    const char *name;
    const char *operand; /* as the help shows it, or NULL */
    const char *purpose;
    const GOptionEntry *flags; /* besides --json, --help and -o; or NULL */
    bool takes_options;        /* -o */
    /* main() prints the error if one is set. */
    PfsExit (*run)(PfsArguments *arguments, GError **error);
};

extern const PfsCommand pfs_command_status;
extern const PfsCommand pfs_command_index;
extern const PfsCommand pfs_command_check;
extern const PfsCommand pfs_command_compact;
extern const PfsCommand pfs_command_cache;

/* Mounting has no name, and parses the whole command line. */
PfsExit pfs_command_mount(int argc, char **argv, GError **error);

/* The text of --help, for the caller to free. */
char *pfs_usage(void);
