/* plainfs cache [--clear] */
#include "fs/cli/command.h"
#include "fs/cli/output.h"
#include "fs/fuse/status.h"

static gboolean clear, dry_run;

static const GOptionEntry flags[] = {
    {"clear", 0, 0, G_OPTION_ARG_NONE, &clear, "drop them all; files are scanned again when needed", nullptr},
    PFS_FLAG_DRY_RUN(&dry_run),
    G_OPTION_ENTRY_NULL,
};

static PfsExit
run(PfsArguments *arguments, GError **error)
{
    const PfsCacheOptions *options = &arguments->settings.cache;
    bool exists = options->index != nullptr && (access(options->index, F_OK) == 0 || errno != ENOENT);
    g_autoptr(PfsDatabase) database =
        exists ? pfs_database_new(options->index, PFS_DATABASE_READ_ONLY, 0, error) : nullptr;
    if (exists && database == nullptr)
        return PFS_EXIT_FAILURE;

    /* A store that is too damaged to measure can still be cleared. */
    g_autoptr(json_t) store = pfs_status_of_store(database, options, clear ? nullptr : error);
    if (store == nullptr && clear)
        store = pfs_status_of_store(nullptr, options, nullptr);
    if (store == nullptr || (clear && !dry_run && exists && !pfs_database_clear(database, error)))
        return PFS_EXIT_FAILURE;

    json_object_set_new(store, "cleared", json_boolean(clear && !dry_run));
    pfs_print(PFS_TONE_PLAIN, "folder", "%s", options->index != nullptr ? options->index : "none");
    const char *label = !clear ? "indexes" : dry_run ? "would drop" : "dropped";
    pfs_print(PFS_TONE_PLAIN, label, "%" G_GUINT64_FORMAT ", taking %s of %s",
              pfs_json_count(store, "indexes"), pfs_size_words(pfs_json_count(store, "bytes")).text,
              pfs_size_words(options->index_size).text);
    pfs_print_json(store);
    return PFS_EXIT_OK;
}

const PfsCommand pfs_command_cache = {.name = "cache",
                                      .purpose = "show or drop stored indexes",
                                      .examples = "  plainfs cache\n"
                                                  "  plainfs cache --clear\n",
                                      .exit_statuses = "  0  all is well\n"
                                                       "  2  the store could not be read or cleared\n",
                                      .flags = flags,
                                      .takes_options = true,
                                      .run = run};
