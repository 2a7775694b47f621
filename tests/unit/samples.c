#include "tests/unit/samples.h"

#include <zlib.h>

static void
put(GString *out, uint64_t value, size_t width)
{
    for (size_t i = 0; i < width; i++)
        g_string_append_c(out, (char)(value >> 8 * i));
}

static void
put_varint(GString *out, uint64_t value)
{
    for (; value > 0x7f; value >>= 7)
        put(out, value | 0x80, 1);
    put(out, value, 1);
}

static void
put_bytes(GString *out, GBytes *bytes)
{
    g_string_append_len(out, g_bytes_get_data(bytes, nullptr), (gssize)g_bytes_get_size(bytes));
}

static uint32_t
crc_of(GBytes *bytes)
{
    return crc32(0, g_bytes_get_data(bytes, nullptr), g_bytes_get_size(bytes));
}

static GBytes *
finish(GString *out)
{
    return keep(g_string_free_to_bytes(out));
}

static GBytes *
hadoop(GBytes *plain, size_t block, size_t chunk, GBytes *(*literal_header)(size_t size))
{
    GString *out = g_string_new(nullptr);
    for (size_t at = 0; at < g_bytes_get_size(plain);) {
        size_t end = MIN(at + block, g_bytes_get_size(plain));
        put(out, GUINT32_SWAP_LE_BE(end - at), 4);
        for (size_t size; at < end; at += size) {
            size = MIN(chunk, end - at);
            GBytes *header = literal_header(size);
            put(out, GUINT32_SWAP_LE_BE(g_bytes_get_size(header) + size), 4);
            put_bytes(out, header);
            put_bytes(out, part(plain, at, size));
        }
    }
    return finish(out);
}

static GBytes *
snappy_literal(size_t size)
{
    GString *out = g_string_new(nullptr);
    put_varint(out, size);
    put(out, 63 << 2, 1);
    put(out, size - 1, 4);
    return finish(out);
}

static GBytes *
lz4_literal(size_t size)
{
    GString *out = g_string_new(nullptr);
    put(out, MIN(size, 15) << 4, 1);
    for (gssize rest = (gssize)size - 15; rest >= 0; rest -= 255)
        put(out, MIN(rest, 255), 1);
    return finish(out);
}

GBytes *
hadoop_snappy(GBytes *plain, size_t block, size_t chunk)
{
    return hadoop(plain, block, chunk, snappy_literal);
}

GBytes *
hadoop_lz4(GBytes *plain, size_t block, size_t chunk)
{
    return hadoop(plain, block, chunk, lz4_literal);
}

static void
put_rar4_block(GString *out, unsigned type, unsigned flags, GBytes *fields)
{
    GString *start = g_string_new(nullptr);
    put(start, type, 1);
    put(start, flags, 2);
    put(start, 7 + g_bytes_get_size(fields), 2);
    GBytes *header = JOIN(finish(start), fields);
    put(out, crc_of(header), 2);
    put_bytes(out, header);
}

static void
put_rar4_file(GString *out, const char *name, GBytes *data)
{
    GString *fields = g_string_new(nullptr);
    put(fields, g_bytes_get_size(data), 4);
    put(fields, g_bytes_get_size(data), 4);
    put(fields, 3, 1); /* Unix */
    put(fields, crc_of(data), 4);
    put(fields, 0x50210000, 4); /* 2020-01-01 */
    put(fields, 0x3014, 2);     /* version 2.0, stored */
    put(fields, strlen(name), 2);
    put(fields, 0100644, 4);
    put_rar4_block(out, 0x74, 0x8000, finish(g_string_append(fields, name)));
    put_bytes(out, data);
}

GBytes *
rar4(const char *name, ...)
{
    GString *out = g_string_new_len("Rar!\x1a\x07", 7);
    put_rar4_block(out, 0x73, 0, zeros(6));
    va_list files;
    va_start(files, name);
    for (; name != nullptr; name = va_arg(files, const char *))
        put_rar4_file(out, name, va_arg(files, GBytes *));
    va_end(files);
    put_rar4_block(out, 0x7b, 0x4000, zeros(0));
    return finish(out);
}

static void
put_rar5_block(GString *out, GBytes *fields)
{
    GString *size = g_string_new(nullptr);
    put_varint(size, g_bytes_get_size(fields));
    GBytes *header = JOIN(finish(size), fields);
    put(out, crc_of(header), 4);
    put_bytes(out, header);
}

static void
put_rar5_file(GString *out, const char *name, GBytes *data)
{
    GString *fields = g_string_new("\x02\x02"); /* a file, with data */
    put_varint(fields, g_bytes_get_size(data));
    put_varint(fields, 4); /* with a CRC */
    put_varint(fields, g_bytes_get_size(data));
    put_varint(fields, 0100644);
    put(fields, crc_of(data), 4);
    put(fields, 0x0100, 2); /* stored, on Unix */
    put_varint(fields, strlen(name));
    put_rar5_block(out, finish(g_string_append(fields, name)));
    put_bytes(out, data);
}

GBytes *
rar5(const char *name, ...)
{
    GString *out = g_string_new_len("Rar!\x1a\x07\x01", 8);
    put_rar5_block(out, LITERAL("\x01\0\0"));
    va_list files;
    va_start(files, name);
    for (; name != nullptr; name = va_arg(files, const char *))
        put_rar5_file(out, name, va_arg(files, GBytes *));
    va_end(files);
    put_rar5_block(out, LITERAL("\x05\x04\0"));
    return finish(out);
}

GBytes *
rar5_with(GBytes *archive, GBytes *fields, GBytes *data)
{
    const size_t end_size = 8;
    GString *block = g_string_new(nullptr);
    put_rar5_block(block, fields);
    return JOIN(without_last(archive, end_size), finish(block), data,
                part(archive, g_bytes_get_size(archive) - end_size, end_size));
}
