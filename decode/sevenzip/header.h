/* Finds where a 7z starts in a file, and loads its directory (directory.h), which may itself be compressed
 * and encrypted. */
#pragma once
#include "decode/sevenzip/chain.h"
#include "decode/sevenzip/directory.h"

#define PFS_7Z_MAGIC "7z\xbc\xaf\x27\x1c"
constexpr int PFS_7Z_MAGIC_SIZE = 6;

/* Start with zeros, and g_free() the bytes. */
typedef struct {
    uint64_t start; /* of the archive in the file; a self-extractor's program comes before it */
    uint64_t end;
    bool encrypted;
    uint8_t *bytes;
    Pfs7zDirectory directory; /* it points into the bytes */
} Pfs7zHeader;

/* Reads from the owner's input. Unless `with_entries`, it decodes no more than describes the blocks, and so
 * cannot verify that. */
[[nodiscard]] bool pfs_7z_header_load(Pfs7zHeader *self, PfsDecoder *owner, Pfs7zKey *key, bool with_entries,
                                      GError **error);
