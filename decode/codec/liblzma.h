/* Runs liblzma for the xz, lzma and lzip formats and for 7z, and turns its errors into verdicts or faults. */
#pragma once
#include <lzma.h>

#include "decode/base/decoder.h"

/* Makes the stream take its dictionary from pfs_decoder_allocate(). The allocator must live as long. */
void pfs_liblzma_init(lzma_stream *stream, lzma_allocator *allocator, PfsDecoder *decoder);

/* Turns a status into damage or a fault. True for LZMA_OK and LZMA_STREAM_END. */
[[nodiscard]] bool pfs_liblzma_check(lzma_ret status, const char *what, const PfsInput *input,
                                     GError **error);

/* One step, with the contract of PfsDecoderOps.decode. */
[[nodiscard]] bool pfs_liblzma_step(lzma_stream *stream, PfsDecoder *decoder, const char *what,
                                    uint8_t *buffer, size_t length, size_t *count, bool *finished,
                                    GError **error);
