/* Reads the *directory* of a 7z, which describes its blocks (block.h) and members. It is stored as many
 * parallel lists. This keeps a position in each, and so takes no memory beyond the directory's own bytes. A
 * copy of a Pfs7zDirectory goes on independently of the original. */
#pragma once
#include "decode/sevenzip/block.h"
#include "decode/sevenzip/entry.h"

/* The first byte of a directory. A packed one describes a block that holds the true one. */
constexpr int PFS_7Z_PLAIN_DIRECTORY = 0x01;
constexpr int PFS_7Z_PACKED_DIRECTORY = 0x17;

typedef struct {
    uint64_t blocks_left;
    uint64_t packed_offset;
    Pfs7zCursor packed_sizes;
    Pfs7zCursor coders;
    Pfs7zCursor coder_sizes;
    Pfs7zColumn block_crcs;
    Pfs7zCursor member_counts; /* empty if each block has one member */
    Pfs7zCursor member_sizes;
    Pfs7zColumn member_crcs;
    Pfs7zEntries entries;

    /* What remains of the current block. */
    uint64_t members_left;
    uint64_t bytes_left;
    bool shares_crc; /* it has one member, and `crc` is that of both */
    uint32_t crc;
} Pfs7zDirectory;

/* Finds the lists in `bytes`, which must outlive self, and checks that they agree. Packed streams count from
 * `base`. Unless `with_entries`, it reads only the part that describes the blocks, which comes first. */
[[nodiscard]] bool pfs_7z_directory_parse(Pfs7zDirectory *self, Pfs7zCursor bytes, uint64_t base,
                                          bool with_entries, GError **error);

/* Both return false if there is no further one. Take all entries that hold a block's members before the next
 * block, or never take an entry. */
bool pfs_7z_next_block(Pfs7zDirectory *self, Pfs7zBlock *block);
bool pfs_7z_next_entry(Pfs7zDirectory *self, Pfs7zEntry *entry);
