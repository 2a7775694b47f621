/* A *glance* is a quick look at a file that has not been scanned, to estimate its decoded size or get its
 * first bytes. Nothing here is verified, and nothing reports an error: a glance gives up at damage or a
 * fault, and leaves it to the scan to report. */
#pragma once
#include "decode/base/format.h"

/* How much output a glance decodes at most. */
constexpr size_t PFS_GLANCE_SIZE = 128 << 10;

typedef struct {
    uint64_t size;
    bool is_archive;
} PfsEstimate;

/* `format` is as in PfsScan, and `wants_archive` says that the scan would get a catalog. Unless `may_read`,
 * it reads only if the bytes must tell a file from an archive. */
PfsEstimate pfs_glance_estimate(const PfsDecoderSetup *setup, const PfsFormat *format, bool wants_archive,
                                bool may_read);

/* The size to show for that many packed bytes, of which nothing else is known. */
uint64_t pfs_glance_guess_size(uint64_t packed_size);

/* Decodes the first PFS_GLANCE_SIZE bytes of the output. False unless more follow them. */
bool pfs_glance_read(const PfsDecoderSetup *setup, const PfsFormat *format, uint8_t *buffer);
