#include "fs/compact/export.h"

#include <limits.h>
#include <stdio.h>
#include <sys/xattr.h>

#include "fs/tidy/disk.h"
#include "fs/tree/links.h"
#include "fs/tree/names.h"

/* Spark skips the name, so no reader takes a part of a file for the whole. */
#define PARTIAL ".plainfs-partial"

typedef struct {
    PfsCompaction *compaction;
    int target;
    GPtrArray *made; /* the names, borrowed */
} Export;

/* As realpath() does, but its last names may be missing. */
static char *
resolve(const char *path)
{
    char real[PATH_MAX];
    if (realpath(path, real) != nullptr)
        return g_strdup(real);
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *above = resolve(parent);
    return g_build_filename(above, name, nullptr);
}

char *
pfs_export_prepare(const char *output, const char *source, bool dry_run, GError **error)
{
    g_autofree char *absolute = g_canonicalize_filename(output, nullptr);
    g_autofree char *top = resolve(absolute);
    g_autoptr(GDir) existing = g_dir_open(top, 0, nullptr);
    if (pfs_path_within(source, top) != nullptr || pfs_path_within(top, source) != nullptr)
        g_set_error(error, PFS_FAULT, EINVAL, "--output %s: a reader of one tree would find the rows of both",
                    output);
    else if (existing != nullptr && g_dir_read_name(existing) != nullptr)
        g_set_error(error, PFS_FAULT, ENOTEMPTY,
                    "--output %s: the folder is not empty, so rows could be doubled", output);
    else if (!dry_run && g_mkdir_with_parents(top, 0700) != 0)
        pfs_set_fault(error, errno, "--output %s", output);
    else
        return g_steal_pointer(&top);
    return nullptr;
}

/* A bucket has no owners or xattrs, and only root can give a file away. The copy then stays ours: it gets its
 * times, and its mode too unless another group would gain by that. */
static void
carry_over(const PfsAttributes *attributes, int fd)
{
    if (pfs_attributes_apply(attributes, fd, nullptr))
        return;
    GBytes *record = g_hash_table_lookup(attributes->xattrs, PFS_RECORD_XATTR);
    bool has_acl = g_hash_table_contains(attributes->xattrs, "system.posix_acl_access");
    mode_t mode = attributes->stamp.mode;
    bool same_group = fchown(fd, (uid_t)-1, attributes->stamp.gid) == 0;
    mode_t everyone = mode >> 3 & mode & S_IRWXO;
    if (record != nullptr)
        fsetxattr(fd, PFS_RECORD_XATTR, g_bytes_get_data(record, nullptr), g_bytes_get_size(record), 0);
    fchmod(fd, (mode & S_IRWXU) | (has_acl      ? 0
                                   : same_group ? mode & (S_IRWXG | S_IRWXO)
                                                : everyone << 3 | everyone));
    futimens(fd, (struct timespec[]){attributes->atime, attributes->stamp.mtime});
}

static bool
write_file(Export *self, PfsNewFile *file, const char *name, GError **error)
{
    const PfsCompaction *compaction = self->compaction;
    g_auto(PfsFd) fd = pfs_disk_create(self->target, PARTIAL, error);
    if (fd < 0 || !pfs_new_file_write(file, compaction->compactor, compaction->folder, fd, error))
        return false;
    carry_over(&file->attributes, fd);
    /* A network file system may report a failure only when the file is closed. */
    if (!pfs_disk_sync(fd, error) || !(close(g_steal_fd(&fd)) == 0 || pfs_fault(error, errno, "writing")) ||
        !pfs_new_file_verify(file, self->target, PARTIAL, error))
        return false;
    g_ptr_array_add(self->made, (char *)name);
    return renameat(self->target, PARTIAL, self->target, name) == 0 || pfs_fault(error, errno, "renaming");
}

static bool
copy_file(Export *self, const char *name, GError **error)
{
    g_auto(PfsFd) fd = pfs_disk_open_file(self->compaction->folder, name, error);
    g_auto(PfsAttributes) attributes = {};
    if (fd < 0 || !pfs_attributes_read(&attributes, fd, error))
        return false;
    g_autoptr(GBytes) nothing = g_bytes_new(nullptr, 0);
    PfsPartFile original = {.name = name, .attributes = attributes};
    PfsPartPiece whole = {.recorded = {.prefix = nothing, .span = attributes.stamp.size}, .file = &original};
    PfsNewFile *copy = pfs_new_file_new(name, PFS_NEW_PART, &attributes);
    g_ptr_array_add(copy->pieces, &whole);
    bool copied = write_file(self, copy, name, error);
    pfs_new_file_free(copy);
    return copied;
}

static bool
copy_link(Export *self, const char *name, GError **error)
{
    char text[PATH_MAX + 1] = {};
    g_ptr_array_add(self->made, (char *)name);
    return (readlinkat(self->compaction->folder, name, text, PATH_MAX) >= 0 &&
            symlinkat(text, self->target, name) == 0) ||
           pfs_fault(error, errno, "copying the link");
}

/* The names are in order, so a marker such as _SUCCESS is found by a second pass, and comes after the rows.
 */
static bool
copy_others(Export *self, GHashTable *replaced, bool markers, GError **error)
{
    const GPtrArray *entries = self->compaction->entries;
    for (unsigned i = 0; i < entries->len; i++) {
        const PfsDiskEntry *entry = entries->pdata[i];
        if ((entry->name[0] == '_') != markers || g_hash_table_contains(replaced, entry->name) ||
            !(S_ISREG(entry->type) || S_ISLNK(entry->type)))
            continue;
        if (!(S_ISLNK(entry->type) ? copy_link : copy_file)(self, entry->name, error)) {
            g_prefix_error(error, "%s: ", entry->name);
            return false;
        }
    }
    return true;
}

static bool
write_all(Export *self, GError **error)
{
    const PfsCompaction *compaction = self->compaction;
    for (unsigned i = 0; i < compaction->outputs->len; i++) {
        PfsNewFile *output = compaction->outputs->pdata[i];
        if (!write_file(self, output, output->name, error))
            return false;
    }
    g_autoptr(GHashTable) replaced = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (unsigned i = 0; i < compaction->replaced->len; i++) {
        const char *name = ((PfsPartFile *)compaction->replaced->pdata[i])->name;
        g_hash_table_add(replaced, g_strdup(name));
        g_hash_table_add(replaced, pfs_sidecar_name(name));
    }
    return copy_others(self, replaced, false, error) && copy_others(self, replaced, true, error);
}

bool
pfs_export_folder(PfsCompaction *compaction, const char *top, GError **error)
{
    g_autofree char *path = g_build_filename(top, compaction->path, nullptr);
    if (g_mkdir_with_parents(path, 0700) != 0)
        return pfs_fault(error, errno, "making the folder %s", path);
    g_auto(PfsFd) target = pfs_disk_open_path(path, error);
    g_autoptr(GPtrArray) made = g_ptr_array_new();
    if (target < 0)
        return false;
    if (write_all(&(Export){compaction, target, made}, error))
        return true;
    g_ptr_array_add(made, PARTIAL);
    for (unsigned i = 0; i < made->len; i++)
        unlinkat(target, made->pdata[i], 0);
    return false;
}

void
pfs_export_finish_folder(const char *source, const char *top, const char *path)
{
    g_autofree char *from = g_build_filename(source, path, nullptr);
    g_autofree char *to = g_build_filename(top, path, nullptr);
    g_auto(PfsFd) original = pfs_disk_open_path(from, nullptr);
    g_auto(PfsFd) copy = pfs_disk_open_path(to, nullptr);
    g_auto(PfsAttributes) attributes = {};
    if (original >= 0 && copy >= 0 && pfs_attributes_read(&attributes, original, nullptr))
        carry_over(&attributes, copy);
}
