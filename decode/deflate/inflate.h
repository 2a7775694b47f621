/* Raw deflate with seek points, on ISA-L or on zlib. Either resumes from the other's points.
 *
 * A point's state is the window. Its context is one more than the bit position of its block's header,
 * which leaves 0 for the container's own points. */
#pragma once
#include "decode/base/decoder.h"

#define PFS_DEFLATE_WINDOW ((size_t)32 << 10)

/* Only a block with this much output gets points inside it: ISA-L decodes up to two windows when it
 * replays a header, and must not reach the block's end. */
#define PFS_DEFLATE_LONG_BLOCK ((uint64_t)384 << 10)

typedef struct PfsInflater PfsInflater;

/* "ISA-L" or "zlib". */
extern const char pfs_inflater_name[];

/* It reads from the owner's input and offers points to the owner's scan. */
PfsInflater *pfs_inflater_new(PfsDecoder *owner);
void pfs_inflater_free(PfsInflater *self);

/* Begins a stream where the input stands. */
PFS_CHECKED bool pfs_inflater_start(PfsInflater *self, GError **error);
PFS_CHECKED bool pfs_inflater_resume(PfsInflater *self, const PfsSeekPoint *point, GError **error);

/* One step, with the contract of PfsDecoderOps.decode; call it once in each of those. When it sets
 * *finished, the input stands at the first byte after the stream. */
PFS_CHECKED bool pfs_inflater_step(PfsInflater *self, uint8_t *buffer, size_t length, size_t *count,
                                   bool *finished, GError **error);

/* The CRC-32 of gzip and zip. Start from 0. */
uint32_t pfs_crc32(uint32_t crc, const void *data, size_t length);

/* The checksum of zlib streams. Start from 1. */
uint32_t pfs_adler32(uint32_t adler, const void *data, size_t length);

/* What decoders of deflate streams begin with, in place of a bare PfsDecoder. */
typedef struct {
    PfsDecoder decoder;
    PfsInflater *inflater;
    bool in_stream;
    bool verifying;
} PfsInflating;

/* Like pfs_decoder_new(), and resumes the inflater if setup->from is one of its points. */
PfsDecoder *pfs_inflating_new(size_t size, const PfsDecoderOps *ops, const PfsDecoderSetup *setup,
                              GError **error);
void pfs_inflating_clear(PfsDecoder *decoder);

/* The damage that both inflaters report. */
#define pfs_inflate_truncated(input, error)                                                                  \
    pfs_judge(error, PFS_DAMAGE_TRUNCATED,                                                                   \
              "deflate data ends at byte %" G_GUINT64_FORMAT ", inside a block", (input)->source->size)
#define pfs_inflate_invalid(input, error)                                                                    \
    pfs_judge(error, PFS_DAMAGE_FORMAT, "invalid deflate data before byte %" G_GUINT64_FORMAT,               \
              (input)->offset)
