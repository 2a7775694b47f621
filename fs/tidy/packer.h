/* Makes gzip members, as fast as a size near that of `gzip -6` allows. Safe from any thread. */
#pragma once
#include "decode/base/source.h"

/* A level of libdeflate, or 0 for ISA-L. */
typedef int PfsPackLevel;

/* The fastest that packs a sample of the content well enough. Which that is depends much on the text. */
PFS_CHECKED bool pfs_pack_choose_level(PfsSource *content, PfsPackLevel *level, GError **error);

/* Packs some megabytes at most. */
GBytes *pfs_pack(PfsPackLevel level, const void *text, size_t size);
