/* Hadoop's .snappy. */
#include <snappy-c.h>

#include "decode/base/format.h"
#include "decode/codec/hadoop.h"

static uint64_t
bound(const uint8_t *packed, size_t size)
{
    size_t length;
    return snappy_uncompressed_length((const char *)packed, size, &length) == SNAPPY_OK ? length : 0;
}

static bool
unpack(const uint8_t *packed, size_t size, uint8_t *plain, size_t *plain_size)
{
    return snappy_uncompress((const char *)packed, size, (char *)plain, plain_size) == SNAPPY_OK;
}

static PfsDecoder *
open_snappy(const PfsDecoderSetup *setup, GError **error)
{
    static const PfsHadoopCodec codec = {"snappy data", bound, unpack};
    return pfs_hadoop_open(&codec, setup, error);
}

const PfsFormat pfs_format_snappy = {
    .name = "snappy",
    .file_suffixes = PFS_SUFFIXES("snappy"),
    .open = open_snappy,
};
