/* The file system calls from which changes to users' files are built, such as a rename that never overwrites.
 * Each works within open folders, and follows no symbolic link. */
#pragma once
#include "cache/origin/entries.h"
#include "cache/origin/files.h"
#include "decode/base/source.h"

/* A descriptor that can be listed and synced, or -1. */
int pfs_disk_open_folder(int parent, const char *name, GError **error);

/* The same for an absolute path, which must lead through no link. */
int pfs_disk_open_path(const char *path, GError **error);

/* Whether the descriptor is on a file system that is mounted read-only. */
bool pfs_disk_is_read_only(int fd);

/* For reading. */
int pfs_disk_open_file(int folder, const char *name, GError **error);

/* Creates a file for writing that only its owner can open. Fails if the name is taken. */
int pfs_disk_create(int folder, const char *name, GError **error);

[[nodiscard]] bool pfs_disk_write(int fd, const void *data, size_t size, uint64_t offset, GError **error);
/* The first `size` bytes of a file. It borrows the descriptor, and fails with ESTALE if the file has shrunk.
 */
PfsSource *pfs_disk_source(int fd, uint64_t size);

[[nodiscard]] bool pfs_disk_sync(int fd, GError **error);

/* Makes a private folder and opens it. Fails if the name is taken. */
int pfs_disk_make_folder(int parent, const char *name, GError **error);

/* Like pfs_stamp_at(), but if nothing is there it succeeds with a mode of 0. */
[[nodiscard]] bool pfs_disk_probe(int folder, const char *name, PfsStamp *stamp, GError **error);

/* As pfs_disk_entries() does, but in the order of their names. */
GPtrArray *pfs_disk_list(int folder, GError **error);

/* Succeeds too if the folder is not empty, or not there. */
[[nodiscard]] bool pfs_disk_remove_if_empty(int parent, const char *name, GError **error);

/* For a folder of our own that is to be emptied. */
[[nodiscard]] bool pfs_disk_make_writable(int parent, const char *name, const PfsStamp *stamp,
                                          GError **error);

/* Deletes a folder of our own with all that is in it. Succeeds too if it is not there. */
[[nodiscard]] bool pfs_disk_remove_tree(int parent, const char *name, GError **error);

/* Succeeds too if there is no such file. */
[[nodiscard]] bool pfs_disk_unlink(int folder, const char *name, GError **error);

/* Renames without ever overwriting. Fails with EEXIST if the name is taken. */
[[nodiscard]] bool pfs_disk_move(int from, const char *name, int to, const char *new_name, GError **error);

/* The same, but if the name is taken it adds "~2", "~3" and so on. Returns the name used. */
char *pfs_disk_move_beside(int from, const char *name, int to, const char *wanted, GError **error);
