#include "cache/store/stored.h"

#include "decode/base/lock.h"

typedef struct {
    PfsSource source;
    const PfsPageReader *reader;
    PfsPaging paging;
    uint64_t owner;
    pthread_mutex_t lock; /* guards the rest */
    PfsSource *unwritten;
    PfsDatabase *database; /* set once unwritten is nullptr */
} Stored;

static GBytes *
get_page(const PfsPageReader *reader, PfsDatabase *database, PfsKey key, uint64_t number, bool *stale)
{
    GBytes *page = pfs_database_get(database, key, number, stale);
    pfs_writer_note_reading(reader->writer);
    return page;
}

static bool
read_from_database(Stored *self, PfsDatabase *database, uint8_t *buffer, size_t length, uint64_t offset,
                   GError **error)
{
    uint8_t plain[PFS_CHUNK];
    uint64_t number = offset / PFS_CHUNK;
    bool stale;
    g_autoptr(GBytes) page = get_page(self->reader, database, self->paging.key, number, &stale);
    if (!pfs_page_unpack(&self->paging, number, page, plain, error))
        return false;
    pfs_chunks_put(self->reader->chunks, self->owner, plain, pfs_page_length(&self->paging, number),
                   number * PFS_CHUNK);
    memcpy(buffer, plain + offset % PFS_CHUNK, length);
    return true;
}

static PfsSource *
whereabouts(Stored *self, PfsDatabase **database)
{
    PFS_LOCKED(&self->lock);
    *database = self->database;
    return self->unwritten != nullptr ? pfs_source_ref(self->unwritten) : nullptr;
}

static bool
stored_read(PfsSource *source, void *buffer, size_t length, uint64_t offset, GError **error)
{
    Stored *self = (Stored *)source;
    uint8_t *out = buffer;
    for (size_t done = 0, count; done < length; done += count) {
        count = pfs_chunks_get(self->reader->chunks, self->owner, out + done, length - done, offset + done);
        if (count > 0)
            continue;
        PfsDatabase *database;
        g_autoptr(PfsSource) unwritten = whereabouts(self, &database);
        if (unwritten != nullptr)
            return pfs_source_read(unwritten, buffer, length, offset, error);
        count = MIN(length - done, PFS_CHUNK - (offset + done) % PFS_CHUNK);
        if (!read_from_database(self, database, out + done, count, offset + done, error))
            return false;
    }
    return true;
}

static void
stored_destroy(PfsSource *source)
{
    Stored *self = (Stored *)source;
    g_clear_pointer(&self->unwritten, pfs_source_unref);
    g_clear_pointer(&self->paging.seal, pfs_seal_unref);
    g_free(self);
}

static PfsSource *
stored_new(const PfsPageReader *reader, PfsPaging paging, PfsSource *unwritten, PfsDatabase *database)
{
    static const PfsSourceOps ops = {stored_read, stored_destroy};
    Stored *self = g_new(Stored, 1);
    *self = (Stored){.reader = reader,
                     .paging = paging,
                     .owner = pfs_chunks_new_owner(reader->chunks),
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .unwritten = unwritten,
                     .database = database};
    if (paging.seal != nullptr)
        pfs_seal_ref(paging.seal);
    pfs_source_init(&self->source, &ops, paging.size);
    return &self->source;
}

PfsSource *
pfs_stored_new(const PfsPageReader *reader, PfsPaging paging, PfsSource *bytes)
{
    return stored_new(reader, paging, pfs_source_ref(bytes), nullptr);
}

PfsSource *
pfs_stored_open(const PfsPageReader *reader, PfsDatabase *database, PfsKey key, PfsSeal *seal, bool *stale)
{
    g_autoptr(GBytes) page = get_page(reader, database, key, 0, stale);
    PfsPaging paging = {.key = key, .seal = seal};
    if (page == nullptr || !pfs_paging_adopt(&paging, 0, page))
        return nullptr;
    if (seal != nullptr || paging.size > PFS_SHORT_STRING)
        return stored_new(reader, paging, nullptr, database);
    uint8_t plain[PFS_SHORT_STRING];
    return pfs_page_unpack(&paging, 0, page, plain, nullptr) ? pfs_source_new_copy(plain, paging.size)
                                                             : nullptr;
}

void
pfs_stored_move(PfsSource *stored, PfsDatabase *database)
{
    Stored *self = (Stored *)stored;
    g_autoptr(PfsSource) unwritten = nullptr;
    PFS_LOCKED(&self->lock);
    unwritten = g_steal_pointer(&self->unwritten);
    self->database = database;
}
