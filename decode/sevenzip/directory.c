#include "decode/sevenzip/directory.h"

#include <stdckdint.h>

enum {
    TAG_END,
    TAG_ARCHIVE_PROPERTIES = 2,
    TAG_ADDITIONAL_STREAMS,
    TAG_MAIN_STREAMS,
    TAG_ENTRIES,
    TAG_PACKED_STREAMS,
    TAG_BLOCKS,
    TAG_MEMBERS,
    TAG_SIZES,
    TAG_CRCS,
    TAG_CODERS,
    TAG_CODER_SIZES,
    TAG_MEMBER_COUNTS,
};

/* Passes over whatever a later version may add to a section, and over the section's end. */
static bool
end_section(Pfs7zCursor *cursor)
{
    while (pfs_7z_number(cursor) != TAG_END)
        pfs_7z_take(cursor, pfs_7z_number(cursor));
    return !cursor->overrun;
}

static bool
parse_packed_streams(Pfs7zDirectory *self, Pfs7zCursor *cursor)
{
    uint64_t offset = pfs_7z_number(cursor);
    uint64_t count = pfs_7z_number(cursor);
    if (count > cursor->left || ckd_add(&self->packed_offset, self->packed_offset, offset))
        return false;
    if (pfs_7z_accept(cursor, TAG_SIZES))
        self->packed_sizes = pfs_7z_take_numbers(cursor, count);
    if (pfs_7z_accept(cursor, TAG_CRCS))
        pfs_7z_take_crcs(cursor, count);
    return end_section(cursor);
}

static bool
parse_blocks(Pfs7zDirectory *self, Pfs7zCursor *cursor, GError **error)
{
    if (!pfs_7z_accept(cursor, TAG_CODERS))
        return pfs_7z_invalid(error, "list of blocks");
    self->blocks_left = pfs_7z_number(cursor);
    if (pfs_7z_fixed(cursor, 1) != 0)
        return pfs_7z_unsupported(error, "a list of blocks outside its directory");
    self->coders = *cursor;
    uint64_t coder_count = 0;
    for (uint64_t i = 0; i < self->blocks_left; i++) {
        Pfs7zBlock block;
        if (!pfs_7z_read_coders(cursor, &block, error))
            return false;
        coder_count += block.coder_count;
    }
    if (pfs_7z_accept(cursor, TAG_CODER_SIZES))
        self->coder_sizes = pfs_7z_take_numbers(cursor, coder_count);
    if (pfs_7z_accept(cursor, TAG_CRCS))
        self->block_crcs = pfs_7z_take_crcs(cursor, self->blocks_left);
    return end_section(cursor) || pfs_7z_invalid(error, "list of blocks");
}

/* The last member of a block has no size listed, and an only member may have the block's CRC. */
static bool
parse_members(Pfs7zDirectory *self, Pfs7zCursor *cursor)
{
    if (pfs_7z_accept(cursor, TAG_MEMBER_COUNTS))
        self->member_counts = pfs_7z_take_numbers(cursor, self->blocks_left);
    uint64_t sizes = 0;
    uint64_t crcs = 0;
    Pfs7zBlock block;
    for (Pfs7zDirectory walk = *self; pfs_7z_next_block(&walk, &block);) {
        if (block.member_count > cursor->left + 1)
            return false;
        sizes += MAX(block.member_count, 1) - 1;
        crcs += walk.shares_crc ? 0 : block.member_count;
    }
    if (pfs_7z_accept(cursor, TAG_SIZES))
        self->member_sizes = pfs_7z_take_numbers(cursor, sizes);
    if (pfs_7z_accept(cursor, TAG_CRCS))
        self->member_crcs = pfs_7z_take_crcs(cursor, crcs);
    return end_section(cursor);
}

static bool
parse_streams(Pfs7zDirectory *self, Pfs7zCursor *cursor, GError **error)
{
    if (pfs_7z_accept(cursor, TAG_PACKED_STREAMS) && !parse_packed_streams(self, cursor))
        return pfs_7z_invalid(error, "list of packed streams");
    if (pfs_7z_accept(cursor, TAG_BLOCKS) && !parse_blocks(self, cursor, error))
        return false;
    if (pfs_7z_accept(cursor, TAG_MEMBERS) && !parse_members(self, cursor))
        return pfs_7z_invalid(error, "list of members");
    return pfs_7z_accept(cursor, TAG_END) || pfs_7z_invalid(error, "list of streams");
}

/* Walks all lists once, so that no later walk can fail. */
static bool
lists_agree(Pfs7zDirectory walk, bool with_entries)
{
    Pfs7zBlock block;
    Pfs7zEntry entry;
    while (pfs_7z_next_block(&walk, &block)) {
        while (with_entries && walk.members_left > 0) {
            if (!pfs_7z_next_entry(&walk, &entry))
                return false;
        }
    }
    while (pfs_7z_next_entry(&walk, &entry))
        continue;
    return walk.blocks_left == 0 && walk.entries.left == 0 && !walk.member_sizes.overrun;
}

bool
pfs_7z_directory_parse(Pfs7zDirectory *self, Pfs7zCursor bytes, uint64_t base, bool with_entries,
                       GError **error)
{
    *self = (Pfs7zDirectory){.packed_offset = base};
    if (pfs_7z_accept(&bytes, PFS_7Z_PACKED_DIRECTORY))
        return parse_streams(self, &bytes, error) && ((self->blocks_left == 1 && lists_agree(*self, false)) ||
                                                      pfs_7z_invalid(error, "packed form"));
    if (!pfs_7z_accept(&bytes, PFS_7Z_PLAIN_DIRECTORY) ||
        (pfs_7z_accept(&bytes, TAG_ARCHIVE_PROPERTIES) && !end_section(&bytes)) || bytes.left == 0)
        return pfs_7z_invalid(error, "start");
    if (pfs_7z_accept(&bytes, TAG_ADDITIONAL_STREAMS))
        return pfs_7z_unsupported(error, "additional streams");
    if (pfs_7z_accept(&bytes, TAG_MAIN_STREAMS) && !parse_streams(self, &bytes, error))
        return false;
    if (with_entries && pfs_7z_accept(&bytes, TAG_ENTRIES) &&
        !pfs_7z_entries_parse(&self->entries, &bytes, error))
        return false;
    if (with_entries && !pfs_7z_accept(&bytes, TAG_END))
        return pfs_7z_invalid(error, "end");
    return lists_agree(*self, with_entries) || pfs_7z_invalid(error, "count or size");
}

bool
pfs_7z_next_block(Pfs7zDirectory *self, Pfs7zBlock *block)
{
    if (self->blocks_left == 0 || !pfs_7z_read_coders(&self->coders, block, nullptr))
        return false;
    for (unsigned i = 0; i < block->coder_count; i++)
        block->coders[i].size = pfs_7z_number(&self->coder_sizes);
    block->bounds[0] = self->packed_offset;
    for (unsigned i = 0; i < block->packed_count; i++) {
        if (ckd_add(&self->packed_offset, self->packed_offset, pfs_7z_number(&self->packed_sizes)))
            return false;
        block->bounds[i + 1] = self->packed_offset;
    }
    if (self->coder_sizes.overrun || self->packed_sizes.overrun)
        return false;
    uint64_t crc;
    block->has_crc = pfs_7z_next_value(&self->block_crcs, sizeof block->crc, &crc);
    block->crc = self->crc = crc;
    block->member_count = self->member_counts.left > 0 ? pfs_7z_number(&self->member_counts) : 1;
    self->blocks_left--;
    self->members_left = block->member_count;
    self->bytes_left = pfs_7z_block_size(block);
    self->shares_crc = block->has_crc && block->member_count == 1;
    return true;
}

bool
pfs_7z_next_entry(Pfs7zDirectory *self, Pfs7zEntry *entry)
{
    if (!pfs_7z_entries_next(&self->entries, entry))
        return false;
    if (!entry->has_data)
        return true;
    entry->size = self->members_left > 1 ? pfs_7z_number(&self->member_sizes) : self->bytes_left;
    self->member_sizes.overrun |= self->members_left == 0 || entry->size > self->bytes_left;
    if (self->member_sizes.overrun)
        return false;
    self->members_left--;
    self->bytes_left -= entry->size;
    uint64_t crc = self->crc;
    entry->has_crc = self->shares_crc || pfs_7z_next_value(&self->member_crcs, sizeof entry->crc, &crc);
    entry->crc = crc;
    return true;
}
