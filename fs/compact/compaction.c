#include "fs/compact/compaction.h"

#include "cache/work/share.h"
#include "decode/base/lock.h"
#include "fs/compact/grouping.h"
#include "fs/tidy/disk.h"
#include "fs/tidy/exchange.h"
#include "fs/tree/links.h"
#include "fs/tree/names.h"

PfsCompaction *
pfs_compaction_new(const PfsCompactor *compactor, const char *path, GError **error)
{
    g_autofree char *absolute = g_build_filename(compactor->source, path, nullptr);
    g_autoptr(PfsCompaction) self = g_new(PfsCompaction, 1);
    *self = (PfsCompaction){.compactor = compactor,
                            .path = path,
                            .folder = pfs_disk_open_path(absolute, error),
                            .files = g_ptr_array_new_with_free_func((GDestroyNotify)pfs_part_file_free),
                            .replaced = g_ptr_array_new(),
                            .outputs = g_ptr_array_new_with_free_func((GDestroyNotify)pfs_new_file_free)};
    if (self->folder < 0 || !pfs_stamp_at(self->folder, "", &self->listed, error))
        return nullptr;
    pfs_stamp_wait_until_settled(&self->listed);
    self->entries = pfs_disk_list(self->folder, error);
    for (unsigned i = 0; self->entries != nullptr && i < self->entries->len; i++) {
        const PfsDiskEntry *entry = self->entries->pdata[i];
        if ((S_ISREG(entry->type) || S_ISLNK(entry->type)) && !pfs_name_is_skipped(entry->name))
            g_ptr_array_add(self->files, pfs_part_file_new(compactor, path, entry->name));
    }
    return self->entries != nullptr ? g_steal_pointer(&self) : nullptr;
}

void
pfs_compaction_free(PfsCompaction *self)
{
    [[maybe_unused]] g_auto(PfsFd) folder = self->folder;
    g_ptr_array_unref(self->outputs);
    g_ptr_array_unref(self->replaced);
    g_ptr_array_unref(self->files);
    g_clear_pointer(&self->entries, g_ptr_array_unref);
    g_free(self);
}

typedef struct {
    const PfsCompaction *compaction;
    GPtrArray *files;
    PfsFileStep step;
    pthread_mutex_t lock; /* guards the rest */
    GError *failure;      /* of the earliest file, so that every run names the same one */
    _Atomic unsigned failed_at;
} Stepping;

static void
take_step(void *data, unsigned index)
{
    Stepping *self = data;
    PfsPartFile *file = self->files->pdata[index];
    g_autoptr(GError) error = nullptr;
    if (index > self->failed_at || file->reason != nullptr ||
        self->step(file, self->compaction->compactor, self->compaction->folder, &error))
        return;
    g_prefix_error(&error, "%s: ", file->name);
    PFS_LOCKED(&self->lock);
    if (index < self->failed_at) {
        g_clear_error(&self->failure);
        self->failure = g_steal_pointer(&error);
        self->failed_at = index;
    }
}

bool
pfs_compaction_for_each(const PfsCompaction *self, GPtrArray *files, PfsFileStep step, GError **error)
{
    Stepping stepping = {self, files, step, PTHREAD_MUTEX_INITIALIZER, nullptr, G_MAXUINT};
    pfs_share(self->compactor->scheduler, files->len, take_step, &stepping);
    return stepping.failure == nullptr || pfs_pass_on(error, &stepping.failure);
}

/* An earlier output belongs to the series of its parts. If they are of several, it belongs to none. */
static bool
adopt_series_of_parts(PfsPartFile *file, const PfsCompactor *compactor, int folder, GError **error)
{
    if (!g_str_has_prefix(file->name, PFS_COMPACTED_PREFIX))
        return true;
    if (!pfs_part_file_examine(file, compactor, folder, error))
        return false;
    g_autofree char *folder_path = g_strndup(file->path, file->name - file->path);
    for (unsigned i = 0; file->has_record && i < file->pieces->len && (i == 0 || file->series.key != nullptr);
         i++) {
        g_autofree char *path = g_strconcat(
            folder_path, pfs_recorded_name(&g_array_index(file->pieces, PfsPartPiece, i).recorded), nullptr);
        g_auto(PfsSeries) series;
        pfs_series_of(&series, path, compactor->options, compactor->globs);
        bool same =
            series.format == file->series.format && (i == 0 || g_strcmp0(series.key, file->series.key) == 0);
        g_free(file->series.key);
        g_free(file->series.label);
        file->series.key = same ? g_steal_pointer(&series.key) : nullptr;
        file->series.label = g_steal_pointer(&series.label);
        file->series.rows = series.rows;
    }
    return true;
}

static bool
examine(PfsPartFile *file, const PfsCompactor *compactor, int folder, GError **error)
{
    return file->pieces->len > 0 || pfs_part_file_examine(file, compactor, folder, error);
}

/* While gzip runs, and wherever someone has unpacked a file to look at it, "x" and "x.gz" hold the same rows.
 */
static void
pass_over_twins(PfsCompaction *self)
{
    g_autoptr(GHashTable) by_stem = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < self->files->len; i++) {
        PfsPartFile *file = self->files->pdata[i];
        PfsPartFile *twin = g_hash_table_lookup(by_stem, file->series.stem);
        g_hash_table_insert(by_stem, file->series.stem, file);
        for (PfsPartFile *each = twin; each != nullptr; each = each == twin ? file : nullptr)
            pfs_part_file_pass_over(
                each, "another file has its name but for the codec, and may hold the same rows", nullptr);
    }
}

static const char *
first_name(const PfsPartFile *file)
{
    return file->has_record ? pfs_recorded_name(&g_array_index(file->pieces, PfsPartPiece, 0).recorded)
                            : file->name;
}

static int
compare_in_series(const void *a, const void *b)
{
    const PfsPartFile *one = *(PfsPartFile *const *)a, *other = *(PfsPartFile *const *)b;
    int order = strcmp(one->series.key, other->series.key);
    return order != 0 ? order : strcmp(first_name(one), first_name(other));
}

static void
drop_passed_over(GPtrArray *files)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < files->len; i++) {
        if (((PfsPartFile *)files->pdata[i])->reason == nullptr)
            files->pdata[kept++] = files->pdata[i];
    }
    g_ptr_array_set_size(files, (int)kept);
}

static bool
plan_series(PfsCompaction *self, GPtrArray *files, GError **error)
{
    PfsPartFile *first = files->pdata[0];
    if (files->len == 1)
        return first->has_record ||
               pfs_part_file_pass_over(first, "no other file has such a name",
                                       self->compactor->globs == nullptr ? PFS_FLAG_INCLUDE : nullptr);
    if (!pfs_compaction_for_each(self, files, examine, error))
        return false;
    drop_passed_over(files);
    if (!pfs_grouping_may_join(self->compactor, files))
        return true;
    if (!pfs_compaction_for_each(self, files, pfs_part_file_decode, error))
        return false;
    drop_passed_over(files);
    if (files->len < 2)
        return true;
    unsigned earlier = self->outputs->len;
    PfsJoining joining = pfs_grouping_plan(self->compactor, files, self->replaced, self->outputs);
    self->repeats_header |= joining.repeats_header && self->outputs->len > earlier;
    return true;
}

bool
pfs_compaction_plan(PfsCompaction *self, GError **error)
{
    if (self->files->len < 2)
        return true;
    pass_over_twins(self);
    if (!pfs_compaction_for_each(self, self->files, adopt_series_of_parts, error))
        return false;
    g_autoptr(GPtrArray) taken = g_ptr_array_new();
    for (unsigned i = 0; i < self->files->len; i++) {
        PfsPartFile *file = self->files->pdata[i];
        if (file->series.key == nullptr && !file->has_record)
            pfs_part_file_pass_over(file, file->series.reason, file->series.flag);
        if (file->series.key != nullptr && file->reason == nullptr)
            g_ptr_array_add(taken, file);
    }
    g_ptr_array_sort(taken, compare_in_series);
    for (unsigned i = 0; i < taken->len;) {
        g_autoptr(GPtrArray) series = g_ptr_array_new();
        const char *key = ((PfsPartFile *)taken->pdata[i])->series.key;
        while (i < taken->len && strcmp(((PfsPartFile *)taken->pdata[i])->series.key, key) == 0)
            g_ptr_array_add(series, taken->pdata[i++]);
        if (!plan_series(self, series, error))
            return false;
    }
    return true;
}

bool
pfs_compaction_check_in_place(const PfsCompaction *self, GError **error)
{
    if (pfs_disk_is_read_only(self->folder))
        return pfs_leave(error, PFS_LEFT_UNSAFE, "its file system is read-only; --output takes it");
    for (unsigned i = 0; i < self->entries->len; i++) {
        const PfsDiskEntry *entry = self->entries->pdata[i];
        if (S_ISDIR(entry->type))
            return pfs_leave(error, PFS_LEFT_UNSAFE,
                             "it has the subfolder %s, where a job may be at work; --output takes it",
                             entry->name);
    }
    return true;
}

static bool
write_output(PfsCompaction *self, PfsExchange *exchange, PfsNewFile *output, GError **error)
{
    g_auto(PfsFd) fd = pfs_exchange_add_output(exchange, output->name, error);
    g_autoptr(GError) cause = nullptr;
    if (fd >= 0 && pfs_new_file_write(output, self->compactor, self->folder, fd, &cause) &&
        pfs_new_file_verify(output, pfs_exchange_stand_in(exchange), output->name, &cause) &&
        pfs_attributes_apply(&output->attributes, fd, &cause))
        return true;
    if (fd < 0)
        return false;
    if (g_error_matches(cause, PFS_FAULT, EOPNOTSUPP))
        return pfs_leave(error, PFS_LEFT_UNSAFE,
                         "its file system has no xattrs to record the parts in; --output takes it");
    g_prefix_error(&cause, "%s: ", output->name);
    return pfs_pass_on(error, &cause);
}

bool
pfs_compaction_carry_out(PfsCompaction *self, GError **error)
{
    g_autofree char *absolute = g_build_filename(self->compactor->source, self->path, nullptr);
    g_autoptr(PfsExchange) exchange =
        pfs_exchange_begin(absolute, &self->listed, self->compactor->flags, error);
    if (exchange == nullptr)
        return false;
    for (unsigned i = 0; i < self->replaced->len; i++) {
        const PfsPartFile *file = self->replaced->pdata[i];
        pfs_exchange_add_part(exchange, file->name, &file->attributes.stamp);
    }
    for (unsigned i = 0; i < self->outputs->len; i++) {
        if (!write_output(self, exchange, self->outputs->pdata[i], error))
            return false;
    }
    return pfs_exchange_commit(exchange, &self->lingers, error);
}
