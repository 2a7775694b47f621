/* plainfs SOURCE... [MOUNTPOINT] */
#include "fs/cli/mount.h"

#include <stdio.h>

#include "decode/deflate/inflate.h"
#include "fs/cli/command.h"
#include "fs/cli/log.h"
#include "fs/cli/output.h"
#include "fs/launch/mount_point.h"
#include "fs/launch/mount_table.h"
#include "fs/launch/password.h"
#include "fs/launch/wording.h"
#include "fs/reshape/joining.h"

constexpr int MAX_LABEL = 200;

static void
print_version(void)
{
    printf("plainfs %s\nformats:", PFS_VERSION);
    for (const PfsFormat *const *format = pfs_formats; *format != nullptr; format++) {
        if (!pfs_format_is_internal(*format))
            printf(" %s", (*format)->name);
    }
    printf("\ninflater: %s\n", pfs_inflater_name);
}

/* For the mount table and `plainfs status`. Several sources are written "/data/{a.zip,b.zip}". */
static char *
make_label(const char *const *given, const PfsSources *sources)
{
    if (sources->paths == nullptr || sources->paths[1] == nullptr)
        return g_canonicalize_filename(given[0], nullptr);
    g_autoptr(GString) names = g_string_new("{");
    char **path = sources->paths;
    for (; *path != nullptr && names->len + strlen(*path) < MAX_LABEL; path++)
        g_string_append_printf(names, "%s%s", *path, path[1] != nullptr ? "," : "");
    return g_build_filename(sources->top, g_string_append(names, *path != nullptr ? "...}" : "}")->str,
                            nullptr);
}

bool
pfs_mount_prepare(PfsSettings *settings, const char *const *given, const PfsSources *sources, GError **error)
{
    if (settings->view.as_union && settings->view.allow_other)
        return pfs_refuse(error,
                          "-o union cannot go with allow_other, as one folder has one set of permissions");
    settings->mount.source = pfs_settings_own(settings, make_label(given, sources));
    if (settings->cache.decode.password != nullptr)
        return true;
    char *password = nullptr;
    bool asked = pfs_password_ask(given, &settings->view, &settings->cache, &password, error);
    settings->cache.decode.password = pfs_settings_own(settings, password);
    return asked;
}

bool
pfs_mount_sources(const PfsSettings *settings, const char *const *given, const PfsMountOptions *options,
                  GError **error)
{
    g_autoptr(PfsCache) cache = pfs_cache_new(&settings->cache, error);
    g_autoptr(PfsView) view =
        cache != nullptr ? pfs_view_new(given, options->mount_point, &settings->view, cache, error) : nullptr;
    if (view == nullptr)
        return false;
    if (cache->store_failure != nullptr)
        g_warning("indexes will not be kept: %s", cache->store_failure->message);
    return pfs_mount(options, view, cache, error);
}

static void
say_where(void *mount_point)
{
    g_autofree char *word = pfs_shell_word(mount_point);
    pfs_print(PFS_TONE_PLAIN, nullptr, "Mounted on %s. To unmount it: plainfs unmount %s",
              (char *)mount_point, word);
}

/* Without a mount point, it makes one that lasts as long as the mount. */
static bool
mount_on(PfsSettings *settings, const char *const *given, const char *mount_point, GError **error)
{
    g_auto(PfsSources) sources = {};
    if (!pfs_sources_locate(&sources, given, settings->view.allow_other, error) ||
        !pfs_mount_prepare(settings, given, &sources, error))
        return false;
    PfsMountOptions options = settings->mount;
    g_autofree char *absolute = mount_point != nullptr
                                    ? pfs_mount_point_prepare(mount_point, error)
                                    : pfs_mount_point_invent(given, options.source, &settings->view, error);
    if (absolute == nullptr)
        return false;
    g_autofree char *shown = pfs_short_path(absolute);
    options.mount_point = absolute;
    options.remove_point = mount_point == nullptr;
    options.mounted = mount_point == nullptr ? say_where : nullptr;
    options.mounted_data = shown;
    options.detached = pfs_log_to_syslog;
    /* Only the daemon learns whether there are tables, and by then it has left the terminal. */
    if (settings->view.merge && settings->view.header == PFS_HEADER_UNKNOWN && !options.foreground &&
        isatty(STDERR_FILENO))
        g_message("merge leaves .csv and .tsv files apart; to join those too, " PFS_HEADER_ADVICE);
    bool mounted = pfs_mount_sources(settings, given, &options, error);
    if (!mounted && options.remove_point)
        rmdir(absolute);
    return mounted;
}

static bool
is_empty_folder(const char *path)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, nullptr);
    return folder != nullptr && g_dir_read_name(folder) == nullptr;
}

/* Whether SOURCE looks like a mount point, and MOUNTPOINT like something to show. */
static bool
check_order(const char *source, const char *mount_point, bool meant, GError **error)
{
    bool missing = access(source, F_OK) != 0 && errno == ENOENT && strstr(source, "://") == nullptr;
    if (meant || !(missing || is_empty_folder(source)))
        return true;
    bool on_file = g_file_test(mount_point, G_FILE_TEST_IS_REGULAR);
    g_autoptr(GPtrArray) table = pfs_mount_table_read();
    if (pfs_mount_table_find_point(table, mount_point) != nullptr ||
        !(on_file || (g_file_test(mount_point, G_FILE_TEST_IS_DIR) && !is_empty_folder(mount_point))))
        return true;
    g_autofree char *first = pfs_shell_word(mount_point);
    g_autofree char *second = pfs_shell_word(source);
    g_set_error(error, PFS_FAULT, EINVAL, "%s %s, and SOURCE comes first; did you mean: plainfs %s %s",
                source, missing ? "does not exist" : "is empty", first, second);
    return false;
}

/* The last of several paths is the mount point, unless all are files. */
static bool
mount_paths(PfsSettings *settings, char **paths, GError **error)
{
    unsigned count = g_strv_length(paths);
    bool all_files = true;
    for (unsigned i = 0; i < count; i++)
        all_files = all_files && g_file_test(paths[i], G_FILE_TEST_IS_REGULAR);
    if (count == 2 && !check_order(paths[0], paths[1], settings->nonempty, error))
        return false;
    g_autofree char *mount_point = count > 1 && !all_files ? g_steal_pointer(&paths[count - 1]) : nullptr;
    for (char **path = paths; *path != nullptr; path++) {
        if (!pfs_arguments_check_source(*path, error))
            return false;
    }
    /* A shell pattern would else hide the last folder under a view of the others. */
    if (count > 2 && mount_point != nullptr && !settings->nonempty && access(mount_point, F_OK) == 0 &&
        !is_empty_folder(mount_point)) {
        g_autoptr(GPtrArray) table = pfs_mount_table_read();
        if (pfs_mount_table_find_point(table, mount_point) == nullptr)
            return pfs_refuse(error, "%s is no empty folder; add a MOUNTPOINT after the sources",
                              mount_point);
    }
    return mount_on(settings, (const char *const *)paths, mount_point, error);
}

PfsExit
pfs_command_mount(int argc, char **argv, GError **error)
{
    gboolean foreground = false;
    gboolean help = false;
    gboolean version = false;
    g_auto(GStrv) lists = nullptr;
    g_auto(GStrv) paths = nullptr;
    const GOptionEntry entries[] = {
        {"foreground", 'f', 0, G_OPTION_ARG_NONE, &foreground, nullptr, nullptr},
        {"options", 'o', 0, G_OPTION_ARG_FILENAME_ARRAY, &lists, nullptr, nullptr},
        {"help", 'h', 0, G_OPTION_ARG_NONE, &help, nullptr, nullptr},
        {"version", 'V', 0, G_OPTION_ARG_NONE, &version, nullptr, nullptr},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &paths, nullptr, nullptr},
        G_OPTION_ENTRY_NULL,
    };
    if (!pfs_flags_parse((const GOptionEntry *[]){entries, nullptr}, argc, argv, error))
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
    if (paths == nullptr) {
        g_set_error_literal(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED,
                            "expected a SOURCE, as in: plainfs logs.tar.gz");
        return PFS_EXIT_FAILURE;
    }
    g_auto(PfsSettings) settings;
    if (!pfs_settings_parse(&settings, lists, nullptr, error))
        return PFS_EXIT_FAILURE;
    settings.mount.foreground = foreground;
    return mount_paths(&settings, paths, error) ? PFS_EXIT_OK : PFS_EXIT_FAILURE;
}
