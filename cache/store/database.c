/* The journal is the rollback kind, because a write-ahead log works neither read-only nor over NFS.
 * Nothing is synced: the pages carry checksums, and what is lost is scanned again. */
#include "cache/store/database.h"

#include <sqlite3.h>

#include "cache/origin/stamp.h"
#include "decode/base/lock.h"

/* The number changes with the schema. */
#define FILE_NAME "indexes-1.sqlite"
#define JOURNAL_NAME FILE_NAME "-journal"
#define BUSY_PAUSE (2 * G_TIME_SPAN_MILLISECOND)
#define BUSY_TRIES 1500
/* A process that has held the lock for all of those may be stopped. For a while, nobody else waits for it. */
#define IMPATIENCE (10 * G_TIME_SPAN_SECOND)
#define TOUCH_AFTER_SECONDS 3600

static const char schema[] =
    "PRAGMA synchronous = OFF; PRAGMA temp_store = MEMORY;"
    "CREATE TABLE IF NOT EXISTS pages (key BLOB, number INTEGER, used INTEGER, data BLOB,"
    "                                  PRIMARY KEY (key, number));"
    "CREATE INDEX IF NOT EXISTS by_use ON pages (used) WHERE number = 0";

enum {
    GET,
    INSERT,
    DELETE,
    TOUCH,
    EVICT,
    BYTES,
    KEYS,
    STATEMENTS
};

static const char *const statement_texts[STATEMENTS] = {
    [GET] = "SELECT data, used FROM pages WHERE key = ?1 AND number = ?2",
    [INSERT] = "INSERT INTO pages VALUES (?1, ?2, ?3, ?4)",
    [DELETE] = "DELETE FROM pages WHERE key = ?1",
    [TOUCH] = "UPDATE pages SET used = ?3 WHERE key = ?1 AND number = 0",
    [EVICT] = "DELETE FROM pages WHERE key = (SELECT key FROM pages WHERE number = 0 ORDER BY used LIMIT 1)",
    [BYTES] = ("SELECT (page_count - freelist_count) * page_size"
               " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"),
    [KEYS] = "SELECT count(*) FROM pages WHERE number = 0",
};

struct PfsDatabase {
    int folder;
    PfsDatabaseKind kind;
    uint64_t budget;
    pthread_mutex_t lock; /* guards the rest */
    sqlite3 *connection;  /* NULL while closed */
    sqlite3_stmt *statements[STATEMENTS];
    gint64 impatient_until;
};

typedef sqlite3_stmt Statement;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Statement, sqlite3_reset)

static int
keep_path(G_GNUC_UNUSED sqlite3_vfs *vfs, const char *path, int size, char *full_path)
{
    g_strlcpy(full_path, path, size);
    return SQLITE_OK;
}

/* SQLite would resolve /proc/self/fd/N to a path that a mount may cover. */
static sqlite3_vfs vfs;

static void
register_vfs(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    vfs = *sqlite3_vfs_find(NULL);
    vfs.zName = "plainfs";
    vfs.xFullPathname = keep_path;
    sqlite3_vfs_register(&vfs, false);
}

/* SQLite would make it readable by all, and it holds pieces of users' files. */
static void
make_file(const PfsDatabase *self, const char *name)
{
    mknodat(self->folder, name, S_IFREG | 0600, 0);
}

void
pfs_database_make_files(PfsDatabase *self)
{
    make_file(self, JOURNAL_NAME);
    make_file(self, FILE_NAME);
}

PfsDatabase *
pfs_database_new(const char *folder, PfsDatabaseKind kind, uint64_t budget, GError **error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_vfs);
    int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        pfs_set_fault(error, errno, "opening the index folder %s", folder);
        return NULL;
    }
    PfsDatabase *self = g_new(PfsDatabase, 1);
    *self = (PfsDatabase){.folder = fd, .kind = kind, .budget = budget, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (kind == PFS_DATABASE_OWN)
        pfs_database_make_files(self);
    return self;
}

static void
disconnect(PfsDatabase *self)
{
    for (size_t i = 0; i < STATEMENTS; i++)
        sqlite3_finalize(g_steal_pointer(&self->statements[i]));
    sqlite3_close(g_steal_pointer(&self->connection));
}

void
pfs_database_free(PfsDatabase *self)
{
    disconnect(self);
    close(self->folder);
    g_free(self);
}

int
pfs_database_folder(const PfsDatabase *self)
{
    return self->folder;
}

static int
execute(PfsDatabase *self, const char *sql)
{
    return sqlite3_exec(self->connection, sql, NULL, NULL, NULL);
}

static int
wait_for_lock(void *data, int tries)
{
    PfsDatabase *self = data;
    if (tries >= BUSY_TRIES)
        self->impatient_until = g_get_monotonic_time() + IMPATIENCE;
    if (g_get_monotonic_time() < self->impatient_until)
        return false;
    g_usleep(BUSY_PAUSE);
    return true;
}

static int
open_file(PfsDatabase *self)
{
    bool scratch = self->kind == PFS_DATABASE_SCRATCH;
    g_autofree char *name = scratch ? g_uuid_string_random() : g_strdup(FILE_NAME);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/%s", self->folder, name);
    if (scratch)
        make_file(self, name);
    int mode = self->kind == PFS_DATABASE_READ_ONLY ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
    int status = sqlite3_open_v2(path, &self->connection, mode | SQLITE_OPEN_NOMUTEX, vfs.zName);
    if (status == SQLITE_OK) {
        sqlite3_busy_handler(self->connection, wait_for_lock, self);
        sqlite3_db_config(self->connection, SQLITE_DBCONFIG_DEFENSIVE, !scratch, NULL);
    }
    if (status == SQLITE_OK && self->kind != PFS_DATABASE_READ_ONLY)
        status = execute(self, scratch ? "PRAGMA journal_mode = OFF; PRAGMA locking_mode = EXCLUSIVE"
                                       : "PRAGMA journal_mode = TRUNCATE");
    if (status == SQLITE_OK && self->kind != PFS_DATABASE_READ_ONLY)
        status = execute(self, schema);
    if (scratch)
        unlinkat(self->folder, name, 0);
    return status;
}

static bool
remove_files(PfsDatabase *self)
{
    unlinkat(self->folder, JOURNAL_NAME, 0);
    return unlinkat(self->folder, FILE_NAME, 0) == 0;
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
    if (damaged && self->kind == PFS_DATABASE_OWN && remove_files(self))
        pfs_database_make_files(self);
    g_set_error(error, PFS_FAULT, status == SQLITE_FULL ? ENOSPC : EIO, "the index store failed: %s",
                sqlite3_errstr(status));
    return false;
}

static bool
ensure_open(PfsDatabase *self, GError **error)
{
    return self->connection != NULL || succeeded(self, open_file(self), error);
}

static bool
has_pages(const PfsDatabase *self)
{
    struct stat info;
    return self->connection != NULL || (self->kind != PFS_DATABASE_SCRATCH &&
                                        fstatat(self->folder, FILE_NAME, &info, 0) == 0 && info.st_size > 0);
}

static gint64
seconds_now(void)
{
    return g_get_real_time() / G_USEC_PER_SEC;
}

/* Binds the parameters that the statement has, and takes its first step. The caller resets it. */
static int
step(PfsDatabase *self, int which, const PfsKey *key, uint64_t number, GBytes *data)
{
    Statement **statement = &self->statements[which];
    if (*statement == NULL) {
        int status = sqlite3_prepare_v2(self->connection, statement_texts[which], -1, statement, NULL);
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
        sqlite3_bind_blob64(*statement, 4, g_bytes_get_data(data, NULL), g_bytes_get_size(data),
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
    int status = step(self, which, NULL, 0, NULL);
    g_autoptr(Statement) row = self->statements[which];
    *count = status == SQLITE_ROW ? sqlite3_column_int64(row, 0) : 0;
    return status == SQLITE_ROW ? SQLITE_OK : status;
}

static int
read_page(PfsDatabase *self, PfsKey key, uint64_t number, GBytes **page, bool *stale)
{
    int status = step(self, GET, &key, number, NULL);
    g_autoptr(Statement) row = self->statements[GET];
    if (status == SQLITE_ROW) {
        const void *data = sqlite3_column_blob(row, 0);
        *page = g_bytes_new(data, data != NULL ? sqlite3_column_bytes(row, 0) : 0);
        *stale = self->kind == PFS_DATABASE_OWN &&
                 sqlite3_column_int64(row, 1) < seconds_now() - TOUCH_AFTER_SECONDS;
    }
    return status;
}

static int
begin_reading(PfsDatabase *self)
{
    return sqlite3_get_autocommit(self->connection) ? execute(self, "BEGIN") : SQLITE_OK;
}

static int
end_reading(PfsDatabase *self)
{
    return self->connection == NULL || sqlite3_get_autocommit(self->connection) ? SQLITE_OK
                                                                                : execute(self, "END");
}

void
pfs_database_end_reading(PfsDatabase *self)
{
    PFS_LOCKED(&self->lock);
    succeeded(self, end_reading(self), NULL);
}

GBytes *
pfs_database_get(PfsDatabase *self, PfsKey key, uint64_t number, bool *stale)
{
    PFS_LOCKED(&self->lock);
    GBytes *page = NULL;
    if (has_pages(self) && ensure_open(self, NULL) && succeeded(self, begin_reading(self), NULL))
        succeeded(self, read_page(self, key, number, &page, stale), NULL);
    return page;
}

bool
pfs_database_was_deleted(const PfsDatabase *self)
{
    struct stat folder;
    return fstat(self->folder, &folder) == 0 && folder.st_nlink > 0 &&
           faccessat(self->folder, ".", W_OK, AT_EACCESS) == 0 &&
           faccessat(self->folder, FILE_NAME, F_OK, AT_EACCESS) != 0;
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
        status = run(self, EVICT, NULL, 0, NULL);
        if (status != SQLITE_OK || sqlite3_changes(self->connection) == 0)
            return status;
    }
}

static int
apply(PfsDatabase *self, const PfsDatabaseChange *change)
{
    if (change->pages == NULL)
        return run(self, TOUCH, &change->key, 0, NULL);
    int status = run(self, DELETE, &change->key, 0, NULL);
    for (unsigned i = 0; i < change->pages->len && status == SQLITE_OK; i++)
        status = run(self, INSERT, &change->key, i, change->pages->pdata[i]);
    return status;
}

static int
transact(PfsDatabase *self, const PfsDatabaseChange *changes, size_t count)
{
    uint64_t incoming = 0;
    for (size_t i = 0; i < count; i++) {
        for (unsigned j = 0; changes[i].pages != NULL && j < changes[i].pages->len; j++)
            incoming += g_bytes_get_size(changes[i].pages->pdata[j]);
    }
    /* Room is made first, because the file never shrinks. */
    int status = execute(self, "BEGIN IMMEDIATE");
    if (status == SQLITE_OK)
        status = evict_down_to(self, self->budget - MIN(self->budget, incoming + incoming / 8));
    for (size_t i = 0; i < count && status == SQLITE_OK; i++)
        status = apply(self, &changes[i]);
    if (status == SQLITE_OK)
        status = evict_down_to(self, self->budget);
    return status == SQLITE_OK ? execute(self, "COMMIT") : status;
}

bool
pfs_database_change(PfsDatabase *self, const PfsDatabaseChange *changes, size_t count, GError **error)
{
    PFS_LOCKED(&self->lock);
    succeeded(self, end_reading(self), NULL);
    /* A file that was replaced or damaged fails once. */
    return (ensure_open(self, NULL) && succeeded(self, transact(self, changes, count), NULL)) ||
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
    return remove_files(self) || errno == ENOENT || pfs_fault(error, errno, "removing " FILE_NAME);
}
