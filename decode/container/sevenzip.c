/* 7z, through libarchive. */
#include "decode/base/format.h"
#include "decode/container/unpack.h"
#include "decode/deflate/inflate.h"

static const uint8_t magic[] = {'7', 'z', 0xbc, 0xaf, 0x27, 0x1c};

/* The start header, which says where the directory lies. */
enum {
    CRC_AT = 8,
    DIRECTORY_OFFSET_AT = 12,
    DIRECTORY_SIZE_AT = 20,
    HEADER_SIZE = 32,
};

static bool
recognises(const uint8_t *head, size_t size)
{
    return pfs_starts_with(head, size, magic, sizeof magic);
}

/* libarchive has no clear words for a file that was cut before its directory. */
static bool
check_start(PfsInspector *inspector, GError **error)
{
    PfsInput *input = &inspector->input;
    if (!pfs_input_expect(input, magic, sizeof magic, "7z header", error) ||
        !pfs_input_need(input, HEADER_SIZE, "7z header", error))
        return false;
    const uint8_t *header = input->next;
    if (pfs_little_endian(header + CRC_AT, 4) !=
        pfs_crc32(0, header + DIRECTORY_OFFSET_AT, HEADER_SIZE - DIRECTORY_OFFSET_AT))
        return pfs_judge(error, PFS_DAMAGE_CHECKSUM, "wrong 7z header CRC at byte %d", CRC_AT);
    uint64_t offset = pfs_little_endian(header + DIRECTORY_OFFSET_AT, 8);
    uint64_t size = pfs_little_endian(header + DIRECTORY_SIZE_AT, 8);
    pfs_input_skip(input, HEADER_SIZE);
    return pfs_input_pass(input, offset, "7z data", error) &&
           pfs_input_pass(input, size, "7z directory", error);
}

static PfsDecoder *
open_7z(const PfsDecoderSetup *setup, GError **error)
{
    static const PfsUnpacker unpacker = {.name = "7z",
                                         .enable = archive_read_support_format_7zip,
                                         .compressed = true,
                                         .unicode_names = true,
                                         .check_start = check_start};
    return pfs_unpack_open(&unpacker, setup, error);
}

const PfsFormat pfs_format_7z = {
    .name = "7z",
    .archive_suffixes = PFS_SUFFIXES("7z"),
    .recognises = recognises,
    .open = open_7z,
    .holds_members = true,
    .slow = true,
};
