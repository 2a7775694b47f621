/* What a file or folder has besides its content: owner, mode, times and xattrs, its ACLs among them. */
#pragma once
#include "cache/origin/stamp.h"

typedef struct {
    PfsStamp stamp;
    struct timespec atime;
    GHashTable *xattrs; /* from names to GBytes */
} PfsAttributes;

[[nodiscard]] bool pfs_attributes_read(PfsAttributes *self, int fd, GError **error);
PfsAttributes pfs_attributes_copy(const PfsAttributes *self);
void pfs_attributes_clear(PfsAttributes *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PfsAttributes, pfs_attributes_clear)

/* Whether the two let the same users do the same things. */
bool pfs_attributes_same_access(const PfsAttributes *a, const PfsAttributes *b);

/* Keeps the xattrs that the other has too, and takes the later times. */
void pfs_attributes_combine(PfsAttributes *self, const PfsAttributes *other);

/* Gives them to a file that only we can reach, and drops any ACL that it has inherited. */
[[nodiscard]] bool pfs_attributes_apply(const PfsAttributes *self, int fd, GError **error);
