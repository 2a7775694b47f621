/* Decoders for deflate and Deflate64 data with no framing and no checksum, as zip and 7z hold it. Each ends
 * with the data's last block, and ignores any input after that. Both offer seek points. */
#pragma once
#include "decode/base/decoder.h"

PfsDecoder *pfs_raw_deflate_open(const PfsDecoderSetup *setup, GError **error);
PfsDecoder *pfs_deflate64_open(const PfsDecoderSetup *setup, GError **error);
