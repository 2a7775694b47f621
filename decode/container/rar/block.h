/* Reads one block of a RAR 4 or RAR 5 archive, and checks the CRC of its header. A block is a header and any
 * data after it. It begins the archive, holds a file or other data, or ends the archive. */
#pragma once
#include "decode/container/unpack.h"

/* One more byte tells the versions apart: 0 ends the magic of RAR 4, and 1 and 0 that of RAR 5. */
#define PFS_RAR_MAGIC "Rar!\x1a\x07"
constexpr int PFS_RAR_MAGIC_SIZE = 6;

typedef struct {
    uint64_t start;
    uint64_t header_end;
    uint64_t data_size;
    bool is_main;
    bool is_file;
    bool is_end;
    bool is_last; /* it is the end block, or the file ends with it */
    bool is_volume;
    bool began_earlier;        /* its data began in the volume before */
    bool goes_on;              /* its data, or after an end block the archive, goes on in the next volume */
    bool begins_loose_members; /* the main block of an archive that is not solid */
    bool hides_headers;
    bool is_unverified;  /* its CRC does not match, which some old kinds of block are allowed */
    PfsEntryFacts facts; /* of a file */
    uint64_t target_at;  /* where the path lies of the file that it is a copy of, or 0 */
    uint64_t target_size;
    uint64_t flags;

    /* Only RAR 5 has these. */
    uint64_t volume_number; /* from 0 */
    uint64_t extra_size;
    uint64_t fields_at; /* where the fields begin that only a file's header has */
} PfsRarBlock;

/* Reads the magic number and the main block, and sets *version to 4 or 5. */
[[nodiscard]] bool pfs_rar_begin(PfsInput *input, unsigned *version, PfsRarBlock *first, GError **error);

/* Reads the block at which the input stands, and moves past its data. */
[[nodiscard]] bool pfs_rar_block_pass(PfsRarBlock *self, PfsInput *input, unsigned version, GError **error);

/* Reports an invalid header, and returns false. */
[[nodiscard]] bool pfs_rar_invalid(uint64_t offset, GError **error);
