/* The table of the methods of compression, filtering and encryption that a 7z may use. It finds the decoder
 * for each coder of a block (block.h). */
#pragma once
#include "decode/sevenzip/coder.h"

/* Whether this build, with these options, has a decoder for the coder. If not, the verdict says why. */
[[nodiscard]] bool pfs_7z_method_check(const Pfs7zCoder *coder, const PfsDecodeOptions *options,
                                       GError **error);

/* For a coder that has passed that check. */
Pfs7zOpen pfs_7z_method_open;
