#include "fs/tidy/mirror.h"

#include <stdio.h>

#include "fs/tidy/attributes.h"
#include "fs/tidy/disk.h"
#include "fs/tidy/guard.h"
#include "fs/tree/links.h"

/* A place in both trees. While the stand-in is built, the original counts as shown. */
typedef struct {
    PfsJournal *journal;
    int shown, hidden; /* -1 where that tree has no such folder */
    const char *path;
    void *data;
} Twins;

/* `path` is that of the name, and `stamp` is from the tree that is listed. */
typedef bool (*Visit)(const Twins *twins, const char *name, const char *path, const PfsStamp *stamp,
                      GError **error);

static bool
visit_children(const Twins *twins, int listed, Visit visit, GError **error)
{
    g_autoptr(GPtrArray) children = pfs_disk_list(listed, error);
    for (unsigned i = 0; children != nullptr && i < children->len; i++) {
        const char *name = ((PfsDiskEntry *)children->pdata[i])->name;
        g_autofree char *path = pfs_path_join(twins->path, name);
        PfsStamp stamp;
        if (!pfs_disk_probe(listed, name, &stamp, error) ||
            (stamp.mode != 0 && !visit(twins, name, path, &stamp, error)))
            return false;
    }
    return children != nullptr;
}

static const PfsJournalEntry *
entry_at(const Twins *twins, const char *path)
{
    return g_hash_table_lookup(twins->journal->entries, path);
}

static bool
is_sidecar_of_part(const Twins *twins, const char *name, const PfsStamp *stamp)
{
    if (!S_ISREG(stamp->mode) || !pfs_name_is_sidecar(name))
        return false;
    g_autofree char *subject = g_strndup(name + 1, pfs_name_extension(name) - (name + 1));
    const PfsJournalEntry *entry = entry_at(twins, subject);
    return entry != nullptr && entry->role == PFS_ROLE_PART;
}

static bool
mirror_child(const Twins *twins, const char *name, const char *path, const PfsStamp *stamp, GError **error)
{
    const PfsJournalEntry *known = entry_at(twins, path);
    if (known != nullptr)
        return known->role == PFS_ROLE_PART || pfs_leave(error, PFS_LEFT_UNSAFE, "%s is in the way", path);
    if (S_ISDIR(stamp->mode))
        return pfs_leave(error, PFS_LEFT_CHANGED, "the subfolder %s was made during the run", path);
    bool sidecar = is_sidecar_of_part(twins, name, stamp);
    if (!sidecar && linkat(twins->shown, name, twins->hidden, name, 0) != 0)
        return errno == ENOENT || pfs_fault(error, errno, "making a hard link to %s", path);
    /* The name may have passed to another file since it was stamped. */
    PfsStamp linked = *stamp;
    if (!sidecar && !pfs_stamp_at(twins->hidden, name, &linked, error))
        return false;
    pfs_journal_add(twins->journal, path, sidecar ? PFS_ROLE_SIDECAR : PFS_ROLE_CARRIED, &linked);
    return true;
}

static bool
copy_attributes(int from, int to, GError **error)
{
    g_auto(PfsAttributes) attributes = {};
    return pfs_attributes_read(&attributes, from, error) && pfs_attributes_apply(&attributes, to, error);
}

bool
pfs_mirror_build(PfsJournal *journal, int original, int stand_in, GError **error)
{
    return visit_children(&(Twins){journal, original, stand_in, "", nullptr}, original, mirror_child,
                          error) &&
           copy_attributes(original, stand_in, error) && pfs_disk_sync(stand_in, error);
}

/* Visits the children of a subfolder: those in the shown tree, or else those in the hidden one. */
static bool
descend(const Twins *twins, const char *name, const char *path, bool in_shown, Visit visit, GError **error)
{
    g_auto(PfsFd) shown = pfs_disk_open_folder(twins->shown, name, in_shown ? error : nullptr);
    g_auto(PfsFd) hidden = pfs_disk_open_folder(twins->hidden, name, in_shown ? nullptr : error);
    int listed = in_shown ? shown : hidden;
    return listed >= 0 &&
           visit_children(&(Twins){twins->journal, shown, hidden, path, twins->data}, listed, visit, error);
}

static bool
count_if_known(const Twins *twins, const char *name, const char *path, const PfsStamp *stamp, GError **error)
{
    const PfsJournalEntry *entry = entry_at(twins, path);
    ++*(unsigned *)twins->data;
    if (entry != nullptr && S_ISDIR(stamp->mode))
        return descend(twins, name, path, true, count_if_known, error);
    return entry != nullptr && pfs_journal_same_file(&entry->stamp, stamp);
}

bool
pfs_mirror_is_untouched(PfsJournal *journal, int folder, bool is_stand_in)
{
    g_autoptr(GPtrArray) outputs = pfs_journal_paths(journal, PFS_ROLE_OUTPUT);
    g_autoptr(GPtrArray) carried = pfs_journal_paths(journal, PFS_ROLE_CARRIED);
    unsigned found = 0;
    return visit_children(&(Twins){journal, folder, -1, "", &found}, folder, count_if_known, nullptr) &&
           found == (is_stand_in ? outputs->len + carried->len
                                 : g_hash_table_size(journal->entries) - outputs->len);
}

static bool
remake_folder(const Twins *twins, const char *name, GError **error)
{
    g_auto(PfsFd) model = pfs_disk_open_folder(twins->shown, name, error);
    g_auto(PfsFd) made = model >= 0 ? pfs_disk_make_folder(twins->hidden, name, error) : -1;
    return made >= 0 && copy_attributes(model, made, error);
}

static bool
replenish(const Twins *twins, const char *name, const char *path, const PfsStamp *stamp, GError **error)
{
    if (!pfs_journal_is_shared(twins->journal, path, stamp))
        return true;
    bool output = entry_at(twins, path)->role == PFS_ROLE_OUTPUT;
    PfsStamp twin;
    if (!output && !*(bool *)twins->data)
        return true;
    if (!pfs_disk_probe(twins->hidden, name, &twin, error))
        return false;
    if (S_ISDIR(stamp->mode))
        return (twin.mode != 0 && !S_ISDIR(twin.mode)) ||
               ((twin.mode != 0 || remake_folder(twins, name, error)) &&
                descend(twins, name, path, true, replenish, error));
    if (twin.mode != 0)
        return !output || pfs_stamp_same_file(stamp, &twin) ||
               pfs_leave(error, PFS_LEFT_CHANGED, "%s is in the way", path);
    if (linkat(twins->shown, name, twins->hidden, name, 0) != 0)
        return pfs_fault(error, errno, "making a hard link to %s", path);
    return *twins->path == '\0' || pfs_disk_sync(twins->hidden, error);
}

bool
pfs_mirror_replenish(PfsJournal *journal, int original, int stand_in, bool all, GError **error)
{
    return visit_children(&(Twins){journal, stand_in, original, "", &all}, stand_in, replenish, error);
}

static bool
note_inode(const Twins *twins, const char *name, [[maybe_unused]] const char *path, const PfsStamp *stamp,
           [[maybe_unused]] GError **error)
{
    g_hash_table_insert(twins->data, g_memdup2(&stamp->inode, sizeof stamp->inode), g_strdup(name));
    return true;
}

/* Maps each inode number in the folder to one of its names. */
static GHashTable *
names_by_inode(int folder, GError **error)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    return visit_children(&(Twins){.path = "", .data = names}, folder, note_inode, error)
               ? g_steal_pointer(&names)
               : nullptr;
}

/* The name under which the folder holds the journal's file by now, or nullptr. */
static const char *
find_file(int folder, GHashTable *names, const PfsStamp *recorded)
{
    const char *name = g_hash_table_lookup(names, &recorded->inode);
    PfsStamp now;
    return name != nullptr && pfs_stamp_at(folder, name, &now, nullptr) &&
                   pfs_journal_same_file(recorded, &now)
               ? name
               : nullptr;
}

/* The name can pass to another file at any moment, so the file is moved first and examined afterwards. A
 * wrong one is in the hidden folder then, from where draining brings it back. */
static bool
take_out(const Twins *twins, const char *name, const PfsStamp *recorded, GError **error)
{
    g_autofree char *taken = pfs_disk_move_beside(twins->shown, name, twins->hidden, name, error);
    PfsStamp now;
    return taken != nullptr && pfs_stamp_at(twins->hidden, taken, &now, error) &&
           (!pfs_journal_same_file(recorded, &now) || pfs_disk_unlink(twins->hidden, taken, error));
}

static bool
repeat_departure(const Twins *twins, const char *name, const PfsJournalEntry *entry, GHashTable *in_shown,
                 GHashTable *in_hidden, bool deletions, GError **error)
{
    PfsStamp hidden, shown;
    if (!pfs_disk_probe(twins->hidden, name, &hidden, error) ||
        !pfs_disk_probe(twins->shown, name, &shown, error))
        return false;
    if (pfs_journal_same_file(&entry->stamp, &hidden))
        return true;
    const char *renamed = find_file(twins->hidden, in_hidden, &entry->stamp);
    if (entry->role == PFS_ROLE_CARRIED && pfs_journal_same_file(&entry->stamp, &shown))
        return (renamed == nullptr && !deletions) || take_out(twins, name, &entry->stamp, error);
    /* A file that was renamed in both keeps the name that shows. An output shows already, or else its parts
     * do. */
    bool surplus =
        entry->role == PFS_ROLE_OUTPUT || find_file(twins->shown, in_shown, &entry->stamp) != nullptr;
    return renamed == nullptr || !surplus || pfs_disk_unlink(twins->hidden, renamed, error);
}

bool
pfs_mirror_repeat_departures(PfsJournal *journal, int shown, int hidden, bool deletions, GError **error)
{
    g_autoptr(GHashTable) in_shown = names_by_inode(shown, error);
    g_autoptr(GHashTable) in_hidden = in_shown != nullptr ? names_by_inode(hidden, error) : nullptr;
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, journal->entries);
    for (void *path, *value; in_hidden != nullptr && g_hash_table_iter_next(&entries, &path, &value);) {
        const PfsJournalEntry *entry = value;
        bool shared = entry->role == PFS_ROLE_CARRIED || entry->role == PFS_ROLE_OUTPUT;
        if (shared && !S_ISDIR(entry->stamp.mode) && strchr(path, '/') == nullptr &&
            !repeat_departure(&(Twins){journal, shown, hidden, "", nullptr}, path, entry, in_shown, in_hidden,
                              deletions, error))
            return false;
    }
    return in_hidden != nullptr;
}

static bool
drop_if_known(const Twins *twins, const char *name, const char *path, const PfsStamp *stamp, GError **error)
{
    if (!pfs_journal_is_shared(twins->journal, path, stamp))
        return true;
    if (!S_ISDIR(stamp->mode))
        return pfs_disk_unlink(twins->hidden, name, error);
    return pfs_disk_make_writable(twins->hidden, name, stamp, error) &&
           descend(twins, name, path, false, drop_if_known, error) &&
           pfs_disk_remove_if_empty(twins->hidden, name, error);
}

static bool
bring_over(const Twins *twins, const char *name, const char *path, const PfsStamp *stamp, GError **error)
{
    PfsStamp twin;
    if (!pfs_disk_probe(twins->shown, name, &twin, error))
        return false;
    if (S_ISDIR(stamp->mode) && S_ISDIR(twin.mode))
        return descend(twins, name, path, false, bring_over, error) &&
               pfs_disk_remove_if_empty(twins->hidden, name, error);
    if (pfs_stamp_same_file(stamp, &twin))
        return pfs_disk_unlink(twins->hidden, name, error);
    /* A user has replaced the file in the hidden folder, and nobody has in the shown one. */
    if (!S_ISDIR(stamp->mode) && !S_ISDIR(twin.mode) && pfs_journal_is_shared(twins->journal, path, &twin) &&
        entry_at(twins, path)->role == PFS_ROLE_CARRIED && !take_out(twins, name, &twin, error))
        return false;
    g_autofree char *moved = pfs_disk_move_beside(twins->hidden, name, twins->shown, name, error);
    return moved != nullptr && pfs_disk_sync(twins->shown, error);
}

bool
pfs_mirror_drain(PfsJournal *journal, int shown, int hidden, GError **error)
{
    Twins twins = {journal, shown, hidden, "", nullptr};
    return visit_children(&twins, hidden, drop_if_known, error) &&
           visit_children(&twins, hidden, bring_over, error);
}
