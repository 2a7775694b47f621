/* Reads the *map* of a sparse tar member, which says where the member has data between its holes. It knows
 * the forms that GNU tar and star write. */
#pragma once
#include "decode/container/tar/input.h"

typedef struct {
    GArray *extents;  /* of PfsExtent; none is empty */
    uint64_t entries; /* as the map counts them, with the empty ones */
    uint64_t end;     /* of the last entry */
    uint64_t stored;  /* the sum of their lengths */
} PfsTarMap;

void pfs_tar_map_reset(PfsTarMap *self);

/* Both numbers must be below 2^63. Entries that do not ascend are damage. */
[[nodiscard]] bool pfs_tar_map_add(PfsTarMap *self, const PfsTarInput *input, uint64_t offset,
                                   uint64_t length, GError **error);

/* Reads the map of a header of type S and of the records after it, and sets *size to the size with holes. */
[[nodiscard]] bool pfs_tar_map_read_records(PfsTarMap *self, PfsTarInput *input, const uint8_t *header,
                                            bool star, uint64_t *size, GError **error);

/* Reads the value of GNU.sparse.map, with the newline that comes before `end`. */
[[nodiscard]] bool pfs_tar_map_read_list(PfsTarMap *self, PfsTarInput *input, uint64_t end, GError **error);

/* Reads the map of version 1.0, which fills the first records of the data that stops at `end`. */
[[nodiscard]] bool pfs_tar_map_read_lines(PfsTarMap *self, PfsTarInput *input, uint64_t end, GError **error);
