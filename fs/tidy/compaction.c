#include "fs/tidy/compaction.h"

#include <stdio.h>

#include "fs/tidy/disk.h"
#include "fs/tidy/exchange.h"
#include "fs/tidy/gzip_writer.h"
#include "fs/view/links.h"
#include "fs/view/merge.h"
#include "fs/view/plain.h"

#define MIN_DIGITS 5

/* Parts are joined only with those that the same users may read, so that nobody gains or loses access. */
typedef struct {
    PfsAttributes attributes;
    GPtrArray *parts; /* of PfsPart */
    GArray *files;    /* their PfsOldFile */
} Group;

static GArray *
array_new(size_t size, GDestroyNotify clear)
{
    GArray *array = g_array_new(false, false, size);
    g_array_set_clear_func(array, clear);
    return array;
}

static void
old_file_clear(void *file)
{
    g_free(((PfsOldFile *)file)->name);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PfsOldFile, old_file_clear)

static void
new_file_clear(void *data)
{
    PfsNewFile *file = data;
    pfs_attributes_clear(&file->attributes);
    pfs_source_unref(file->content);
    g_free(file->name);
}

static void
kept_file_clear(void *data)
{
    PfsKeptFile *file = data;
    g_free(file->name);
    g_free(file->reason);
}

static void
group_clear(void *data)
{
    Group *group = data;
    pfs_attributes_clear(&group->attributes);
    g_ptr_array_unref(group->parts);
    g_array_unref(group->files);
}

void
pfs_compaction_free(PfsCompaction *self)
{
    g_array_unref(self->parts);
    g_array_unref(self->outputs);
    g_array_unref(self->kept);
    g_free(self->path);
    g_free(self);
}

/* The version of the source file that the part was made from. */
static PfsOldFile
file_of(const PfsPart *part)
{
    PfsFile *origin = pfs_entry_origin(part->entry);
    PfsOldFile file = {.stamp = origin->stamp};
    if (!pfs_is_plain(part->entry.node)) {
        g_autofree char *path = pfs_file_path(origin);
        file.name = g_path_get_basename(path);
        return file;
    }
    /* A plain file has one origin for all its versions and names. */
    file.name = g_strdup(part->name);
    file.stamp.size = part->attr.stat.st_size;
    file.stamp.mtime = part->attr.stat.st_mtim;
    file.stamp.ctime = part->attr.stat.st_ctim;
    file.stamp.links = part->attr.stat.st_nlink;
    return file;
}

static Group *
group_for(GArray *groups, PfsAttributes *attributes)
{
    for (unsigned i = 0; i < groups->len; i++) {
        Group *group = &g_array_index(groups, Group, i);
        if (pfs_attributes_same_access(&group->attributes, attributes)) {
            pfs_attributes_combine(&group->attributes, attributes);
            return group;
        }
    }
    Group group = {{attributes->stamp, g_steal_pointer(&attributes->xattrs)},
                   g_ptr_array_new_with_free_func((GDestroyNotify)pfs_part_unref),
                   array_new(sizeof(PfsOldFile), old_file_clear)};
    g_array_append_val(groups, group);
    return &g_array_index(groups, Group, groups->len - 1);
}

static bool
keep(PfsCompaction *self, const char *name, const char *reason)
{
    PfsKeptFile kept = {g_strdup(name), g_strdup(reason)};
    g_array_append_val(self->kept, kept);
    return true;
}

static bool
sort_part(PfsCompaction *self, int folder, PfsPart *part, GArray *groups, GError **error)
{
    g_auto(PfsOldFile) file = file_of(part);
    g_autofree char *damage = pfs_verdict_describe(pfs_entry_verdict(part->entry));
    if (pfs_entry_verdict(part->entry).kind != PFS_SOUND)
        return pfs_leave(error, PFS_LEFT_UNSAFE, "%s is corrupt: %s", file.name, damage);
    if (pfs_entry_origin(part->entry)->follow)
        return keep(self, file.name, "it is a symbolic link");
    g_autofree char *path = g_build_filename(self->path, file.name, NULL);
    if (g_hash_table_contains(self->compactor->link_targets, path))
        return keep(self, file.name, "a symbolic link leads to it");

    pfs_stamp_wait_until_settled(&file.stamp);
    g_autoptr(GError) cause = NULL;
    g_auto(PfsAttributes) attributes = {0};
    g_auto(PfsFd) fd = pfs_guard_open(folder, file.name, &file.stamp, self->compactor->flags, &cause);
    if (g_error_matches(cause, PFS_LEFT_ALONE, PFS_LEFT_BUSY))
        return keep(self, file.name, cause->message);
    if (fd < 0 || !pfs_attributes_read(&attributes, fd, &cause)) {
        g_prefix_error(&cause, "%s: ", file.name);
        return pfs_pass_on(error, &cause);
    }
    Group *group = group_for(groups, &attributes);
    g_ptr_array_add(group->parts, pfs_part_ref(part));
    g_array_append_val(group->files, file);
    file.name = NULL;
    return true;
}

static PfsSource *
piece_of(PfsEntry merged, const GArray *cuts, unsigned number)
{
    uint64_t header_size = pfs_merged_header_size(merged);
    uint64_t start = number > 0 ? g_array_index(cuts, uint64_t, number - 1) : header_size;
    PfsJoin *join = pfs_join_new();
    pfs_join_add(join, pfs_merged_bytes(merged), 0, header_size);
    pfs_join_add(join, pfs_merged_bytes(merged), start, g_array_index(cuts, uint64_t, number) - start);
    return pfs_join_finish(join);
}

/* A file without company is rewritten only to be split or, if it is compressed and empty, dropped. */
static bool
is_in_shape(const Group *group, PfsEntry merged, const GArray *cuts, const PfsCutting *cutting)
{
    const PfsPart *first = group->parts->pdata[0];
    bool plain = pfs_is_plain(first->entry.node);
    if (group->parts->len == 1)
        return cuts->len == 1 || (plain && (cuts->len == 0 || cutting->count > 0));
    bool same = cuts->len == group->parts->len;
    for (unsigned i = 0; same && i < cuts->len; i++) {
        g_autoptr(PfsSource) piece = piece_of(merged, cuts, i);
        same = piece->size == ((PfsPart *)group->parts->pdata[i])->source.size &&
               g_str_has_suffix(g_array_index(group->files, PfsOldFile, i).name, ".gz");
    }
    return same;
}

/* No output takes a name that was in use: a job that writes part-00000.gz again must not overwrite rows. */
static bool
plan_group(PfsCompaction *self, PfsEntry folder, Group *group, const PfsCounted *kind, GError **error)
{
    const PfsCutting *cutting = &self->compactor->cutting;
    g_auto(PfsEntry) merged = {pfs_merged_get(folder, group->parts), 0};
    g_autoptr(GArray) cuts = pfs_cuts_find(pfs_merged_bytes(merged), pfs_merged_header_size(merged),
                                           kind->item.cookie >= PFS_MERGED_FIRST_TABLE, cutting, error);
    if (cuts == NULL || is_in_shape(group, merged, cuts, cutting))
        return cuts != NULL;

    PfsKey key = {0};
    for (unsigned i = 0; i < group->files->len; i++) {
        PfsOldFile *file = &g_array_index(group->files, PfsOldFile, i);
        key = pfs_key_add_version(pfs_key_add_text(key, file->name), &file->stamp);
        g_array_append_val(self->parts, *file);
        file->name = NULL;
    }
    int digits = MAX(MIN_DIGITS, snprintf(NULL, 0, "%u", cuts->len - 1));
    for (unsigned i = 0; i < cuts->len; i++) {
        PfsNewFile output = {
            .name = g_strdup_printf(PFS_COMPACTED_PREFIX "%08x-%0*u%s.gz", (uint32_t)key.low, digits, i,
                                    pfs_name_extension(kind->item.name)),
            .content = piece_of(merged, cuts, i),
            .attributes = {group->attributes.stamp, g_hash_table_ref(group->attributes.xattrs)}};
        g_array_append_val(self->outputs, output);
    }
    return true;
}

static bool
plan_kind(PfsCompaction *self, PfsEntry folder, int fd, const PfsCounted *kind, GError **error)
{
    const GPtrArray *parts = pfs_merged_parts(kind->entry);
    g_autoptr(GArray) groups = array_new(sizeof(Group), group_clear);
    for (unsigned i = 0; i < parts->len; i++) {
        if (!sort_part(self, fd, parts->pdata[i], groups, error))
            return false;
    }
    for (unsigned i = 0; i < groups->len; i++) {
        if (!plan_group(self, folder, &g_array_index(groups, Group, i), kind, error))
            return false;
    }
    return true;
}

/* A mount shows a part that it cannot read by itself. Here that is a failure, and must be named. */
static bool
all_were_read(const PfsMergePlan *plan, const PfsViewOptions *options, GError **error)
{
    for (unsigned i = 0; i < plan->parts->len; i++) {
        const PfsCounted *file = pfs_roster_at(plan->census, i);
        if (plan->parts->pdata[i] != NULL || !S_ISREG(file->type) ||
            !pfs_merge_takes_name(options, file->item.name))
            continue;
        g_autoptr(PfsPart) part = pfs_part_new(file, false, error);
        return part != NULL && pfs_fault(error, ESTALE, "reading %s", file->item.name);
    }
    return true;
}

static bool
find_folder(PfsView *view, const char *path, PfsEntry *folder, GError **error)
{
    *folder = pfs_entry_copy(pfs_view_root(view));
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    for (char **name = names; *name != NULL; name++) {
        g_auto(PfsChild) child = {0};
        if (!pfs_entry_lookup(*folder, *name, &child, error))
            return false;
        pfs_entry_clear(folder);
        *folder = pfs_entry_copy(child.entry);
    }
    return true;
}

static bool
plan_folder(PfsCompaction *self, const char *path, GError **error)
{
    PfsView *view = self->compactor->view;
    g_auto(PfsEntry) folder = {0};
    g_autoptr(GError) cause = NULL;
    /* The view does not show its own cache, nor a folder that has been removed since the walk. */
    if (!find_folder(view, path, &folder, &cause))
        return cause->code == ENOENT || pfs_pass_on(error, &cause);
    g_auto(PfsFd) fd = pfs_disk_open_path(self->path, error);
    PfsMerger merger = {.lock = PTHREAD_MUTEX_INITIALIZER};
    g_autoptr(PfsMergePlan) plan = fd >= 0 ? pfs_merger_plan(&merger, folder, error) : NULL;
    pfs_merger_clear(&merger);
    if (plan == NULL || !all_were_read(plan, view->options, error))
        return false;
    for (unsigned i = 0; i < plan->merged->items->len; i++) {
        if (!plan_kind(self, folder, fd, pfs_roster_at(plan->merged, i), error))
            return false;
    }
    return true;
}

PfsCompaction *
pfs_compaction_plan(const PfsCompactor *compactor, const char *path, GError **error)
{
    g_autoptr(PfsCompaction) self = g_new(PfsCompaction, 1);
    *self = (PfsCompaction){.compactor = compactor,
                            .path = g_build_filename(pfs_view_top(compactor->view), path, NULL),
                            .parts = array_new(sizeof(PfsOldFile), old_file_clear),
                            .outputs = array_new(sizeof(PfsNewFile), new_file_clear),
                            .kept = array_new(sizeof(PfsKeptFile), kept_file_clear)};
    return plan_folder(self, path, error) ? g_steal_pointer(&self) : NULL;
}

bool
pfs_compaction_carry_out(PfsCompaction *self, _Atomic uint64_t *done, GError **error)
{
    g_autoptr(PfsExchange) exchange = pfs_exchange_begin(self->path, self->compactor->flags, error);
    if (exchange == NULL)
        return false;
    for (unsigned i = 0; i < self->parts->len; i++) {
        const PfsOldFile *part = &g_array_index(self->parts, PfsOldFile, i);
        pfs_exchange_add_part(exchange, part->name, &part->stamp);
    }
    for (unsigned i = 0; i < self->outputs->len; i++) {
        PfsNewFile *output = &g_array_index(self->outputs, PfsNewFile, i);
        g_auto(PfsFd) fd = pfs_exchange_add_output(exchange, output->name, error);
        if (fd < 0 ||
            !pfs_gzip_write(fd, output->content, self->compactor->cache, done, &output->size, error) ||
            !pfs_attributes_apply(&output->attributes, fd, error) || !pfs_disk_sync(fd, error)) {
            g_prefix_error(error, "%s: ", output->name);
            return false;
        }
    }
    return pfs_exchange_commit(exchange, error);
}
