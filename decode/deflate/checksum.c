#include "decode/deflate/checksum.h"

#include <zlib.h>

#ifdef PFS_HAVE_ISAL
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#define LIBRARY "ISA-L"
#define UPDATE_CRC32 crc32_gzip_refl
#define UPDATE_ADLER32 isal_adler32
#else
#define LIBRARY "zlib"
#define UPDATE_CRC32 crc32_z
#define UPDATE_ADLER32 adler32_z
#endif

const char pfs_inflater_name[] = "built in, with checksums by " LIBRARY;

uint32_t
pfs_crc32(uint32_t crc, const void *data, size_t length)
{
    return UPDATE_CRC32(crc, data, length);
}

uint32_t
pfs_adler32(uint32_t adler, const void *data, size_t length)
{
    return UPDATE_ADLER32(adler, data, length);
}

static uint32_t
join_crc32(uint32_t first, uint32_t second, size_t second_length)
{
    return crc32_combine(first, second, (z_off_t)second_length);
}

static uint32_t
join_adler32(uint32_t first, uint32_t second, size_t second_length)
{
    return adler32_combine(first, second, (z_off_t)second_length);
}

const PfsChecksum pfs_checksum_crc32 = {0, pfs_crc32, join_crc32};
const PfsChecksum pfs_checksum_adler32 = {1, pfs_adler32, join_adler32};
