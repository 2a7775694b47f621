/* Lets one decoder read the output of another. */
#pragma once
#include "decode/base/decoder.h"

/* Like pfs_decoder_read(), for output that is known to be there. An early end is damage, and an odd verdict
 * after the last byte is none. */
[[nodiscard]] bool pfs_7z_read_exactly(PfsDecoder *decoder, void *buffer, size_t length, size_t *count,
                                       GError **error);

/* The first `size` bytes of the output of a decoder, which it borrows. Unlike other sources it serves one
 * thread, goes back only a little way, and passes on the decoder's verdict. */
PfsSource *pfs_7z_pipe_new(PfsDecoder *decoder, uint64_t size);
