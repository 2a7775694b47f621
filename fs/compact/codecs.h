/* The compression formats whose files `compact` can join by concatenating their compressed bytes, and how to
 * write a little more data in each. Spark, DuckDB, pandas and polars each read such a joined file whole if
 * they can read the files it was made of. zlib is not among the formats, as polars silently stops after the
 * first zlib stream. */
#pragma once
#include "decode/base/format.h"

/* The most that one call encodes. */
constexpr size_t PFS_ENCODE_MAX = 1 << 20;
/* The most data that one call of `hide` takes. DuckDB refuses a long gzip header. */
constexpr size_t PFS_HIDE_MAX = 4000;

/* Its functions are safe from any thread. */
typedef struct {
    const char *format; /* the name of its PfsFormat, or nullptr for plain text */

    /* Makes one stream, or as much as the codec has for one. */
    GBytes *(*encode)(const void *text, size_t size);

    /* Makes a stream that decodes to nothing, and holds the data at byte `hidden_at`. nullptr if the codec
     * has none. */
    GBytes *(*hide)(const void *data, size_t size);
    size_t hidden_at;
} PfsPartCodec;

/* The codec of a file with these leading bytes, whose name promises the format. That is nullptr for a plain
 * file. Returns nullptr if such files are not joined. */
const PfsPartCodec *pfs_part_codec_find(const PfsFormat *format, const uint8_t *head, size_t size);
