#include "fs/compact/codecs.h"

#include <libdeflate.h>
#include <zstd.h>
#ifdef PFS_HAVE_XZ
#include <lzma.h>
#endif
#ifdef PFS_HAVE_BZIP2
#include <bzlib.h>
#endif
#ifdef PFS_HAVE_LZ4
#include <lz4.h>
#include <lz4frame.h>
#endif
#ifdef PFS_HAVE_SNAPPY
#include <snappy-c.h>
#endif

/* It packs within a few percent of `gzip -6`, five times as fast. */
constexpr int GZIP_LEVEL = 4;
/* Hadoop decodes a chunk into a buffer of 256 KiB. */
constexpr size_t HADOOP_CHUNK = 128 << 10;

/* Packs into room that suffices. Returns the size, or 0 if the library is out of memory. */
typedef size_t (*Pack)(const void *text, size_t size, void *packed, size_t room);

static void
append_packed(GByteArray *bytes, Pack pack, const void *text, size_t size)
{
    size_t start = bytes->len;
    size_t room = size + size / 4 + 1024;
    g_byte_array_set_size(bytes, start + room);
    size_t packed = pack(text, size, bytes->data + start, room);
    if (packed == 0)
        g_error("out of memory");
    g_byte_array_set_size(bytes, start + packed);
}

static GBytes *
encode_with(Pack pack, const void *text, size_t size)
{
    GByteArray *bytes = g_byte_array_new();
    append_packed(bytes, pack, text, size);
    return g_byte_array_free_to_bytes(bytes);
}

#define ENCODER(name)                                                                                        \
    static GBytes *encode_##name(const void *text, size_t size)                                              \
    {                                                                                                        \
        return encode_with(pack_##name, text, size);                                                         \
    }

static size_t
pack_gzip(const void *text, size_t size, void *packed, size_t room)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(GZIP_LEVEL);
    size_t length =
        compressor != nullptr ? libdeflate_gzip_compress(compressor, text, size, packed, room) : 0;
    libdeflate_free_compressor(compressor);
    return length;
}
ENCODER(gzip)

static GBytes *
surround(const uint8_t *head, size_t head_size, const void *data, size_t size, const uint8_t *tail,
         size_t tail_size)
{
    GByteArray *bytes = g_byte_array_append(g_byte_array_new(), head, head_size);
    return g_byte_array_free_to_bytes(
        g_byte_array_append(g_byte_array_append(bytes, data, size), tail, tail_size));
}

/* An empty member whose header has the extra field "PF". */
static GBytes *
hide_in_gzip(const void *data, size_t size)
{
    const uint8_t head[] = {0x1f, 0x8b, 8,    4,        0, 0, 0, 0, 0, 0xff, size + 4, (size + 4) >> 8,
                            'P',  'F',  size, size >> 8};
    const uint8_t tail[10] = {3};
    return surround(head, sizeof head, data, size, tail, sizeof tail);
}

static GBytes *
hide_in_skippable_frame(const void *data, size_t size)
{
    const uint8_t head[] = {0x5b, 0x2a, 0x4d, 0x18, size, size >> 8, 0, 0};
    return surround(head, sizeof head, data, size, head, 0);
}

static size_t
pack_zstd(const void *text, size_t size, void *packed, size_t room)
{
    ZSTD_CCtx *context = ZSTD_createCCtx();
    if (context == nullptr)
        return 0;
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t length = ZSTD_compress2(context, packed, room, text, size);
    ZSTD_freeCCtx(context);
    return ZSTD_isError(length) ? 0 : length;
}
ENCODER(zstd)

#ifdef PFS_HAVE_XZ
static size_t
pack_xz(const void *text, size_t size, void *packed, size_t room)
{
    lzma_options_lzma options;
    lzma_lzma_preset(&options, LZMA_PRESET_DEFAULT);
    options.dict_size = MAX(size, LZMA_DICT_SIZE_MIN);
    lzma_filter filters[] = {{LZMA_FILTER_LZMA2, &options}, {LZMA_VLI_UNKNOWN, nullptr}};
    size_t length = 0;
    return lzma_stream_buffer_encode(filters, LZMA_CHECK_CRC64, nullptr, text, size, packed, &length, room) ==
                   LZMA_OK
               ? length
               : 0;
}
ENCODER(xz)
#endif

#ifdef PFS_HAVE_BZIP2
static size_t
pack_bzip2(const void *text, size_t size, void *packed, size_t room)
{
    unsigned length = room;
    return BZ2_bzBuffToBuffCompress(packed, &length, (char *)text, size, 9, 0, 0) == BZ_OK ? length : 0;
}
ENCODER(bzip2)
#endif

/* Each chunk is a block of its own, behind its two lengths. */
[[maybe_unused]] static GBytes *
encode_for_hadoop(Pack pack, const char *text, size_t size)
{
    GByteArray *bytes = g_byte_array_new();
    for (size_t done = 0; done < size; done += HADOOP_CHUNK) {
        size_t start = bytes->len;
        uint32_t lengths[2] = {GUINT32_TO_BE(MIN(HADOOP_CHUNK, size - done))};
        g_byte_array_set_size(bytes, start + sizeof lengths);
        append_packed(bytes, pack, text + done, MIN(HADOOP_CHUNK, size - done));
        lengths[1] = GUINT32_TO_BE(bytes->len - start - sizeof lengths);
        memcpy(bytes->data + start, lengths, sizeof lengths);
    }
    return g_byte_array_free_to_bytes(bytes);
}

#ifdef PFS_HAVE_LZ4
static size_t
pack_lz4_frame(const void *text, size_t size, void *packed, size_t room)
{
    LZ4F_preferences_t preferences = {.frameInfo.contentChecksumFlag = LZ4F_contentChecksumEnabled};
    size_t length = LZ4F_compressFrame(packed, room, text, size, &preferences);
    return LZ4F_isError(length) ? 0 : length;
}
ENCODER(lz4_frame)

static size_t
pack_lz4_block(const void *text, size_t size, void *packed, size_t room)
{
    return LZ4_compress_default(text, packed, (int)size, (int)room);
}

static GBytes *
encode_hadoop_lz4(const void *text, size_t size)
{
    return encode_for_hadoop(pack_lz4_block, text, size);
}
#endif

#ifdef PFS_HAVE_SNAPPY
static size_t
pack_snappy(const void *text, size_t size, void *packed, size_t room)
{
    return snappy_compress(text, size, packed, &room) == SNAPPY_OK ? room : 0;
}

static GBytes *
encode_hadoop_snappy(const void *text, size_t size)
{
    return encode_for_hadoop(pack_snappy, text, size);
}
#endif

/* Its readers find each block by the size in its header, and take an empty one for the end. */
static bool
is_bgzf(const uint8_t *head, size_t size)
{
    return size >= 14 && (head[3] & 4) != 0 && memcmp(head + 12, "BC", 2) == 0;
}

const PfsPartCodec *
pfs_part_codec_find(const PfsFormat *format, const uint8_t *head, size_t size)
{
    static const PfsPartCodec plain = {.encode = g_bytes_new};
    /* The first row that fits counts. Hadoop's length of a block begins with a zero. */
    static const struct {
        PfsPartCodec codec;
        const char *first_byte; /* or nullptr for any */
    } table[] = {
        {{"gzip", encode_gzip, hide_in_gzip, 16}, nullptr},
        {{"zstd", encode_zstd, hide_in_skippable_frame, 8}, nullptr},
#ifdef PFS_HAVE_XZ
        {{"xz", encode_xz, nullptr, 0}, nullptr},
#endif
#ifdef PFS_HAVE_BZIP2
        {{"bzip2", encode_bzip2, nullptr, 0}, nullptr},
#endif
#ifdef PFS_HAVE_LZ4
        {{"lz4", encode_lz4_frame, hide_in_skippable_frame, 8}, "\4"},
        {{"lz4", encode_hadoop_lz4, nullptr, 0}, "\0"},
#endif
#ifdef PFS_HAVE_SNAPPY
        {{"snappy", encode_hadoop_snappy, nullptr, 0}, nullptr},
#endif
    };
    if (format == nullptr)
        return &plain;
    const PfsFormat *found = pfs_format_by_head(head, size);
    if ((found != nullptr && found != format) || (format == &pfs_format_gzip && is_bgzf(head, size)))
        return nullptr;
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++) {
        const char *first = table[i].first_byte;
        if (strcmp(table[i].codec.format, format->name) == 0 &&
            (first == nullptr || size == 0 || head[0] == (uint8_t)*first))
            return &table[i].codec;
    }
    return nullptr;
}
