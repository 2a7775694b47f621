#include "fs/compact/partitions.h"

#include "fs/tidy/disk.h"
#include "fs/tidy/exchange.h"
#include "fs/tree/links.h"
#include "fs/tree/names.h"

/* Readers of such a table take its files from this log, and would lose the rows of any that went. */
static const char *const table_logs[] = {"_spark_metadata", "_delta_log", ".hoodie", nullptr};

typedef struct {
    PfsPeriod period;
    bool excluded; /* it is searched for links and work folders all the same */
    bool joinable;
} Place;

typedef struct {
    PfsPartitions *found;
    const char *source;
    const PfsPartitionSearch *search;
} Walk;

static bool
is_dated(const PfsPeriod *period)
{
    return period->known > 0 && !period->doubtful;
}

static bool
is_chosen(const PfsPartitionSearch *search, const Place *place)
{
    return !place->excluded && (search->from.known + search->to.known == 0 ||
                                (is_dated(&place->period) &&
                                 pfs_period_start(&place->period) >= pfs_period_start(&search->from) &&
                                 pfs_period_end(&place->period) <= pfs_period_end(&search->to)));
}

static Place
enter(const PfsPartitionSearch *search, const Place *above, const char *name)
{
    Place place = {pfs_period_of_folder(above->period, name), above->excluded,
                   above->joinable && !pfs_name_is_skipped(name)};
    bool own_date = is_dated(&place.period) && pfs_period_start(&place.period) + place.period.known !=
                                                   pfs_period_start(&above->period) + above->period.known;
    place.excluded |= own_date && (pfs_period_end(&place.period) < pfs_period_start(&search->from) ||
                                   pfs_period_start(&place.period) > pfs_period_end(&search->to));
    return place;
}

static bool
is_work_folder(const PfsDiskEntry *entry)
{
    return S_ISDIR(entry->type) && g_str_has_prefix(entry->name, PFS_WORK_PREFIX);
}

static GPtrArray *
list_folder(const char *absolute, GError **error)
{
    g_auto(PfsFd) fd = pfs_disk_open_path(absolute, error);
    return fd >= 0 ? pfs_disk_list(fd, error) : nullptr;
}

static bool
is_free_of_logs(const char *folder, GError **error)
{
    for (const char *const *log = table_logs; *log != nullptr; log++) {
        g_autofree char *path = g_build_filename(folder, *log, nullptr);
        if (access(path, F_OK) == 0)
            return pfs_leave(error, PFS_LEFT_UNSAFE, "it is part of a table whose files are listed in %s",
                             path);
    }
    return true;
}

static void
note_links_and_work(const Walk *walk, const char *folder, const GPtrArray *entries)
{
    for (unsigned i = 0; i < entries->len; i++) {
        const PfsDiskEntry *entry = entries->pdata[i];
        if (!S_ISLNK(entry->type) && !is_work_folder(entry))
            continue;
        g_autofree char *child = g_build_filename(folder, entry->name, nullptr);
        char target[PATH_MAX];
        if (is_work_folder(entry))
            walk->search->recover(walk->search->data, child);
        else if (realpath(child, target) != nullptr)
            g_hash_table_add(walk->found->link_targets, g_strdup(target));
    }
}

static void
visit(const Walk *walk, const char *path, Place place)
{
    const PfsPartitionSearch *search = walk->search;
    g_autofree char *absolute = g_build_filename(walk->source, path, nullptr);
    if (*path != '\0' && !search->exporting && g_strv_contains(search->views, absolute))
        return;
    g_autoptr(GError) error = nullptr;
    g_autoptr(GPtrArray) entries = list_folder(absolute, &error);
    if (error != nullptr && !place.excluded && error->code != ENOENT)
        search->fail(search->data, path, error);
    if (entries == nullptr)
        return;
    if (!place.excluded && place.joinable && !is_free_of_logs(absolute, &error)) {
        search->fail(search->data, path, error);
        place.joinable = false;
    }
    note_links_and_work(walk, absolute, entries);
    PfsPartition folder = {g_strdup(path), is_chosen(search, &place), place.joinable};
    g_array_append_val(walk->found->folders, folder);
    for (unsigned i = 0; i < entries->len; i++) {
        const PfsDiskEntry *entry = entries->pdata[i];
        if (!S_ISDIR(entry->type) || is_work_folder(entry) ||
            (pfs_name_is_skipped(entry->name) && !search->exporting))
            continue;
        g_autofree char *child = pfs_path_join(path, entry->name);
        visit(walk, child, enter(search, &place, entry->name));
    }
}

/* The source may be one partition of a table. */
static bool
lies_in_no_table(const char *source, GError **error)
{
    g_autofree char *folder = g_strdup(source);
    for (char *slash; (slash = strrchr(folder, '/')) != nullptr && strchr(slash, '=') != nullptr;) {
        *slash = '\0';
        if (!is_free_of_logs(folder, error))
            return false;
    }
    return true;
}

static void
partition_clear(void *partition)
{
    g_free(((PfsPartition *)partition)->path);
}

void
pfs_partitions_find(PfsPartitions *self, const char *source, const PfsPartitionSearch *search)
{
    self->folders = g_array_new(false, false, sizeof(PfsPartition));
    g_array_set_clear_func(self->folders, partition_clear);
    self->link_targets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);

    /* The source's own work folder lies outside it. */
    const char *name = strrchr(source, '/') + 1;
    g_autofree char *work_name = pfs_exchange_work_name(name);
    g_autofree char *work_path = g_strdup_printf("%.*s%s", (int)(name - source), source, work_name);
    if (access(work_path, F_OK) == 0)
        search->recover(search->data, work_path);

    g_autoptr(GError) error = nullptr;
    Place place = {.joinable = lies_in_no_table(source, &error)};
    if (!place.joinable)
        search->fail(search->data, "", error);
    /* The source may be one month of a table, whose days have no more than their numbers for names. */
    g_auto(GStrv) names = g_strsplit(source, "/", -1);
    for (char **above = names; *above != nullptr; above++)
        place.period = pfs_period_of_folder(place.period, *above);
    visit(&(Walk){self, source, search}, "", place);
}

void
pfs_partitions_clear(PfsPartitions *self)
{
    g_clear_pointer(&self->folders, g_array_unref);
    g_clear_pointer(&self->link_targets, g_hash_table_unref);
}
