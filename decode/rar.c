/* RAR 4 and 5, through libarchive. It takes a file that was cut inside a header for a whole one, so the
 * chain of blocks is walked here as well. */
#include <inttypes.h>

#include "decode/format.h"
#include "decode/inflate.h"
#include "decode/unpack.h"

/* One more byte tells the versions apart: 0 ends the magic of RAR 4, and 1 and 0 that of RAR 5. */
static const uint8_t magic[] = {'R', 'a', 'r', '!', 0x1a, 0x07};

#define WHAT "rar data"

enum {
    RAR4_MAIN = 0x73,
    RAR4_FILE = 0x74,
    RAR4_END = 0x7b,
    RAR4_HEADER_SIZE = 7,
    RAR4_HIGH_SIZE_AT = 32,
    RAR4_IS_VOLUME = 0x1,
    RAR4_HIDES_HEADERS = 0x80,
    RAR4_IS_LARGE = 0x100,
    RAR4_HAS_DATA = 0x8000,

    RAR5_MAIN = 1,
    RAR5_ENCRYPTION = 4,
    RAR5_END = 5,
    RAR5_HAS_EXTRA = 0x1,
    RAR5_HAS_DATA = 0x2,
    RAR5_IS_VOLUME = 0x1,
};

typedef struct {
    uint64_t header_end;
    uint64_t data_size;
    bool last;
    bool volume;
    bool encrypted;
} Block;

static bool
recognises(const uint8_t *head, size_t size)
{
    return pfs_starts_with(head, size, magic, sizeof magic);
}

static bool
invalid(uint64_t offset, GError **error)
{
    return pfs_damage(error, PFS_DAMAGE_FORMAT, "invalid rar header at byte %" PRIu64, offset);
}

static bool
read_rar4_block(PfsInput *input, Block *block, GError **error)
{
    if (!pfs_input_need(input, RAR4_HEADER_SIZE, WHAT, error))
        return false;
    unsigned type = input->next[2];
    unsigned flags = pfs_little_endian(input->next + 3, 2);
    size_t size = pfs_little_endian(input->next + 5, 2);
    bool large = type == RAR4_FILE && (flags & RAR4_IS_LARGE) != 0;
    bool has_data = type == RAR4_FILE || (flags & RAR4_HAS_DATA) != 0;
    if (!pfs_input_need(input, size, WHAT, error))
        return false;
    if (size < (large ? RAR4_HIGH_SIZE_AT + 4u : RAR4_HEADER_SIZE + (has_data ? 4u : 0)))
        return invalid(input->offset, error);
    /* libarchive stops at an end block without looking at its CRC. */
    if (type == RAR4_END &&
        pfs_little_endian(input->next, 2) != (pfs_crc32(0, input->next + 2, size - 2) & 0xffff))
        return invalid(input->offset, error);
    *block = (Block){
        .header_end = input->offset + size,
        .data_size = (has_data ? pfs_little_endian(input->next + RAR4_HEADER_SIZE, 4) : 0) |
                     (large ? pfs_little_endian(input->next + RAR4_HIGH_SIZE_AT, 4) << 32 : 0),
        .volume = type == RAR4_MAIN && (flags & RAR4_IS_VOLUME) != 0,
        .encrypted = type == RAR4_MAIN && (flags & RAR4_HIDES_HEADERS) != 0,
    };
    /* Old writers put no end block. */
    block->last = type == RAR4_END || block->data_size == input->source->size - block->header_end;
    return true;
}

static bool
read_rar5_block(PfsInput *input, Block *block, GError **error)
{
    uint64_t start = input->offset;
    uint64_t size, type, flags, extra_size, archive_flags = 0;
    if (!pfs_input_pass(input, 4, WHAT, error) || !pfs_input_varint(input, &size, WHAT, error))
        return false;
    if (size > pfs_input_remaining(input))
        return pfs_input_truncated(input, WHAT, error);
    *block = (Block){.header_end = input->offset + size};
    if (!pfs_input_varint(input, &type, WHAT, error) || !pfs_input_varint(input, &flags, WHAT, error) ||
        ((flags & RAR5_HAS_EXTRA) != 0 && !pfs_input_varint(input, &extra_size, WHAT, error)) ||
        ((flags & RAR5_HAS_DATA) != 0 && !pfs_input_varint(input, &block->data_size, WHAT, error)) ||
        (type == RAR5_MAIN && !pfs_input_varint(input, &archive_flags, WHAT, error)))
        return false;
    block->last = type == RAR5_END;
    block->volume = (archive_flags & RAR5_IS_VOLUME) != 0;
    block->encrypted = type == RAR5_ENCRYPTION;
    return input->offset <= block->header_end || invalid(start, error);
}

static bool
walk(PfsInput *input, bool to_the_end, GError **error)
{
    pfs_input_seek(input, 0);
    if (!pfs_input_expect(input, magic, sizeof magic, "rar header", error) ||
        !pfs_input_need(input, sizeof magic + 2, "rar header", error))
        return false;
    bool rar5 = input->next[sizeof magic] != 0;
    pfs_input_skip(input, sizeof magic + 1 + rar5);
    for (Block block = {0}; !block.last; block.last |= !to_the_end) {
        if (!(rar5 ? read_rar5_block : read_rar4_block)(input, &block, error))
            return false;
        if (block.encrypted)
            return pfs_damage(error, PFS_DAMAGE_ENCRYPTED, "rar encryption cannot be read");
        if (block.volume)
            return pfs_damage(error, PFS_DAMAGE_UNSUPPORTED, "this is one volume of a split rar");
        pfs_input_seek(input, block.header_end);
        if (!pfs_input_pass(input, block.data_size, WHAT, error))
            return false;
    }
    return true;
}

static bool
inspect(PfsDecoder *decoder, GError **error)
{
    return walk(&decoder->input, false, error);
}

static bool
check_end(PfsInput *input, GError **error)
{
    return walk(input, true, error);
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
    static const PfsUnpacker unpacker = {
        .name = "rar", .enable = enable, .unicode_names = true, .inspect = inspect, .check_end = check_end};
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
