/* Decodes one block of a 7z (block.h). A *chain* has a decoder for each of the block's coders, and connects
 * them so that each reads from the file or from the output of others. */
#pragma once
#include "decode/sevenzip/coder.h"

typedef struct Pfs7zChain Pfs7zChain;

bool pfs_7z_is_encrypted(const Pfs7zBlock *block);

/* Whether every method of the block can be read. If not, the verdict says why. */
[[nodiscard]] bool pfs_7z_check_methods(const Pfs7zBlock *block, const PfsDecodeOptions *options,
                                        GError **error);

/* The chain reads from the owner's source, and its windows count as the owner's. It borrows the owner. */
Pfs7zChain *pfs_7z_chain_open(PfsDecoder *owner, const Pfs7zBlock *block, Pfs7zKey *key, GError **error);
void pfs_7z_chain_free(Pfs7zChain *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pfs7zChain, pfs_7z_chain_free)

/* Reads exactly `length` bytes, which the block must have left. On failure, *count bytes precede the damage
 * or fault. The same calls always give the same bytes, even from a damaged block. */
[[nodiscard]] bool pfs_7z_chain_read(Pfs7zChain *self, void *buffer, size_t length, size_t *count,
                                     GError **error);

/* A wrong key gives noise, which fails in any way at all. This turns such a verdict into `encrypted`. */
void pfs_7z_blame_password(GError *failure);
