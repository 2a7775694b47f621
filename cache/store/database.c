#include "cache/store/database.h"

#include "decode/base/lock.h"

constexpr int TOUCH_AFTER_SECONDS = 3600;
/* A shared store that cannot be opened is left alone for this long. */
constexpr GTimeSpan RETRY_AFTER = 500 * G_TIME_SPAN_MILLISECOND;

enum {
    GET,
    PUT,
    DELETE,
    TOUCH,
    EVICT,
    BYTES,
    KEYS,
    ANY_CLEAR,
    HAS_REMNANTS,
    STATEMENTS
};

static const char *const statement_texts[STATEMENTS] = {
    [GET] = "SELECT data, used FROM pages WHERE key = ?1 AND number = ?2",
    [PUT] = "INSERT OR REPLACE INTO pages VALUES (?1, ?2, ?3, ?4)",
    [DELETE] = "DELETE FROM pages WHERE key = ?1",
    [TOUCH] = "UPDATE pages SET used = ?3 WHERE key = ?1 AND number = 0",
    [EVICT] = "DELETE FROM pages WHERE key = (SELECT key FROM pages WHERE number = 0 ORDER BY used LIMIT 1)",
    [BYTES] = ("SELECT (page_count - freelist_count) * page_size"
               " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"),
    [KEYS] = "SELECT count(*) FROM pages WHERE key >= x'00000001' AND number = 0",
    [ANY_CLEAR] = "SELECT EXISTS (SELECT 1 FROM pages WHERE key >= x'00000002')",
    [HAS_REMNANTS] = "PRAGMA user_version",
};

/* Fills each free page with a row of zeros, since whoever freed it may have left a clear index there. Where
 * SQLite has moved a row, a part of it can also remain in a page that is in use. The file's user_version says
 * that it must be rebuilt for that reason, which outlasts a process that is killed first. */
static const char wipe_free_pages[] =
    "PRAGMA user_version = 1;"
    "CREATE TABLE wipe (zeros BLOB);"
    "WITH RECURSIVE spare (pages_left) AS (SELECT freelist_count FROM pragma_freelist_count"
    "                               UNION ALL SELECT pages_left - 1 FROM spare WHERE pages_left > 1)"
    "INSERT INTO wipe SELECT zeroblob(page_size - 100) FROM spare, pragma_page_size WHERE pages_left > 0;"
    "DROP TABLE wipe";

struct PfsDatabase {
    uint64_t budget;
    pthread_mutex_t lock; /* guards the rest */
    PfsConnection connection;
    sqlite3_stmt *statements[STATEMENTS];
    gint64 retry_at;
    bool was_empty;     /* in this reading, so the file is not looked at again */
    bool has_clear;     /* as of the start of this reading */
    bool dropped_clear; /* since the database was made */
};

typedef sqlite3_stmt Statement;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Statement, sqlite3_reset)

PfsKey
pfs_database_mark(PfsKey key, PfsKeyMark mark)
{
    memcpy(&key, (const uint8_t[]){0, 0, 0, mark}, 4);
    return key;
}

static bool
is_of_clear_index(PfsKey key)
{
    return !pfs_key_same(key, pfs_database_mark(key, PFS_KEY_SIDE)) &&
           !pfs_key_same(key, pfs_database_mark(key, PFS_KEY_COUNTED));
}

static PfsDatabase *
database_new(PfsConnection connection, uint64_t budget)
{
    PfsDatabase *self = g_new(PfsDatabase, 1);
    *self = (PfsDatabase){.budget = budget, .lock = PTHREAD_MUTEX_INITIALIZER, .connection = connection};
    return self;
}

PfsDatabase *
pfs_database_new(const char *folder, PfsDatabaseKind kind, uint64_t budget, GError **error)
{
    PfsConnection connection;
    if (!pfs_connection_init(&connection, folder, kind, error))
        return nullptr;
    if (kind == PFS_DATABASE_OWN)
        pfs_connection_make_files(&connection);
    return database_new(connection, budget);
}

PfsDatabase *
pfs_database_new_shared(const char *folder, int spare_folder)
{
    PfsConnection connection;
    pfs_connection_init_shared(&connection, folder, spare_folder);
    return database_new(connection, 0);
}

void
pfs_database_make_files(PfsDatabase *self)
{
    pfs_connection_make_files(&self->connection);
}

bool
pfs_database_was_deleted(const PfsDatabase *self)
{
    return pfs_connection_was_deleted(&self->connection);
}

int
pfs_database_folder(const PfsDatabase *self)
{
    return self->connection.folder;
}

static int
execute(PfsDatabase *self, const char *sql)
{
    return pfs_connection_execute(&self->connection, sql);
}

static void
disconnect(PfsDatabase *self)
{
    for (size_t i = 0; i < STATEMENTS; i++)
        sqlite3_finalize(g_steal_pointer(&self->statements[i]));
    pfs_connection_close(&self->connection);
}

/* Turns a status into an error, and makes sure that the next use starts afresh. */
static bool
succeeded(PfsDatabase *self, int status, GError **error)
{
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE)
        return true;
    disconnect(self);
    bool damaged = status == SQLITE_CORRUPT || status == SQLITE_NOTADB || status == SQLITE_ERROR ||
                   status == SQLITE_CONSTRAINT;
    if (damaged && self->connection.kind == PFS_DATABASE_OWN &&
        pfs_connection_remove_files(&self->connection, nullptr))
        pfs_database_make_files(self);
    bool unfinished = status == SQLITE_READONLY && self->connection.kind == PFS_DATABASE_READ_ONLY;
    g_set_error(error, PFS_FAULT, status == SQLITE_FULL ? ENOSPC : EIO, "the index store failed: %s",
                unfinished ? "its writer was killed; run plainfs index again" : sqlite3_errstr(status));
    return false;
}

static bool
ensure_open(PfsDatabase *self, GError **error)
{
    return self->connection.sqlite != nullptr ||
           succeeded(self, pfs_connection_open(&self->connection), error);
}

static bool
has_pages(const PfsDatabase *self)
{
    PfsStamp stamp;
    return self->connection.sqlite != nullptr ||
           (self->connection.kind != PFS_DATABASE_SCRATCH &&
            pfs_connection_stamp(&self->connection, &stamp, nullptr) && stamp.size > 0);
}

static gint64
seconds_now(void)
{
    return time(nullptr);
}

/* Binds the parameters that the statement has, and takes its first step. The caller resets it. */
static int
step(PfsDatabase *self, int which, const PfsKey *key, uint64_t number, GBytes *data)
{
    Statement **statement = &self->statements[which];
    if (*statement == nullptr) {
        int status =
            sqlite3_prepare_v2(self->connection.sqlite, statement_texts[which], -1, statement, nullptr);
        if (status != SQLITE_OK)
            return status;
    }
    int count = sqlite3_bind_parameter_count(*statement);
    if (count >= 1)
        sqlite3_bind_blob(*statement, 1, key, sizeof *key, SQLITE_STATIC);
    if (count >= 2)
        sqlite3_bind_int64(*statement, 2, (sqlite3_int64)number);
    if (count >= 3)
        sqlite3_bind_int64(*statement, 3, seconds_now());
    if (count >= 4)
        sqlite3_bind_blob64(*statement, 4, g_bytes_get_data(data, nullptr), g_bytes_get_size(data),
                            SQLITE_STATIC);
    return sqlite3_step(*statement);
}

static int
run(PfsDatabase *self, int which, const PfsKey *key, uint64_t number, GBytes *data)
{
    int status = step(self, which, key, number, data);
    sqlite3_reset(self->statements[which]);
    return status == SQLITE_DONE ? SQLITE_OK : status;
}

static int
count_of(PfsDatabase *self, int which, uint64_t *count)
{
    int status = step(self, which, nullptr, 0, nullptr);
    g_autoptr(Statement) row = self->statements[which];
    *count = status == SQLITE_ROW ? sqlite3_column_int64(row, 0) : 0;
    return status == SQLITE_ROW ? SQLITE_OK : status;
}

static int
read_page(PfsDatabase *self, PfsKey key, uint64_t number, GBytes **page, bool *stale)
{
    int status = step(self, GET, &key, number, nullptr);
    g_autoptr(Statement) row = self->statements[GET];
    if (status == SQLITE_ROW) {
        const void *data = sqlite3_column_blob(row, 0);
        *page = g_bytes_new(data, data != nullptr ? sqlite3_column_bytes(row, 0) : 0);
        *stale = self->connection.kind == PFS_DATABASE_OWN &&
                 sqlite3_column_int64(row, 1) < seconds_now() - TOUCH_AFTER_SECONDS;
    }
    return status;
}

static bool
is_reading(const PfsDatabase *self)
{
    return self->connection.sqlite != nullptr && !sqlite3_get_autocommit(self->connection.sqlite);
}

static bool
try_reading(PfsDatabase *self, GError **error)
{
    uint64_t any_clear = 0;
    bool begun = ensure_open(self, error) && succeeded(self, execute(self, "BEGIN"), error) &&
                 succeeded(self, count_of(self, ANY_CLEAR, &any_clear), error);
    self->has_clear = any_clear != 0;
    return begun;
}

static bool
begin_reading(PfsDatabase *self)
{
    if (is_reading(self))
        return true;
    if (self->was_empty || (self->retry_at != 0 && g_get_monotonic_time() < self->retry_at))
        return false;
    if (pfs_connection_is_outdated(&self->connection))
        disconnect(self);
    /* What has happened to the file since it was opened may be cured by opening it again. */
    bool begun = (self->connection.sqlite != nullptr && try_reading(self, nullptr)) ||
                 (has_pages(self) && try_reading(self, nullptr));
    if (!begun && self->connection.kind == PFS_DATABASE_READ_ONLY)
        self->retry_at = g_get_monotonic_time() + RETRY_AFTER;
    self->was_empty = !begun && self->connection.kind == PFS_DATABASE_OWN && !has_pages(self);
    return begun;
}

static void
end_reading(PfsDatabase *self)
{
    self->was_empty = false;
    if (is_reading(self))
        succeeded(self, execute(self, "END"), nullptr);
}

void
pfs_database_end_reading(PfsDatabase *self)
{
    PFS_LOCKED(&self->lock);
    end_reading(self);
}

GBytes *
pfs_database_get(PfsDatabase *self, PfsKey key, uint64_t number, bool *stale)
{
    PFS_LOCKED(&self->lock);
    GBytes *page = nullptr;
    if (begin_reading(self) && (self->has_clear || !is_of_clear_index(key)))
        succeeded(self, read_page(self, key, number, &page, stale), nullptr);
    return page;
}

bool
pfs_database_check(PfsDatabase *self, GError **error)
{
    PFS_LOCKED(&self->lock);
    end_reading(self);
    if (pfs_connection_is_outdated(&self->connection))
        disconnect(self);
    self->retry_at = 0;
    PfsStamp stamp;
    bool usable =
        (self->connection.sqlite != nullptr && try_reading(self, nullptr)) ||
        (pfs_connection_stamp(&self->connection, &stamp, error) &&
         (stamp.size > 0 || pfs_fault(error, ENODATA, "it holds no index")) && try_reading(self, error));
    end_reading(self);
    return usable;
}

bool
pfs_database_fits(const PfsDatabase *self, uint64_t size)
{
    return size + size / 8 <= self->budget;
}

static int
evict_down_to(PfsDatabase *self, uint64_t size)
{
    for (uint64_t bytes;;) {
        int status = count_of(self, BYTES, &bytes);
        if (status != SQLITE_OK || bytes <= size)
            return status;
        status = run(self, EVICT, nullptr, 0, nullptr);
        if (status != SQLITE_OK || sqlite3_changes(self->connection.sqlite) == 0)
            return status;
    }
}

static int
apply(PfsDatabase *self, const PfsDatabaseChange *change)
{
    if (change->pages == nullptr)
        return run(self, TOUCH, &change->key, 0, nullptr);
    int status = change->only_page ? SQLITE_OK : run(self, DELETE, &change->key, 0, nullptr);
    for (unsigned i = 0; i < change->pages->len && status == SQLITE_OK; i++)
        status = run(self, PUT, &change->key, i, change->pages->pdata[i]);
    return status;
}

static bool
is_removal(const PfsDatabaseChange *change)
{
    return change->pages != nullptr && change->pages->len == 0;
}

static int
apply_removal(PfsDatabase *self, const PfsDatabaseChange *change)
{
    bool first = is_of_clear_index(change->key) && !self->dropped_clear;
    int status = first ? execute(self, wipe_free_pages) : SQLITE_OK;
    self->dropped_clear |= first;
    return status == SQLITE_OK ? apply(self, change) : status;
}

static int
transact(PfsDatabase *self, const PfsDatabaseChange *changes, size_t count)
{
    int status = execute(self, "BEGIN IMMEDIATE");
    uint64_t incoming = 0;
    for (size_t i = 0; i < count && status == SQLITE_OK; i++) {
        for (unsigned j = 0; changes[i].pages != nullptr && j < changes[i].pages->len; j++)
            incoming += g_bytes_get_size(changes[i].pages->pdata[j]);
        if (is_removal(&changes[i]))
            status = apply_removal(self, &changes[i]);
    }
    /* Room is made first, because the file never shrinks. */
    if (status == SQLITE_OK)
        status = evict_down_to(self, self->budget - MIN(self->budget, incoming + incoming / 8));
    for (size_t i = 0; i < count && status == SQLITE_OK; i++)
        status = is_removal(&changes[i]) ? SQLITE_OK : apply(self, &changes[i]);
    if (status == SQLITE_OK)
        status = evict_down_to(self, self->budget);
    return status == SQLITE_OK ? execute(self, "COMMIT") : status;
}

bool
pfs_database_change(PfsDatabase *self, const PfsDatabaseChange *changes, size_t count, GError **error)
{
    PFS_LOCKED(&self->lock);
    end_reading(self);
    /* A file that was replaced or damaged fails once. */
    return (ensure_open(self, nullptr) && succeeded(self, transact(self, changes, count), nullptr)) ||
           (ensure_open(self, error) && succeeded(self, transact(self, changes, count), error));
}

bool
pfs_database_measure(PfsDatabase *self, uint64_t *keys, uint64_t *bytes, GError **error)
{
    PFS_LOCKED(&self->lock);
    *keys = *bytes = 0;
    return !has_pages(self) ||
           (ensure_open(self, error) && succeeded(self, count_of(self, KEYS, keys), error) &&
            succeeded(self, count_of(self, BYTES, bytes), error));
}

bool
pfs_database_clear(PfsDatabase *self, GError **error)
{
    PFS_LOCKED(&self->lock);
    disconnect(self);
    g_autoptr(GError) cause = nullptr;
    return pfs_connection_remove_files(&self->connection, &cause) || cause->code == ENOENT ||
           pfs_pass_on(error, &cause);
}

void
pfs_database_free(PfsDatabase *self)
{
    end_reading(self);
    uint64_t has_remnants = 0;
    if (self->connection.kind == PFS_DATABASE_OWN && self->connection.sqlite != nullptr)
        count_of(self, HAS_REMNANTS, &has_remnants);
    if (has_remnants != 0 && pfs_connection_rebuild(&self->connection) == SQLITE_OK)
        execute(self, "PRAGMA user_version = 0");
    disconnect(self);
    pfs_connection_clear(&self->connection);
    g_free(self);
}
