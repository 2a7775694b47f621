/* Opens the SQLite file in a folder of stored indexes. One thread at a time may use a connection. Any thread
 * may call the functions that take it as const, unless it is a connection to a *shared* store: one that we
 * only read, and that others write and may replace. */
#pragma once
#include <sqlite3.h>

#include "cache/origin/stamp.h"

typedef enum {
    PFS_DATABASE_OWN,
    PFS_DATABASE_READ_ONLY,
    PFS_DATABASE_SCRATCH, /* unlinked, so it ends with the process */
} PfsDatabaseKind;

typedef struct {
    sqlite3 *sqlite; /* nullptr while closed */
    PfsDatabaseKind kind;
    int folder; /* -1 while a shared folder is missing */
    gint64 impatient_until;

    /* Only for a shared store, which others may replace. */
    int parent; /* or -1 */
    char *folder_name;
    int spare_folder; /* borrowed, or -1 */
    PfsStamp opened;
} PfsConnection;

/* Holds on to the folder, so that a later mount over it does no harm. */
[[nodiscard]] bool pfs_connection_init(PfsConnection *self, const char *folder, PfsDatabaseKind kind,
                                       GError **error);

/* The folder need not exist yet. If a writer is killed in a commit, the file is mended in a private copy in
 * `spare_folder`. */
void pfs_connection_init_shared(PfsConnection *self, const char *folder, int spare_folder);

/* It must be closed. */
void pfs_connection_clear(PfsConnection *self);

/* These return SQLite's status. After a failure, the caller closes the connection. */
int pfs_connection_open(PfsConnection *self);
int pfs_connection_execute(PfsConnection *self, const char *sql);
void pfs_connection_close(PfsConnection *self);

/* Writes the file anew, by way of an unlinked copy in its folder. No other thread may be using SQLite. */
int pfs_connection_rebuild(PfsConnection *self);

/* Whether a shared store's name leads to another file or version than the one that was last opened. */
bool pfs_connection_is_outdated(PfsConnection *self);

/* Stamps the file, which fails if there is none. */
[[nodiscard]] bool pfs_connection_stamp(const PfsConnection *self, PfsStamp *stamp, GError **error);

void pfs_connection_make_files(const PfsConnection *self);
[[nodiscard]] bool pfs_connection_remove_files(const PfsConnection *self, GError **error);

/* Whether the files are gone, and could be made again. */
bool pfs_connection_was_deleted(const PfsConnection *self);
