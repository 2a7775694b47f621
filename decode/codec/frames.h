/* Handles what the zstd and lz4 formats share. A file of either is a series of frames, among which may be
 * *skippable* ones that hold no compressed data and are passed over. */
#pragma once
#include "decode/base/decoder.h"

constexpr int PFS_FRAME_MAGIC_SIZE = 4;

/* Whether these bytes begin a skippable frame, or are what a cut leaves of its magic number. */
bool pfs_frame_is_skippable(const uint8_t *head, size_t size);

/* Whether `magic` comes first, or after skippable frames that the head holds whole. */
bool pfs_frames_begin_with(const uint8_t *head, size_t size, const uint8_t *magic);

/* Passes over the skippable frame at which the input stands. */
[[nodiscard]] bool pfs_frame_skip(PfsInput *input, GError **error);

/* Like pfs_decoder_next_stream(), but a skippable frame may follow too. */
[[nodiscard]] bool pfs_frames_next(PfsDecoder *decoder, const char *name, const uint8_t *magic,
                                   GError **error);

/* Gives the verdict on data that is valid but for references to what precedes its frame. It returns false. */
[[nodiscard]] bool pfs_frame_needs_earlier_data(const char *name, uint64_t offset, GError **error);
