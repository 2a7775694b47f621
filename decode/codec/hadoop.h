/* Reads the framing that Hadoop puts around snappy and lz4 data, which has no magic number and no checksum. A
 * block is its decoded length, followed by compressed chunks until they make up that much, each after its own
 * compressed length. "Chunk" is Hadoop's word here, and does not mean the 32 KiB chunk of an index. */
#pragma once
#include "decode/base/decoder.h"

typedef struct {
    const char *what; /* "snappy data" */
    /* The most that this chunk can decode to. */
    uint64_t (*bound)(const uint8_t *packed, size_t size);
    /* Decodes a chunk into *plain_size bytes of room and sets that to its length. False if it is invalid. */
    bool (*unpack)(const uint8_t *packed, size_t size, uint8_t *plain, size_t *plain_size);
} PfsHadoopCodec;

/* Each chunk starts at a seek point, whose `context` is how many decoded bytes of its block are still to
 * come. That fits in 32 bits. */
PfsDecoder *pfs_hadoop_open(const PfsHadoopCodec *codec, const PfsDecoderSetup *setup, GError **error);
