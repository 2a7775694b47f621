/* Reads one source file, and notices when it has been changed, renamed or replaced. It borrows a descriptor
 * from a pool (open_files.h) for each use, so a mount can know more files than it may keep open. */
#pragma once
#include <pthread.h>

#include "cache/origin/paths.h"
#include "decode/base/source.h"

/* As a PfsSource it has the stamp's size, and a read fails with ESTALE if the file is gone or shorter. */
typedef struct {
    PfsSource source;
    PfsStamp stamp;
    PfsFiles *files;
    bool follow;
    PfsOpenSlot slot;
    pthread_mutex_t opening; /* held while the file is opened, so that two readers cause one request */

    pthread_mutex_t lock; /* guards the rest, and is never held across a system call */
    char *path;
    struct timespec harmless_ctime; /* the latest that came with no change to the content */
    /* These serve where inode numbers do not name files. */
    PfsStamp *latest;    /* what the path last showed, or nullptr for `stamp` */
    bool unsettled;      /* it could have changed again since and kept that stamp */
    uint64_t generation; /* a descriptor of an earlier one may hold a file that has been replaced */
} PfsFile;

PfsFile *pfs_file_new(PfsFiles *files, const char *path, bool follow, const PfsStamp *stamp);
void pfs_file_unref(PfsFile *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsFile, pfs_file_unref)

/* The caller frees it. */
char *pfs_file_path(PfsFile *self);
void pfs_file_set_path(PfsFile *self, const char *path);

/* Whether a stamp of the file's path shows this file, perhaps in a new version. Where inode numbers do not
 * name files, a new number counts only along with another change, and a replacement that keeps the number
 * counts as a new version. If it returns true, later reads give that version or a newer one. */
bool pfs_file_recognise(PfsFile *self, const PfsStamp *stamp);

/* SEEK_DATA or SEEK_HOLE, in what the file holds now. */
[[nodiscard]] bool pfs_file_seek(PfsFile *self, int whence, uint64_t *offset, GError **error);

/* The file's stamp now, wherever it has moved. */
[[nodiscard]] bool pfs_file_restamp(PfsFile *self, PfsStamp *stamp, GError **error);

/* Whether its path still leads to the version that was stamped. */
bool pfs_file_is_current(PfsFile *self);

/* True only on evidence that a process has the file open for writing. There is none on a remote file system,
 * nor for a file of another user unless we are root. */
bool pfs_file_is_being_written(PfsFile *self);

/* Reads what the file holds now. *count falls short only at its end. */
[[nodiscard]] bool pfs_file_read_live(PfsFile *self, void *buffer, size_t length, uint64_t offset,
                                      size_t *count, GError **error);

/* Fails with ESTALE if the file has changed since it was stamped. */
[[nodiscard]] bool pfs_file_check(PfsFile *self, GError **error);

/* The same, but if nothing except its ctime has changed, as by chmod, a rename or a hard link, `is_same`
 * decides. It is not asked again about a ctime that it has accepted. */
[[nodiscard]] bool pfs_file_check_content(PfsFile *self, bool (*is_same)(void *data), void *data,
                                          GError **error);
