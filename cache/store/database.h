/* The store's table in SQLite. Under each key it holds numbered pages (page.h), in one file that several
 * processes may use at once. It keeps within its size limit by dropping the keys that were used longest ago,
 * and it replaces the file if that is damaged. Safe from any thread. */
#pragma once
#include "cache/store/connection.h"

typedef struct PfsDatabase PfsDatabase;

/* Holds on to the folder, so that a later mount over it does no harm. The file is opened on first use. */
PfsDatabase *pfs_database_new(const char *folder, PfsDatabaseKind kind, uint64_t budget, GError **error);

/* A store that others write, and may replace by renaming its file or its folder. It need not exist yet.
 * `spare_folder` is borrowed, and is as for pfs_connection_init_shared(). */
PfsDatabase *pfs_database_new_shared(const char *folder, int spare_folder);

void pfs_database_free(PfsDatabase *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsDatabase, pfs_database_free)

/* A key's first bytes say what lies under it. A key without such a mark belongs to a *clear* index: an
 * unencrypted one, as earlier versions stored them. */
typedef enum {
    PFS_KEY_SIDE,    /* pfs_database_measure() does not count it */
    PFS_KEY_COUNTED, /* each index has one */
} PfsKeyMark;

PfsKey pfs_database_mark(PfsKey key, PfsKeyMark mark);

/* An own database makes its files when it is created, and again only when asked. So the writes that follow an
 * unmount add nothing to a folder that a script is already removing. */
void pfs_database_make_files(PfsDatabase *self);

/* Whether the files are gone, and could be made again. */
bool pfs_database_was_deleted(const PfsDatabase *self);

/* Borrowed. */
int pfs_database_folder(const PfsDatabase *self);

/* nullptr if the page is missing or cannot be read. *stale says that the key should be marked as used again.
 * Locking the file costs more than reading a page, so it stays locked against other processes' writes until
 * pfs_database_end_reading(), which must follow soon. */
GBytes *pfs_database_get(PfsDatabase *self, PfsKey key, uint64_t number, bool *stale);
void pfs_database_end_reading(PfsDatabase *self);

typedef struct {
    PfsKey key;
    GPtrArray *pages; /* of GBytes, to replace the key's; nullptr only marks the key as used */
    bool only_page;   /* the key never has more than one */
} PfsDatabaseChange;

bool pfs_database_fits(const PfsDatabase *self, uint64_t size);

/* Makes all of the changes or none. A clear index that is replaced by no pages leaves no copy in the file. */
[[nodiscard]] bool pfs_database_change(PfsDatabase *self, const PfsDatabaseChange *changes, size_t count,
                                       GError **error);

/* Fails with the reason why the store gives nothing: it is missing, unreadable or damaged. */
[[nodiscard]] bool pfs_database_check(PfsDatabase *self, GError **error);

[[nodiscard]] bool pfs_database_measure(PfsDatabase *self, uint64_t *keys, uint64_t *bytes, GError **error);
[[nodiscard]] bool pfs_database_clear(PfsDatabase *self, GError **error);
