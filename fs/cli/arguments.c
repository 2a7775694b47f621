#include <stdio.h>

#include "fs/cli/command.h"

/* These mean nothing to a command, but let it take the option list of a mount. */
static const char *const mount_only[] = {
    "ro",      "rw",          "nosuid",     "nodev",        "noexec",
    "noatime", "allow_other", "allow_root", "auto_unmount", "default_permissions",
    NULL};

static void
print_flags(const GOptionEntry *flags)
{
    for (const GOptionEntry *flag = flags; flag != NULL && flag->long_name != NULL; flag++) {
        char letter[] = {'-', flag->short_name, ',', '\0'};
        g_autofree char *form = g_strjoin(" ", flag->long_name, flag->arg_description, NULL);
        printf("  %3s --%-22s%s\n", flag->short_name != '\0' ? letter : "", form, flag->description);
    }
}

static void
print_help(const PfsCommand *command, const GOptionEntry *common)
{
    g_autofree char *form = g_strjoin(" ", command->name, "[FLAG...]", command->operand, NULL);
    printf("Usage: plainfs %s\n\n%c%s.\n\n", form, g_ascii_toupper(*command->purpose), command->purpose + 1);
    print_flags(command->flags);
    print_flags(common);
    puts("\nExit status: 0 if all is well, 1 if a source is corrupt or a partition was skipped, 2 on "
         "failure.");
}

/* A mount leaves unknown options to libfuse, which a command does not ask. */
static bool
refuse_unknown(char **options, GError **error)
{
    for (; *options != NULL; options++) {
        if (!g_strv_contains(mount_only, *options))
            return pfs_refuse(error, "-o %s: no such option for a command", *options);
    }
    return true;
}

bool
pfs_arguments_parse(PfsArguments *self, const PfsCommand *command, int argc, char **argv, GError **error)
{
    *self = (PfsArguments){0};
    g_auto(GStrv) lists = NULL;
    g_auto(GStrv) operands = NULL;
    const GOptionEntry all_common[] = {
        {"options", 'o', 0, G_OPTION_ARG_FILENAME_ARRAY, &lists, "the mount's, which plainfs --help lists",
         "OPTION,..."},
        {"json", 0, 0, G_OPTION_ARG_NONE, &self->json, "print the result as one JSON object", NULL},
        {"help", 'h', 0, G_OPTION_ARG_NONE, &self->helped, "show this", NULL},
        G_OPTION_ENTRY_NULL,
    };
    const GOptionEntry *common = all_common + !command->takes_options;
    const GOptionEntry rest[] = {
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &operands, NULL, NULL},
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_help_enabled(context, false);
    g_option_context_add_main_entries(context, common, NULL);
    g_option_context_add_main_entries(context, rest, NULL);
    if (command->flags != NULL)
        g_option_context_add_main_entries(context, command->flags, NULL);
    if (!g_option_context_parse(context, &argc, &argv, error))
        return false;
    if (self->helped) {
        print_help(command, common);
        return true;
    }
    if (command->operand == NULL && operands != NULL)
        return pfs_refuse(error, "unexpected argument %s", operands[0]);
    if (command->operand != NULL && (operands == NULL || operands[1] != NULL))
        return pfs_refuse(error, "expected one %s", command->operand);
    self->path = operands != NULL ? g_strdup(operands[0]) : NULL;
    return pfs_settings_parse(&self->settings, lists, error) &&
           refuse_unknown(self->settings.mount.fuse_options, error);
}

void
pfs_arguments_clear(PfsArguments *self)
{
    pfs_settings_clear(&self->settings);
    g_free(self->path);
}
