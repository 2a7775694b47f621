/* One block of a RAR 4 or RAR 5 archive, with the CRC of its header verified. */
#pragma once
#include "decode/container/unpack.h"

typedef struct {
    uint64_t header_end;
    uint64_t data_size;
    bool is_main;
    bool is_file;
    bool is_last;
    bool is_volume;
    bool begins_loose_members; /* the main block of an archive that is not solid */
    bool hides_headers;
    PfsEntryFacts facts; /* of a file */
    uint64_t target_at;  /* where the path lies of the file that it is a copy of, or 0 */
    uint64_t target_size;
} PfsRarBlock;

/* Reads the block at which the input stands, and moves past its data. */
PFS_CHECKED bool pfs_rar_block_pass(PfsRarBlock *self, PfsInput *input, unsigned version, GError **error);

/* Reports an invalid header, and returns false. */
PFS_CHECKED bool pfs_rar_invalid(uint64_t offset, GError **error);
