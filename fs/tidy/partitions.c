#include "fs/tidy/partitions.h"

#include <sys/statvfs.h>

#include "fs/tidy/disk.h"
#include "fs/tidy/exchange.h"
#include "fs/view/links.h"

/* Readers of such a table take its files from this log, and would lose the rows of any that went. */
static const char *const table_logs[] = {"_spark_metadata", "_delta_log", ".hoodie", NULL};

typedef enum {
    UNDATED,
    CHOSEN,
    EXCLUDED, /* it is searched for links and work folders all the same */
} Choice;

typedef struct {
    PfsPartitions *found;
    const char *source;
    const PfsPartitionSearch *search;
} Walk;

uint32_t
pfs_date_parse(const char *text)
{
    bool dashed = strlen(text) == strlen("2021-01-01") && text[4] == '-' && text[7] == '-';
    g_autofree char *digits =
        dashed ? g_strdup_printf("%.4s%.2s%.2s", text, text + 5, text + 8) : g_strdup(text);
    guint64 date;
    bool valid = strlen(digits) == strlen("20210101") &&
                 g_ascii_string_to_unsigned(digits, 10, 0, UINT32_MAX, &date, NULL) &&
                 g_date_valid_dmy(date % 100, date / 100 % 100, date / 10000);
    return valid ? date : 0;
}

static Choice
choose(const PfsDateRange *range, Choice above, const char *name)
{
    const char *equals = strchr(name, '=');
    uint32_t date = equals != NULL ? pfs_date_parse(equals + 1) : 0;
    if (above == EXCLUDED || (date == 0 && (range->from != 0 || range->to != 0)))
        return above;
    return date >= range->from && (range->to == 0 || date <= range->to) ? CHOSEN : EXCLUDED;
}

static bool
is_work_folder(const PfsDiskEntry *entry)
{
    return S_ISDIR(entry->type) && g_str_has_prefix(entry->name, PFS_WORK_PREFIX);
}

static void
add_folder(PfsPartitions *self, const char *path, unsigned depth)
{
    while (self->by_depth->len <= depth)
        g_ptr_array_add(self->by_depth, g_ptr_array_new_with_free_func(g_free));
    g_ptr_array_add(self->by_depth->pdata[depth], g_strdup(path));
}

static int
compare_entries(const void *a, const void *b)
{
    return strcmp((*(PfsDiskEntry *const *)a)->name, (*(PfsDiskEntry *const *)b)->name);
}

/* NULL without an error for what cannot be changed anyway, such as a mount of plainfs within the source. */
static GPtrArray *
list_folder(const char *absolute, bool top, GError **error)
{
    g_auto(PfsFd) fd = pfs_disk_open_path(absolute, error);
    struct statvfs space;
    if (fd < 0 || (!top && fstatvfs(fd, &space) == 0 && (space.f_flag & ST_RDONLY) != 0))
        return NULL;
    GPtrArray *entries = pfs_disk_list(fd, error);
    if (entries != NULL)
        g_ptr_array_sort(entries, compare_entries);
    return entries;
}

static bool
is_free_of_logs(const char *folder, GError **error)
{
    for (const char *const *log = table_logs; *log != NULL; log++) {
        g_autofree char *path = g_build_filename(folder, *log, NULL);
        if (access(path, F_OK) == 0)
            return pfs_leave(error, PFS_LEFT_UNSAFE, "it is part of a table whose files are listed in %s",
                             path);
    }
    return true;
}

static void
visit(const Walk *walk, const char *path, unsigned depth, Choice choice)
{
    const PfsPartitionSearch *search = walk->search;
    g_autofree char *absolute = g_build_filename(walk->source, path, NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) entries = list_folder(absolute, depth == 0, &error);
    if (error != NULL && choice != EXCLUDED && error->code != ENOENT)
        search->fail(search->data, path, error);
    if (entries == NULL)
        return;
    if (choice != EXCLUDED && !is_free_of_logs(absolute, &error)) {
        search->fail(search->data, path, error);
        choice = EXCLUDED;
    }

    bool has_files = false;
    for (unsigned i = 0; i < entries->len; i++) {
        const PfsDiskEntry *entry = entries->pdata[i];
        has_files |= S_ISREG(entry->type) && !pfs_name_is_skipped(entry->name);
        if (!S_ISLNK(entry->type) && !is_work_folder(entry))
            continue;
        g_autofree char *child = g_build_filename(absolute, entry->name, NULL);
        char target[PATH_MAX];
        if (is_work_folder(entry))
            search->recover(search->data, child);
        else if (realpath(child, target) != NULL)
            g_hash_table_add(walk->found->link_targets, g_strdup(target));
    }
    if (has_files && choice == CHOSEN)
        add_folder(walk->found, path, depth);
    for (unsigned i = 0; i < entries->len; i++) {
        const PfsDiskEntry *entry = entries->pdata[i];
        if (!S_ISDIR(entry->type) || pfs_name_is_skipped(entry->name))
            continue;
        g_autofree char *child = pfs_path_join(path, entry->name);
        visit(walk, child, depth + 1, choose(&search->range, choice, entry->name));
    }
}

/* The source may be one partition of a table. */
static bool
lies_in_no_table(const char *source, GError **error)
{
    g_autofree char *folder = g_strdup(source);
    for (char *slash; (slash = strrchr(folder, '/')) != NULL && strchr(slash, '=') != NULL;) {
        *slash = '\0';
        if (!is_free_of_logs(folder, error))
            return false;
    }
    return true;
}

void
pfs_partitions_find(PfsPartitions *self, const char *source, const PfsPartitionSearch *search)
{
    self->by_depth = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    self->link_targets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    /* The source's own work folder lies outside it. */
    const char *name = strrchr(source, '/') + 1;
    g_autofree char *work_name = pfs_exchange_work_name(name);
    g_autofree char *work_path = g_strdup_printf("%.*s%s", (int)(name - source), source, work_name);
    if (access(work_path, F_OK) == 0)
        search->recover(search->data, work_path);

    g_autoptr(GError) error = NULL;
    if (lies_in_no_table(source, &error))
        visit(&(Walk){self, source, search}, "", 0, choose(&search->range, UNDATED, name));
    else
        search->fail(search->data, "", error);
}

void
pfs_partitions_clear(PfsPartitions *self)
{
    g_clear_pointer(&self->by_depth, g_ptr_array_unref);
    g_clear_pointer(&self->link_targets, g_hash_table_unref);
}
