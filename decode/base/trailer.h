/* Gives the verdict on a *trailer*: extra bytes that follow the end of a file's compressed data. They may be
 * harmless, such as a signature, or the remains of more data that is damaged. */
#pragma once
#include "decode/base/input.h"

/* Where a format has no end mark, a damaged length looks like the end. More bytes than this are then taken
 * for a lost block, and not for a trailer. */
constexpr int PFS_UNMARKED_TRAILER_MAX = 19;

/* Gives the verdict on what lies from `end`, where a verified stream ended, to the end of the input. The
 * input stands at the first byte there that is not zero. It is odd if it can be a signature, an index or a
 * footer, and damage if it is large or looks like a further stream with this magic number. It always returns
 * false. */
[[nodiscard]] bool pfs_trailer_judge(PfsInput *input, uint64_t end, const char *name, const uint8_t *magic,
                                     size_t magic_size, GError **error);
