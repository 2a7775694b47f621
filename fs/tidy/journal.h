/* The *journal* is a file from which another process can finish an interrupted exchange of folders
 * (exchange.h). It says which folder is the original and which its stand-in, and which files were there. A
 * file that it does not name has arrived since, and is never deleted. */
#pragma once
#include "cache/origin/stamp.h"

/* Journals store these numbers. */
typedef enum {
    PFS_ROLE_PART,    /* in the original, and replaced by the outputs */
    PFS_ROLE_SIDECAR, /* of a part */
    PFS_ROLE_OUTPUT,  /* in the stand-in */
    PFS_ROLE_CARRIED, /* in both: a file as a hard link; in journals of the first release also a folder */
} PfsRole;

typedef struct {
    PfsStamp stamp;
    uint64_t role;
} PfsJournalEntry;

typedef struct {
    char *name; /* of the folder */
    PfsStamp original, stand_in;
    GHashTable *entries; /* by path within the folder */
} PfsJournal;

PfsJournal *pfs_journal_new(const char *name);
void pfs_journal_free(PfsJournal *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsJournal, pfs_journal_free)

void pfs_journal_add(PfsJournal *self, const char *path, PfsRole role, const PfsStamp *stamp);

/* The paths that have the role, in an array that borrows them. */
GPtrArray *pfs_journal_paths(const PfsJournal *self, PfsRole role);

/* Whether the stamps are of one file, although device numbers may have changed in a reboot. */
bool pfs_journal_same_file(const PfsStamp *recorded, const PfsStamp *now);

/* Whether the file is an output or was carried over, at that path. For a folder only the path counts. */
bool pfs_journal_is_shared(const PfsJournal *self, const char *path, const PfsStamp *now);

/* Writes and syncs a new file. */
[[nodiscard]] bool pfs_journal_save(const PfsJournal *self, int folder, const char *name, GError **error);
PfsJournal *pfs_journal_load(int folder, const char *name, GError **error);
