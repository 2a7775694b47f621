/* A PfsSource reads bytes at any offset. Source files, streams, members and indexes all implement it, so each
 * can be read from any other. */
#pragma once
#include <stdint.h>

#include "decode/base/refs.h"
#include "decode/base/verdict.h"

typedef struct PfsSource PfsSource;

typedef struct {
    /* Same contract as pfs_source_read(). The range is not empty and lies within the source. */
    bool (*read)(PfsSource *self, void *buffer, size_t length, uint64_t offset, GError **error);
    /* Runs once, after the last unref. Frees self. */
    void (*destroy)(PfsSource *self);
} PfsSourceOps;

/* Embed as the first member of each layer. */
struct PfsSource {
    const PfsSourceOps *ops;
    uint64_t size; /* fixed before the first read */
    PfsRefs refs;
};

void pfs_source_init(PfsSource *self, const PfsSourceOps *ops, uint64_t size);

/* Reads exactly `length` bytes. It fails only with a fault, never with damage; a range past the end
 * is PFS_BAD_INDEX, as only a wrong index can ask for one.
 *
 * Concurrent calls are safe and may block. A layer never calls the layer above. */
[[nodiscard]] bool pfs_source_read(PfsSource *self, void *buffer, size_t length, uint64_t offset,
                                   GError **error);

PfsSource *pfs_source_ref(PfsSource *self);
void pfs_source_unref(PfsSource *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsSource, pfs_source_unref)

/* Takes over the caller's reference to bytes. */
PfsSource *pfs_source_from_bytes(GBytes *bytes);

/* For a few bytes, as it takes only one allocation. */
PfsSource *pfs_source_new_copy(const void *data, size_t size);

/* Appends ranges of other sources into a new one. */
typedef struct PfsJoin PfsJoin;
PfsJoin *pfs_join_new(void);
/* Takes its own reference to source. A nullptr source stands for zeros. */
void pfs_join_add(PfsJoin *self, PfsSource *source, uint64_t offset, uint64_t length);
/* Takes over the caller's reference to bytes. */
void pfs_join_add_bytes(PfsJoin *self, GBytes *bytes);
/* Consumes self. */
PfsSource *pfs_join_finish(PfsJoin *self);

PfsSource *pfs_source_slice(PfsSource *whole, uint64_t offset, uint64_t length);

bool pfs_all_zeros(const void *data, size_t length);
