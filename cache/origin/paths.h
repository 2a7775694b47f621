/* Opens, lists and examines the paths of a source tree.
 * Paths are relative to the root, which is "", and no link in them is followed. */
#pragma once
#include "cache/origin/entries.h"
#include "cache/origin/open_files.h"
#include "cache/origin/stamp.h"
#include "cache/work/counters.h"

typedef struct PfsFiles PfsFiles;

/* Where the link at a path leads: a path without links, which may be absolute, or nullptr. The caller frees
 * it.
 */
typedef char *(*PfsFollower)(void *data, const char *path);

/* Takes over the descriptor. Call it before starting threads. The scheduler closes remote files. */
PfsFiles *pfs_files_new(int root, PfsScheduler *scheduler, PfsCounters *counters, PfsFollower follower,
                        void *data);
void pfs_files_free(PfsFiles *self);

/* An O_PATH descriptor of the root. Borrowed. */
int pfs_files_root(PfsFiles *self);

PfsOpenFiles *pfs_files_pool(PfsFiles *self);
PfsCounters *pfs_files_counters(PfsFiles *self);

/* The caller closes the result. It waits for the holder of a lease to give way, even with O_NONBLOCK. */
int pfs_files_open(PfsFiles *self, const char *path, int flags, GError **error);

/* The same, but it follows a link at the path's end. */
int pfs_files_open_target(PfsFiles *self, const char *path, int flags, GError **error);

/* As pfs_disk_entries() does. The path is relative to `folder`, or for -1 to the root. */
GPtrArray *pfs_files_list(PfsFiles *self, int folder, const char *path, GError **error);

/* An O_PATH descriptor of whatever is there, or with `follow` of what a link there leads to. */
int pfs_files_open_place(PfsFiles *self, const char *path, bool follow, GError **error);

/* Whether opening failed because the path leads nowhere, or through a link. */
bool pfs_fault_means_gone(const GError *fault);

/* With `follow`, stamps what a link leads to, wherever that is. */
[[nodiscard]] bool pfs_files_stamp(PfsFiles *self, const char *path, bool follow, PfsStamp *stamp,
                                   GError **error);

/* Closes descriptors not used for some seconds, which may be keeping deleted files on disk. */
void pfs_files_close_idle(PfsFiles *self);
