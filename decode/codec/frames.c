#include "decode/codec/frames.h"

#include <inttypes.h>

constexpr int HEADER_SIZE = 8;

bool
pfs_frame_is_skippable(const uint8_t *head, size_t size)
{
    return size > 0 && (head[0] & 0xf0) == 0x50 &&
           pfs_could_start_with(head + 1, size - 1, "\x2a\x4d\x18", 3);
}

static uint64_t
skippable_size(const uint8_t *header)
{
    return HEADER_SIZE + pfs_little_endian(header + PFS_FRAME_MAGIC_SIZE, 4);
}

bool
pfs_frames_begin_with(const uint8_t *head, size_t size, const uint8_t *magic)
{
    uint64_t at = 0;
    while (at + HEADER_SIZE <= size && pfs_frame_is_skippable(head + at, HEADER_SIZE))
        at += skippable_size(head + at);
    return at < size && pfs_starts_with(head + at, size - at, magic, PFS_FRAME_MAGIC_SIZE);
}

bool
pfs_frame_skip(PfsInput *input, GError **error)
{
    return pfs_input_need(input, HEADER_SIZE, "a skippable frame", error) &&
           pfs_input_pass(input, skippable_size(input->next), "a skippable frame", error);
}

bool
pfs_frames_next(PfsDecoder *decoder, const char *name, const uint8_t *magic, GError **error)
{
    PfsInput *input = &decoder->input;
    return pfs_input_fill(input, PFS_FRAME_MAGIC_SIZE, error) &&
           (pfs_frame_is_skippable(input->next, input->available) ||
            pfs_decoder_next_stream(decoder, name, magic, PFS_FRAME_MAGIC_SIZE, error));
}

bool
pfs_frame_needs_earlier_data(const char *name, uint64_t offset, GError **error)
{
    return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED,
                     "the %s data at byte %" PRIu64
                     " refers to data before its start: it needs a dictionary, or else it is damaged",
                     name, offset);
}
