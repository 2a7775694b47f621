#include "cache/store/page.h"

#include "decode/base/lock.h"

typedef struct {
    uint64_t checksum; /* of the rest of the page, its key and its number */
    uint64_t edition;
    uint64_t size; /* of the whole string */
} PageHeader;

typedef struct {
    PfsSource source;
    PfsPaging paging;
    pthread_mutex_t lock; /* guards the rest */
    GBytes *page;         /* nullptr once it is unpacked */
    uint8_t plain[];
} OnePage;

static uint64_t
page_checksum(PfsKey key, uint64_t number, const uint8_t *page, size_t size)
{
    return XXH3_64bits_withSeed(page + sizeof(uint64_t), size - sizeof(uint64_t), key.high + number);
}

static PfsNonce
nonce_of(const PfsPaging *paging, uint64_t number)
{
    return (PfsNonce){paging->edition, (uint32_t)number};
}

PfsPaging
pfs_paging_new(PfsKey key, uint64_t size, PfsSeal *seal)
{
    bool needs_edition = seal != nullptr || size > PFS_SHORT_STRING;
    return (PfsPaging){key, needs_edition ? (uint64_t)g_random_int() << 32 | g_random_int() : 0, size, seal};
}

bool
pfs_paging_adopt(PfsPaging *self, uint64_t number, GBytes *page)
{
    PageHeader header;
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(page, &size);
    if (size < sizeof header + (self->seal != nullptr ? PFS_SEAL_TAG : 0))
        return false;
    memcpy(&header, bytes, sizeof header);
    self->edition = header.edition;
    self->size = header.size;
    return header.size <= INT64_MAX && header.checksum == page_checksum(self->key, number, bytes, size);
}

size_t
pfs_page_length(const PfsPaging *paging, uint64_t number)
{
    return MIN(PFS_CHUNK, paging->size - MIN(paging->size, number * PFS_CHUNK));
}

GBytes *
pfs_page_pack(const PfsPaging *paging, uint64_t number, PfsSource *string, ZSTD_CCtx *packer, GError **error)
{
    uint8_t plain[PFS_CHUNK];
    uint8_t page[sizeof(PageHeader) + PFS_CHUNK + PFS_SEAL_TAG];
    uint8_t *payload = page + sizeof(PageHeader);
    size_t length = pfs_page_length(paging, number);
    if (!pfs_source_read(string, plain, length, number * PFS_CHUNK, error))
        return nullptr;
    size_t size = length;
    if (length > PFS_SHORT_STRING && packer != nullptr)
        size = ZSTD_compressCCtx(packer, payload, length - length / 16, plain, length, 1);
    if (size >= length) { /* an error code too */
        memcpy(payload, plain, length);
        size = length;
    }
    if (paging->seal != nullptr &&
        !pfs_seal_close(paging->seal, nonce_of(paging, number), payload, size, error))
        return nullptr;
    size += sizeof(PageHeader) + (paging->seal != nullptr ? PFS_SEAL_TAG : 0);
    PageHeader header = {0, paging->edition, paging->size};
    memcpy(page, &header, sizeof header);
    header.checksum = page_checksum(paging->key, number, page, size);
    memcpy(page, &header, sizeof header);
    return g_bytes_new(page, size);
}

static bool
lost(GError **error)
{
    return pfs_fault(error, PFS_BAD_INDEX, "a page of a stored index is lost");
}

bool
pfs_page_unpack(const PfsPaging *paging, uint64_t number, GBytes *page, uint8_t *plain, GError **error)
{
    PfsPaging found = *paging;
    if (page == nullptr || !pfs_paging_adopt(&found, number, page) || found.edition != paging->edition ||
        found.size != paging->size)
        return lost(error);
    const uint8_t *payload = (const uint8_t *)g_bytes_get_data(page, nullptr) + sizeof(PageHeader);
    size_t size = g_bytes_get_size(page) - sizeof(PageHeader) - (paging->seal != nullptr ? PFS_SEAL_TAG : 0);
    size_t length = pfs_page_length(paging, number);
    if (size > length)
        return lost(error);
    uint8_t opened[PFS_CHUNK];
    if (paging->seal != nullptr) {
        if (!pfs_seal_open(paging->seal, nonce_of(paging, number), payload, size, opened, error))
            return false;
        payload = opened;
    }
    if (size < length)
        return ZSTD_decompress(plain, length, payload, size) == length || lost(error);
    memcpy(plain, payload, length);
    return true;
}

static bool
one_page_read(PfsSource *source, void *buffer, size_t length, uint64_t offset, GError **error)
{
    OnePage *self = (OnePage *)source;
    /* This may wait for the source, so it comes before the lock. */
    if (!pfs_seal_prepare(self->paging.seal, error))
        return false;
    PFS_LOCKED(&self->lock);
    if (self->page != nullptr && !pfs_page_unpack(&self->paging, 0, self->page, self->plain, error))
        return false;
    g_clear_pointer(&self->page, g_bytes_unref);
    memcpy(buffer, self->plain + offset, length);
    return true;
}

static void
one_page_destroy(PfsSource *source)
{
    OnePage *self = (OnePage *)source;
    g_bytes_unref(self->page);
    pfs_seal_unref(self->paging.seal);
    g_free(self);
}

PfsSource *
pfs_page_as_source(PfsKey key, GBytes *page, PfsSeal *seal)
{
    static const PfsSourceOps ops = {one_page_read, one_page_destroy};
    PfsPaging paging = {.key = key, .seal = seal};
    if (!pfs_paging_adopt(&paging, 0, page) || paging.size > PFS_SHORT_STRING)
        return nullptr;
    OnePage *self = g_malloc(sizeof *self + paging.size);
    *self = (OnePage){.paging = paging, .lock = PTHREAD_MUTEX_INITIALIZER, .page = g_bytes_ref(page)};
    pfs_seal_ref(seal);
    pfs_source_init(&self->source, &ops, paging.size);
    return &self->source;
}
