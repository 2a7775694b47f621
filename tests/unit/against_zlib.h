/* Holds the inflater against zlib. The unit tests and a fuzz target share it. Each check aborts if it fails.
 */
#pragma once
#include "decode/deflate/raw.h"

typedef PfsDecoder *(*Opener)(const PfsDecoderSetup *setup, GError **error);

/* Decodes a raw stream after a made-up window, in reads whose lengths come from the seed. It stops after
 * 2 MiB. The caller frees the output. */
GBytes *inflate_unevenly(Opener open, GBytes *packed, uint32_t seed, PfsVerdictKind *verdict);

/* The window that precedes each stream here. */
const uint8_t *made_up_window(void);
constexpr size_t MADE_UP_WINDOW_SIZE = 64 << 10;

/* Checks that any bytes give zlib's output and verdict, with and without vector instructions, and that pieces
 * of them give that output too. Returns the verdict. */
PfsVerdictKind check_against_zlib(GBytes *packed, uint32_t seed);

/* How many pieces that has checked so far. */
extern unsigned pieces_checked;
