/* RAR 4 and 5, through libarchive. It skips the CRC of stored members and takes a file that was cut inside
 * a header for a whole one, so the chain of blocks is walked here as well. */
#include <inttypes.h>

#include "decode/base/format.h"
#include "decode/container/unpack.h"
#include "decode/deflate/inflate.h"

/* One more byte tells the versions apart: 0 ends the magic of RAR 4, and 1 and 0 that of RAR 5. */
static const uint8_t magic[] = {'R', 'a', 'r', '!', 0x1a, 0x07};

#define WHAT "rar data"

enum {
    RAR4_MAIN = 0x73,
    RAR4_FILE = 0x74,
    RAR4_END = 0x7b,
    RAR4_HEADER_SIZE = 7,
    RAR4_CRC_AT = 16,
    RAR4_HIGH_SIZE_AT = 32,
    RAR4_IS_VOLUME = 0x1,
    RAR4_IS_ENCRYPTED = 0x4,
    RAR4_IS_SOLID = 0x8,
    RAR4_HIDES_HEADERS = 0x80,
    RAR4_IS_LARGE = 0x100,
    RAR4_HAS_DATA = 0x8000,
};

enum {
    RAR5_MAIN = 1,
    RAR5_FILE = 2,
    RAR5_ENCRYPTION = 4,
    RAR5_END = 5,
    RAR5_HAS_EXTRA = 0x1,
    RAR5_HAS_DATA = 0x2,
    RAR5_IS_VOLUME = 0x1,
    RAR5_IS_SOLID = 0x4,
    RAR5_HAS_TIME = 0x2,
    RAR5_HAS_CRC = 0x4,
    RAR5_ENCRYPTION_RECORD = 1,
};

typedef struct {
    uint64_t header_end;
    uint64_t data_size;
    bool is_file;
    bool is_last;
    bool is_volume;
    bool begins_loose_members; /* the main block of an archive that is not solid */
    bool hides_headers;
    PfsEntryFacts facts; /* of a file */
} Block;

static bool
recognises(const uint8_t *head, size_t size)
{
    return pfs_starts_with(head, size, magic, sizeof magic);
}

static bool
invalid(uint64_t offset, GError **error)
{
    return pfs_judge(error, PFS_DAMAGE_FORMAT, "invalid rar header at byte %" PRIu64, offset);
}

static bool
read_rar4_block(PfsInput *input, Block *block, GError **error)
{
    if (!pfs_input_need(input, RAR4_HEADER_SIZE, WHAT, error))
        return false;
    size_t size = pfs_little_endian(input->next + 5, 2);
    if (!pfs_input_need(input, size, WHAT, error))
        return false;
    const uint8_t *header = input->next;
    unsigned type = header[2];
    unsigned flags = pfs_little_endian(header + 3, 2);
    bool file = type == RAR4_FILE;
    bool large = file && (flags & RAR4_IS_LARGE) != 0;
    bool has_data = file || (flags & RAR4_HAS_DATA) != 0;
    if (size < (file ? RAR4_HIGH_SIZE_AT + 4u * large : RAR4_HEADER_SIZE + 4u * has_data))
        return invalid(input->offset, error);
    /* libarchive stops at an end block without looking at its CRC. */
    if (type == RAR4_END && pfs_little_endian(header, 2) != (pfs_crc32(0, header + 2, size - 2) & 0xffff))
        return invalid(input->offset, error);

    block->header_end = input->offset + size;
    block->data_size = (has_data ? pfs_little_endian(header + RAR4_HEADER_SIZE, 4) : 0) |
                       (large ? pfs_little_endian(header + RAR4_HIGH_SIZE_AT, 4) << 32 : 0);
    block->is_file = file;
    /* Old writers put no end block. */
    block->is_last =
        type == RAR4_END || (file && block->data_size == input->source->size - block->header_end);
    block->is_volume = type == RAR4_MAIN && (flags & RAR4_IS_VOLUME) != 0;
    block->begins_loose_members = type == RAR4_MAIN && (flags & RAR4_IS_SOLID) == 0;
    block->hides_headers = type == RAR4_MAIN && (flags & RAR4_HIDES_HEADERS) != 0;
    if (file)
        block->facts = (PfsEntryFacts){(flags & RAR4_IS_ENCRYPTED) != 0, true,
                                       pfs_little_endian(header + RAR4_CRC_AT, 4)};
    return true;
}

static bool
read_number(PfsInput *input, uint64_t *value, GError **error)
{
    return pfs_input_varint(input, value, WHAT, error);
}

static bool
read_rar5_file(PfsInput *input, Block *block, uint64_t extra_size, GError **error)
{
    uint64_t flags, size, attributes, kind;
    if (!read_number(input, &flags, error) || !read_number(input, &size, error) ||
        !read_number(input, &attributes, error) ||
        !pfs_input_pass(input, (flags & RAR5_HAS_TIME) != 0 ? 4 : 0, WHAT, error) ||
        !pfs_input_need(input, 4, WHAT, error))
        return false;
    block->facts = (PfsEntryFacts){false, (flags & RAR5_HAS_CRC) != 0, pfs_little_endian(input->next, 4)};
    for (uint64_t record = block->header_end - extra_size; record < block->header_end;) {
        pfs_input_seek(input, record);
        if (!read_number(input, &size, error))
            return false;
        record = input->offset + MIN(size, extra_size);
        if (!read_number(input, &kind, error))
            return false;
        block->facts.encrypted |= kind == RAR5_ENCRYPTION_RECORD;
    }
    return true;
}

static bool
read_rar5_block(PfsInput *input, Block *block, GError **error)
{
    uint64_t start = input->offset;
    uint64_t size, type, flags, extra_size = 0, archive_flags = 0;
    if (!pfs_input_pass(input, 4, WHAT, error) || !read_number(input, &size, error))
        return false;
    if (size > pfs_input_remaining(input))
        return pfs_input_truncated(input, WHAT, error);
    block->header_end = input->offset + size;
    if (!read_number(input, &type, error) || !read_number(input, &flags, error) ||
        ((flags & RAR5_HAS_EXTRA) != 0 && !read_number(input, &extra_size, error)) ||
        ((flags & RAR5_HAS_DATA) != 0 && !read_number(input, &block->data_size, error)) ||
        (type == RAR5_MAIN && !read_number(input, &archive_flags, error)))
        return false;
    if (input->offset > block->header_end || extra_size > size)
        return invalid(start, error);
    block->is_file = type == RAR5_FILE;
    block->is_last = type == RAR5_END;
    block->is_volume = (archive_flags & RAR5_IS_VOLUME) != 0;
    block->begins_loose_members = type == RAR5_MAIN && (archive_flags & RAR5_IS_SOLID) == 0;
    block->hides_headers = type == RAR5_ENCRYPTION;
    return !block->is_file || read_rar5_file(input, block, extra_size, error);
}

static bool
pass_block(PfsInspector *inspector, Block *block, GError **error)
{
    PfsInput *input = &inspector->input;
    *block = (Block){0};
    if (!(inspector->version == 5 ? read_rar5_block : read_rar4_block)(input, block, error))
        return false;
    if (block->hides_headers)
        return pfs_judge(error, PFS_UNREADABLE_ENCRYPTED, "rar encryption cannot be read");
    if (block->is_volume)
        return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED, "this is one volume of a split rar");
    inspector->ended = block->is_last;
    pfs_input_seek(input, block->header_end);
    return pfs_input_pass(input, block->data_size, WHAT, error);
}

static bool
check_start(PfsInspector *inspector, GError **error)
{
    PfsInput *input = &inspector->input;
    Block first;
    if (!pfs_input_expect(input, magic, sizeof magic, "rar header", error) ||
        !pfs_input_need(input, sizeof magic + 2, "rar header", error))
        return false;
    inspector->version = input->next[sizeof magic] == 0 ? 4 : 5;
    pfs_input_skip(input, sizeof magic + (inspector->version == 4 ? 1 : 2));
    if (!pass_block(inspector, &first, error))
        return false;
    inspector->preamble = first.begins_loose_members ? input->offset : 0;
    return true;
}

/* Moves past the next file. There must be one if, and only if, libarchive has found one. */
static bool
find_file(PfsInspector *inspector, bool expected, PfsEntryFacts *facts, GError **error)
{
    Block block = {0};
    uint64_t start = inspector->input.offset;
    while (!inspector->ended && !block.is_file) {
        if (!pass_block(inspector, &block, error))
            return false;
    }
    *facts = block.facts;
    return block.is_file == expected || invalid(start, error);
}

static bool
check_entry(PfsInspector *inspector, PfsEntryFacts *facts, GError **error)
{
    return find_file(inspector, true, facts, error);
}

static bool
check_end(PfsInspector *inspector, G_GNUC_UNUSED uint64_t offset, GError **error)
{
    PfsEntryFacts facts;
    return find_file(inspector, false, &facts, error);
}

static int
enable(struct archive *archive)
{
    int status = archive_read_support_format_rar(archive);
    return status != ARCHIVE_OK ? status : archive_read_support_format_rar5(archive);
}

static PfsDecoder *
open_rar(const PfsDecoderSetup *setup, GError **error)
{
    static const PfsUnpacker unpacker = {.name = "rar",
                                         .enable = enable,
                                         .compressed = true,
                                         .unicode_names = true,
                                         .check_start = check_start,
                                         .check_entry = check_entry,
                                         .check_end = check_end};
    return pfs_unpack_open(&unpacker, setup, error);
}

const PfsFormat pfs_format_rar = {
    .name = "rar",
    .archive_suffixes = PFS_SUFFIXES("rar"),
    .recognises = recognises,
    .open = open_rar,
    .holds_members = true,
    .slow = true,
};
