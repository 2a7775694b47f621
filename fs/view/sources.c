#include "fs/view/sources.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fs/tree/links.h"

char *
pfs_real_path(const char *path, GError **error)
{
    char resolved[PATH_MAX];
    if (realpath(path, resolved) != nullptr)
        return g_strdup(resolved);
    pfs_set_fault(error, errno, "cannot use %s", path);
    return nullptr;
}

/* An absolute path whose folders are no links. */
static char *
locate(const char *given, bool resolve, bool *folder, GError **error)
{
    struct stat info;
    if (stat(given, &info) != 0 || faccessat(AT_FDCWD, given, R_OK, AT_EACCESS) != 0) {
        pfs_set_fault(error, errno, "cannot use %s", given);
        return nullptr;
    }
    *folder = S_ISDIR(info.st_mode);
    if (!*folder && !S_ISREG(info.st_mode)) {
        g_set_error(error, PFS_FAULT, EINVAL, "SOURCE must be a folder or a regular file, but %s is neither",
                    given);
        return nullptr;
    }
    if (*folder || resolve)
        return pfs_real_path(given, error);
    g_autofree char *parent = g_path_get_dirname(given);
    g_autofree char *name = g_path_get_basename(given);
    g_autofree char *real = pfs_real_path(parent, error);
    return real != nullptr ? g_build_filename(real, name, nullptr) : nullptr;
}

static char *
name_of(const char *given, const char *path, bool folder)
{
    g_autofree char *written = g_canonicalize_filename(folder ? given : path, nullptr);
    return strcmp(written, "/") == 0 ? g_strdup("root") : g_path_get_basename(written);
}

static void
raise_top(PfsSources *self, const char *path)
{
    while (pfs_path_within(self->top, path) == nullptr) {
        g_autofree char *lower = self->top;
        self->top = g_path_get_dirname(lower);
    }
}

/* The kernel cannot show one folder in two places. */
static bool
check_apart(const PfsSources *self, GError **error)
{
    for (size_t i = 0; self->paths[i] != nullptr; i++) {
        for (char **other = self->paths; self->folder[i] && *other != nullptr; other++) {
            if (other != self->paths + i && pfs_path_within(self->paths[i], *other) != nullptr) {
                g_set_error(error, PFS_FAULT, EINVAL, "%s lies in %s; name only one of them", *other,
                            self->paths[i]);
                return false;
            }
        }
    }
    return true;
}

bool
pfs_sources_locate(PfsSources *self, const char *const *given, bool resolve, GError **error)
{
    size_t most = g_strv_length((char **)given);
    *self = (PfsSources){nullptr, g_new0(char *, most + 1), g_new0(char *, most + 1), g_new0(bool, most + 1)};
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    size_t count = 0;
    for (; *given != nullptr; given++) {
        g_autofree char *path = locate(*given, resolve, &self->folder[count], error);
        if (path == nullptr)
            return false;
        if (g_hash_table_contains(seen, path))
            continue;
        g_hash_table_add(seen, path);
        if (self->top == nullptr)
            self->top = g_path_get_dirname(path);
        raise_top(self, path);
        self->names[count] = name_of(*given, path, self->folder[count]);
        self->paths[count++] = g_steal_pointer(&path);
    }
    if (count == 1 && self->folder[0]) {
        g_free(self->top);
        self->top = g_strdup(self->paths[0]);
        g_clear_pointer(&self->paths, g_strfreev);
        return true;
    }
    if (!check_apart(self, error))
        return false;
    for (char **path = self->paths; *path != nullptr; path++) {
        g_autofree char *absolute = *path;
        *path = g_strdup(pfs_path_within(self->top, absolute));
    }
    return true;
}

void
pfs_sources_remove(PfsSources *self, size_t position)
{
    size_t count = g_strv_length(self->paths);
    g_free(self->paths[position]);
    g_free(self->names[position]);
    for (size_t i = position; i < count; i++) {
        self->paths[i] = self->paths[i + 1];
        self->names[i] = self->names[i + 1];
        self->folder[i] = self->folder[i + 1];
    }
}

void
pfs_sources_clear(PfsSources *self)
{
    g_free(self->top);
    g_strfreev(self->paths);
    g_strfreev(self->names);
    g_free(self->folder);
}
