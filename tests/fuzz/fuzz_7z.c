/* The 7z directory and its blocks. The start header is written anew, or its CRCs would stop every mutation.
 */
#include "decode/deflate/inflate.h"
#include "tests/fuzz/fuzz.h"

enum {
    CRC_AT = 8,
    OFFSET_AT = 12,
    SIZE_AT = 20,
    DIRECTORY_CRC_AT = 28,
    START_SIZE = 32,
};

static void
put(uint8_t *place, uint64_t value, size_t width)
{
    memcpy(place, &(uint64_t){GUINT64_TO_LE(value)}, width);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree uint8_t *copy = g_memdup2(data, size);
    uint64_t offset = size >= START_SIZE ? pfs_little_endian(data + OFFSET_AT, 8) : 0;
    if (offset > 0 && offset <= size - START_SIZE) {
        size_t directory = START_SIZE + offset;
        put(copy + SIZE_AT, size - directory, 8);
        put(copy + DIRECTORY_CRC_AT, pfs_crc32(0, copy + directory, size - directory), 4);
        put(copy + CRC_AT, pfs_crc32(0, copy + OFFSET_AT, START_SIZE - OFFSET_AT), 4);
    }
    fuzz_scan("x.7z", copy, size);
    return 0;
}
