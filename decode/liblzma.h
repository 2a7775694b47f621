/* Drives liblzma for the xz and lzma formats. */
#pragma once
#include <lzma.h>

#include "decode/decoder.h"

/* Turns a status into damage or a fault. True for LZMA_OK and LZMA_STREAM_END. */
bool pfs_liblzma_check(lzma_ret status, const char *what, const PfsInput *input, GError **error);

/* One step, with the contract of PfsDecoderOps.decode. */
bool pfs_liblzma_step(lzma_stream *stream, PfsDecoder *decoder, const char *what, uint8_t *buffer,
                      size_t length, size_t *count, bool *finished, GError **error);
