/* A stored page is a PageHeader and PFS_CHUNK bytes of its string, packed with zstd if that is shorter. */
#include "cache/store/store.h"

#include <stdatomic.h>
#include <zstd.h>

#include "decode/base/lock.h"

/* A string this short stays in memory, where it costs less than a cached chunk. */
#define SHORT_STRING 1024
/* Writes wait this long for others to share their transaction. */
#define BATCH_DELAY (200 * G_TIME_SPAN_MILLISECOND)
#define BATCH_BYTES ((uint64_t)1 << 20)
/* Reads that come this close share a transaction. */
#define READING_TIME (10 * G_TIME_SPAN_MILLISECOND)
/* Beyond this, whoever adds to the queue waits. */
#define QUEUE_BYTES ((uint64_t)16 << 20)

typedef struct {
    uint64_t checksum; /* of the rest of the page, its key and its number */
    uint64_t edition;  /* tells apart the pages of two writes under one key */
    uint64_t size;     /* of the whole string */
} PageHeader;

typedef struct {
    PfsSource source;
    PfsStore *store;
    PfsKey key;
    uint64_t edition;
    uint64_t owner;
    PfsSource *unwritten;  /* guarded by the store's lock, like the next */
    PfsDatabase *database; /* set once unwritten is NULL */
} Stored;

typedef struct {
    PfsKey key;
    PfsSource *bytes; /* NULL only marks the key as used */
    Stored *reader;   /* NULL for a short string */
    bool pinned;
} Write;

struct PfsStore {
    PfsChunks *chunks;
    PfsDatabase *own, *shared, *scratch;
    pthread_t writer;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    GArray *queue;
    uint64_t queued_bytes;
    unsigned flushers;
    gint64 reading_ends; /* or 0 */
    bool started, writing, closing;
    GError *failure;
};

static uint64_t
page_checksum(PfsKey key, uint64_t number, const uint8_t *page, size_t size)
{
    return XXH3_64bits_withSeed(page + sizeof(uint64_t), size - sizeof(uint64_t), key.high + number);
}

static size_t
page_length(uint64_t string_size, uint64_t number)
{
    return MIN(PFS_CHUNK, string_size - MIN(string_size, number * PFS_CHUNK));
}

static GBytes *
pack_page(const Write *write, uint64_t number, ZSTD_CCtx *packer, GError **error)
{
    uint8_t plain[PFS_CHUNK];
    uint8_t page[sizeof(PageHeader) + PFS_CHUNK];
    size_t length = page_length(write->bytes->size, number);
    if (!pfs_source_read(write->bytes, plain, length, number * PFS_CHUNK, error))
        return NULL;
    size_t size = length;
    if (length > SHORT_STRING && packer != NULL)
        size = ZSTD_compressCCtx(packer, page + sizeof(PageHeader), length - length / 16, plain, length, 1);
    if (size >= length) { /* an error code too */
        memcpy(page + sizeof(PageHeader), plain, length);
        size = length;
    }
    size += sizeof(PageHeader);
    PageHeader header = {0, write->reader != NULL ? write->reader->edition : 0, write->bytes->size};
    memcpy(page, &header, sizeof header);
    header.checksum = page_checksum(write->key, number, page, size);
    memcpy(page, &header, sizeof header);
    return g_bytes_new(page, size);
}

static void *write_batches(void *data);

/* Call it with the lock held. */
static bool
start_writer(PfsStore *self)
{
    if (!self->started)
        self->started = pthread_create(&self->writer, NULL, write_batches, self) == 0;
    return self->started;
}

static GBytes *
get_page(PfsStore *self, PfsDatabase *database, PfsKey key, uint64_t number, bool *stale)
{
    GBytes *page = database != NULL ? pfs_database_get(database, key, number, stale) : NULL;
    if (database == NULL || database == self->scratch)
        return page;
    PFS_LOCKED(&self->lock);
    if (!start_writer(self)) {
        pfs_database_end_reading(database);
    } else if (self->reading_ends == 0) {
        self->reading_ends = g_get_monotonic_time() + READING_TIME;
        pthread_cond_broadcast(&self->changed);
    }
    return page;
}

static bool
load_page(PfsStore *self, PfsDatabase *database, PfsKey key, uint64_t number, PageHeader *header,
          uint8_t plain[PFS_CHUNK], bool *stale)
{
    g_autoptr(GBytes) bytes = get_page(self, database, key, number, stale);
    size_t size = 0;
    const uint8_t *page = bytes != NULL ? g_bytes_get_data(bytes, &size) : NULL;
    if (page == NULL || size < sizeof *header)
        return false;
    memcpy(header, page, sizeof *header);
    if (header->checksum != page_checksum(key, number, page, size))
        return false;
    size_t length = page_length(header->size, number);
    if (size - sizeof *header != length)
        return ZSTD_decompress(plain, PFS_CHUNK, page + sizeof *header, size - sizeof *header) == length;
    memcpy(plain, page + sizeof *header, length);
    return true;
}

static bool
read_from_database(Stored *self, PfsDatabase *database, uint8_t *buffer, size_t length, uint64_t offset)
{
    uint8_t plain[PFS_CHUNK];
    uint64_t number = offset / PFS_CHUNK;
    PageHeader header;
    bool stale;
    if (!load_page(self->store, database, self->key, number, &header, plain, &stale) ||
        header.edition != self->edition)
        return false;
    pfs_chunks_put(self->store->chunks, self->owner, plain, page_length(header.size, number),
                   number * PFS_CHUNK);
    memcpy(buffer, plain + offset % PFS_CHUNK, length);
    return true;
}

static PfsSource *
whereabouts(Stored *self, PfsDatabase **database)
{
    PFS_LOCKED(&self->store->lock);
    *database = self->database;
    return self->unwritten != NULL ? pfs_source_ref(self->unwritten) : NULL;
}

static bool
stored_read(PfsSource *source, void *buffer, size_t length, uint64_t offset, GError **error)
{
    Stored *self = (Stored *)source;
    uint8_t *out = buffer;
    for (size_t done = 0, count; done < length; done += count) {
        count = pfs_chunks_get(self->store->chunks, self->owner, out + done, length - done, offset + done);
        if (count > 0)
            continue;
        PfsDatabase *database;
        g_autoptr(PfsSource) unwritten = whereabouts(self, &database);
        if (unwritten != NULL)
            return pfs_source_read(unwritten, buffer, length, offset, error);
        count = MIN(length - done, PFS_CHUNK - (offset + done) % PFS_CHUNK);
        if (!read_from_database(self, database, out + done, count, offset + done))
            return pfs_fault(error, PFS_BAD_INDEX, "a page of a stored index is lost");
    }
    return true;
}

static void
stored_destroy(PfsSource *source)
{
    g_clear_pointer(&((Stored *)source)->unwritten, pfs_source_unref);
    g_free(source);
}

static Stored *
stored_new(PfsStore *store, PfsKey key, uint64_t edition, uint64_t size)
{
    static const PfsSourceOps ops = {stored_read, stored_destroy};
    Stored *self = g_new(Stored, 1);
    *self = (Stored){
        .store = store, .key = key, .edition = edition, .owner = pfs_chunks_new_owner(store->chunks)};
    pfs_source_init(&self->source, &ops, size);
    return self;
}

static void
write_clear(void *data)
{
    Write *write = data;
    g_clear_pointer(&write->bytes, pfs_source_unref);
    if (write->reader != NULL)
        pfs_source_unref(&write->reader->source);
}

static GArray *
queue_new(void)
{
    GArray *queue = g_array_new(false, false, sizeof(Write));
    g_array_set_clear_func(queue, write_clear);
    return queue;
}

static void
note_failure(PfsStore *self, GError **error)
{
    PFS_LOCKED(&self->lock);
    if (self->failure == NULL)
        self->failure = g_steal_pointer(error);
}

/* A string that cannot be read whole gets no pages, which only marks its key as used. */
static PfsDatabaseChange
pack(PfsStore *self, const Write *write, ZSTD_CCtx *packer, uint64_t *size)
{
    PfsDatabaseChange change = {write->key, NULL};
    if (write->bytes == NULL)
        return change;
    g_autoptr(GPtrArray) pages = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (uint64_t number = 0; number * PFS_CHUNK < write->bytes->size; number++) {
        g_autoptr(GError) error = NULL;
        GBytes *page = pack_page(write, number, packer, &error);
        if (page == NULL) {
            note_failure(self, &error);
            return change;
        }
        *size += g_bytes_get_size(page);
        g_ptr_array_add(pages, page);
    }
    change.pages = g_steal_pointer(&pages);
    return change;
}

static void
change_clear(void *change)
{
    g_clear_pointer(&((PfsDatabaseChange *)change)->pages, g_ptr_array_unref);
}

/* Call it with the lock held. It waits for a change or until `deadline`, and ends reading when that is due.
 */
static void
idle(PfsStore *self, gint64 deadline)
{
    gint64 now = g_get_monotonic_time();
    if (self->reading_ends != 0 && now >= self->reading_ends) {
        self->reading_ends = 0;
        pthread_mutex_unlock(&self->lock);
        if (self->own != NULL)
            pfs_database_end_reading(self->own);
        if (self->shared != NULL)
            pfs_database_end_reading(self->shared);
        pthread_mutex_lock(&self->lock);
    } else if (self->reading_ends != 0 || deadline != G_MAXINT64) {
        pfs_wait_at_most(&self->changed, &self->lock,
                         (self->reading_ends != 0 ? MIN(deadline, self->reading_ends) : deadline) - now);
    } else {
        pthread_cond_wait(&self->changed, &self->lock);
    }
}

/* A store that is deleted under a mount is made again, but not one that is deleted as the mount ends. */
static bool
may_write(PfsStore *self)
{
    if (!pfs_database_was_deleted(self->own))
        return true;
    PFS_LOCKED(&self->lock);
    for (gint64 end = g_get_monotonic_time() + BATCH_DELAY; !self->closing && g_get_monotonic_time() < end;)
        idle(self, end);
    if (!self->closing)
        pfs_database_make_files(self->own);
    return !self->closing;
}

static bool
write_to_own(PfsStore *self, GArray *changes, uint64_t size)
{
    if (self->own == NULL || !may_write(self))
        return false;
    g_autoptr(GError) error = NULL;
    if (changes->len == 1 && !pfs_database_fits(self->own, size))
        pfs_set_fault(&error, ENOSPC, "an index of %" G_GUINT64_FORMAT " bytes exceeds index_size", size);
    else if (pfs_database_change(self->own, &g_array_index(changes, PfsDatabaseChange, 0), changes->len,
                                 &error))
        return true;
    note_failure(self, &error);
    return false;
}

static void
switch_to(Stored *reader, PfsDatabase *database)
{
    g_autoptr(PfsSource) unwritten = NULL;
    PFS_LOCKED(&reader->store->lock);
    unwritten = g_steal_pointer(&reader->unwritten);
    reader->database = database;
}

static bool
is_large(const Write *write)
{
    return write->bytes != NULL && write->bytes->size > PFS_CHUNK;
}

/* Writes one large string, or a run of small ones. Returns how many. */
static size_t
write_some(PfsStore *self, const Write *writes, size_t available, ZSTD_CCtx *packer)
{
    g_autoptr(GArray) changes = g_array_new(false, false, sizeof(PfsDatabaseChange));
    g_array_set_clear_func(changes, change_clear);
    uint64_t size = 0;
    size_t count = 0;
    do {
        PfsDatabaseChange change = pack(self, &writes[count++], packer, &size);
        g_array_append_val(changes, change);
    } while (count < available && size < BATCH_BYTES && !is_large(&writes[0]) && !is_large(&writes[count]));

    bool lasting = write_to_own(self, changes, size);
    for (size_t i = 0; i < count; i++) {
        if (writes[i].reader == NULL || g_array_index(changes, PfsDatabaseChange, i).pages == NULL)
            continue;
        if (lasting && !writes[i].pinned)
            switch_to(writes[i].reader, self->own);
        else if (self->scratch != NULL && pfs_database_fits(self->scratch, size) &&
                 pfs_database_change(self->scratch, &g_array_index(changes, PfsDatabaseChange, i), 1, NULL))
            switch_to(writes[i].reader, self->scratch);
    }
    return count;
}

/* NULL when the store closes. */
static GArray *
next_batch(PfsStore *self)
{
    PFS_LOCKED(&self->lock);
    self->writing = false;
    pthread_cond_broadcast(&self->changed);
    if (self->reading_ends != 0) /* however busy the writer is */
        idle(self, g_get_monotonic_time());
    while (self->queue->len == 0 && !self->closing)
        idle(self, G_MAXINT64);
    if (self->queue->len == 0)
        return NULL;
    gint64 due = g_get_monotonic_time() + BATCH_DELAY;
    while (!self->closing && self->flushers == 0 && self->queued_bytes < BATCH_BYTES &&
           g_get_monotonic_time() < due)
        idle(self, due);
    GArray *batch = self->queue;
    self->queue = queue_new();
    self->queued_bytes = 0;
    self->writing = true;
    pthread_cond_broadcast(&self->changed);
    return batch;
}

static void *
write_batches(void *data)
{
    PfsStore *self = data;
    ZSTD_CCtx *packer = ZSTD_createCCtx();
    for (GArray *batch; (batch = next_batch(self)) != NULL; g_array_unref(batch)) {
        for (size_t done = 0; done < batch->len;)
            done += write_some(self, &g_array_index(batch, Write, done), batch->len - done, packer);
    }
    ZSTD_freeCCtx(packer);
    return NULL;
}

void
pfs_store_start(PfsStore *self)
{
    PFS_LOCKED(&self->lock);
    start_writer(self);
}

static void
enqueue(PfsStore *self, Write write)
{
    PFS_LOCKED(&self->lock);
    while (start_writer(self) && self->queued_bytes > QUEUE_BYTES)
        pthread_cond_wait(&self->changed, &self->lock);
    g_array_append_val(self->queue, write);
    self->queued_bytes += write.bytes != NULL ? write.bytes->size : 0;
    if (self->queue->len == 1 || self->queued_bytes >= BATCH_BYTES)
        pthread_cond_broadcast(&self->changed);
}

static PfsSource *
get_from(PfsStore *self, PfsDatabase *database, PfsKey key)
{
    uint8_t plain[PFS_CHUNK];
    PageHeader header;
    bool stale = false;
    if (!load_page(self, database, key, 0, &header, plain, &stale))
        return NULL;
    if (stale)
        enqueue(self, (Write){.key = key});
    if (header.size <= SHORT_STRING)
        return pfs_source_from_bytes(g_bytes_new(plain, header.size));
    Stored *stored = stored_new(self, key, header.edition, header.size);
    stored->database = database;
    pfs_chunks_put(self->chunks, stored->owner, plain, page_length(header.size, 0), 0);
    return &stored->source;
}

PfsSource *
pfs_store_get(PfsStore *self, PfsKey key)
{
    PfsDatabase *databases[] = {self->scratch, self->own, self->shared};
    PfsSource *found = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(databases) && found == NULL; i++)
        found = get_from(self, databases[i], key);
    return found;
}

PfsSource *
pfs_store_put(PfsStore *self, PfsKey key, PfsSource *bytes, bool pinned, GError **error)
{
    if (bytes->size <= SHORT_STRING) {
        void *flat = g_malloc(bytes->size);
        g_autoptr(PfsSource) copy = pfs_source_from_bytes(g_bytes_new_take(flat, bytes->size));
        if (!pfs_source_read(bytes, flat, bytes->size, 0, error))
            return NULL;
        if (self->own != NULL)
            enqueue(self, (Write){key, pfs_source_ref(copy), NULL, false});
        return g_steal_pointer(&copy);
    }
    Stored *stored = stored_new(self, key, (uint64_t)g_random_int() << 32 | g_random_int(), bytes->size);
    stored->unwritten = pfs_source_ref(bytes);
    enqueue(self, (Write){key, pfs_source_ref(bytes), (Stored *)pfs_source_ref(&stored->source), pinned});
    return &stored->source;
}

bool
pfs_store_flush(PfsStore *self, GError **error)
{
    PFS_LOCKED(&self->lock);
    self->flushers++;
    pthread_cond_broadcast(&self->changed);
    while (self->started && (self->queue->len > 0 || self->writing))
        pthread_cond_wait(&self->changed, &self->lock);
    self->flushers--;
    if (self->failure != NULL)
        g_propagate_error(error, g_error_copy(self->failure));
    return self->failure == NULL;
}

PfsDatabase *
pfs_store_database(PfsStore *self)
{
    return self->own;
}

PfsStore *
pfs_store_new(PfsChunks *chunks, PfsDatabase *own, PfsDatabase *shared, PfsDatabase *scratch)
{
    PfsStore *self = g_new(PfsStore, 1);
    *self = (PfsStore){.chunks = chunks,
                       .own = own,
                       .shared = shared,
                       .scratch = scratch,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .changed = PTHREAD_COND_INITIALIZER,
                       .queue = queue_new()};
    return self;
}

void
pfs_store_free(PfsStore *self)
{
    {
        PFS_LOCKED(&self->lock);
        self->closing = true;
        pthread_cond_broadcast(&self->changed);
    }
    if (self->started)
        pthread_join(self->writer, NULL);
    g_array_unref(self->queue);
    g_clear_pointer(&self->own, pfs_database_free);
    g_clear_pointer(&self->shared, pfs_database_free);
    g_clear_pointer(&self->scratch, pfs_database_free);
    g_clear_error(&self->failure);
    g_free(self);
}
