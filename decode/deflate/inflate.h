/* Decodes raw deflate data for the formats that wrap it, such as gzip and zip, and offers seek points.
 *
 * A seek point's `state` is the window. Its `context` is one more than the bit position of its block's
 * header, which leaves 0 for the wrapping format's own points. */
#pragma once
#include "decode/base/decoder.h"
#include "decode/deflate/checksum.h"
#include "decode/deflate/codes.h"

typedef struct PfsInflater PfsInflater;

/* Lets it hand over what helpers have decoded through owner->pending, which saves a copy. It then adds those
 * bytes to owner->sum itself, which must be of this kind. Call it before the first step. */
void pfs_inflater_lend_output(PfsInflater *self, const PfsChecksum *checksum);

/* Begins a stream where the input stands. */
[[nodiscard]] bool pfs_inflater_start(PfsInflater *self, GError **error);
[[nodiscard]] bool pfs_inflater_resume(PfsInflater *self, const PfsSeekPoint *point, GError **error);

/* One step, with the contract of PfsDecoderOps.decode; call it once in each of those. When it sets
 * *finished, the input stands at the first byte after the stream. */
[[nodiscard]] bool pfs_inflater_step(PfsInflater *self, uint8_t *buffer, size_t length, size_t *count,
                                     bool *finished, GError **error);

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
PfsDecoder *pfs_inflating_new_of_kind(PfsDeflateKind kind, size_t size, const PfsDecoderOps *ops,
                                      const PfsDecoderSetup *setup, GError **error);
void pfs_inflating_clear(PfsDecoder *decoder);
