/* plainfs SOURCE MOUNTPOINT */
#include <stdio.h>

#include "decode/deflate/inflate.h"
#include "fs/cli/command.h"
#include "fs/cli/log.h"

static void
print_version(void)
{
    printf("plainfs %s\nformats:", PFS_VERSION);
    for (const PfsFormat *const *format = pfs_formats; *format != NULL; format++) {
        if (!pfs_format_is_internal(*format))
            printf(" %s", (*format)->name);
    }
    printf("\ninflater: %s\n", pfs_inflater_name);
}

/* Makes the folder if it is missing. Returns its absolute path. */
static char *
prepare_mount_point(const char *path, GError **error)
{
    char resolved[PATH_MAX];
    struct statx info;
    if (statx(AT_FDCWD, path, AT_STATX_FORCE_SYNC, STATX_TYPE, &info) != 0 && errno == ENOTCONN)
        g_set_error(error, PFS_FAULT, ENOTCONN,
                    "%s is a mount whose daemon has died; run fusermount3 -u on it", path);
    else if (g_mkdir_with_parents(path, 0777) != 0 || realpath(path, resolved) == NULL)
        pfs_set_fault(error, errno, "cannot use the mount point %s", path);
    else
        return g_strdup(resolved);
    return NULL;
}

static bool
mount_source(PfsSettings *settings, const char *source, const char *mount_point, GError **error)
{
    if (access(source, F_OK) != 0)
        return pfs_fault(error, errno, "SOURCE must be a folder or a file, but %s is not", source);
    g_autofree char *absolute_source = g_canonicalize_filename(source, NULL);
    g_autofree char *absolute_point = prepare_mount_point(mount_point, error);
    g_autoptr(PfsCache) cache = absolute_point != NULL ? pfs_cache_new(&settings->cache, error) : NULL;
    g_autoptr(PfsView) view =
        cache != NULL ? pfs_view_new(source, absolute_point, &settings->view, cache, error) : NULL;
    if (view == NULL)
        return false;
    if (cache->store_failure != NULL)
        g_warning("indexes will not be kept: %s", cache->store_failure->message);
    PfsMountOptions options = settings->mount;
    options.source = absolute_source;
    options.mount_point = absolute_point;
    options.detached = pfs_log_to_syslog;
    return pfs_mount(&options, view, cache, error);
}

PfsExit
pfs_command_mount(int argc, char **argv, GError **error)
{
    gboolean foreground = false;
    gboolean help = false;
    gboolean version = false;
    g_auto(GStrv) lists = NULL;
    g_auto(GStrv) paths = NULL;
    const GOptionEntry entries[] = {
        {"foreground", 'f', 0, G_OPTION_ARG_NONE, &foreground, NULL, NULL},
        {"options", 'o', 0, G_OPTION_ARG_FILENAME_ARRAY, &lists, NULL, NULL},
        {"help", 'h', 0, G_OPTION_ARG_NONE, &help, NULL, NULL},
        {"version", 'V', 0, G_OPTION_ARG_NONE, &version, NULL, NULL},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &paths, NULL, NULL},
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_help_enabled(context, false);
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse(context, &argc, &argv, error))
        return PFS_EXIT_FAILURE;
    if (help) {
        g_autofree char *usage = pfs_usage();
        fputs(usage, stdout);
        return PFS_EXIT_OK;
    }
    if (version) {
        print_version();
        return PFS_EXIT_OK;
    }
    if (paths == NULL || g_strv_length(paths) != 2) {
        g_set_error_literal(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED, "expected SOURCE and MOUNTPOINT");
        return PFS_EXIT_FAILURE;
    }
    g_auto(PfsSettings) settings;
    if (!pfs_settings_parse(&settings, lists, error))
        return PFS_EXIT_FAILURE;
    settings.mount.foreground = foreground;
    return mount_source(&settings, paths[0], paths[1], error) ? PFS_EXIT_OK : PFS_EXIT_FAILURE;
}
