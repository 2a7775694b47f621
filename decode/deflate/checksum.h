/* The checksums that go with deflate: from ISA-L, which is several times as fast, or else from zlib. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* The CRC-32 of gzip and zip. Start from 0. */
uint32_t pfs_crc32(uint32_t crc, const void *data, size_t length);

/* The checksum of zlib streams. Start from 1. */
uint32_t pfs_adler32(uint32_t adler, const void *data, size_t length);

/* A checksum that can be worked out for each stretch of the data apart. */
typedef struct {
    uint32_t start;
    uint32_t (*update)(uint32_t value, const void *data, size_t length);
    uint32_t (*join)(uint32_t first, uint32_t second, size_t second_length);
} PfsChecksum;

extern const PfsChecksum pfs_checksum_crc32;
extern const PfsChecksum pfs_checksum_adler32;

/* For the version message. It says which library works out the checksums. */
extern const char pfs_inflater_name[];
