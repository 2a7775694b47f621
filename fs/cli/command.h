/* The commands. Each is one file, and one row in the table in main.c. */
#pragma once
#include "fs/cli/arguments.h"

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
