/* Numbered pages under keys, in one SQLite file that several processes may share. It keeps within its
 * budget by dropping the keys used longest ago, and replaces itself if it is damaged. Safe from any thread.
 */
#pragma once
#include "cache/work/key.h"
#include "decode/base/error.h"

typedef enum {
    PFS_DATABASE_OWN,
    PFS_DATABASE_READ_ONLY,
    PFS_DATABASE_SCRATCH, /* unlinked, so it ends with the process */
} PfsDatabaseKind;

typedef struct PfsDatabase PfsDatabase;

/* Holds on to the folder, so that a later mount over it does no harm. The file is opened on first use. */
PfsDatabase *pfs_database_new(const char *folder, PfsDatabaseKind kind, uint64_t budget, GError **error);
void pfs_database_free(PfsDatabase *self);

/* An own database makes its files when it is created, and again only when asked. So the writes that follow an
 * unmount add nothing to a folder that a script is already removing. */
void pfs_database_make_files(PfsDatabase *self);

/* Whether the files are gone, and could be made again. */
bool pfs_database_was_deleted(const PfsDatabase *self);

/* Borrowed. */
int pfs_database_folder(const PfsDatabase *self);

/* NULL if the page is missing or cannot be read. *stale says that the key is due for a touch.
 * Locking the file costs more than reading a page, so it stays locked against other processes' writes until
 * pfs_database_end_reading(), which must follow soon. */
GBytes *pfs_database_get(PfsDatabase *self, PfsKey key, uint64_t number, bool *stale);
void pfs_database_end_reading(PfsDatabase *self);

typedef struct {
    PfsKey key;
    GPtrArray *pages; /* of GBytes, to replace the key's; NULL only marks the key as used */
} PfsDatabaseChange;

bool pfs_database_fits(const PfsDatabase *self, uint64_t size);

/* Makes all of the changes or none. */
PFS_CHECKED bool pfs_database_change(PfsDatabase *self, const PfsDatabaseChange *changes, size_t count,
                                     GError **error);

PFS_CHECKED bool pfs_database_measure(PfsDatabase *self, uint64_t *keys, uint64_t *bytes, GError **error);
PFS_CHECKED bool pfs_database_clear(PfsDatabase *self, GError **error);
