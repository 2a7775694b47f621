/* Archives that libarchive unpacks from start to end. The decoder yields the members' data end to end, and
 * reports each member after its data. There are no seek points. */
#pragma once
#include "decode/libarchive.h"

typedef struct {
    const char *name;
    int (*enable)(struct archive *archive);
    bool unicode_names;

    /* Checks what libarchive does not, before it starts. It may move the input. May be NULL. */
    bool (*inspect)(PfsDecoder *decoder, GError **error);
    /* Checks that libarchive did not take a cut for the end. It may move the input. May be NULL. */
    bool (*check_end)(PfsInput *input, GError **error);
    /* Names of entries that are not members, ending with NULL. May be NULL. */
    const char *const *hidden;
} PfsUnpacker;

PfsDecoder *pfs_unpack_open(const PfsUnpacker *unpacker, const PfsDecoderSetup *setup, GError **error);
