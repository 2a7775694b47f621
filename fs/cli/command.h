/* The commands. Each is one file, and one row in the table in main.c. */
#pragma once
#include "fs/cli/arguments.h"

/* The worst that applies is the exit status. Only `run` has others, which it passes on. */
typedef enum {
    PFS_EXIT_OK,
    PFS_EXIT_FINDINGS, /* a file may lack rows, or a partition was skipped */
    PFS_EXIT_FAILURE,
} PfsExit;

typedef enum {
    PFS_OPERAND_REQUIRED, /* if the command has one at all */
    PFS_OPERAND_OPTIONAL,
    PFS_OPERANDS_AND_COMMAND, /* one or more, then "--" and a command to run, against a mount */
} PfsOperands;

struct PfsCommand {
    const char *name;
    const char *operand; /* as the help shows it, or NULL */
    PfsOperands operands;
    const char *purpose;
    const char *examples, *exit_statuses; /* indented lines, for the help */
    const GOptionEntry *flags;            /* besides --json, --help and -o; or NULL */
    bool takes_options;                   /* -o */
    bool lacks_json;
    /* main() prints the error if one is set. */
    PfsExit (*run)(PfsArguments *arguments, GError **error);
};

extern const PfsCommand pfs_command_run;
extern const PfsCommand pfs_command_unmount;
extern const PfsCommand pfs_command_status;
extern const PfsCommand pfs_command_index;
extern const PfsCommand pfs_command_check;
extern const PfsCommand pfs_command_compact;
extern const PfsCommand pfs_command_cache;

/* Mounting has no name, and parses the whole command line. */
PfsExit pfs_command_mount(int argc, char **argv, GError **error);

/* The text of --help, for the caller to free. */
char *pfs_usage(void);
