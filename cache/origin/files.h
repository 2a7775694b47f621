/* The files of a source tree, read through a bounded pool of descriptors.
 * Paths are relative to the root, which is "", and no link in them is followed. */
#pragma once

#include "cache/origin/entries.h"
#include "cache/origin/stamp.h"
#include "decode/base/source.h"

typedef struct PfsFiles PfsFiles;

/* Where the link at a path leads: a path without links, which may be absolute, or NULL. The caller frees it.
 */
typedef char *(*PfsFollower)(void *data, const char *path);

/* Takes over the descriptor. Call it before starting threads. */
PfsFiles *pfs_files_new(int root, PfsFollower follower, void *data);
void pfs_files_free(PfsFiles *self);

/* The caller closes the result. */
int pfs_files_open(PfsFiles *self, const char *path, int flags, GError **error);

/* As pfs_disk_entries() does. The path is relative to `folder`, or for -1 to the root. */
GPtrArray *pfs_files_list(PfsFiles *self, int folder, const char *path, GError **error);

/* An O_PATH descriptor of whatever is there, or with `follow` of what a link there leads to. */
int pfs_files_open_place(PfsFiles *self, const char *path, bool follow, GError **error);

/* Whether opening failed because the path leads nowhere, or through a link. */
bool pfs_fault_means_gone(const GError *fault);

/* With `follow`, stamps what a link leads to, wherever that is. */
PFS_CHECKED bool pfs_files_stamp(PfsFiles *self, const char *path, bool follow, PfsStamp *stamp,
                                 GError **error);

/* Closes descriptors not used for some seconds, which may be keeping deleted files on disk. */
void pfs_files_close_idle(PfsFiles *self);

/* Like pread(), but *count falls short only at the end of the file. */
PFS_CHECKED bool pfs_read_fully(int fd, void *buffer, size_t length, uint64_t offset, size_t *count,
                                GError **error);

/* One file. As a source it has the stamp's size, and fails with ESTALE if the file is gone or shorter. */
typedef struct {
    PfsSource source;
    PfsStamp stamp;
    PfsFiles *files;
    bool follow;

    /* Guarded by the pool's lock. */
    char *path;
    int fd;
    unsigned users;
    gint64 used;
    GList idle_link;
} PfsFile;

PfsFile *pfs_file_new(PfsFiles *files, const char *path, bool follow, const PfsStamp *stamp);
void pfs_file_unref(PfsFile *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsFile, pfs_file_unref)

/* The caller frees it. */
char *pfs_file_path(PfsFile *self);
void pfs_file_set_path(PfsFile *self, const char *path);

/* Lends a descriptor for reading, also after a rename within the file's folder. Returns -1 on failure. */
int pfs_file_borrow(PfsFile *self, GError **error);
void pfs_file_return(PfsFile *self);

/* The file's stamp now, wherever it has moved. */
PFS_CHECKED bool pfs_file_restamp(PfsFile *self, PfsStamp *stamp, GError **error);

/* Whether its path still leads to the version that was stamped. */
bool pfs_file_is_current(PfsFile *self);

/* True only on evidence that a process has the file open for writing. There is none on a remote file system,
 * nor for a file of another user unless we are root. */
bool pfs_file_is_being_written(PfsFile *self);

/* Reads what the file holds now. *count falls short only at its end. */
PFS_CHECKED bool pfs_file_read_live(PfsFile *self, void *buffer, size_t length, uint64_t offset,
                                    size_t *count, GError **error);

/* Fails with ESTALE if the file has changed since it was stamped. */
PFS_CHECKED bool pfs_file_check(PfsFile *self, GError **error);
