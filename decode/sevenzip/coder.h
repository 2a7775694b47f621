/* The interface that each method of a 7z, such as LZMA or AES, implements to open a decoder for one coder of
 * a block (block.h). */
#pragma once
#include "decode/base/decoder.h"
#include "decode/sevenzip/key.h"

/* The pointers are valid only while the coder opens. */
typedef struct {
    PfsDecoderSetup setup;    /* with the first input */
    PfsSource *const *inputs; /* as many as the method takes; each must be read forwards */
    const Pfs7zCoder *coder;
    Pfs7zKey *key;
} Pfs7zCoderSetup;

/* Reserves the decoder's window, but leaves allocating it to the first read. Nobody reads beyond the coder's
 * size, so a decoder need not know where to end. */
typedef PfsDecoder *Pfs7zOpen(const Pfs7zCoderSetup *setup, GError **error);

Pfs7zOpen pfs_7z_open_aes, pfs_7z_open_bcj2, pfs_7z_open_ppmd;

/* These take the number that liblzma has for the method. */
PfsDecoder *pfs_7z_open_lzma(const Pfs7zCoderSetup *setup, uint64_t filter, GError **error);
PfsDecoder *pfs_7z_open_filter(const Pfs7zCoderSetup *setup, uint64_t filter, GError **error);
