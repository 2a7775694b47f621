#include "fs/cli/arguments.h"

#include <stdio.h>

#include "fs/launch/wording.h"

/* These mean nothing to a command, but let it take the option list of a mount. */
static const char *const mount_only[] = {
    "ro",      "rw",          "nosuid",     "nodev",        "noexec",
    "noatime", "allow_other", "allow_root", "auto_unmount", "default_permissions",
    nullptr};

static void
print_flags(const GOptionEntry *flags)
{
    for (const GOptionEntry *flag = flags; flag->long_name != nullptr && *flag->long_name != '\0'; flag++) {
        char letter[] = {'-', flag->short_name, ',', '\0'};
        g_autofree char *form = g_strjoin(" ", flag->long_name, flag->arg_description, nullptr);
        printf("  %3s --%-22s%s\n", flag->short_name != '\0' ? letter : "", form, flag->description);
    }
}

static void
print_help(const PfsCommand *command, const GOptionEntry *const *tables)
{
    g_autofree char *form = g_strjoin(" ", command->name, "[FLAG...]", command->operand, nullptr);
    printf("Usage: plainfs %s\n\n%c%s.\n\n", form, g_ascii_toupper(*command->purpose), command->purpose + 1);
    for (; *tables != nullptr; tables++)
        print_flags(*tables);
    printf("\nExamples:\n%s\nExit status:\n%s", command->examples, command->exit_statuses);
}

/* `written` is an unknown flag, with its dashes and perhaps a value. */
static void
suggest_flag(const char *written, const GOptionEntry *const *tables, GError **error)
{
    const char *start = written + strspn(written, "-");
    const char *value = strchrnul(start, '=');
    g_autofree char *name = g_strndup(start, value - start);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (; *tables != nullptr; tables++) {
        for (const GOptionEntry *flag = *tables; flag->long_name != nullptr; flag++) {
            if (*flag->long_name != '\0')
                g_ptr_array_add(names, (char *)flag->long_name);
        }
    }
    bool takes_options = g_ptr_array_find_with_equal_func(names, "options", g_str_equal, nullptr);
    g_ptr_array_add(names, nullptr);
    const char *flag = pfs_nearest_word(name, (const char *const *)names->pdata);
    g_autofree char *option =
        takes_options ? pfs_settings_suggest(g_strdelimit(name, "-", '_'), value) : nullptr;
    /* 7z and unzip take a password after -p or -P, even without a space. */
    bool may_hold_password = start == written + 1 && g_ascii_tolower(*start) == 'p' && start[1] != '\0' &&
                             flag == nullptr && option == nullptr;
    if (pfs_means_password(name) || may_hold_password)
        g_set_error_literal(error, PFS_FAULT, EINVAL, "there is no such flag: " PFS_PASSWORD_ADVICE);
    else if (flag != nullptr)
        g_set_error(error, PFS_FAULT, EINVAL, "there is no flag %s; did you mean --%s?", written, flag);
    else if (option != nullptr)
        g_set_error(error, PFS_FAULT, EINVAL, "there is no flag %s; write -o %s", written, option);
    else
        (void)pfs_refuse(error, "there is no flag %s", written);
}

bool
pfs_flags_parse(const GOptionEntry *const *tables, int argc, char **argv, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(nullptr);
    g_option_context_set_help_enabled(context, false);
    for (const GOptionEntry *const *table = tables; *table != nullptr; table++)
        g_option_context_add_main_entries(context, *table, nullptr);
    /* GLib reorders the array that it is given. */
    g_autofree char **copy = g_memdup2(argv, (argc + 1) * sizeof *argv);
    g_autoptr(GError) cause = nullptr;
    if (g_option_context_parse(context, &argc, &copy, &cause))
        return true;
    /* Only the end of its message says which flag is unknown. */
    const char *written = strstr(cause->message, " -");
    if (!g_error_matches(cause, G_OPTION_ERROR, G_OPTION_ERROR_UNKNOWN_OPTION) || written == nullptr)
        return pfs_pass_on(error, &cause);
    suggest_flag(written + 1, tables, error);
    return false;
}

bool
pfs_arguments_check_source(const char *path, GError **error)
{
    if (access(path, F_OK) == 0)
        return true;
    if (strstr(path, "://") == nullptr)
        return pfs_fault(error, errno, "cannot use %s", path);
    g_set_error(error, PFS_FAULT, EINVAL,
                "%s is a URL; download it, or mount its server with rclone or sshfs and name that folder",
                path);
    return false;
}

/* A mount leaves unknown options to libfuse, which a command does not ask. */
static bool
refuse_unknown(char **options, GError **error)
{
    for (; *options != nullptr; options++) {
        if (!g_strv_contains(mount_only, *options))
            return pfs_refuse(error, "-o %s: no such option for a command", *options);
    }
    return true;
}

static bool
check_operands(const PfsArguments *self, const PfsCommand *command, GError **error)
{
    if (command->operands == PFS_OPERANDS_AND_COMMAND) {
        if (self->path == nullptr || self->command == nullptr || self->command[0] == nullptr)
            return pfs_refuse(error, "expected %s, as in: plainfs run logs -- grep -r ERROR .",
                              command->operand);
    } else if (self->path != nullptr && (command->operand == nullptr || self->paths[1] != nullptr)) {
        return pfs_refuse(error, "unexpected argument %s", self->paths[command->operand != nullptr]);
    } else if (self->path == nullptr && command->operand != nullptr &&
               command->operands == PFS_OPERAND_REQUIRED) {
        return pfs_refuse(error, "expected one %s", command->operand);
    }
    for (char **path = self->paths; command->takes_options && path != nullptr && *path != nullptr; path++) {
        if (!pfs_arguments_check_source(*path, error))
            return false;
    }
    return true;
}

bool
pfs_arguments_parse(PfsArguments *self, const PfsCommand *command, int argc, char **argv, GError **error)
{
    *self = (PfsArguments){};
    bool mounts = command->operands == PFS_OPERANDS_AND_COMMAND;
    for (int i = 1; mounts && i < argc; i++) {
        if (strcmp(argv[i], "--") == 0) {
            self->command = (const char *const *)argv + i + 1;
            argc = i;
        }
    }
    g_auto(GStrv) lists = nullptr;
    static const GOptionEntry none[] = {G_OPTION_ENTRY_NULL};
    const GOptionEntry options[] = {{"options", 'o', 0, G_OPTION_ARG_FILENAME_ARRAY, &lists,
                                     "the mount's, which plainfs --help lists", "OPTION,..."},
                                    G_OPTION_ENTRY_NULL};
    const GOptionEntry json[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &self->json, "print the result as one JSON object", nullptr},
        G_OPTION_ENTRY_NULL};
    const GOptionEntry rest[] = {
        {"help", 'h', 0, G_OPTION_ARG_NONE, &self->helped, "show this", nullptr},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &self->paths, nullptr, nullptr},
        G_OPTION_ENTRY_NULL};
    const GOptionEntry *tables[] = {command->flags != nullptr ? command->flags : none,
                                    command->takes_options ? options : none,
                                    command->lacks_json ? none : json, rest, nullptr};
    /* Without its "--", the flags of the user's command would be taken for ours. */
    bool undivided = mounts && self->command == nullptr;
    bool parsed = pfs_flags_parse(tables, argc, argv, undivided ? nullptr : error);
    if (!parsed && !undivided)
        return false;
    if (self->helped) {
        print_help(command, tables);
        return true;
    }
    self->path = self->paths != nullptr ? self->paths[0] : nullptr;
    /* The options come first, as a mistaken one can leave its value among the operands: "-o password x". */
    return (undivided || pfs_settings_parse(&self->settings, lists, command->flags, error)) &&
           check_operands(self, command, error) &&
           (mounts || refuse_unknown(self->settings.mount.fuse_options, error));
}

void
pfs_arguments_clear(PfsArguments *self)
{
    pfs_settings_clear(&self->settings);
    g_strfreev(self->paths);
}
