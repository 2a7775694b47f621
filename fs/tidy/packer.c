#include "fs/tidy/packer.h"

#include <libdeflate.h>
#include <zlib.h>
#ifdef PFS_HAVE_ISAL
#include <isa-l/igzip_lib.h>
#endif

/* It is about as tight as `gzip -6`. */
#define TIGHTEST_LEVEL 6
#define MAX_EXCESS 1.13
#define SAMPLE_SIZE ((size_t)128 << 10)

static const PfsPackLevel fastest_first[] = {
#ifdef PFS_HAVE_ISAL
    0,
#endif
    1, 2, 4, 5};

#ifdef PFS_HAVE_ISAL
/* 0 if there is no room. */
static size_t
pack_with_isal(const void *text, size_t size, void *packed, size_t room)
{
    g_autofree struct isal_zstream *stream = g_new(struct isal_zstream, 1);
    g_autofree uint8_t *tables = g_malloc(ISAL_DEF_LVL2_DEFAULT);
    isal_deflate_stateless_init(stream);
    stream->level = 2;
    stream->level_buf = tables;
    stream->level_buf_size = ISAL_DEF_LVL2_DEFAULT;
    stream->gzip_flag = IGZIP_GZIP;
    stream->end_of_stream = 1;
    stream->next_in = (uint8_t *)text;
    stream->avail_in = size;
    stream->next_out = packed;
    stream->avail_out = room;
    return isal_deflate_stateless(stream) == COMP_OK ? stream->total_out : 0;
}
#endif

GBytes *
pfs_pack(PfsPackLevel level, const void *text, size_t size)
{
    size_t room = libdeflate_gzip_compress_bound(NULL, size);
    void *packed = g_malloc(room);
#ifdef PFS_HAVE_ISAL
    if (level == 0)
        return g_bytes_new_take(packed, pack_with_isal(text, size, packed, room));
#endif
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(level);
    if (compressor == NULL)
        g_error("out of memory");
    size_t packed_size = libdeflate_gzip_compress(compressor, text, size, packed, room);
    libdeflate_free_compressor(compressor);
    return g_bytes_new_take(packed, packed_size);
}

static double
size_at(PfsPackLevel level, const void *sample)
{
    g_autoptr(GBytes) packed = pfs_pack(level, sample, SAMPLE_SIZE);
    return (double)g_bytes_get_size(packed);
}

bool
pfs_pack_choose_level(PfsSource *content, PfsPackLevel *level, GError **error)
{
    *level = TIGHTEST_LEVEL;
    if (content->size < 2 * SAMPLE_SIZE)
        return true;
    g_autofree void *sample = g_malloc(SAMPLE_SIZE);
    if (!pfs_source_read(content, sample, SAMPLE_SIZE, content->size / 2, error))
        return false;
    /* Only zlib tells what gzip would make: no level of the others keeps in step with it. */
    uLongf gzip_size = compressBound(SAMPLE_SIZE);
    g_autofree Bytef *unused = g_malloc(gzip_size);
    if (compress(unused, &gzip_size, sample, SAMPLE_SIZE) != Z_OK)
        return pfs_fault(error, ENOMEM, "compressing");
    double allowed = MAX_EXCESS * (double)gzip_size;
    for (size_t i = 0; i < G_N_ELEMENTS(fastest_first) && *level == TIGHTEST_LEVEL; i++) {
        if (size_at(fastest_first[i], sample) <= allowed)
            *level = fastest_first[i];
    }
    return true;
}
