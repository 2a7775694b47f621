/* Writes the few headers that turn the members of several rar volumes into one archive. */
#pragma once
#include "decode/container/rar/block.h"

/* The magic number and the main block. */
GBytes *pfs_rar_make_start(unsigned version, bool solid);
GBytes *pfs_rar_make_end(unsigned version);

/* The header of a file block in `volume`, as it would be if all `data_size` bytes of the file followed it. */
GBytes *pfs_rar_block_unsplit(const PfsRarBlock *block, PfsSource *volume, unsigned version,
                              uint64_t data_size, GError **error);
