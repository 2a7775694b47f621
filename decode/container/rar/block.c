#include "decode/container/rar/block.h"

#include <inttypes.h>

#include "decode/container/rar/numbers.h"
#include "decode/deflate/inflate.h"

#define WHAT "rar data"

bool
pfs_rar_invalid(uint64_t offset, GError **error)
{
    return pfs_judge(error, PFS_DAMAGE_FORMAT, "invalid rar header at byte %" PRIu64, offset);
}

static bool
wrong_crc(uint64_t offset, GError **error)
{
    return pfs_judge(error, PFS_DAMAGE_CHECKSUM, "the rar header at byte %" PRIu64 " has a wrong CRC",
                     offset);
}

/* The CRC leaves out a comment in the old style, and signatures have none that is right. */
static bool
crc_covers_rar4_header(unsigned type, unsigned flags)
{
    return type == RAR4_END || type == RAR4_SERVICE ||
           (type == RAR4_MAIN && (flags & RAR4_MAIN_HAS_COMMENT) == 0) ||
           (type == RAR4_FILE && (flags & RAR4_FILE_HAS_COMMENT) == 0);
}

static bool
read_rar4_block(PfsInput *input, PfsRarBlock *block, GError **error)
{
    if (!pfs_input_need(input, RAR4_HEADER_SIZE, WHAT, error))
        return false;
    size_t size = pfs_little_endian(input->next + 5, 2);
    if (!pfs_input_need(input, size, WHAT, error))
        return false;
    const uint8_t *header = input->next;
    unsigned type = header[2];
    unsigned flags = pfs_little_endian(header + RAR4_FLAGS_AT, 2);
    bool file = type == RAR4_FILE;
    bool like_file = file || type == RAR4_SERVICE;
    bool large = like_file && (flags & RAR4_IS_LARGE) != 0;
    bool has_data = like_file || (flags & RAR4_HAS_DATA) != 0;
    if (size < (like_file ? RAR4_HIGH_SIZE_AT + 4u * large : RAR4_HEADER_SIZE + 4u * has_data))
        return pfs_rar_invalid(input->offset, error);
    block->is_unverified = pfs_little_endian(header, 2) != (pfs_crc32(0, header + 2, size - 2) & 0xffff);
    if (block->is_unverified && crc_covers_rar4_header(type, flags))
        return wrong_crc(input->offset, error);

    block->header_end = input->offset + size;
    block->data_size = (has_data ? pfs_little_endian(header + RAR4_HEADER_SIZE, 4) : 0) |
                       (large ? pfs_little_endian(header + RAR4_HIGH_SIZE_AT, 4) << 32 : 0);
    block->is_main = type == RAR4_MAIN;
    block->is_file = file;
    block->is_end = type == RAR4_END;
    block->flags = flags;
    block->began_earlier = file && (flags & RAR4_BEGAN_EARLIER) != 0;
    block->goes_on = (flags & (like_file ? RAR4_GOES_ON : block->is_end ? RAR4_VOLUME_FOLLOWS : 0)) != 0;
    /* Old writers put no end block. */
    block->is_last =
        type == RAR4_END || (like_file && block->data_size == input->source->size - block->header_end);
    block->is_volume = type == RAR4_MAIN && (flags & RAR4_IS_VOLUME) != 0;
    block->begins_loose_members = type == RAR4_MAIN && (flags & RAR4_IS_SOLID) == 0;
    block->hides_headers = type == RAR4_MAIN && (flags & RAR4_HIDES_HEADERS) != 0;
    if (file)
        block->facts = (PfsEntryFacts){.encrypted = (flags & RAR4_IS_ENCRYPTED) != 0,
                                       .has_crc = true,
                                       .crc = pfs_little_endian(header + RAR4_CRC_AT, 4),
                                       .in_doubt = header[RAR4_METHOD_AT] != RAR4_STORED};
    return true;
}

static bool
read_number(PfsInput *input, uint64_t *value, GError **error)
{
    return pfs_input_varint(input, value, WHAT, error);
}

/* libarchive knows the other kinds of link, but shows a copy as an empty file. */
static bool
read_rar5_link(PfsInput *input, PfsRarBlock *block, GError **error)
{
    uint64_t kind, flags;
    if (!read_number(input, &kind, error) || !read_number(input, &flags, error) ||
        !read_number(input, &block->target_size, error))
        return false;
    block->target_at = kind == RAR5_FILE_COPY || kind == RAR5_HARD_LINK ? input->offset : 0;
    return true;
}

static bool
read_rar5_file(PfsInput *input, PfsRarBlock *block, uint64_t extra_size, GError **error)
{
    uint64_t flags, size, attributes, compression, kind;
    if (!read_number(input, &flags, error) || !read_number(input, &size, error) ||
        !read_number(input, &attributes, error) ||
        !pfs_input_pass(input, (flags & RAR5_HAS_TIME) != 0 ? 4 : 0, WHAT, error) ||
        !pfs_input_need(input, 4, WHAT, error))
        return false;
    block->facts =
        (PfsEntryFacts){.has_crc = (flags & RAR5_HAS_CRC) != 0, .crc = pfs_little_endian(input->next, 4)};
    pfs_input_skip(input, block->facts.has_crc ? 4 : 0);
    if (!read_number(input, &compression, error))
        return false;
    block->facts.in_doubt = (compression & RAR5_METHOD_MASK) != 0;
    for (uint64_t record = block->header_end - extra_size; record < block->header_end;) {
        pfs_input_seek(input, record);
        if (!read_number(input, &size, error))
            return false;
        record = input->offset + MIN(size, extra_size);
        if (!read_number(input, &kind, error) ||
            (kind == RAR5_LINK_RECORD && !read_rar5_link(input, block, error)))
            return false;
        block->facts.encrypted |= kind == RAR5_ENCRYPTION_RECORD;
    }
    return true;
}

/* Leaves the input where it was. */
static bool
check_rar5_crc(PfsInput *input, uint64_t start, uint64_t end, GError **error)
{
    uint64_t resume = input->offset;
    pfs_input_seek(input, start);
    if (!pfs_input_need(input, 4, WHAT, error))
        return false;
    uint32_t expected = pfs_little_endian(input->next, 4);
    uint32_t crc = 0;
    for (size_t count = 4; pfs_input_skip(input, count), input->offset < end;) {
        if (!pfs_input_fill(input, 1, error))
            return false;
        count = MIN(input->available, end - input->offset);
        crc = pfs_crc32(crc, input->next, count);
    }
    pfs_input_seek(input, resume);
    return crc == expected || wrong_crc(start, error);
}

static bool
read_rar5_block(PfsInput *input, PfsRarBlock *block, GError **error)
{
    uint64_t start = input->offset;
    uint64_t size, type, flags, extra_size = 0, archive_flags = 0, end_flags = 0;
    if (!pfs_input_pass(input, 4, WHAT, error) || !read_number(input, &size, error))
        return false;
    if (size > pfs_input_remaining(input))
        return pfs_input_truncated(input, WHAT, error);
    block->header_end = input->offset + size;
    if (!check_rar5_crc(input, start, block->header_end, error) || !read_number(input, &type, error) ||
        !read_number(input, &flags, error) ||
        ((flags & RAR5_HAS_EXTRA) != 0 && !read_number(input, &extra_size, error)) ||
        ((flags & RAR5_HAS_DATA) != 0 && !read_number(input, &block->data_size, error)) ||
        (type == RAR5_MAIN && !read_number(input, &archive_flags, error)) ||
        ((archive_flags & RAR5_HAS_VOLUME_NUMBER) != 0 &&
         !read_number(input, &block->volume_number, error)) ||
        (type == RAR5_END && input->offset < block->header_end && !read_number(input, &end_flags, error)))
        return false;
    if (input->offset > block->header_end || extra_size > size)
        return pfs_rar_invalid(start, error);
    block->is_main = type == RAR5_MAIN;
    block->is_file = type == RAR5_FILE;
    block->is_last = block->is_end = type == RAR5_END;
    block->flags = flags;
    block->extra_size = extra_size;
    block->fields_at = input->offset;
    block->began_earlier = (flags & RAR5_BEGAN_EARLIER) != 0;
    block->goes_on = (flags & RAR5_GOES_ON) != 0 || (end_flags & RAR5_VOLUME_FOLLOWS) != 0;
    block->is_volume = (archive_flags & RAR5_IS_VOLUME) != 0;
    block->begins_loose_members = type == RAR5_MAIN && (archive_flags & RAR5_IS_SOLID) == 0;
    block->hides_headers = type == RAR5_ENCRYPTION;
    return !block->is_file || read_rar5_file(input, block, extra_size, error);
}

bool
pfs_rar_block_pass(PfsRarBlock *self, PfsInput *input, unsigned version, GError **error)
{
    *self = (PfsRarBlock){.start = input->offset};
    if (!(version == 5 ? read_rar5_block : read_rar4_block)(input, self, error))
        return false;
    if (self->hides_headers)
        return pfs_judge(error, PFS_UNREADABLE_ENCRYPTED, "rar encryption cannot be read");
    pfs_input_seek(input, self->header_end);
    return pfs_input_pass(input, self->data_size, WHAT, error);
}

bool
pfs_rar_begin(PfsInput *input, unsigned *version, PfsRarBlock *first, GError **error)
{
    if (!pfs_input_fill(input, 4, error))
        return false;
    if (pfs_starts_with(input->next, input->available, "RE~^", 4))
        return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED, "the format of RAR 1.4 cannot be read");
    if (!pfs_input_expect(input, PFS_RAR_MAGIC, PFS_RAR_MAGIC_SIZE, "rar header", error) ||
        !pfs_input_need(input, PFS_RAR_MAGIC_SIZE + 2, "rar header", error))
        return false;
    *version = input->next[PFS_RAR_MAGIC_SIZE] == 0 ? 4 : 5;
    pfs_input_skip(input, PFS_RAR_MAGIC_SIZE + (*version == 4 ? 1 : 2));
    return pfs_rar_block_pass(first, input, *version, error) &&
           (first->is_main || pfs_rar_invalid(PFS_RAR_MAGIC_SIZE, error));
}
