/* Reads a pax extended header: the KEY=VALUE records in which a tar gives what does not fit in an ordinary
 * header, such as a long path. It may have any size, because records that are of no use are skipped
 * unread. */
#pragma once
#include "decode/container/tar/ownership.h"
#include "decode/container/tar/sparse.h"

typedef enum {
    /* These have text. */
    PFS_PAX_PATH,
    PFS_PAX_TARGET,
    PFS_PAX_SPARSE_PATH,
    PFS_PAX_MTIME,
    PFS_PAX_VOLUME_LABEL,
    PFS_PAX_VOLUME_PATH,
    PFS_PAX_TEXTS,
    /* These have a number. */
    PFS_PAX_SIZE = PFS_PAX_TEXTS,
    PFS_PAX_SPARSE_SIZE,
    PFS_PAX_SPARSE_VERSION,
    PFS_PAX_SPARSE_COUNT,
    PFS_PAX_SPARSE_OFFSET,
    PFS_PAX_SPARSE_LENGTH,
    PFS_PAX_STAR_SIZE,
    PFS_PAX_NUMBERS,
    /* This one fills the map. */
    PFS_PAX_SPARSE_MAP = PFS_PAX_NUMBERS,
} PfsPaxKey;

typedef struct {
    unsigned present; /* a bit for each key that has a value */
    GString *texts[PFS_PAX_TEXTS];
    uint64_t numbers[PFS_PAX_NUMBERS];
    PfsTarMap map;
    PfsTarOwnership *ownership; /* borrowed; if it is nullptr, the records about owners are passed over */
} PfsPax;

void pfs_pax_init(PfsPax *self);
void pfs_pax_clear(PfsPax *self);

/* Forgets every value. */
void pfs_pax_reset(PfsPax *self);

/* Replaces the values with those of the records from where the input stands to `end`. */
[[nodiscard]] bool pfs_pax_read(PfsPax *self, PfsTarInput *input, uint64_t end, GError **error);

static inline bool
pfs_pax_has(const PfsPax *self, PfsPaxKey key)
{
    return (self->present >> key & 1) != 0;
}

static inline const char *
pfs_pax_text(const PfsPax *self, PfsPaxKey key, const char *otherwise)
{
    return pfs_pax_has(self, key) ? self->texts[key]->str : otherwise;
}

static inline uint64_t
pfs_pax_number(const PfsPax *self, PfsPaxKey key, uint64_t otherwise)
{
    return pfs_pax_has(self, key) ? self->numbers[key] : otherwise;
}

/* Whether any of GNU's records for sparse files is there. */
bool pfs_pax_is_sparse(const PfsPax *self);

struct timespec pfs_pax_mtime(const PfsPax *self, time_t otherwise);
