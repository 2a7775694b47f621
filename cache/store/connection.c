/* The journal is the rollback kind, because a write-ahead log works neither read-only nor over NFS.
 * Nothing is synced: the pages carry checksums, and what is lost is scanned again. */
#include "cache/store/connection.h"

#include <linux/openat2.h>
#include <pthread.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>

/* The number changes with the schema. */
#define FILE_NAME "indexes-1.sqlite"
#define JOURNAL_SUFFIX "-journal"
constexpr GTimeSpan BUSY_PAUSE = 2 * G_TIME_SPAN_MILLISECOND;
constexpr int BUSY_TRIES = 1500;
/* A process that has held the lock for all of those may be stopped. For a while, nobody else waits for it. */
constexpr GTimeSpan IMPATIENCE = 10 * G_TIME_SPAN_SECOND;
constexpr int FOLDER_FLAGS = O_PATH | O_DIRECTORY | O_CLOEXEC;

#define SCHEMA                                                                                               \
    "PRAGMA synchronous = OFF; PRAGMA temp_store = MEMORY;"                                                  \
    "CREATE TABLE IF NOT EXISTS pages (key BLOB, number INTEGER, used INTEGER, data BLOB,"                   \
    "                                  PRIMARY KEY (key, number));"                                          \
    "CREATE INDEX IF NOT EXISTS by_use ON pages (used) WHERE number = 0"

/* SQLite looks at the file, and rolls back an unfinished commit, only when it first reads. */
#define FIRST_READ "PRAGMA schema_version"

static int
keep_path([[maybe_unused]] sqlite3_vfs *vfs, const char *path, int size, char *full_path)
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
    vfs = *sqlite3_vfs_find(nullptr);
    vfs.zName = "plainfs";
    vfs.xFullPathname = keep_path;
    sqlite3_vfs_register(&vfs, false);
}

static void
init(PfsConnection *self, const char *folder, PfsDatabaseKind kind)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_vfs);
    *self =
        (PfsConnection){.kind = kind, .folder = open(folder, FOLDER_FLAGS), .parent = -1, .spare_folder = -1};
}

bool
pfs_connection_init(PfsConnection *self, const char *folder, PfsDatabaseKind kind, GError **error)
{
    init(self, folder, kind);
    return self->folder >= 0 || pfs_fault(error, errno, "opening the index folder %s", folder);
}

void
pfs_connection_init_shared(PfsConnection *self, const char *folder, int spare_folder)
{
    init(self, folder, PFS_DATABASE_READ_ONLY);
    g_autofree char *path = g_canonicalize_filename(folder, nullptr);
    g_autofree char *parent = g_path_get_dirname(path);
    self->parent = open(parent, FOLDER_FLAGS);
    self->folder_name = g_path_get_basename(path);
    self->spare_folder = spare_folder;
}

void
pfs_connection_clear(PfsConnection *self)
{
    [[maybe_unused]] g_auto(PfsFd) folder = self->folder;
    [[maybe_unused]] g_auto(PfsFd) parent = self->parent;
    g_free(self->folder_name);
}

/* SQLite would make it readable by all, and it tells which files a user has. */
static void
make_file(int folder, const char *name)
{
    mknodat(folder, name, S_IFREG | 0600, 0);
}

void
pfs_connection_make_files(const PfsConnection *self)
{
    make_file(self->folder, FILE_NAME JOURNAL_SUFFIX);
    make_file(self->folder, FILE_NAME);
}

bool
pfs_connection_remove_files(const PfsConnection *self, GError **error)
{
    unlinkat(self->folder, FILE_NAME JOURNAL_SUFFIX, 0);
    return unlinkat(self->folder, FILE_NAME, 0) == 0 || pfs_fault(error, errno, "removing " FILE_NAME);
}

bool
pfs_connection_was_deleted(const PfsConnection *self)
{
    struct stat folder;
    return fstat(self->folder, &folder) == 0 && folder.st_nlink > 0 &&
           faccessat(self->folder, ".", W_OK, AT_EACCESS) == 0 &&
           faccessat(self->folder, FILE_NAME, F_OK, AT_EACCESS) != 0;
}

bool
pfs_connection_stamp(const PfsConnection *self, PfsStamp *stamp, GError **error)
{
    return self->folder >= 0 ? pfs_stamp_at(self->folder, FILE_NAME, stamp, error)
                             : pfs_fault(error, ENOENT, "opening the folder");
}

/* It crosses into no other mount, which could be our own and wait for this very thread. */
static void
find_folder_again(PfsConnection *self)
{
    struct open_how how = {.flags = FOLDER_FLAGS, .resolve = RESOLVE_NO_XDEV};
    g_auto(PfsFd) found = (int)syscall(SYS_openat2, self->parent, self->folder_name, &how, sizeof how);
    /* An open connection knows the folder by its descriptor's number. */
    if (found >= 0 && self->folder >= 0)
        dup3(found, self->folder, O_CLOEXEC);
    else if (found >= 0)
        self->folder = g_steal_fd(&found);
}

bool
pfs_connection_is_outdated(PfsConnection *self)
{
    if (self->parent < 0)
        return false;
    find_folder_again(self);
    PfsStamp now;
    /* Between two renames there is no file, and the old one is better than none. */
    return pfs_connection_stamp(self, &now, nullptr) && !pfs_stamp_same_version(&now, &self->opened);
}

int
pfs_connection_execute(PfsConnection *self, const char *sql)
{
    return sqlite3_exec(self->sqlite, sql, nullptr, nullptr, nullptr);
}

void
pfs_connection_close(PfsConnection *self)
{
    sqlite3_close(g_steal_pointer(&self->sqlite));
}

int
pfs_connection_rebuild(PfsConnection *self)
{
    g_autofree char *folder = g_strdup_printf("/proc/self/fd/%d", self->folder);
    sqlite3_temp_directory = folder;
    int status = pfs_connection_execute(self, "PRAGMA temp_store = FILE; VACUUM");
    sqlite3_temp_directory = nullptr;
    return status;
}

static int
wait_for_lock(void *data, int tries)
{
    PfsConnection *self = data;
    if (tries >= BUSY_TRIES)
        self->impatient_until = g_get_monotonic_time() + IMPATIENCE;
    if (g_get_monotonic_time() < self->impatient_until)
        return false;
    g_usleep(BUSY_PAUSE);
    return true;
}

static int
open_file(PfsConnection *self, int folder, const char *name, int mode, const char *first_sql)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/%s", folder, name);
    int status = sqlite3_open_v2(path, &self->sqlite, mode | SQLITE_OPEN_NOMUTEX, vfs.zName);
    if (status != SQLITE_OK)
        return status;
    sqlite3_busy_handler(self->sqlite, wait_for_lock, self);
    sqlite3_db_config(self->sqlite, SQLITE_DBCONFIG_DEFENSIVE, self->kind != PFS_DATABASE_SCRATCH, nullptr);
    return pfs_connection_execute(self, first_sql);
}

static bool
copy_to_spare(const PfsConnection *self, const char *name, const char *copy)
{
    g_auto(PfsFd) from = openat(self->folder, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    g_auto(PfsFd) to = openat(self->spare_folder, copy, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t count = from >= 0 && to >= 0 ? 1 : -1;
    while (count > 0)
        count = sendfile(to, from, nullptr, 1 << 30);
    return count == 0;
}

static int
open_mended_copy(PfsConnection *self)
{
    g_autofree char *name = g_uuid_string_random();
    g_autofree char *journal = g_strconcat(name, JOURNAL_SUFFIX, nullptr);
    int status = SQLITE_READONLY;
    if (copy_to_spare(self, FILE_NAME JOURNAL_SUFFIX, journal) && copy_to_spare(self, FILE_NAME, name))
        status = open_file(self, self->spare_folder, name, SQLITE_OPEN_READWRITE,
                           "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF;" FIRST_READ);
    unlinkat(self->spare_folder, journal, 0);
    unlinkat(self->spare_folder, name, 0);
    return status;
}

static int
open_read_only(PfsConnection *self)
{
    if (!pfs_connection_stamp(self, &self->opened, nullptr))
        return SQLITE_CANTOPEN;
    int status = open_file(self, self->folder, FILE_NAME, SQLITE_OPEN_READONLY, FIRST_READ);
    if (status != SQLITE_READONLY || self->spare_folder < 0)
        return status;
    pfs_connection_close(self);
    return open_mended_copy(self);
}

static int
open_scratch(PfsConnection *self)
{
    g_autofree char *name = g_uuid_string_random();
    make_file(self->folder, name);
    int status = open_file(self, self->folder, name, SQLITE_OPEN_READWRITE,
                           "PRAGMA journal_mode = OFF; PRAGMA locking_mode = EXCLUSIVE;" SCHEMA);
    unlinkat(self->folder, name, 0);
    return status;
}

int
pfs_connection_open(PfsConnection *self)
{
    if (self->kind != PFS_DATABASE_OWN)
        return self->kind == PFS_DATABASE_SCRATCH ? open_scratch(self) : open_read_only(self);
    /* What is deleted may be a clear index of version 0.1, so it is overwritten. */
    return open_file(self, self->folder, FILE_NAME, SQLITE_OPEN_READWRITE,
                     "PRAGMA journal_mode = TRUNCATE; PRAGMA secure_delete = ON;" SCHEMA);
}
