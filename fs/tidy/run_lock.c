/* flock() would deadlock under `flock DIR plainfs compact DIR`, so this uses byte locks. A folder can only
 * take shared ones, which serve as flags: a run raises its own, and then looks for those of others.
 *
 * Each folder on the way to the source is flagged twice. The flag on its name, in its parent, holds while the
 * folder is exchanged. The flag on the folder itself holds if the parent is unreadable, or another path leads
 * there. */
#include "fs/tidy/run_lock.h"

enum {
    OWNED,  /* it is the source */
    PASSED, /* the source lies within it */
};

struct PfsRunLock {
    GArray *folders;
};

static bool
raise_flag(int folder, const char *name, bool owned, GError **error)
{
    off_t flags = (off_t)(pfs_key_add_text((PfsKey){}, name).low >> 3) * 2;
    struct flock ours = {.l_type = F_RDLCK, .l_start = flags + (owned ? OWNED : PASSED), .l_len = 1};
    struct flock theirs = {.l_type = F_WRLCK, .l_start = flags + OWNED, .l_len = owned ? 2 : 1};
    if (fcntl(folder, F_OFD_SETLK, &ours) != 0 || fcntl(folder, F_OFD_GETLK, &theirs) != 0)
        return !owned || pfs_fault(error, errno, "locking the source");
    return theirs.l_type == F_UNLCK || pfs_fault(error, EWOULDBLOCK, "another run is at work there");
}

static void
close_folder(void *fd)
{
    close(*(int *)fd);
}

PfsRunLock *
pfs_run_lock_try(const char *source, GError **error)
{
    g_autoptr(PfsRunLock) self = g_new(PfsRunLock, 1);
    self->folders = g_array_new(false, false, sizeof(int));
    g_array_set_clear_func(self->folders, close_folder);
    g_auto(GStrv) names = g_strsplit(source + 1, "/", -1);
    g_autoptr(GString) path = g_string_new("/");
    for (char **name = names;; g_string_append_printf(path, "%s/", *name++)) {
        int folder = open(path->str, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (folder < 0 && errno == EACCES && *name != nullptr)
            continue;
        if (folder < 0) {
            pfs_set_fault(error, errno, "opening %s", path->str);
            return nullptr;
        }
        g_array_append_val(self->folders, folder);
        if (!raise_flag(folder, ".", *name == nullptr, error) ||
            (*name != nullptr && !raise_flag(folder, *name, name[1] == nullptr, error)))
            return nullptr;
        if (*name == nullptr)
            return g_steal_pointer(&self);
    }
}

void
pfs_run_lock_free(PfsRunLock *self)
{
    g_array_unref(self->folders);
    g_free(self);
}
