/* What the reader of an archive format (a *container*) reports about each member, exactly as it is stored.
 * The names to show are chosen later, in fs/archive. */
#pragma once
#include <time.h>

#include "decode/base/source.h"

typedef struct PfsFormat PfsFormat;

typedef enum {
    PFS_MEMBER_FILE,
    PFS_MEMBER_FOLDER,
    PFS_MEMBER_SYMLINK,
    PFS_MEMBER_HARD_LINK,
    PFS_MEMBER_OTHER, /* a device, FIFO or socket */
} PfsMemberType;

/* A part of a sparse member that holds data. Extents ascend, and are stored one after another. */
typedef struct {
    uint64_t offset;
    uint64_t length;
} PfsExtent;

typedef struct {
    bool known;
    uint32_t uid, gid;
} PfsOwner;

/* Numbers that no user or group can have leave the owner unknown. */
static inline PfsOwner
pfs_owner(uint64_t uid, uint64_t gid)
{
    return (PfsOwner){uid < UINT32_MAX && gid < UINT32_MAX, (uint32_t)uid, (uint32_t)gid};
}

typedef struct {
    const char *path;
    const char *target; /* of a link */
    bool utf8;          /* the archive says that both are UTF-8, so `name_charset` does not apply */
    /* The character set that the format gives names that are not UTF-8, or nullptr if they are just bytes. */
    const char *default_charset;
    PfsMemberType type;
    unsigned mode; /* permission bits */
    struct timespec mtime;
    PfsOwner owner;
    GBytes *xattrs; /* as decode/container/xattrs.h lays them out, or nullptr */
    bool is_plain;  /* PfsMemberSink.looks_packed has seen its leading bytes, and said no */

    /* Where a file lies in the container's content: its decoded stream if it has one, else its input. */
    uint64_t offset;
    uint64_t size;

    /* Set for a sparse member, whose `size` includes the holes. */
    const PfsExtent *extents;
    size_t extent_count;

    /* Set if the bytes at `offset` need a decoder of their own, which is given `parameters`. */
    const PfsFormat *encoding;
    const void *parameters;
    size_t parameters_size;

    /* Set if this member alone is damaged or unreadable. `size` then counts the bytes that precede the
     * damage. */
    const GError *damage;
} PfsMember;

/* Receives the members in archive order, from one thread at a time. Failure ends the scan. */
typedef struct PfsMemberSink PfsMemberSink;
struct PfsMemberSink {
    bool (*add)(PfsMemberSink *self, const PfsMember *member, GError **error);
    /* May be nullptr. A container that passes over a file's leading bytes anyway shows them to this. */
    bool (*looks_packed)(const uint8_t *head, size_t size);
    bool wants_owners; /* without it, a container may leave out owners and xattrs */
};

/* A copy that owns all that it points to. */
PfsMember *pfs_member_copy(const PfsMember *member);
void pfs_member_free(PfsMember *copy);
