/* ISO 9660, through libarchive. It opens only where the option `also` names a suffix. */
#include "decode/base/format.h"
#include "decode/container/unpack.h"

/* The first volume descriptor. */
enum {
    DESCRIPTOR_AT = 32768,
    DESCRIPTOR_SIZE = 2048,
    PRIMARY = 1,
    MAGIC_AT = 1,
    MAGIC_SIZE = 5,
    BLOCK_COUNT_AT = 80,
    BLOCK_SIZE_AT = 128,
};

static bool
check_start(PfsInspector *inspector, GError **error)
{
    PfsInput *input = &inspector->input;
    pfs_input_seek(input, DESCRIPTOR_AT + MAGIC_AT);
    if (!pfs_input_fill(input, MAGIC_SIZE, error))
        return false;
    if (pfs_starts_with(input->next, input->available, "BEA01", MAGIC_SIZE))
        return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED, "an image that has only UDF cannot be read");
    return pfs_starts_with(input->next, input->available, "CD001", MAGIC_SIZE) ||
           pfs_judge(error, PFS_DAMAGE_FORMAT, "no iso header at byte %d", DESCRIPTOR_AT);
}

/* An image that lacks only its padding can be read, so its length counts once libarchive has failed. */
static bool
check_length(PfsInspector *inspector, GError **error)
{
    PfsInput *input = &inspector->input;
    pfs_input_seek(input, DESCRIPTOR_AT);
    if (!pfs_input_need(input, DESCRIPTOR_SIZE, "iso data", error))
        return false;
    const uint8_t *descriptor = input->next;
    uint64_t size =
        pfs_little_endian(descriptor + BLOCK_COUNT_AT, 4) * pfs_little_endian(descriptor + BLOCK_SIZE_AT, 2);
    return descriptor[0] != PRIMARY || size <= input->source->size ||
           pfs_input_truncated(input, "iso data", error);
}

static PfsDecoder *
open_iso(const PfsDecoderSetup *setup, GError **error)
{
    static const PfsUnpacker unpacker = {.name = "iso",
                                         .enable = archive_read_support_format_iso9660,
                                         .unicode_names = true,
                                         .check_start = check_start,
                                         .check_rest = check_length,
                                         .check_member = check_length};
    return pfs_unpack_open(&unpacker, setup, error);
}

const PfsFormat pfs_format_iso = {
    .name = "iso",
    .archive_suffixes = PFS_SUFFIXES(nullptr),
    .open = open_iso,
    .holds_members = true,
};
