/* Archives that libarchive unpacks from start to end. The decoder yields the members' data end to end, and
 * reports each member after its data. If members stand alone, each starts at a point. */
#pragma once
#include "decode/container/libarchive.h"

/* A second reader of the input, with which a format checks what libarchive does not. */
typedef struct {
    PfsInput input;
    unsigned version; /* the format's own */
    bool ended;       /* no member follows */
    /* Set if the archive can be read on from between any two members, given this many of its first bytes. */
    uint64_t preamble;
} PfsInspector;

typedef struct {
    bool encrypted;
    bool has_crc;
    uint32_t crc;
} PfsEntryFacts;

/* All after `unicode_names` may be NULL. */
typedef struct {
    const char *name;
    int (*enable)(struct archive *archive);
    bool compressed;
    bool unicode_names;
    const char *const *hidden; /* names of entries that are not members, ending with NULL */

    /* Called before libarchive starts, for each entry that it finds, and when it stops at `offset`. */
    bool (*check_start)(PfsInspector *inspector, GError **error);
    bool (*check_entry)(PfsInspector *inspector, PfsEntryFacts *facts, GError **error);
    bool (*check_end)(PfsInspector *inspector, uint64_t offset, GError **error);
} PfsUnpacker;

PfsDecoder *pfs_unpack_open(const PfsUnpacker *unpacker, const PfsDecoderSetup *setup, GError **error);
