#include "decode/container/rar/headers.h"

#include "decode/container/rar/numbers.h"
#include "decode/deflate/inflate.h"

/* RAR 5 allows no larger header. */
constexpr uint64_t HEADER_MAX = 2 << 20;

static void
set_little_endian(uint8_t *field, uint64_t value, size_t width)
{
    for (size_t i = 0; i < width; i++)
        field[i] = value >> (8 * i);
}

static void
append_varint(GByteArray *bytes, uint64_t value)
{
    do {
        uint8_t byte = (value & 0x7f) | (value > 0x7f ? 0x80 : 0);
        g_byte_array_append(bytes, &byte, 1);
    } while ((value >>= 7) != 0);
}

/* The header has room for its CRC, and all else is in place. */
static GByteArray *
append_rar4_block(GByteArray *bytes, uint8_t *header, size_t size)
{
    set_little_endian(header, pfs_crc32(0, header + 2, size - 2), 2);
    return g_byte_array_append(bytes, header, size);
}

static GByteArray *
append_rar5_block(GByteArray *bytes, const uint8_t *fields, size_t size)
{
    size_t start = bytes->len;
    g_byte_array_set_size(bytes, start + 4);
    append_varint(bytes, size);
    g_byte_array_append(bytes, fields, size);
    set_little_endian(bytes->data + start, pfs_crc32(0, bytes->data + start + 4, bytes->len - start - 4), 4);
    return bytes;
}

GBytes *
pfs_rar_make_start(unsigned version, bool solid)
{
    uint8_t main4[RAR4_MAIN_SIZE] = {0, 0, RAR4_MAIN, solid ? RAR4_IS_SOLID : 0, 0, RAR4_MAIN_SIZE};
    const uint8_t main5[] = {RAR5_MAIN, 0, solid ? RAR5_IS_SOLID : 0};
    GByteArray *bytes = g_byte_array_new();
    if (version == 5)
        g_byte_array_append(bytes, (const uint8_t *)PFS_RAR_MAGIC "\1", PFS_RAR_MAGIC_SIZE + 2);
    else
        g_byte_array_append(bytes, (const uint8_t *)PFS_RAR_MAGIC, PFS_RAR_MAGIC_SIZE + 1);
    return g_byte_array_free_to_bytes(version == 5 ? append_rar5_block(bytes, main5, sizeof main5)
                                                   : append_rar4_block(bytes, main4, sizeof main4));
}

GBytes *
pfs_rar_make_end(unsigned version)
{
    uint8_t end4[RAR4_HEADER_SIZE] = {0, 0, RAR4_END, 0, 0, RAR4_HEADER_SIZE};
    const uint8_t end5[] = {RAR5_END, 0, 0};
    GByteArray *bytes = g_byte_array_new();
    return g_byte_array_free_to_bytes(version == 5 ? append_rar5_block(bytes, end5, sizeof end5)
                                                   : append_rar4_block(bytes, end4, sizeof end4));
}

static GByteArray *
unsplit_rar4(const PfsRarBlock *block, uint8_t *header, size_t size, uint64_t data_size)
{
    set_little_endian(header + RAR4_FLAGS_AT, block->flags & ~(RAR4_BEGAN_EARLIER | RAR4_GOES_ON), 2);
    set_little_endian(header + RAR4_HEADER_SIZE, data_size, 4);
    if ((block->flags & RAR4_IS_LARGE) != 0)
        set_little_endian(header + RAR4_HIGH_SIZE_AT, data_size >> 32, 4);
    return append_rar4_block(g_byte_array_new(), header, size);
}

static GByteArray *
unsplit_rar5(const PfsRarBlock *block, const uint8_t *header, uint64_t data_size)
{
    g_autoptr(GByteArray) fields = g_byte_array_new();
    append_varint(fields, RAR5_FILE);
    append_varint(fields, (block->flags & ~(RAR5_BEGAN_EARLIER | RAR5_GOES_ON)) | RAR5_HAS_DATA);
    if ((block->flags & RAR5_HAS_EXTRA) != 0)
        append_varint(fields, block->extra_size);
    append_varint(fields, data_size);
    g_byte_array_append(fields, header + (block->fields_at - block->start),
                        block->header_end - block->fields_at);
    return append_rar5_block(g_byte_array_new(), fields->data, fields->len);
}

GBytes *
pfs_rar_block_unsplit(const PfsRarBlock *block, PfsSource *volume, unsigned version, uint64_t data_size,
                      GError **error)
{
    uint64_t size = block->header_end - block->start;
    if (size > HEADER_MAX ||
        (version == 4 && data_size > UINT32_MAX && (block->flags & RAR4_IS_LARGE) == 0)) {
        g_set_error_literal(error, PFS_VERDICT, PFS_UNREADABLE_UNSUPPORTED,
                            "the parts of a split member do not fit one header");
        return nullptr;
    }
    g_autofree uint8_t *header = g_malloc(size);
    if (!pfs_source_read(volume, header, size, block->start, error))
        return nullptr;
    return g_byte_array_free_to_bytes(version == 5 ? unsplit_rar5(block, header, data_size)
                                                   : unsplit_rar4(block, header, size, data_size));
}
