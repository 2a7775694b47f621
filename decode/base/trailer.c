#include "decode/base/trailer.h"

#include <inttypes.h>

/* A trailer is too large for a footer if it exceeds this size, and also this part of the file. */
constexpr uint64_t LARGE_SIZE = 64 << 10;
constexpr int LARGE_PART = 1000;

/* Fewer bytes than this hold no stream with data in it, in any format. */
constexpr int SMALLEST_STREAM = 9;

/* A shorter magic number turns up in any bytes. */
constexpr int TELLING_MAGIC = 3;

static bool
is_near_magic(const uint8_t *head, const uint8_t *magic, size_t magic_size)
{
    unsigned wrong_bytes = 0;
    unsigned wrong_bits = 0;
    for (size_t i = 0; i < magic_size; i++) {
        wrong_bytes += head[i] != magic[i];
        wrong_bits += __builtin_popcount(head[i] ^ magic[i]);
    }
    return (magic_size >= TELLING_MAGIC ? wrong_bytes : wrong_bits) <= 1;
}

/* A stream may have lost its start to zeros or to a few wrong bits, and others may follow it. */
static bool
looks_like_stream(const PfsInput *input, uint64_t end, const uint8_t *magic, size_t magic_size)
{
    if (input->available < SMALLEST_STREAM)
        return false;
    return input->offset > end || is_near_magic(input->next, magic, magic_size) ||
           (magic_size >= TELLING_MAGIC &&
            memmem(input->next, input->available, magic, magic_size) != nullptr);
}

bool
pfs_trailer_judge(PfsInput *input, uint64_t end, const char *name, const uint8_t *magic, size_t magic_size,
                  GError **error)
{
    if (!pfs_input_fill(input, PFS_INPUT_CAPACITY, error))
        return false;
    uint64_t size = input->source->size - end;
    bool large = size > LARGE_SIZE && size > input->source->size / LARGE_PART;
    bool damaged = large || looks_like_stream(input, end, magic, magic_size);
    return pfs_judge(error, damaged ? PFS_DAMAGE_TRAILING_DATA : PFS_ODD_TRAILER,
                     "%" PRIu64 " bytes that are not %s follow byte %" PRIu64, size, name, end);
}
