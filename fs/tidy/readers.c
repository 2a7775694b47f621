#include "fs/tidy/readers.h"

#include <limits.h>

#include "cache/origin/stamp.h"
#include "fs/tidy/disk.h"

constexpr GTimeSpan PATIENCE = G_TIME_SPAN_SECOND;
constexpr GTimeSpan PAUSE = 5 * G_TIME_SPAN_MILLISECOND;

/* It compares the texts of links, as examining another process's files could hang on a dead network. */
static bool
has_open(int processes, const char *pid, const char *path)
{
    g_autofree char *name = g_strconcat(pid, "/fd", nullptr);
    g_auto(PfsFd) folder = pfs_disk_open_folder(processes, name, nullptr);
    g_autoptr(GPtrArray) links = folder >= 0 ? pfs_disk_entries(folder, nullptr) : nullptr;
    for (unsigned i = 0; links != nullptr && i < links->len; i++) {
        char target[PATH_MAX];
        ssize_t size = readlinkat(folder, ((PfsDiskEntry *)links->pdata[i])->name, target, sizeof target);
        if (size == (ssize_t)strlen(path) && memcmp(target, path, size) == 0)
            return true;
    }
    return false;
}

static bool
has_reader(const char *path)
{
    g_auto(PfsFd) folder = pfs_disk_open_path("/proc", nullptr);
    g_autoptr(GPtrArray) processes = folder >= 0 ? pfs_disk_entries(folder, nullptr) : nullptr;
    for (unsigned i = 0; processes != nullptr && i < processes->len; i++) {
        const char *name = ((PfsDiskEntry *)processes->pdata[i])->name;
        gint64 pid = g_ascii_strtoll(name, nullptr, 10);
        if (pid > 0 && pid != getpid() && has_open(folder, name, path))
            return true;
    }
    return false;
}

bool
pfs_readers_wait(const char *path)
{
    for (gint64 end = g_get_monotonic_time() + PATIENCE; has_reader(path); g_usleep(PAUSE)) {
        if (g_get_monotonic_time() > end)
            return false;
    }
    return true;
}
