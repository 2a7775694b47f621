/* The layout of a catalog: an archive's tree as users see it. It is stored in the archive's index, and is
 * read a part at a time, without loading it all.
 *
 *     header | records | children | slots | heap
 *
 * Each member has a record, whose number is the member's id. The root's is 0. `children` lists ids folder by
 * folder, in archive order. `slots` is a hash table of ids, by folder and shown name, with linear probing and
 * 0 for empty. `heap` holds the names and whatever else varies in length. A change here needs a new
 * PFS_INDEX_VERSION. */
#pragma once
#include <stdint.h>
#include <xxhash.h>

typedef struct {
    uint64_t seed;
    uint64_t packed_size; /* of the members that need decoding, together */
    uint32_t packed_count;
    uint32_t record_count;
    uint32_t child_count;
    uint32_t slot_count;
} PfsCatalogHeader;

enum {
    PFS_RECORD_SPARSE = 1,   /* the detail is an array of PfsExtent */
    PFS_RECORD_ENCODED = 2,  /* the detail is a format's name, a NUL and its parameters */
    PFS_RECORD_REJECTED = 4, /* the detail is a PfsVerdictKind in one byte, and the reason */
    PFS_RECORD_DECODED = 8,  /* its suffixes are decoded; for a link, its target's */
    PFS_RECORD_IMPLIED = 16, /* a folder without a member of its own */
    PFS_RECORD_GONE = 32,    /* replaced or hidden, though a hard link may still use its data */
    /* Only the options by_content and owners give these two, so they change no index of the other mounts. */
    PFS_RECORD_GUESSED = 64, /* its name says nothing, but its leading bytes may ask for decoding */
    PFS_RECORD_OWNED = 128,  /* a PfsCatalogOwner and a NUL lie just before its source name */
    PFS_RECORD_PACKED = PFS_RECORD_ENCODED | PFS_RECORD_DECODED | PFS_RECORD_GUESSED,
};

typedef struct {
    uint32_t uid, gid;
    uint32_t xattrs, xattrs_size; /* in the heap, as decode/container/xattrs.h lays them out */
} PfsCatalogOwner;

/* A link's detail is its text. */
typedef struct {
    uint64_t offset; /* for a folder, where its children start */
    uint64_t size;   /* for a folder, how many it has */
    int64_t mtime;
    uint32_t mtime_nanoseconds;
    uint32_t parent;
    uint32_t position; /* among its parent's children */
    uint32_t original; /* the record that a hard link shares; else its own id */
    uint32_t links;
    uint32_t name, source_name; /* in the heap, ended by NUL */
    uint32_t detail, detail_size;
    uint16_t mode;
    uint8_t type; /* PfsMemberType */
    uint8_t flags;
} PfsRecord;

static inline uint32_t
pfs_catalog_hash(uint64_t seed, uint32_t parent, const char *name, size_t length)
{
    return (uint32_t)XXH3_64bits_withSeed(name, length, seed + parent);
}

/* Scales a hash to a slot without a division. */
static inline uint32_t
pfs_catalog_slot(uint32_t hash, uint32_t slot_count)
{
    return (uint32_t)((uint64_t)hash * slot_count >> 32);
}
