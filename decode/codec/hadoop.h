/* The framing of Hadoop's block codecs, which has no magic number and no checksum. A block is its decoded
 * length and then chunks, each behind its packed length, until they make up that much. */
#pragma once
#include "decode/base/decoder.h"

typedef struct {
    const char *what; /* "snappy data" */
    /* The most that this chunk can decode to. */
    uint64_t (*bound)(const uint8_t *packed, size_t size);
    /* Decodes a chunk into *plain_size bytes of room and sets that to its length. False if it is invalid. */
    bool (*unpack)(const uint8_t *packed, size_t size, uint8_t *plain, size_t *plain_size);
} PfsHadoopCodec;

/* Each chunk starts at a point, whose context is what its block still lacks, in 32 bits. */
PfsDecoder *pfs_hadoop_open(const PfsHadoopCodec *codec, const PfsDecoderSetup *setup, GError **error);
