/* The store cuts each string of bytes, such as an index, into pages of PFS_CHUNK bytes, so that a part can be
 * read without the rest. A page is a header and those bytes. They are compressed with zstd if that is
 * shorter, and then encrypted if the string has a seal (seal.h). */
#pragma once
#include <zstd.h>

#include "cache/store/seal.h"
#include "decode/scan/index.h"

/* A string this short is not worth packing, and costs less in memory than a cached chunk. */
constexpr int PFS_SHORT_STRING = 1024;

/* What all the pages of one string have in common. */
typedef struct {
    PfsKey key;
    uint64_t edition; /* tells apart the pages of two writes under one key */
    uint64_t size;
    PfsSeal *seal; /* borrowed; nullptr if the pages are clear */
} PfsPaging;

/* For a string that is about to be written. */
PfsPaging pfs_paging_new(PfsKey key, uint64_t size, PfsSeal *seal);

/* Takes the edition and size from a page. False if the page is damaged. */
bool pfs_paging_adopt(PfsPaging *self, uint64_t number, GBytes *page);

/* How many bytes of the string a page holds. */
size_t pfs_page_length(const PfsPaging *paging, uint64_t number);

/* `packer` may be nullptr. */
GBytes *pfs_page_pack(const PfsPaging *paging, uint64_t number, PfsSource *string, ZSTD_CCtx *packer,
                      GError **error);

/* Fails with PFS_BAD_INDEX if the page is nullptr, damaged, or from another write. */
[[nodiscard]] bool pfs_page_unpack(const PfsPaging *paging, uint64_t number, GBytes *page, uint8_t *plain,
                                   GError **error);

/* The short string of which this is the only page, or nullptr if it is damaged. It is unsealed when it is
 * first read. This takes its own references. */
PfsSource *pfs_page_as_source(PfsKey key, GBytes *page, PfsSeal *seal);
