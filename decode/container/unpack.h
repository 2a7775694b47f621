/* A decoder for the archives that libarchive unpacks from start to end, such as rar and ISO images. Its
 * output is the members' data end to end, and it reports each member after its data. If the members can be
 * unpacked independently, each starts at a seek point. */
#pragma once
#include "decode/container/libarchive.h"

/* A second reader of the input, with which a format checks what libarchive does not. */
typedef struct {
    PfsInput input;
    unsigned version; /* the format's own */
    bool ended;       /* no member follows */
    /* Set if the archive can be read on from between any two members, given this many of its first bytes. */
    uint64_t preamble;
    char *text; /* what the current facts point to; it is freed with the inspector */
} PfsInspector;

typedef struct {
    bool encrypted;
    bool has_crc;
    uint32_t crc;
    /* The data is all there and is compressed. A wrong CRC may then be the doing of libarchive's decoder. */
    bool in_doubt;
    const char *copy_of; /* the path of the earlier member that holds its data, or nullptr */
} PfsEntryFacts;

/* All after `unicode_names` may be nullptr. */
typedef struct {
    const char *name;
    int (*enable)(struct archive *archive);
    bool compressed;
    bool unicode_names;

    /* Called before libarchive starts, for each entry that it finds, and when it finds no more. */
    bool (*check_start)(PfsInspector *inspector, GError **error);
    bool (*check_entry)(PfsInspector *inspector, PfsEntryFacts *facts, GError **error);
    bool (*check_end)(PfsInspector *inspector, GError **error);
    /* Called when libarchive gives up on the archive, to look for damage. Without any, it is unsupported. */
    bool (*check_rest)(PfsInspector *inspector, GError **error);
    /* Likewise when it gives up on one member. */
    bool (*check_member)(PfsInspector *inspector, GError **error);
} PfsUnpacker;

PfsDecoder *pfs_unpack_open(const PfsUnpacker *unpacker, const PfsDecoderSetup *setup, GError **error);
