#include "fs/tidy/discard.h"

#include <sys/sendfile.h>

#include "fs/tidy/attributes.h"
#include "fs/tidy/disk.h"
#include "fs/tree/links.h"

constexpr size_t COPY_STEP = 8 << 20;

/* A file under guard, in its open folder. */
typedef struct {
    int folder, fd;
    char *name;
    PfsStamp stamp;
    PfsGuardFlags flags;
} Victim;

static void
victim_clear(Victim *self)
{
    [[maybe_unused]] g_auto(PfsFd) folder = self->folder;
    [[maybe_unused]] g_auto(PfsFd) fd = self->fd;
    g_free(self->name);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Victim, victim_clear)

static bool
victim_open(Victim *self, const PfsDiscarder *discarder, const char *path, const PfsStamp *stamp,
            GError **error)
{
    g_autofree char *folder = nullptr;
    *self = (Victim){-1, -1, g_strdup(pfs_path_split(path, &folder)), *stamp, discarder->flags};
    self->folder = pfs_files_open(discarder->files, folder, O_RDONLY | O_DIRECTORY, error);
    if (self->folder < 0)
        return false;
    if (pfs_disk_is_read_only(self->folder))
        return pfs_fault(error, EROFS, "it cannot be removed");
    self->fd = pfs_guard_open(self->folder, self->name, stamp, self->flags, error);
    return self->fd >= 0;
}

/* Returns false if the file has none. The sidecar describes nothing else, so it needs no guard. */
static bool
sidecar_open(Victim *self, const Victim *file)
{
    *self = (Victim){.folder = fcntl(file->folder, F_DUPFD_CLOEXEC, 0),
                     .fd = -1,
                     .name = pfs_sidecar_name(file->name),
                     .flags = PFS_GUARD_ASSUME_CLOSED};
    if (pfs_stamp_at(self->folder, self->name, &self->stamp, nullptr) && S_ISREG(self->stamp.mode))
        self->fd = pfs_guard_open(self->folder, self->name, &self->stamp, self->flags, nullptr);
    return self->fd >= 0;
}

/* Spark skips the name. It keeps its suffixes, so that the next check finds what a killed one left. */
static char *
private_name(const char *name)
{
    g_autofree char *long_name = g_strdup_printf(".plainfs-%08x-%s", g_random_int(), name);
    return pfs_name_shortened(long_name);
}

/* A name can be given to another file at any moment, so the file is moved first and examined afterwards.
 * If it proves to be the wrong one, it goes back. Returns its new name. */
static char *
move_checked(const Victim *self, int to, const char *wanted, GError **error)
{
    g_autofree char *name = pfs_disk_move_beside(self->folder, self->name, to, wanted, error);
    if (name == nullptr)
        return nullptr;
    PfsStamp moved;
    if (pfs_stamp_at(to, name, &moved, error) &&
        (pfs_stamp_same_file(&moved, &self->stamp) ||
         pfs_leave(error, PFS_LEFT_CHANGED, "it was replaced during the run")) &&
        pfs_guard_check(self->fd, &self->stamp, self->flags | PFS_GUARD_MOVED, error))
        return g_steal_pointer(&name);
    g_free(pfs_disk_move_beside(to, name, self->folder, self->name, nullptr));
    return nullptr;
}

static bool
delete_checked(const Victim *self, GError **error)
{
    g_autofree char *wanted = private_name(self->name);
    g_autofree char *name = move_checked(self, self->folder, wanted, error);
    return name != nullptr && pfs_disk_unlink(self->folder, name, error);
}

bool
pfs_discard_delete(const PfsDiscarder *self, const char *path, const PfsStamp *stamp, GError **error)
{
    g_auto(Victim) file;
    if (!victim_open(&file, self, path, stamp, error))
        return false;
    g_auto(Victim) sidecar;
    bool has_sidecar = sidecar_open(&sidecar, &file);
    return self->dry_run ||
           (delete_checked(&file, error) && (!has_sidecar || delete_checked(&sidecar, error)));
}

static bool
copy_content(const Victim *self, int copy, GError **error)
{
    for (off_t offset = 0; (uint64_t)offset < self->stamp.size;) {
        ssize_t count = sendfile(copy, self->fd, &offset, COPY_STEP);
        if (count < 0)
            return pfs_fault(error, errno, "copying it to the quarantine");
        if (!pfs_guard_check(self->fd, &self->stamp, self->flags, error))
            return false;
        if (count == 0)
            return pfs_fault(error, EIO, "it is shorter than its size says");
    }
    /* The quarantine's file system may lack owners or xattrs. The copy then stays ours alone. */
    g_auto(PfsAttributes) attributes = {};
    pfs_ignore(pfs_attributes_read(&attributes, self->fd, nullptr) &&
               pfs_attributes_apply(&attributes, copy, nullptr));
    return pfs_disk_sync(copy, error);
}

/* The original goes only once the copy is whole and on disk under its name. */
static char *
copy_then_delete(const Victim *self, int to, const char *wanted, GError **error)
{
    g_autofree char *partial = private_name("partial");
    g_auto(PfsFd) copy = pfs_disk_create(to, partial, error);
    if (copy < 0)
        return nullptr;
    g_autofree char *name =
        copy_content(self, copy, error) ? pfs_disk_move_beside(to, partial, to, wanted, error) : nullptr;
    if (name != nullptr && pfs_disk_sync(to, error) && delete_checked(self, error))
        return g_steal_pointer(&name);
    pfs_ignore(pfs_disk_unlink(to, name != nullptr ? name : partial, nullptr)); /* it is only a copy */
    return nullptr;
}

static char *
move_anywhere(const Victim *self, int to, const char *wanted, GError **error)
{
    g_autoptr(GError) cause = nullptr;
    char *name = move_checked(self, to, wanted, &cause);
    if (g_error_matches(cause, PFS_FAULT, EXDEV))
        return copy_then_delete(self, to, wanted, error);
    if (name == nullptr)
        pfs_pass_on(error, &cause);
    return name;
}

/* The folders are private because those of the source may have been. */
static int
make_folders(const char *quarantine, const char *path, GError **error)
{
    g_auto(PfsFd) fd = g_mkdir_with_parents(quarantine, 0700) == 0
                           ? open(quarantine, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                           : -1;
    if (fd < 0)
        pfs_set_fault(error, errno, "cannot use the quarantine %s", quarantine);
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    for (char **name = names; *name != nullptr && fd >= 0; name++) {
        g_auto(PfsFd) parent = g_steal_fd(&fd);
        if (mkdirat(parent, *name, 0700) == 0
                ? pfs_disk_sync(parent, error)
                : errno == EEXIST || pfs_fault(error, errno, "making %s in the quarantine", *name))
            fd = pfs_disk_open_folder(parent, *name, error);
    }
    return g_steal_fd(&fd);
}

char *
pfs_discard_quarantine(const PfsDiscarder *self, const char *path, const PfsStamp *stamp,
                       const char *quarantine, GError **error)
{
    g_auto(Victim) file;
    if (!victim_open(&file, self, path, stamp, error))
        return nullptr;
    if (self->dry_run)
        return g_build_filename(quarantine, path, nullptr);
    g_auto(Victim) sidecar;
    bool has_sidecar = sidecar_open(&sidecar, &file);

    g_autofree char *folder = nullptr;
    pfs_path_split(path, &folder);
    g_auto(PfsFd) to = make_folders(quarantine, folder, error);
    g_autofree char *name = to >= 0 ? move_anywhere(&file, to, file.name, error) : nullptr;
    if (name == nullptr)
        return nullptr;
    g_autofree char *long_name = pfs_sidecar_name(name);
    g_autofree char *wanted = pfs_name_shortened(long_name);
    g_autofree char *moved = has_sidecar ? move_anywhere(&sidecar, to, wanted, error) : nullptr;
    if (has_sidecar && moved == nullptr) {
        g_prefix_error(error, "it is in the quarantine, but its sidecar is not: ");
        return nullptr;
    }
    return g_build_filename(quarantine, folder, name, nullptr);
}
