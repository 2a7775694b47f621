/* The constants of the zip format, and what the reader of a zip's central directory passes on to the decoder
 * of each member. */
#pragma once
#include "decode/base/format.h"

#define PFS_ZIP_LOCAL_MAGIC "PK\3\4"
#define PFS_ZIP_ENTRY_MAGIC "PK\1\2"
constexpr int PFS_ZIP_MAGIC_SIZE = 4;
constexpr int PFS_ZIP_LOCAL_HEADER_SIZE = 30;
constexpr int PFS_ZIP_STORED = 0; /* the method */

typedef enum {
    PFS_ZIP_PLAIN,
    PFS_ZIP_ZIPCRYPTO,
    PFS_ZIP_AES,
    PFS_ZIP_AES_WITHOUT_CRC, /* AE-2, which has only its authentication code */
    PFS_ZIP_STRONG,          /* PKWARE's own */
} PfsZipEncryption;

/* PfsMember.parameters. Indexes store it, so it has no padding. */
typedef struct {
    uint64_t size;
    uint64_t packed_size;
    uint32_t crc;
    uint16_t method;
    uint16_t encryption; /* PfsZipEncryption */
} PfsZipMember;
