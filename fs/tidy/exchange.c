#include "fs/tidy/exchange.h"

#include <stdio.h>
#include <sys/file.h>

#include "fs/tidy/disk.h"
#include "fs/tidy/mirror.h"
#include "fs/view/names.h"

/* In the work folder. The draft becomes the spare once the journal is whole, and only the spare is ever
 * exchanged: so a draft holds nothing of value, and a spare is never deleted unseen. */
#define DRAFT "draft"
#define SPARE "spare"
#define PARTS "parts"
#define JOURNAL "journal"

/* A process that holds the stand-in open may go on adding to it. */
#define MAX_DRAINS 100

struct PfsExchange {
    PfsGuardFlags flags;
    char *work_name;
    PfsJournal *journal;
    int parent, work, parts, original, stand_in;
    bool drafting; /* the work folder is ours, and has no spare */
    bool resumed;
};

static PfsExchange *
exchange_new(const char *path, PfsGuardFlags flags, GError **error)
{
    g_autoptr(PfsExchange) self = g_new(PfsExchange, 1);
    *self = (PfsExchange){.flags = flags, .work = -1, .parts = -1, .original = -1, .stand_in = -1};
    g_autofree char *parent = g_path_get_dirname(path);
    self->parent = pfs_disk_open_path(parent, error);
    return self->parent >= 0 ? g_steal_pointer(&self) : NULL;
}

/* The journal goes after all that it describes. */
static bool
remove_work(PfsExchange *self, GError **error)
{
    return pfs_disk_remove_tree(self->work, DRAFT, error) && pfs_disk_remove_tree(self->work, PARTS, error) &&
           pfs_disk_unlink(self->work, JOURNAL, error) &&
           (unlinkat(self->parent, self->work_name, AT_REMOVEDIR) == 0 ||
            pfs_fault(error, errno, "removing %s", self->work_name));
}

void
pfs_exchange_free(PfsExchange *self)
{
    if (self->drafting)
        remove_work(self, NULL);
    int folders[] = {self->parent, self->work, self->parts, self->original, self->stand_in};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        if (folders[i] >= 0)
            close(folders[i]);
    }
    g_clear_pointer(&self->journal, pfs_journal_free);
    g_free(self->work_name);
    g_free(self);
}

char *
pfs_exchange_work_name(const char *name)
{
    g_autofree char *long_name = g_strconcat(PFS_WORK_PREFIX, name, NULL);
    return pfs_name_shortened(long_name);
}

/* Whoever can write in the work folder can have us move and delete files. */
static bool
claim_work(PfsExchange *self, GError **error)
{
    PfsStamp stamp;
    if (self->work < 0 || !pfs_stamp_at(self->work, "", &stamp, error))
        return false;
    if (stamp.uid != geteuid() || (stamp.mode & (S_IWGRP | S_IWOTH)) != 0)
        return pfs_leave(error, PFS_LEFT_UNSAFE, "%s is not ours alone; run compact as the user %u",
                         self->work_name, stamp.uid);
    return flock(self->work, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
           pfs_leave(error, PFS_LEFT_BUSY, "another run is at work on it");
}

static bool
exchange_names(int folder, const char *name, int other_folder, const char *other, GError **error)
{
    if (renameat2(folder, name, other_folder, other, RENAME_EXCHANGE) == 0)
        return true;
    if (errno == EINVAL || errno == ENOSYS || errno == EOPNOTSUPP || errno == EXDEV || errno == EBUSY)
        return pfs_leave(error, PFS_LEFT_UNSAFE, "its file system cannot exchange it atomically (%s)",
                         g_strerror(errno));
    return pfs_fault(error, errno, "exchanging the folder");
}

static bool
open_original(PfsExchange *self, GError **error)
{
    PfsStamp parent;
    self->original = pfs_disk_open_folder(self->parent, self->journal->name, error);
    if (self->original < 0 || !pfs_stamp_at(self->original, "", &self->journal->original, error) ||
        !pfs_stamp_at(self->parent, "", &parent, error))
        return false;
    if (parent.device != self->journal->original.device)
        return pfs_leave(error, PFS_LEFT_UNSAFE, "it is a mount point, which cannot be exchanged");
    return faccessat(self->original, ".", W_OK, AT_EACCESS) == 0 || pfs_fault(error, errno, "writing in it");
}

static bool
make_work(PfsExchange *self, GError **error)
{
    if (faccessat(self->parent, self->work_name, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return pfs_leave(error, PFS_LEFT_UNSAFE, "%s is in the way", self->work_name);
    self->work = pfs_disk_make_folder(self->parent, self->work_name, error);
    self->drafting = claim_work(self, error);
    if (!self->drafting)
        return false;
    /* Exchanging the two while they are empty shows early whether the file system can. */
    g_auto(PfsFd) first = pfs_disk_make_folder(self->work, DRAFT, error);
    self->stand_in = first >= 0 ? pfs_disk_make_folder(self->work, PARTS, error) : -1;
    self->parts = g_steal_fd(&first);
    return self->stand_in >= 0 && exchange_names(self->work, DRAFT, self->work, PARTS, error) &&
           pfs_stamp_at(self->stand_in, "", &self->journal->stand_in, error);
}

PfsExchange *
pfs_exchange_begin(const char *path, PfsGuardFlags flags, GError **error)
{
    g_autoptr(PfsExchange) self = exchange_new(path, flags, error);
    if (self == NULL)
        return NULL;
    self->journal = pfs_journal_new(strrchr(path, '/') + 1);
    self->work_name = pfs_exchange_work_name(self->journal->name);
    return open_original(self, error) && make_work(self, error) ? g_steal_pointer(&self) : NULL;
}

void
pfs_exchange_add_part(PfsExchange *self, const char *name, const PfsStamp *stamp)
{
    pfs_journal_add(self->journal, name, PFS_ROLE_PART, stamp);
}

int
pfs_exchange_add_output(PfsExchange *self, const char *name, GError **error)
{
    PfsStamp stamp;
    g_auto(PfsFd) fd = pfs_disk_create(self->stand_in, name, error);
    if (fd < 0 || !pfs_stamp_at(fd, "", &stamp, error))
        return -1;
    pfs_journal_add(self->journal, name, PFS_ROLE_OUTPUT, &stamp);
    return g_steal_fd(&fd);
}

static const PfsStamp *
stamp_of(const PfsExchange *self, const char *name)
{
    return &((const PfsJournalEntry *)g_hash_table_lookup(self->journal->entries, name))->stamp;
}

/* Only this sees a part that was rewritten with its mtime restored, as moving a file changes its ctime. */
static bool
parts_are_unchanged(const PfsExchange *self, GError **error)
{
    g_autoptr(GPtrArray) names = pfs_journal_paths(self->journal, PFS_ROLE_PART);
    for (unsigned i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        PfsStamp now;
        if (!pfs_disk_probe(self->original, name, &now, error))
            return false;
        if (!pfs_guard_is_unchanged(stamp_of(self, name), &now, 0))
            return pfs_leave(error, PFS_LEFT_CHANGED, "%s: it changed during the run", name);
    }
    return true;
}

/* An interrupted process may have moved some already. */
static bool
move_aside(const PfsExchange *self, PfsRole role, GError **error)
{
    g_autoptr(GPtrArray) names = pfs_journal_paths(self->journal, role);
    for (unsigned i = 0; i < names->len; i++) {
        g_autoptr(GError) cause = NULL;
        if (!pfs_disk_move(self->original, names->pdata[i], self->parts, names->pdata[i], &cause) &&
            cause->code != ENOENT && cause->code != EEXIST)
            return pfs_pass_on(error, &cause);
    }
    return true;
}

/* Nobody can open the parts any more, so this verdict is final. After an interruption, a missing part says
 * that somebody has tidied the work folder: the outputs are then the only whole copy, and *must_stay. */
static bool
parts_are_idle(const PfsExchange *self, bool *must_stay, GError **error)
{
    g_autoptr(GPtrArray) names = pfs_journal_paths(self->journal, PFS_ROLE_PART);
    g_autoptr(GError) cause = NULL;
    for (unsigned i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        PfsStamp now;
        if (!pfs_disk_probe(self->parts, name, &now, error))
            return false;
        *must_stay |= self->resumed && now.mode == 0;
        if (cause != NULL || (self->resumed && now.mode == 0))
            continue;
        PfsStamp then = *stamp_of(self, name);
        then.device = now.device;
        G_GNUC_UNUSED g_auto(PfsFd) fd =
            pfs_guard_open(self->parts, name, &then, self->flags | PFS_GUARD_MOVED, &cause);
        g_prefix_error(&cause, "%s: ", name);
    }
    return cause == NULL || pfs_pass_on(error, &cause);
}

/* One that is missing was deleted by a user, and one that is there already was linked before. */
static bool
link_outputs(const PfsExchange *self, GError **error)
{
    g_autoptr(GPtrArray) names = pfs_journal_paths(self->journal, PFS_ROLE_OUTPUT);
    for (unsigned i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        PfsStamp there;
        if (linkat(self->stand_in, name, self->original, name, 0) == 0 || errno == ENOENT)
            continue;
        int code = errno;
        if (!pfs_stamp_at(self->original, name, &there, NULL) ||
            !pfs_journal_is_shared(self->journal, name, &there))
            return pfs_fault(error, code, "making a hard link to %s", name);
    }
    return true;
}

static bool
restore_parts(const PfsExchange *self, GError **error)
{
    g_autoptr(GPtrArray) outputs = pfs_journal_paths(self->journal, PFS_ROLE_OUTPUT);
    for (unsigned i = 0; i < outputs->len; i++) {
        const char *name = outputs->pdata[i];
        PfsStamp there;
        if (!pfs_disk_probe(self->original, name, &there, error) ||
            (pfs_journal_is_shared(self->journal, name, &there) &&
             !pfs_disk_unlink(self->original, name, error)))
            return false;
    }
    g_autoptr(GPtrArray) moved = pfs_disk_list(self->parts, error);
    for (unsigned i = 0; moved != NULL && i < moved->len; i++) {
        const char *name = ((PfsDiskEntry *)moved->pdata[i])->name;
        g_autofree char *restored = pfs_disk_move_beside(self->parts, name, self->original, name, error);
        if (restored == NULL)
            return false;
    }
    return moved != NULL && pfs_disk_sync(self->parts, error);
}

/* Step 3. If it leaves the original with its parts, *undone says why. If it fails, the original is unfit to
 * be seen, and the stand-in remains in its place. */
static bool
renew_original(PfsExchange *self, GError **undone, GError **error)
{
    bool must_stay = false;
    if ((self->resumed || parts_are_unchanged(self, undone)) && move_aside(self, PFS_ROLE_PART, undone) &&
        parts_are_idle(self, &must_stay, undone) && move_aside(self, PFS_ROLE_SIDECAR, undone) &&
        link_outputs(self, undone))
        return true;
    /* After an interruption, only a changed part is worth the risk of going back. */
    if (must_stay || (self->resumed && !g_error_matches(*undone, PFS_LEFT_ALONE, PFS_LEFT_CHANGED)))
        return pfs_pass_on(error, undone);
    return restore_parts(self, error);
}

/* Steps 2 and 4. */
static bool
swap(PfsExchange *self, const PfsStamp *in_place, GError **error)
{
    PfsStamp now;
    if (!pfs_disk_probe(self->parent, self->journal->name, &now, error))
        return false;
    if (!pfs_journal_same_file(in_place, &now))
        return pfs_leave(error, PFS_LEFT_UNSAFE, "the folder was moved or replaced during the run");
    return exchange_names(self->parent, self->journal->name, self->work, SPARE, error);
}

static bool
sync_swap(const PfsExchange *self, GError **error)
{
    return pfs_disk_sync(self->parent, error) && pfs_disk_sync(self->work, error);
}

/* Step 5, or the end of an exchange that never got to step 2. */
static bool
retire_stand_in(PfsExchange *self, GError **error)
{
    PfsStamp spare;
    for (unsigned drains = 0; pfs_disk_probe(self->work, SPARE, &spare, error); drains++) {
        if (spare.mode == 0)
            return remove_work(self, error);
        if (drains == MAX_DRAINS || !pfs_journal_same_file(&self->journal->stand_in, &spare))
            return pfs_leave(error, PFS_LEFT_UNSAFE, "%s/" SPARE " could not be emptied", self->work_name);
        if (!pfs_disk_make_writable(self->work, SPARE, &spare, error) ||
            !pfs_mirror_drain(self->journal, self->original, self->stand_in, error) ||
            !pfs_disk_remove_if_empty(self->work, SPARE, error))
            return false;
    }
    return false;
}

/* Steps 3 to 5. Deletions are repeated only by a process that has seen the stand-in in place. In one that is
 * found retired, whatever is missing may be missing because the work folder was being removed. */
static bool
bring_original_back(PfsExchange *self, GError **undone, GError **error)
{
    return sync_swap(self, error) && renew_original(self, undone, error) &&
           pfs_mirror_repeat_deletions(self->journal, self->original, self->stand_in, error) &&
           pfs_disk_sync(self->original, error) && swap(self, &self->journal->stand_in, error) &&
           sync_swap(self, error) &&
           pfs_mirror_repeat_deletions(self->journal, self->original, self->stand_in, error) &&
           retire_stand_in(self, error);
}

bool
pfs_exchange_commit(PfsExchange *self, GError **error)
{
    if (!pfs_mirror_build(self->journal, self->original, self->stand_in, error) ||
        !pfs_journal_save(self->journal, self->work, JOURNAL, error) || !pfs_disk_sync(self->work, error) ||
        !parts_are_unchanged(self, error) || !pfs_disk_move(self->work, DRAFT, self->work, SPARE, error))
        return false;
    self->drafting = false;
    if (!swap(self, &self->journal->original, error)) {
        retire_stand_in(self, NULL);
        return false;
    }
    g_autoptr(GError) undone = NULL;
    if (bring_original_back(self, &undone, error))
        return undone == NULL || pfs_pass_on(error, &undone);
    g_prefix_error(error, "every row is in place, but the next run must finish the job: ");
    return false;
}

static bool
resume(PfsExchange *self, const PfsStamp *spare, GError **error)
{
    const PfsJournal *journal = self->journal;
    PfsStamp in_place;
    if (!pfs_disk_probe(self->parent, journal->name, &in_place, error))
        return false;
    bool retired = pfs_journal_same_file(&journal->stand_in, spare);
    if (!retired && !(pfs_journal_same_file(&journal->original, spare) &&
                      pfs_journal_same_file(&journal->stand_in, &in_place)))
        return pfs_leave(error, PFS_LEFT_UNSAFE,
                         "%s was copied, moved or replaced after an interrupted run; look whether this holds "
                         "anything that you need, and delete it",
                         journal->name);

    int *hidden = retired ? &self->stand_in : &self->original;
    int *shown = retired ? &self->original : &self->stand_in;
    *hidden = pfs_disk_open_folder(self->work, SPARE, error);
    if (*hidden < 0)
        return false;
    /* If the folder is gone, there is usually nothing to bring back to it either. */
    if (in_place.mode != 0 && (*shown = pfs_disk_open_folder(self->parent, journal->name, error)) < 0)
        return false;
    if (retired)
        return sync_swap(self, error) && retire_stand_in(self, error);
    g_autoptr(GError) undone = NULL;
    self->parts = pfs_disk_open_folder(self->work, PARTS, error);
    /* Somebody may have begun to delete the work folder. What readers have been seeing is what counts. */
    return self->parts >= 0 && pfs_mirror_replenish(self->journal, self->original, self->stand_in, error) &&
           bring_original_back(self, &undone, error);
}

bool
pfs_exchange_recover(const char *work_path, PfsGuardFlags flags, GError **error)
{
    g_autoptr(PfsExchange) self = exchange_new(work_path, flags, error);
    if (self == NULL)
        return false;
    self->resumed = true;
    self->work_name = g_path_get_basename(work_path);
    self->work = pfs_disk_open_folder(self->parent, self->work_name, error);
    PfsStamp spare;
    if (!claim_work(self, error) || !pfs_disk_probe(self->work, SPARE, &spare, error))
        return false;
    if (spare.mode == 0)
        return remove_work(self, error);
    self->journal = pfs_journal_load(self->work, JOURNAL, error);
    return self->journal != NULL && resume(self, &spare, error);
}
