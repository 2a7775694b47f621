#include "cache/store/store.h"

#include "cache/store/stored.h"
#include "decode/base/lock.h"

/* Readers wait while a transaction lasts, so one holds no more small entries than this. */
constexpr uint64_t TRANSACTION_BYTES = 1 << 20;

typedef struct {
    PfsStoreEntry entry; /* without a head, it only marks its first key as used */
    PfsPaging paging;    /* these two are of the body */
    PfsSource *stored;
} Write;

struct PfsStore {
    PfsPageReader reader;
    PfsDatabase *own, *shared, *scratch;
    ZSTD_CCtx *packer;     /* the writer's alone */
    pthread_mutex_t lock;  /* guards the rest */
    GHashTable *unwritten; /* from each key in a Write to that Write */
    GError *failure;
};

static void
note_failure(PfsStore *self, GError **error)
{
    PFS_LOCKED(&self->lock);
    if (self->failure == nullptr)
        self->failure = g_steal_pointer(error);
}

static void
change_clear(void *change)
{
    g_clear_pointer(&((PfsDatabaseChange *)change)->pages, g_ptr_array_unref);
}

/* Adds the change that stores a string, and the size of its pages. */
static bool
pack_string(PfsStore *self, const PfsPaging *paging, PfsSource *string, GArray *changes, uint64_t *size,
            GError **error)
{
    g_autoptr(GPtrArray) pages = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    if (self->packer == nullptr && paging->size > PFS_SHORT_STRING)
        self->packer = ZSTD_createCCtx();
    for (uint64_t number = 0; number * PFS_CHUNK < paging->size; number++) {
        GBytes *page = pfs_page_pack(paging, number, string, self->packer, error);
        if (page == nullptr)
            return false;
        *size += g_bytes_get_size(page);
        g_ptr_array_add(pages, page);
    }
    PfsDatabaseChange change = {paging->key, g_steal_pointer(&pages), paging->seal == nullptr};
    g_array_append_val(changes, change);
    return true;
}

/* An entry that cannot be read whole adds no change. */
static void
pack(PfsStore *self, const Write *write, GArray *changes, uint64_t *size)
{
    const PfsStoreEntry *entry = &write->entry;
    if (entry->head == nullptr) {
        g_array_append_vals(changes, &(PfsDatabaseChange){.key = entry->head_keys[0]}, 1);
        return;
    }
    g_autoptr(GError) error = nullptr;
    unsigned before = changes->len;
    bool whole =
        entry->body == nullptr || pack_string(self, &write->paging, entry->body, changes, size, &error);
    for (unsigned i = 0; i < entry->head_key_count && whole; i++) {
        PfsPaging paging = pfs_paging_new(entry->head_keys[i], entry->head->size, nullptr);
        whole = pack_string(self, &paging, entry->head, changes, size, &error);
    }
    if (!whole) {
        g_array_set_size(changes, before);
        note_failure(self, &error);
    } else if (entry->replaces) {
        g_array_append_vals(changes, &(PfsDatabaseChange){entry->replaced_key, g_ptr_array_new(), false}, 1);
    }
}

/* A store that is deleted under a mount is made again, but not one that is deleted as the mount ends. */
static bool
may_write(PfsStore *self)
{
    if (!pfs_database_was_deleted(self->own))
        return true;
    if (!pfs_writer_linger(self->reader.writer))
        return false;
    pfs_database_make_files(self->own);
    return true;
}

static bool
write_to_own(PfsStore *self, GArray *changes, uint64_t size, bool alone)
{
    if (self->own == nullptr || changes->len == 0 || !may_write(self))
        return false;
    g_autoptr(GError) error = nullptr;
    if (alone && !pfs_database_fits(self->own, size))
        pfs_set_fault(&error, ENOSPC, "an index of %" G_GUINT64_FORMAT " bytes exceeds index_size", size);
    else if (pfs_database_change(self->own, &g_array_index(changes, PfsDatabaseChange, 0), changes->len,
                                 &error))
        return true;
    note_failure(self, &error);
    return false;
}

static bool
is_large(const Write *write)
{
    return write->entry.body != nullptr && write->entry.body->size > PFS_CHUNK;
}

/* Writes one large entry, or a run of small ones. Returns how many. */
static size_t
write_some(PfsStore *self, Write **writes, size_t available)
{
    g_autoptr(GArray) changes = g_array_new(false, false, sizeof(PfsDatabaseChange));
    g_array_set_clear_func(changes, change_clear);
    g_autofree unsigned *starts = g_new0(unsigned, available + 1);
    uint64_t size = 0;
    size_t count = 0;
    do {
        pack(self, writes[count++], changes, &size);
        starts[count] = changes->len;
    } while (count < available && size < TRANSACTION_BYTES && !is_large(writes[0]) &&
             !is_large(writes[count]));

    bool lasting = write_to_own(self, changes, size, count == 1);
    for (size_t i = 0; i < count; i++) {
        if (writes[i]->stored == nullptr || starts[i] == starts[i + 1])
            continue;
        if (lasting && !writes[i]->entry.pinned)
            pfs_stored_move(writes[i]->stored, self->own);
        else if (self->scratch != nullptr && pfs_database_fits(self->scratch, size) &&
                 pfs_database_change(self->scratch, &g_array_index(changes, PfsDatabaseChange, starts[i]),
                                     starts[i + 1] - starts[i], nullptr))
            pfs_stored_move(writes[i]->stored, self->scratch);
    }
    return count;
}

/* Call it with the lock held. */
static void
note_unwritten(PfsStore *self, PfsKey *key, Write *write, bool unwritten)
{
    if (unwritten)
        g_hash_table_replace(self->unwritten, key, write);
    else if (g_hash_table_lookup(self->unwritten, key) == write)
        g_hash_table_remove(self->unwritten, key);
}

static void
set_unwritten(PfsStore *self, Write *write, bool unwritten)
{
    PFS_LOCKED(&self->lock);
    for (unsigned i = 0; i < write->entry.head_key_count; i++)
        note_unwritten(self, &write->entry.head_keys[i], write, unwritten);
    if (write->stored != nullptr)
        note_unwritten(self, &write->entry.body_key, write, unwritten);
}

static void
write_batch(void *data, void **items, size_t count)
{
    PfsStore *self = data;
    for (size_t done = 0; done < count;) {
        for (size_t end = done + write_some(self, (Write **)items + done, count - done); done < end; done++) {
            Write *write = items[done];
            set_unwritten(self, write, false);
            g_clear_pointer(&write->entry.head, pfs_source_unref);
            g_clear_pointer(&write->entry.body, pfs_source_unref);
            g_clear_pointer(&write->stored, pfs_source_unref);
            g_free(write);
        }
    }
}

static void
end_reading(void *data)
{
    PfsStore *self = data;
    PfsDatabase *databases[] = {self->scratch, self->own, self->shared};
    for (size_t i = 0; i < G_N_ELEMENTS(databases); i++) {
        if (databases[i] != nullptr)
            pfs_database_end_reading(databases[i]);
    }
}

static void
touch(PfsStore *self, PfsKey key)
{
    Write *write = g_new0(Write, 1);
    write->entry.head_keys[0] = key;
    pfs_writer_add(self->reader.writer, write, sizeof *write);
}

static PfsSource *
get_unwritten(PfsStore *self, PfsKey key)
{
    PFS_LOCKED(&self->lock);
    const Write *write = g_hash_table_lookup(self->unwritten, &key);
    if (write == nullptr)
        return nullptr;
    bool is_body = write->stored != nullptr && pfs_key_same(key, write->entry.body_key);
    return pfs_source_ref(is_body ? write->stored : write->entry.head);
}

PfsSource *
pfs_store_get(PfsStore *self, PfsKey key, PfsSeal *seal)
{
    PfsDatabase *databases[] = {self->scratch, self->own, self->shared};
    PfsSource *found = get_unwritten(self, key);
    bool stale = false;
    for (size_t i = 0; i < G_N_ELEMENTS(databases) && found == nullptr; i++)
        found = databases[i] != nullptr ? pfs_stored_open(&self->reader, databases[i], key, seal, &stale)
                                        : nullptr;
    if (found != nullptr && stale && self->own != nullptr)
        touch(self, key);
    return found;
}

bool
pfs_store_owns(PfsStore *self, PfsKey key)
{
    bool stale;
    g_autoptr(PfsSource) found =
        self->own != nullptr ? pfs_stored_open(&self->reader, self->own, key, nullptr, &stale) : nullptr;
    return found != nullptr;
}

PfsSource *
pfs_store_put(PfsStore *self, const PfsStoreEntry *entry)
{
    if (self->own == nullptr && entry->body == nullptr)
        return nullptr;
    Write *write = g_new0(Write, 1);
    write->entry = *entry;
    uint64_t size = sizeof *write + pfs_source_ref(entry->head)->size;
    PfsSource *stored = nullptr;
    if (entry->body != nullptr) {
        size += pfs_source_ref(entry->body)->size;
        write->paging = pfs_paging_new(entry->body_key, entry->body->size, entry->seal);
        stored = pfs_stored_new(&self->reader, write->paging, entry->body);
        write->stored = pfs_source_ref(stored);
    }
    set_unwritten(self, write, true);
    pfs_writer_add(self->reader.writer, write, size);
    return stored;
}

void
pfs_store_start(PfsStore *self)
{
    pfs_writer_start(self->reader.writer);
}

bool
pfs_store_flush(PfsStore *self, GError **error)
{
    pfs_writer_flush(self->reader.writer);
    PFS_LOCKED(&self->lock);
    if (self->failure != nullptr)
        g_propagate_error(error, g_error_copy(self->failure));
    return self->failure == nullptr;
}

PfsDatabase *
pfs_store_database(PfsStore *self)
{
    return self->own;
}

bool
pfs_store_check_shared(PfsStore *self, GError **error)
{
    return self->shared == nullptr || pfs_database_check(self->shared, error);
}

PfsStore *
pfs_store_new(PfsChunks *chunks, PfsBudget *budget, PfsDatabase *own, PfsDatabase *shared,
              PfsDatabase *scratch)
{
    static const PfsWriterOps ops = {write_batch, end_reading};
    PfsStore *self = g_new(PfsStore, 1);
    *self = (PfsStore){.reader = {chunks, pfs_writer_new(&ops, self, budget)},
                       .own = own,
                       .shared = shared,
                       .scratch = scratch,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .unwritten = g_hash_table_new(pfs_key_hash, pfs_key_equal)};
    return self;
}

void
pfs_store_free(PfsStore *self)
{
    pfs_writer_free(self->reader.writer);
    ZSTD_freeCCtx(self->packer);
    g_hash_table_unref(self->unwritten);
    g_clear_pointer(&self->own, pfs_database_free);
    g_clear_pointer(&self->shared, pfs_database_free);
    g_clear_pointer(&self->scratch, pfs_database_free);
    g_clear_error(&self->failure);
    g_free(self);
}
