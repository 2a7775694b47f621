/* A key is a 128-bit hash of all that determines a thing, such as a file's stamp and the options. Nodes and
 * stored indexes are found by their keys. */
#pragma once
#include <stdint.h>
#include <string.h>
#include <xxhash.h>

typedef struct {
    uint64_t low, high;
} PfsKey;

static inline PfsKey
pfs_key_add(PfsKey key, const void *data, size_t size)
{
    XXH128_hash_t part = XXH3_128bits_withSeed(data, size, key.low);
    uint64_t both[] = {key.low, key.high, part.low64, part.high64};
    XXH128_hash_t hash = XXH3_128bits(both, sizeof both);
    return (PfsKey){hash.low64, hash.high64};
}

/* nullptr differs from every string. */
static inline PfsKey
pfs_key_add_text(PfsKey key, const char *text)
{
    return pfs_key_add(key, text, text != nullptr ? strlen(text) + 1 : 0);
}

#define pfs_key_add_numbers(key, ...)                                                                        \
    pfs_key_add(key, (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}))

static inline bool
pfs_key_same(PfsKey a, PfsKey b)
{
    return a.low == b.low && a.high == b.high;
}

/* For GHashTable. */
static inline unsigned
pfs_key_hash(const void *key)
{
    return (unsigned)(((const PfsKey *)key)->low * 0x9e3779b1 + ((const PfsKey *)key)->high);
}

static inline int
pfs_key_equal(const void *a, const void *b)
{
    return pfs_key_same(*(const PfsKey *)a, *(const PfsKey *)b);
}
