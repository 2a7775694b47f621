#include "cache/store/envelope.h"

#include "cache/store/page.h"
#include "decode/scan/catalog_format.h"

constexpr int ENVELOPE_VERSION = 1;
/* With the longest of everything else, a head that holds such a body is still a short string. */
constexpr int SHORT_BODY = 512;

typedef enum {
    BODY_NONE,
    BODY_IN_HEAD,
    BODY_APART,
} BodyPlace;

typedef struct {
    uint16_t version;
    uint16_t body_place;
    uint16_t front_size;   /* the clear bytes at the start of the index */
    uint16_t catalog_size; /* the clear bytes at the start of the catalog */
    PfsKey lineage;
    PfsProvenance provenance;
} HeadHeader;

typedef struct {
    HeadHeader header;
    uint8_t rest[PFS_SHORT_STRING - sizeof(HeadHeader)];
} Head;

void
pfs_envelope_clear(PfsEnvelope *self)
{
    g_clear_pointer(&self->index, pfs_index_unref);
    g_clear_pointer(&self->seal, pfs_seal_unref);
    g_clear_pointer(&self->head, pfs_source_unref);
}

static size_t
front_size(const PfsIndex *index)
{
    return sizeof index->header + index->header.message_size;
}

/* The header's digest tells as much as one checksum does: whether a guess at the whole content is right. */
bool
pfs_envelope_needs_seal(const PfsIndex *index)
{
    return index->bytes->size > front_size(index) + sizeof(uint32_t);
}

/* Two scans of the same bytes may place their seek points differently, and then have different bodies. */
static PfsKey
body_key(const Head *head)
{
    return pfs_database_mark(pfs_key_add(head->header.lineage, head->rest, head->header.front_size),
                             PFS_KEY_SIDE);
}

static size_t
clear_size(const Head *head)
{
    return (size_t)head->header.front_size + head->header.catalog_size;
}

/* The bytes of an index that has a body. It takes one allocation, as there may be very many. */
typedef struct {
    PfsSource source;
    PfsSource *body;
    uint64_t catalog_at;
    uint16_t front_size, catalog_size; /* as in HeadHeader */
    uint8_t clear[];
} Rejoined;

static bool
rejoined_read(PfsSource *source, void *buffer, size_t length, uint64_t offset, GError **error)
{
    const Rejoined *self = (Rejoined *)source;
    const struct {
        uint64_t end;
        uint64_t shift; /* from an offset in the index to one in the clear bytes or the body */
        bool is_clear;
    } parts[] = {{self->front_size, 0, true},
                 {self->catalog_at, self->front_size, false},
                 {self->catalog_at + self->catalog_size, self->catalog_at - self->front_size, true},
                 {source->size, self->front_size + self->catalog_size, false}};
    uint8_t *out = buffer;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        size_t count = MIN(length, parts[i].end - MIN(parts[i].end, offset));
        if (count > 0 && parts[i].is_clear)
            memcpy(out, self->clear + (offset - parts[i].shift), count);
        else if (count > 0 && !pfs_source_read(self->body, out, count, offset - parts[i].shift, error))
            return false;
        out += count;
        offset += count;
        length -= count;
    }
    return true;
}

static void
rejoined_destroy(PfsSource *source)
{
    pfs_source_unref(((Rejoined *)source)->body);
    g_free(source);
}

static PfsSource *
rejoin(const Head *head, PfsSource *body)
{
    static const PfsSourceOps ops = {rejoined_read, rejoined_destroy};
    const HeadHeader *header = &head->header;
    PfsIndexHeader index;
    memcpy(&index, head->rest, sizeof index);
    uint64_t after_catalog_header = MIN(index.catalog_size - header->catalog_size, body->size);
    Rejoined *self = g_malloc(sizeof *self + clear_size(head));
    *self = (Rejoined){.body = pfs_source_ref(body),
                       .catalog_at = header->front_size + body->size - after_catalog_header,
                       .front_size = header->front_size,
                       .catalog_size = header->catalog_size};
    memcpy(self->clear, head->rest, clear_size(head));
    pfs_source_init(&self->source, &ops, clear_size(head) + body->size);
    return &self->source;
}

/* Puts the index together from its head and its body, which may be nullptr. */
static PfsIndex *
open_index(const Head *head, PfsSource *body, GError **error)
{
    g_autoptr(PfsSource) bytes =
        body != nullptr ? rejoin(head, body) : pfs_source_new_copy(head->rest, clear_size(head));
    return pfs_index_open(bytes, error);
}

static PfsSource *
find_body(const Head *head, size_t head_size, PfsStore *store, PfsSeal *seal)
{
    if (head->header.body_place == BODY_APART)
        return pfs_store_get(store, body_key(head), seal);
    size_t used = clear_size(head);
    g_autoptr(GBytes) page = g_bytes_new(head->rest + used, head_size - sizeof head->header - used);
    return pfs_page_as_source(body_key(head), page, seal);
}

bool
pfs_envelope_load(PfsEnvelope *self, PfsStore *store, PfsKey key, PfsSource *file)
{
    Head head;
    self->head = pfs_store_get(store, key, nullptr);
    size_t size = self->head != nullptr ? MIN(self->head->size, sizeof head + 1) : 0;
    if (size < sizeof head.header || size > sizeof head ||
        !pfs_source_read(self->head, &head, size, 0, nullptr))
        return false;
    if (head.header.version != ENVELOPE_VERSION || head.header.front_size < sizeof(PfsIndexHeader) ||
        clear_size(&head) > size - sizeof head.header)
        return false;
    self->lineage = head.header.lineage;
    self->provenance = head.header.provenance;
    g_autoptr(PfsSource) body = nullptr;
    if (head.header.body_place != BODY_NONE) {
        self->seal = pfs_seal_new(file, self->lineage);
        body = find_body(&head, size, store, self->seal);
        if (body == nullptr)
            return false;
    }
    self->index = open_index(&head, body, nullptr);
    return self->index != nullptr;
}

/* Fills in the clear parts of the head, and gives the rest of the index. */
static bool
split(const PfsEnvelope *self, Head *head, PfsSource **body, GError **error)
{
    PfsSource *bytes = self->index->bytes;
    HeadHeader *header = &head->header;
    uint64_t catalog_at = bytes->size - self->index->header.catalog_size;
    *header = (HeadHeader){.version = ENVELOPE_VERSION, .front_size = bytes->size};
    if (self->seal != nullptr) {
        header->front_size = front_size(self->index);
        header->catalog_size = MIN(self->index->header.catalog_size, sizeof(PfsCatalogHeader));
        PfsJoin *join = pfs_join_new();
        pfs_join_add(join, bytes, header->front_size, catalog_at - header->front_size);
        pfs_join_add(join, bytes, catalog_at + header->catalog_size,
                     self->index->header.catalog_size - header->catalog_size);
        *body = pfs_join_finish(join);
        header->body_place = (*body)->size <= SHORT_BODY ? BODY_IN_HEAD : BODY_APART;
    }
    return pfs_source_read(bytes, head->rest, header->front_size, 0, error) &&
           pfs_source_read(bytes, head->rest + header->front_size, header->catalog_size, catalog_at, error);
}

static PfsSource *
put(const PfsEnvelope *self, Head *head, size_t size, PfsStore *store, PfsStoreEntry *entry)
{
    head->header.provenance = self->provenance;
    g_autoptr(PfsSource) bytes = pfs_source_new_copy(head, size);
    entry->head = bytes;
    return pfs_store_put(store, entry);
}

bool
pfs_envelope_save(PfsEnvelope *self, PfsStore *store, PfsStoreEntry *entry, GError **error)
{
    Head head;
    g_autoptr(PfsSource) body = nullptr;
    if (self->head != nullptr) {
        if (!pfs_source_read(self->head, &head, self->head->size, 0, error))
            return false;
        put(self, &head, self->head->size, store, entry);
        return true;
    }
    if (!split(self, &head, &body, error) || (body != nullptr && !pfs_seal_prepare(self->seal, error)))
        return false;
    head.header.lineage = self->lineage;
    size_t size = clear_size(&head);
    if (body != nullptr && head.header.body_place == BODY_IN_HEAD) {
        PfsPaging paging = pfs_paging_new(body_key(&head), body->size, self->seal);
        g_autoptr(GBytes) page = pfs_page_pack(&paging, 0, body, nullptr, error);
        if (page == nullptr)
            return false;
        g_assert(g_bytes_get_size(page) <= sizeof head.rest - size);
        memcpy(head.rest + size, g_bytes_get_data(page, nullptr), g_bytes_get_size(page));
        size += g_bytes_get_size(page);
    } else if (body != nullptr) {
        entry->body = body;
        entry->body_key = body_key(&head);
        entry->seal = self->seal;
    }
    g_autoptr(PfsSource) stored = put(self, &head, sizeof head.header + size, store, entry);
    PfsIndex *lighter = stored != nullptr ? open_index(&head, stored, nullptr) : nullptr;
    if (lighter != nullptr) {
        pfs_index_unref(self->index);
        self->index = lighter;
    }
    return true;
}
