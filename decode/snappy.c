/* Hadoop's .snappy. */
#include <snappy-c.h>

#include "decode/format.h"
#include "decode/hadoop.h"

/* Other framings that go by the same suffix. */
#define FOREIGN_MAGIC_SIZE 7
static const struct {
    const char *magic;
    const char *name;
} foreign[] = {
    {"\xff\x06\0\0sNa", "Google's"},
    {"\x82SNAPPY", "snappy-java's"},
};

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

static bool
refuse_foreign(PfsInput *input, GError **error)
{
    if (!pfs_input_fill(input, FOREIGN_MAGIC_SIZE, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(foreign); i++) {
        if (pfs_starts_with(input->next, input->available, foreign[i].magic, FOREIGN_MAGIC_SIZE))
            return pfs_damage(error, PFS_DAMAGE_UNSUPPORTED, "this is %s snappy framing, not Hadoop's",
                              foreign[i].name);
    }
    return true;
}

static PfsDecoder *
open_snappy(const PfsDecoderSetup *setup, GError **error)
{
    static const PfsHadoopCodec codec = {"snappy data", bound, unpack};
    g_autoptr(PfsDecoder) decoder = pfs_hadoop_open(&codec, setup);
    return setup->from != NULL || refuse_foreign(&decoder->input, error) ? g_steal_pointer(&decoder) : NULL;
}

const PfsFormat pfs_format_snappy = {
    .name = "snappy",
    .file_suffixes = PFS_SUFFIXES("snappy"),
    .open = open_snappy,
};
