#include "fs/launch/originals.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "fs/launch/guest.h"
#include "fs/launch/wording.h"
#include "fs/tree/links.h"
#include "fs/tree/piece_names.h"

typedef struct {
    const char *mount_point, *top;
    const PfsViewOptions *options;
    bool inside;          /* the command runs in the mount */
    GHashTable *listings; /* a folder's path to the set of its names, as a glob gives many files of one */
} Search;

/* nullptr if the folder cannot be listed. */
static GHashTable *
names_in(Search *self, const char *folder)
{
    GHashTable *names = g_hash_table_lookup(self->listings, folder);
    g_autoptr(GDir) listing = names == nullptr ? g_dir_open(folder, 0, nullptr) : nullptr;
    if (listing == nullptr)
        return names;
    names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (const char *name; (name = g_dir_read_name(listing)) != nullptr;)
        g_hash_table_add(names, g_strdup(name));
    g_hash_table_insert(self->listings, g_strdup(folder), names);
    return names;
}

/* The folder of an argument, relative to the mount, or nullptr if it is none of the mount's. An absolute path
 * into the source bypasses the mount. With "{}" elsewhere in the command, the user means it to. */
static char *
folder_in_mount(const Search *self, const char *word)
{
    g_autofree char *folder = nullptr;
    pfs_path_split(word, &folder);
    if (*word != '/')
        return self->inside ? g_steal_pointer(&folder) : nullptr;
    if (!self->inside)
        return g_strdup(pfs_path_within(self->mount_point, folder));
    char real[PATH_MAX];
    return realpath(folder, real) != nullptr ? g_strdup(pfs_path_within(self->top, real)) : nullptr;
}

/* The names that are listed beside an original, or nullptr if it is no original. */
static GHashTable *
neighbours_of_original(Search *self, const char *folder, const char *name)
{
    g_autofree char *absolute = g_build_filename(self->mount_point, folder, nullptr);
    g_autofree char *path = g_build_filename(absolute, name, nullptr);
    struct stat info;
    GHashTable *names =
        lstat(path, &info) == 0 && !S_ISDIR(info.st_mode) ? names_in(self, absolute) : nullptr;
    return names != nullptr && !g_hash_table_contains(names, name) ? names : nullptr;
}

/* A file takes the first of its choices that is free, so it has the last that is listed. nullptr if flat,
 * merge or hide_empty has left it none. To ask the files themselves would wait for their scans. */
static char *
shown_name(const PfsViewOptions *options, GHashTable *names, const char *name)
{
    PfsPieceName piece;
    g_autofree char *whole =
        pfs_piece_name_parse(options, name, &piece) ? pfs_piece_name_whole(&piece) : g_strdup(name);
    if (options->keep_suffix || !pfs_name_is_decodable(options, whole))
        return g_hash_table_contains(names, whole) ? g_steal_pointer(&whole) : nullptr;
    char *shown = nullptr;
    for (unsigned number = 0;; number++) {
        g_autofree char *choice = pfs_name_choice(options, whole, number);
        if (!g_hash_table_contains(names, choice))
            return shown;
        g_free(shown);
        shown = g_steal_pointer(&choice);
    }
}

static char *
advise(const Search *self, const char *folder, GHashTable *names, const char *name)
{
    g_autofree char *shown = shown_name(self->options, names, name);
    if (shown == nullptr)
        return g_strdup("use a name that ls shows in the mount");
    g_autofree char *path = g_build_filename(self->inside ? "" : "{}", folder, shown, nullptr);
    g_autofree char *word = pfs_shell_word(path);
    return g_strconcat("write ", word, nullptr);
}

char *
pfs_originals_describe(const char *const *command, const char *mount_point, const char *top,
                       const PfsViewOptions *options)
{
    g_autoptr(GHashTable) listings =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_hash_table_unref);
    Search self = {.mount_point = mount_point, .top = top, .options = options, .listings = listings};
    g_auto(GStrv) words = pfs_guest_expand(command, mount_point, &self.inside);
    const char *first = nullptr;
    g_autofree char *advice = nullptr;
    unsigned count = 0;
    for (size_t i = 1; words[i] != nullptr; i++) {
        const char *slash = strrchr(words[i], '/');
        const char *name = slash != nullptr ? slash + 1 : words[i];
        bool suspect =
            strlen(name) <= NAME_MAX && ((!options->keep_suffix && pfs_name_is_decodable(options, name)) ||
                                         pfs_name_is_piece(options, name));
        g_autofree char *folder = suspect ? folder_in_mount(&self, words[i]) : nullptr;
        GHashTable *names = folder != nullptr ? neighbours_of_original(&self, folder, name) : nullptr;
        if (names != nullptr && count++ == 0) {
            first = command[i];
            advice = advise(&self, folder, names, name);
        }
    }
    if (count == 0)
        return nullptr;
    g_autofree char *others =
        count > 1 ? g_strdup_printf(" and %u more name", count - 1) : g_strdup(" names");
    return g_strdup_printf("%s%s the compressed bytes, which are not decoded; %s, or put a glob without the "
                           "suffix inside sh -c '...', so that it is expanded in the mount",
                           first, others, advice);
}
