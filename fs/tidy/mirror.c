#include "fs/tidy/mirror.h"

#include <stdio.h>

#include "fs/tidy/attributes.h"
#include "fs/tidy/disk.h"
#include "fs/tidy/guard.h"
#include "fs/view/links.h"

/* A place in both trees. A descriptor is -1 where that tree has no such folder. */
typedef struct {
    PfsJournal *journal;
    int original, stand_in;
    const char *path;
} Twins;

/* `path` is that of the name, and `stamp` is from the tree that is listed. */
typedef bool (*Visit)(const Twins *twins, const char *name, const char *path, const PfsStamp *stamp,
                      GError **error);

static bool
visit_children(const Twins *twins, int listed, Visit visit, GError **error)
{
    g_autoptr(GPtrArray) children = pfs_disk_list(listed, error);
    for (unsigned i = 0; children != NULL && i < children->len; i++) {
        const char *name = ((PfsDiskEntry *)children->pdata[i])->name;
        g_autofree char *path = pfs_path_join(twins->path, name);
        PfsStamp stamp;
        if (!pfs_disk_probe(listed, name, &stamp, error) ||
            (stamp.mode != 0 && !visit(twins, name, path, &stamp, error)))
            return false;
    }
    return children != NULL;
}

static bool
is_sidecar_of_part(const Twins *twins, const char *name, const PfsStamp *stamp)
{
    if (*twins->path != '\0' || !S_ISREG(stamp->mode) || !pfs_name_is_sidecar(name))
        return false;
    g_autofree char *subject = g_strndup(name + 1, pfs_name_extension(name) - (name + 1));
    const PfsJournalEntry *entry = g_hash_table_lookup(twins->journal->entries, subject);
    return entry != NULL && entry->role == PFS_ROLE_PART;
}

static bool mirror_folder(const Twins *twins, GError **error);

static bool
mirror_subfolder(const Twins *twins, const char *name, const char *path, const PfsStamp *stamp,
                 GError **error)
{
    if (stamp->device != twins->journal->original.device)
        return pfs_leave(error, PFS_LEFT_UNSAFE, "its subfolder %s is on another file system", path);
    g_auto(PfsFd) original = pfs_disk_open_folder(twins->original, name, error);
    g_auto(PfsFd) stand_in = original >= 0 ? pfs_disk_make_folder(twins->stand_in, name, error) : -1;
    pfs_journal_add(twins->journal, path, PFS_ROLE_CARRIED, stamp);
    return stand_in >= 0 && mirror_folder(&(Twins){twins->journal, original, stand_in, path}, error);
}

static bool
mirror_child(const Twins *twins, const char *name, const char *path, const PfsStamp *stamp, GError **error)
{
    const PfsJournalEntry *known = g_hash_table_lookup(twins->journal->entries, path);
    if (known != NULL)
        return known->role == PFS_ROLE_PART || pfs_fault(error, EEXIST, "writing %s", path);
    if (is_sidecar_of_part(twins, name, stamp)) {
        pfs_journal_add(twins->journal, path, PFS_ROLE_SIDECAR, stamp);
        return true;
    }
    if (S_ISDIR(stamp->mode))
        return mirror_subfolder(twins, name, path, stamp, error);
    if (linkat(twins->original, name, twins->stand_in, name, 0) != 0)
        return errno == ENOENT || pfs_fault(error, errno, "making a hard link to %s", path);
    /* The name may have passed to another file since it was stamped. */
    PfsStamp linked;
    if (!pfs_stamp_at(twins->stand_in, name, &linked, error))
        return false;
    pfs_journal_add(twins->journal, path, PFS_ROLE_CARRIED, &linked);
    return true;
}

static bool
mirror_folder(const Twins *twins, GError **error)
{
    g_auto(PfsAttributes) attributes = {0};
    return visit_children(twins, twins->original, mirror_child, error) &&
           pfs_attributes_read(&attributes, twins->original, error) &&
           pfs_attributes_apply(&attributes, twins->stand_in, error) && pfs_disk_sync(twins->stand_in, error);
}

bool
pfs_mirror_build(PfsJournal *journal, int original, int stand_in, GError **error)
{
    return mirror_folder(&(Twins){journal, original, stand_in, ""}, error);
}

enum {
    IN_ORIGINAL = 1,
    IN_STAND_IN = 2,
    IN_BOTH = IN_ORIGINAL | IN_STAND_IN,
};

/* Opens a subfolder in the trees that are `opened`, and visits its children in the one that is `listed`. */
static bool
descend(const Twins *twins, const char *name, const char *path, int opened, int listed, Visit visit,
        GError **error)
{
    g_auto(PfsFd) original = -1;
    g_auto(PfsFd) stand_in = -1;
    if (opened & IN_ORIGINAL)
        original = pfs_disk_open_folder(twins->original, name, error);
    if ((opened & IN_ORIGINAL) && original < 0)
        return false;
    if (opened & IN_STAND_IN)
        stand_in = pfs_disk_open_folder(twins->stand_in, name, error);
    if ((opened & IN_STAND_IN) && stand_in < 0)
        return false;
    return visit_children(&(Twins){twins->journal, original, stand_in, path},
                          listed == IN_ORIGINAL ? original : stand_in, visit, error);
}

static bool
remake_folder(const Twins *twins, const char *name, GError **error)
{
    g_auto(PfsAttributes) attributes = {0};
    g_auto(PfsFd) model = pfs_disk_open_folder(twins->stand_in, name, error);
    g_auto(PfsFd) made = model >= 0 ? pfs_disk_make_folder(twins->original, name, error) : -1;
    return made >= 0 && pfs_attributes_read(&attributes, model, error) &&
           pfs_attributes_apply(&attributes, made, error);
}

static bool
replenish(const Twins *twins, const char *name, const char *path, const PfsStamp *stamp, GError **error)
{
    const PfsJournalEntry *entry = g_hash_table_lookup(twins->journal->entries, path);
    if (!pfs_journal_is_shared(twins->journal, path, stamp) || entry->role != PFS_ROLE_CARRIED)
        return true;
    PfsStamp twin;
    if (!pfs_disk_probe(twins->original, name, &twin, error))
        return false;
    if (twin.mode == 0) {
        bool made = S_ISDIR(stamp->mode) ? remake_folder(twins, name, error)
                                         : linkat(twins->stand_in, name, twins->original, name, 0) == 0 ||
                                               pfs_fault(error, errno, "making a hard link to %s", path);
        if (!made || !pfs_disk_sync(twins->original, error))
            return false;
    }
    return !S_ISDIR(stamp->mode) || (twin.mode != 0 && !S_ISDIR(twin.mode)) ||
           descend(twins, name, path, IN_BOTH, IN_STAND_IN, replenish, error);
}

bool
pfs_mirror_replenish(PfsJournal *journal, int original, int stand_in, GError **error)
{
    return visit_children(&(Twins){journal, original, stand_in, ""}, stand_in, replenish, error);
}

static bool
repeat_deletion(const Twins *twins, const char *name, const char *path, const PfsStamp *stamp, GError **error)
{
    PfsStamp twin = {0};
    if (!pfs_journal_is_shared(twins->journal, path, stamp))
        return true;
    if (twins->stand_in >= 0 && !pfs_disk_probe(twins->stand_in, name, &twin, error))
        return false;
    bool folder = S_ISDIR(stamp->mode);
    if (folder && !descend(twins, name, path, S_ISDIR(twin.mode) ? IN_BOTH : IN_ORIGINAL, IN_ORIGINAL,
                           repeat_deletion, error))
        return false;
    if (twin.mode != 0 && S_ISDIR(twin.mode) == folder)
        return true;
    g_hash_table_remove(twins->journal->entries, path);
    return folder ? pfs_disk_remove_if_empty(twins->original, name, error)
                  : pfs_disk_unlink(twins->original, name, error);
}

bool
pfs_mirror_repeat_deletions(PfsJournal *journal, int original, int stand_in, GError **error)
{
    return visit_children(&(Twins){journal, original, stand_in, ""}, original, repeat_deletion, error);
}

static bool
drop_if_known(const Twins *twins, const char *name, const char *path, const PfsStamp *stamp, GError **error)
{
    if (!pfs_journal_is_shared(twins->journal, path, stamp))
        return true;
    if (!S_ISDIR(stamp->mode))
        return pfs_disk_unlink(twins->stand_in, name, error);
    return pfs_disk_make_writable(twins->stand_in, name, stamp, error) &&
           descend(twins, name, path, IN_STAND_IN, IN_STAND_IN, drop_if_known, error) &&
           pfs_disk_remove_if_empty(twins->stand_in, name, error);
}

static bool
bring_back(const Twins *twins, const char *name, const char *path, const PfsStamp *stamp, GError **error)
{
    PfsStamp twin;
    if (!pfs_disk_probe(twins->original, name, &twin, error))
        return false;
    if (S_ISDIR(stamp->mode) && S_ISDIR(twin.mode))
        return descend(twins, name, path, IN_BOTH, IN_STAND_IN, bring_back, error) &&
               pfs_disk_remove_if_empty(twins->stand_in, name, error);
    if (pfs_stamp_same_file(stamp, &twin))
        return pfs_disk_unlink(twins->stand_in, name, error);
    /* A user has replaced the file in the stand-in, and nobody has in the original. */
    if (!S_ISDIR(stamp->mode) && !S_ISDIR(twin.mode) && pfs_journal_is_shared(twins->journal, path, &twin)) {
        if (renameat(twins->stand_in, name, twins->original, name) != 0)
            return pfs_fault(error, errno, "moving %s", path);
        return pfs_disk_sync(twins->original, error);
    }
    g_autofree char *moved = pfs_disk_move_beside(twins->stand_in, name, twins->original, name, error);
    return moved != NULL && pfs_disk_sync(twins->original, error);
}

bool
pfs_mirror_drain(PfsJournal *journal, int original, int stand_in, GError **error)
{
    Twins twins = {journal, original, stand_in, ""};
    return visit_children(&twins, stand_in, drop_if_known, error) &&
           visit_children(&twins, stand_in, bring_back, error);
}
