/* Describes a command such as `plainfs check`, and parses its flags, options and operands. Mounting has no
 * command name, and parses its own command line. */
#pragma once
#include "fs/cli/settings.h"

typedef struct PfsCommand PfsCommand;

typedef struct {
    PfsSettings settings;
    GStrv paths;                /* the operands, or nullptr */
    const char *path;           /* the first of them, or nullptr */
    const char *const *command; /* what follows "--", for `run` */
    gboolean json;
    gboolean helped; /* the help has been printed, and nothing else is to be done */
} PfsArguments;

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
    const char *operand; /* as the help shows it, or nullptr */
    PfsOperands operands;
    const char *purpose;
    const char *examples, *exit_statuses; /* indented lines, for the help */
    const GOptionEntry *flags;            /* besides --json, --help and -o; or nullptr */
    bool takes_options;                   /* -o */
    bool lacks_json;
    /* main() prints the error if one is set. */
    PfsExit (*run)(PfsArguments *arguments, GError **error);
};

/* Also fills in the command's own flags. Clear the arguments even if this fails. */
[[nodiscard]] bool pfs_arguments_parse(PfsArguments *self, const PfsCommand *command, int argc, char **argv,
                                       GError **error);
void pfs_arguments_clear(PfsArguments *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PfsArguments, pfs_arguments_clear)

/* Parses the flags of these tables, whose list ends with nullptr. For an unknown flag it suggests a known
 * one.
 */
[[nodiscard]] bool pfs_flags_parse(const GOptionEntry *const *tables, int argc, char **argv, GError **error);

/* Says what to do about a SOURCE that does not exist. */
[[nodiscard]] bool pfs_arguments_check_source(const char *path, GError **error);

#define PFS_FLAG_DRY_RUN(variable)                                                                           \
    {"dry-run", 'n', 0, G_OPTION_ARG_NONE, variable, "say what would be done, and change nothing", nullptr}
#define PFS_FLAG_ASSUME_CLOSED(variable)                                                                     \
    {"assume-closed", 0, 0, G_OPTION_ARG_NONE, variable, "do not ask whether a file is being written",       \
     nullptr}
