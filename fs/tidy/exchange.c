#include "fs/tidy/exchange.h"

#include <stdio.h>
#include <sys/file.h>

#include "fs/tidy/disk.h"
#include "fs/tidy/mirror.h"
#include "fs/tidy/readers.h"
#include "fs/tree/names.h"

/* In the work folder. The draft becomes the spare once the journal is whole, and only the spare is ever
 * exchanged: so a draft holds nothing of value, and a spare is never deleted unseen. */
#define DRAFT "draft"
#define SPARE "spare"
#define PARTS "parts"
#define JOURNAL "journal"

/* A process that holds the stand-in open may go on adding to it. */
constexpr int MAX_DRAINS = 100;

/* A folder that has not changed for this long is not in the middle of a rotation or a commit. */
constexpr GTimeSpan REST = 100 * G_TIME_SPAN_MILLISECOND;

/* A reader that we cannot see, because it is another user's, gets this long to list the folder that it
 * opened. */
constexpr GTimeSpan GRACE = 30 * G_TIME_SPAN_MILLISECOND;

struct PfsExchange {
    PfsGuardFlags flags;
    char *parent_path;
    char *work_name;
    PfsStamp listed;
    PfsJournal *journal;
    int parent, work, parts, original, stand_in;
    bool drafting; /* the work folder is ours, and has no spare */
    bool resumed;
    bool lingers;
};

static PfsExchange *
exchange_new(const char *path, PfsGuardFlags flags, GError **error)
{
    g_autoptr(PfsExchange) self = g_new(PfsExchange, 1);
    *self = (PfsExchange){.flags = flags, .work = -1, .parts = -1, .original = -1, .stand_in = -1};
    self->parent_path = g_path_get_dirname(path);
    self->parent = pfs_disk_open_path(self->parent_path, error);
    return self->parent >= 0 ? g_steal_pointer(&self) : nullptr;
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
    if (self->drafting) /* or else the next run does */
        pfs_ignore(remove_work(self, nullptr));
    int folders[] = {self->parent, self->work, self->parts, self->original, self->stand_in};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        if (folders[i] >= 0)
            close(folders[i]);
    }
    g_clear_pointer(&self->journal, pfs_journal_free);
    g_free(self->work_name);
    g_free(self->parent_path);
    g_free(self);
}

char *
pfs_exchange_work_name(const char *name)
{
    g_autofree char *long_name = g_strconcat(PFS_WORK_PREFIX, name, nullptr);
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
pfs_exchange_begin(const char *path, const PfsStamp *listed, PfsGuardFlags flags, GError **error)
{
    g_autoptr(PfsExchange) self = exchange_new(path, flags, error);
    if (self == nullptr)
        return nullptr;
    self->listed = *listed;
    self->journal = pfs_journal_new(strrchr(path, '/') + 1);
    self->work_name = pfs_exchange_work_name(self->journal->name);
    return open_original(self, error) && make_work(self, error) ? g_steal_pointer(&self) : nullptr;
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

int
pfs_exchange_stand_in(const PfsExchange *self)
{
    return self->stand_in;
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
        g_autoptr(GError) cause = nullptr;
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
    g_autoptr(GError) cause = nullptr;
    for (unsigned i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        PfsStamp now;
        if (!pfs_disk_probe(self->parts, name, &now, error))
            return false;
        *must_stay |= self->resumed && now.mode == 0;
        if (cause != nullptr || (self->resumed && now.mode == 0))
            continue;
        PfsStamp then = *stamp_of(self, name);
        then.device = now.device;
        [[maybe_unused]] g_auto(PfsFd) fd =
            pfs_guard_open(self->parts, name, &then, self->flags | PFS_GUARD_MOVED, &cause);
        g_prefix_error(&cause, "%s: ", name);
    }
    return cause == nullptr || pfs_pass_on(error, &cause);
}

static bool
sync_swap(const PfsExchange *self, GError **error)
{
    return pfs_disk_sync(self->parent, error) && pfs_disk_sync(self->work, error);
}

static bool
restore_parts(const PfsExchange *self, GError **error)
{
    g_autoptr(GPtrArray) moved = pfs_disk_list(self->parts, error);
    for (unsigned i = 0; moved != nullptr && i < moved->len; i++) {
        const char *name = ((PfsDiskEntry *)moved->pdata[i])->name;
        g_autofree char *restored = pfs_disk_move_beside(self->parts, name, self->original, name, error);
        if (restored == nullptr)
            return false;
    }
    g_autoptr(GPtrArray) outputs = pfs_journal_paths(self->journal, PFS_ROLE_OUTPUT);
    for (unsigned i = 0; moved != nullptr && i < outputs->len; i++) {
        const char *name = outputs->pdata[i];
        PfsStamp there;
        if (!pfs_disk_probe(self->original, name, &there, error) ||
            (pfs_journal_is_shared(self->journal, name, &there) &&
             !pfs_disk_unlink(self->original, name, error)))
            return false;
    }
    return moved != nullptr && pfs_disk_sync(self->parts, error);
}

static bool
wait_for_readers(const PfsExchange *self)
{
    g_autofree char *path = g_build_filename(self->parent_path, self->work_name, SPARE, nullptr);
    return pfs_readers_wait(path);
}

static bool
is_being_written(GError **error)
{
    return pfs_leave(error, PFS_LEFT_CHANGED, "files are being added to it, renamed or removed");
}

/* Step 3. If it leaves the original with its parts, *undone says why. If it fails, the original is unfit to
 * be seen, and the stand-in remains in its place. */
static bool
renew_original(PfsExchange *self, GError **undone, GError **error)
{
    if (!self->resumed &&
        !((pfs_mirror_is_untouched(self->journal, self->original, false) || is_being_written(undone)) &&
          parts_are_unchanged(self, undone)))
        return true;
    /* One who holds it open for longer is no listing in progress, and finds the outputs there later. */
    wait_for_readers(self);
    /* After an interruption, somebody may have begun to delete the work folder. What readers see is what
     * counts. */
    bool must_stay = false;
    if (sync_swap(self, undone) &&
        pfs_mirror_replenish(self->journal, self->original, self->stand_in, self->resumed, undone) &&
        move_aside(self, PFS_ROLE_PART, undone) && parts_are_idle(self, &must_stay, undone) &&
        move_aside(self, PFS_ROLE_SIDECAR, undone))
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

/* Step 5. After an interruption, whatever the hidden folder lacks may be missing because it was being
 * emptied, so deletions are not repeated. */
static bool
retire(PfsExchange *self, int shown, int hidden, GError **error)
{
    g_usleep(GRACE);
    self->lingers = !wait_for_readers(self);
    if (self->lingers)
        return true;
    if (shown >= 0 && !pfs_mirror_repeat_departures(self->journal, shown, hidden, !self->resumed, error))
        return false;
    PfsStamp spare;
    for (unsigned drains = 0; pfs_disk_probe(self->work, SPARE, &spare, error); drains++) {
        if (spare.mode == 0)
            return remove_work(self, error);
        if (drains == MAX_DRAINS)
            return pfs_leave(error, PFS_LEFT_UNSAFE, "%s/" SPARE " could not be emptied", self->work_name);
        if (!pfs_disk_make_writable(self->work, SPARE, &spare, error) ||
            !pfs_mirror_drain(self->journal, shown, hidden, error) ||
            !pfs_disk_remove_if_empty(self->work, SPARE, error))
            return false;
    }
    return false;
}

/* Steps 3 to 5. */
static bool
finish(PfsExchange *self, GError **undone, GError **error)
{
    if (!renew_original(self, undone, error) || !pfs_disk_sync(self->original, error))
        return false;
    if (*undone == nullptr && !pfs_mirror_is_untouched(self->journal, self->stand_in, true))
        return retire(self, self->stand_in, self->original, error);
    return swap(self, &self->journal->stand_in, error) && sync_swap(self, error) &&
           retire(self, self->original, self->stand_in, error);
}

static bool
is_at_rest(const PfsExchange *self, GError **error)
{
    struct timespec changed = self->listed.mtime;
    gint64 age = g_get_real_time() - (changed.tv_sec * G_USEC_PER_SEC + changed.tv_nsec / 1000);
    if (age < REST)
        g_usleep(REST - MAX(age, 0));
    PfsStamp now;
    return pfs_stamp_at(self->original, "", &now, error) &&
           ((pfs_stamp_same_file(&now, &self->listed) && pfs_same_time(now.mtime, changed)) ||
            is_being_written(error));
}

static bool
sync_outputs(const PfsExchange *self, GError **error)
{
    g_autoptr(GPtrArray) names = pfs_journal_paths(self->journal, PFS_ROLE_OUTPUT);
    for (unsigned i = 0; i < names->len; i++) {
        g_auto(PfsFd) fd = pfs_disk_open_file(self->stand_in, names->pdata[i], error);
        if (fd < 0 || !pfs_disk_sync(fd, error))
            return false;
    }
    return true;
}

bool
pfs_exchange_commit(PfsExchange *self, bool *lingers, GError **error)
{
    if (!sync_outputs(self, error) ||
        !pfs_mirror_build(self->journal, self->original, self->stand_in, error) ||
        !pfs_journal_save(self->journal, self->work, JOURNAL, error) || !pfs_disk_sync(self->work, error) ||
        !is_at_rest(self, error) || !parts_are_unchanged(self, error) ||
        !pfs_disk_move(self->work, DRAFT, self->work, SPARE, error))
        return false;
    self->drafting = false;
    if (!is_at_rest(self, error) || !swap(self, &self->journal->original, error)) {
        pfs_ignore(retire(self, self->original, self->stand_in, nullptr)); /* or else the next run does */
        return false;
    }
    g_autoptr(GError) undone = nullptr;
    if (!finish(self, &undone, error)) {
        g_prefix_error(error, "every row is in place, but the next run must finish the job: ");
        return false;
    }
    *lingers = self->lingers;
    return undone == nullptr || pfs_pass_on(error, &undone);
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
        return sync_swap(self, error) && retire(self, self->original, self->stand_in, error);
    g_autoptr(GError) undone = nullptr;
    self->parts = pfs_disk_open_folder(self->work, PARTS, error);
    return self->parts >= 0 && finish(self, &undone, error);
}

bool
pfs_exchange_recover(const char *work_path, PfsGuardFlags flags, GError **error)
{
    g_autoptr(PfsExchange) self = exchange_new(work_path, flags, error);
    if (self == nullptr)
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
    return self->journal != nullptr && resume(self, &spare, error) &&
           (!self->lingers || pfs_leave(error, PFS_LEFT_BUSY, "a process still has the folder in it open"));
}
