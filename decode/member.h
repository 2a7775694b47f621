/* What a container reports about each of its members, exactly as stored. Naming is the view's job. */
#pragma once
#include <time.h>

#include "decode/source.h"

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
    const char *path;
    const char *target; /* of a link */
    bool utf8;          /* the archive says that both are UTF-8, so `name_charset` does not apply */
    PfsMemberType type;
    unsigned mode; /* permission bits */
    struct timespec mtime;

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

    /* Set if this member alone is bad. `size` then counts the bytes that precede the damage. */
    const GError *damage;
} PfsMember;

/* Receives the members in archive order, from one thread at a time. Failure ends the scan. */
typedef struct PfsMemberSink PfsMemberSink;
struct PfsMemberSink {
    bool (*add)(PfsMemberSink *self, const PfsMember *member, GError **error);
};

struct archive_entry;

/* Call before libarchive handles a name. If it cannot convert one while errno still holds ENOMEM from
 * anything earlier, it ends the process. */
static inline void
pfs_forget_errno(void)
{
    errno = 0;
}

/* Fills in the names, type, mode, time and size. The strings still belong to entry. */
void pfs_member_from_entry(PfsMember *self, struct archive_entry *entry);
