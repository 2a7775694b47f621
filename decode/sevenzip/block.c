#include "decode/sevenzip/block.h"

enum {
    METHOD_SIZE_MASK = 0x0f,
    HAS_STREAM_COUNTS = 0x10,
    HAS_PROPERTIES = 0x20,
    RESERVED_FLAGS = 0xc0,
};

static bool
read_coder(Pfs7zCursor *cursor, Pfs7zBlock *block, Pfs7zCoder *coder, GError **error)
{
    unsigned flags = pfs_7z_fixed(cursor, 1);
    Pfs7zCursor method = pfs_7z_take(cursor, flags & METHOD_SIZE_MASK);
    uint64_t inputs = (flags & HAS_STREAM_COUNTS) != 0 ? pfs_7z_number(cursor) : 1;
    uint64_t outputs = (flags & HAS_STREAM_COUNTS) != 0 ? pfs_7z_number(cursor) : 1;
    Pfs7zCursor properties = pfs_7z_take(cursor, (flags & HAS_PROPERTIES) != 0 ? pfs_7z_number(cursor) : 0);
    if (cursor->overrun || inputs == 0)
        return pfs_7z_invalid(error, "coder");
    if ((flags & RESERVED_FLAGS) != 0 || method.left > sizeof coder->method || outputs != 1 ||
        inputs > PFS_7Z_INPUTS_MAX - block->input_count)
        return pfs_7z_unsupported(error, "this kind of coder");
    *coder =
        (Pfs7zCoder){pfs_big_endian(method.next, method.left), properties, block->input_count, inputs, 0};
    block->input_count += inputs;
    return true;
}

/* Takes one number out of a set. False if it was not there. */
static bool
claim(uint64_t *unclaimed, uint64_t number)
{
    uint64_t bit = number < 64 ? UINT64_C(1) << number : 0;
    bool found = (*unclaimed & bit) != 0;
    *unclaimed &= ~bit;
    return found;
}

/* Each coder but the root feeds exactly one input, so no circle can be reached from the root. */
static bool
read_links(Pfs7zCursor *cursor, Pfs7zBlock *block)
{
    uint64_t free_inputs = (UINT64_C(1) << block->input_count) - 1;
    uint64_t free_coders = (UINT64_C(1) << block->coder_count) - 1;
    for (unsigned i = 1; i < block->coder_count; i++) {
        uint64_t input = pfs_7z_number(cursor);
        uint64_t coder = pfs_7z_number(cursor);
        if (!claim(&free_inputs, input) || !claim(&free_coders, coder))
            return false;
        block->inputs[input] = (Pfs7zInput){false, coder};
    }
    block->root = __builtin_ctzll(free_coders);
    block->packed_count = block->input_count - (block->coder_count - 1);
    for (unsigned i = 0; i < block->packed_count; i++) {
        uint64_t input =
            block->packed_count > 1 ? pfs_7z_number(cursor) : (uint64_t)__builtin_ctzll(free_inputs);
        if (!claim(&free_inputs, input))
            return false;
        block->inputs[input] = (Pfs7zInput){true, i};
    }
    return !cursor->overrun;
}

bool
pfs_7z_read_coders(Pfs7zCursor *cursor, Pfs7zBlock *block, GError **error)
{
    uint64_t count = pfs_7z_number(cursor);
    if (count == 0)
        return pfs_7z_invalid(error, "block");
    if (count > PFS_7Z_CODERS_MAX)
        return pfs_7z_unsupported(error, "so many coders in a block");
    block->coder_count = count;
    block->input_count = 0;
    for (unsigned i = 0; i < count; i++) {
        if (!read_coder(cursor, block, &block->coders[i], error))
            return false;
    }
    return read_links(cursor, block) || pfs_7z_invalid(error, "link between coders");
}
