#include "fs/tree/source_names.h"

#include <dirent.h>

/* The mount point must not even be examined: that would be a call to ourselves. */
static bool
is_hidden(const PfsView *view, const char *folder, const char *name)
{
    size_t length = strlen(folder);
    for (size_t i = 0; i < G_N_ELEMENTS(view->hidden); i++) {
        const char *hidden = view->hidden[i];
        if (hidden != nullptr && strncmp(hidden, folder, length) == 0 &&
            (length == 0 || hidden[length] == '/') && strcmp(hidden + length + (length > 0), name) == 0)
            return true;
    }
    return g_str_has_prefix(name, PFS_WORK_PREFIX);
}

bool
pfs_source_name_is_kept(PfsView *view, const char *folder, const char *name)
{
    return view->only == nullptr && !is_hidden(view, folder, name) && !pfs_name_is_sidecar(name) &&
           !pfs_name_is_decodable(view->options, name) && !pfs_name_is_piece(view->options, name);
}

static char *
read_link_at(int folder, const char *name, GError **error)
{
    char text[PATH_MAX];
    ssize_t length = readlinkat(folder, name, text, sizeof text);
    if (length >= 0)
        return g_strndup(text, length);
    pfs_set_fault(error, errno, "reading the link %s", name);
    return nullptr;
}

static PfsLinkEnd
inspect(void *data, const char *path, char **target)
{
    PfsView *view = data;
    g_auto(PfsFd) fd =
        is_hidden(view, "", path) ? -1 : pfs_files_open_place(view->files, path, false, nullptr);
    PfsStamp stamp;
    if (fd < 0 || !pfs_stamp_at(fd, "", &stamp, nullptr))
        return PFS_LINK_NOWHERE;
    if (S_ISLNK(stamp.mode) && (*target = read_link_at(fd, "", nullptr)) != nullptr)
        return PFS_LINK_TO_LINK;
    return S_ISDIR(stamp.mode)   ? PFS_LINK_TO_FOLDER
           : S_ISREG(stamp.mode) ? PFS_LINK_TO_FILE
                                 : PFS_LINK_NOWHERE;
}

/* Turns a path below "/" into one that gets past the mount: relative to the top if it lies within. */
static char *
route(const PfsView *view, const char *path)
{
    g_autofree char *absolute = g_strconcat("/", path, nullptr);
    const char *inside = pfs_path_within(view->top, absolute);
    if (inside != nullptr)
        return g_strdup(inside);
    bool in_mount = view->mount_point != nullptr && pfs_path_within(view->mount_point, absolute) != nullptr;
    return in_mount ? nullptr : g_steal_pointer(&absolute);
}

static PfsLinkEnd
inspect_anywhere(void *data, const char *path, char **target)
{
    PfsView *view = data;
    if (pfs_path_within(path, view->top + 1) != nullptr)
        return PFS_LINK_TO_FOLDER;
    g_autofree char *way = route(view, path);
    return way != nullptr ? inspect(view, way, target) : PFS_LINK_NOWHERE;
}

char *
pfs_source_follow(void *data, const char *path)
{
    PfsView *view = data;
    if (view->options->allow_other)
        return nullptr;
    g_auto(PfsLink) link = {};
    PfsLinkTree everything = {
        .options = view->options, .top = "/", .inspect = inspect_anywhere, .data = view};
    pfs_link_resolve(&everything, view->top + 1, path, &link);
    return link.end == PFS_LINK_TO_FILE ? route(view, link.reached) : nullptr;
}

/* A link is resolved within the named source that holds it, as nothing around that is shown. */
typedef struct {
    PfsView *view;
    const char *path;
} LinkScope;

static PfsLinkEnd
inspect_in_scope(void *data, const char *path, char **target)
{
    const LinkScope *scope = data;
    g_autofree char *whole = pfs_path_join(scope->path, path);
    return inspect(scope->view, whole, target);
}

bool
pfs_source_link_resolve(PfsView *view, int folder, const char *path, const char *name, PfsLink *link,
                        GError **error)
{
    g_autofree char *text = read_link_at(folder, name, error);
    if (text == nullptr)
        return false;
    LinkScope scope = {view, ""};
    for (char **named = view->named; named != nullptr && *named != nullptr; named++) {
        if (pfs_path_within(*named, path) != nullptr)
            scope.path = *named;
    }
    g_autofree char *top = g_build_filename(view->top, scope.path, nullptr);
    /* Under allow_other, following a link could show a user what its target's folders hide from them. */
    PfsLinkTree tree = {view->options, top, !view->options->allow_other, inspect_in_scope, &scope};
    pfs_link_resolve(&tree, *scope.path != '\0' ? pfs_path_within(scope.path, path) : path, text, link);
    g_autofree char *within = link->named;
    link->named = within != nullptr ? pfs_path_join(scope.path, within) : nullptr;
    return true;
}

/* Whether a link with a decodable name is shown decoded: as a renamed link, or else by following it. */
static bool
link_is_decoded(PfsView *view, int folder, const char *path, PfsSourceName *name)
{
    g_auto(PfsLink) link = {};
    if (!pfs_source_link_resolve(view, folder, path, name->source, &link, nullptr))
        return false;
    bool to_file = link.end == PFS_LINK_TO_FILE;
    if (link.end == PFS_LINK_OUTSIDE) {
        g_autofree char *own_path = pfs_path_join(path, name->source);
        PfsStamp stamp;
        to_file = pfs_files_stamp(view->files, own_path, true, &stamp, nullptr) && S_ISREG(stamp.mode);
    }
    name->follow = to_file && !link.decoded && !view->options->allow_other;
    return to_file && (link.decoded || name->follow);
}

static void
name_clear(void *name)
{
    g_clear_pointer(&((PfsSourceName *)name)->set, pfs_piece_set_free);
}

/* Takes over the set. */
static PfsSourceName *
add_set(PfsView *view, PfsNameTable *table, PfsPieceSet *set)
{
    PfsSourceName *name = pfs_name_table_add(table, set->whole);
    name->set = set;
    name->type = S_IFREG;
    name->follow = !view->options->allow_other;
    return name;
}

static bool
read_entries(PfsView *view, int folder, const char *path, PfsNameTable *table, bool *volatile_names,
             GError **error)
{
    g_autoptr(GPtrArray) entries = pfs_files_list(view->files, folder, "", error);
    if (entries == nullptr)
        return false;
    for (unsigned i = entries->len; i-- > 0;) {
        const PfsDiskEntry *entry = entries->pdata[i];
        if (strlen(entry->name) > NAME_MAX || is_hidden(view, path, entry->name))
            g_ptr_array_remove_index_fast(entries, i);
    }
    g_autoptr(GPtrArray) sets = pfs_piece_sets_find(view, path, entries, volatile_names);
    g_autoptr(GHashTable) pieces = g_hash_table_new(g_str_hash, g_str_equal); /* to their set's position */
    while (sets->len > 0) {
        const PfsPieceSet *set = add_set(view, table, g_ptr_array_steal_index_fast(sets, 0))->set;
        for (unsigned i = 0; i < set->names->len; i++)
            g_hash_table_insert(pieces, set->names->pdata[i], GUINT_TO_POINTER(table->items->len - 1));
    }
    for (unsigned i = 0; i < entries->len; i++) {
        const PfsDiskEntry *entry = entries->pdata[i];
        void *position;
        if (g_hash_table_size(pieces) > 0 &&
            g_hash_table_lookup_extended(pieces, entry->name, nullptr, &position)) {
            ((PfsSourceName *)pfs_name_table_at(table, GPOINTER_TO_UINT(position)))->inode += entry->inode;
            continue;
        }
        PfsSourceName *name = pfs_name_table_add(table, entry->name);
        name->type = entry->type;
        name->inode = entry->inode;
    }
    return true;
}

static void
read_single(PfsView *view, PfsNameTable *table, bool *volatile_names)
{
    PfsPieceSet *set = pfs_piece_set_around(view, view->only, volatile_names);
    PfsSourceName *only = set != nullptr ? add_set(view, table, set) : pfs_name_table_add(table, view->only);
    only->type = S_IFREG;
    only->follow |= set == nullptr;
}

static PfsNameClaim
make_claim(PfsView *view, int folder, const char *path, PfsSourceName *name, bool *volatile_names)
{
    bool archive;
    name->source = name->item.name;
    bool decoded = name->source[pfs_name_stem(view->options, name->source, &archive)] != '\0';
    if (decoded && S_ISLNK(name->type)) {
        *volatile_names = true;
        decoded = link_is_decoded(view, folder, path, name);
    } else {
        decoded = decoded && S_ISREG(name->type);
    }
    if (decoded && (S_ISREG(name->type) || name->follow))
        name->type = archive ? 0 : S_IFREG;
    if (name->set != nullptr)
        name->source = name->set->names->pdata[0];
    return (PfsNameClaim){.source = name->item.name,
                          .folder = S_ISDIR(name->type),
                          .decoded = decoded,
                          .set = name->set != nullptr};
}

PfsNameTable *
pfs_source_names_read(PfsView *view, int folder, const char *path, bool *volatile_names, GError **error)
{
    g_autoptr(PfsNameTable) table = pfs_name_table_new(sizeof(PfsSourceName), name_clear);
    *volatile_names = false;
    view->cache->counters.folders_read++;
    if (view->only != nullptr)
        read_single(view, table, volatile_names);
    else if (!read_entries(view, folder, path, table, volatile_names, error))
        return nullptr;

    uint32_t count = table->items->len;
    g_autofree PfsNameClaim *claims = g_new(PfsNameClaim, count);
    for (uint32_t i = 0; i < count; i++)
        claims[i] = make_claim(view, folder, path, pfs_name_table_at(table, i), volatile_names);
    pfs_names_assign(view->options, claims, count, pfs_view_voids_sidecars(view));

    for (uint32_t i = count; i-- > 0;) {
        g_autofree char *shown = claims[i].shown;
        if (shown != nullptr)
            ((PfsNameTableItem *)pfs_name_table_at(table, i))->name =
                g_string_chunk_insert(table->strings, shown);
        if (claims[i].hidden)
            g_array_remove_index_fast(table->items, i);
    }
    return g_steal_pointer(&table);
}

static bool
comes_from(const PfsSourceName *name, const char *source)
{
    return name->set != nullptr ? pfs_piece_set_has(name->set, source) : strcmp(name->source, source) == 0;
}

/* Tries the names that `whole` may show as. */
static const PfsSourceName *
find_among_choices(PfsView *view, const PfsNameTable *names, const char *whole, const char *source)
{
    const PfsSourceName *found = pfs_name_table_find(names, whole);
    for (unsigned number = 0; found == nullptr || !comes_from(found, source); number++) {
        g_autofree char *shown = view->options->keep_suffix
                                     ? pfs_name_tagged(whole, "file", number + 1, false)
                                     : pfs_name_choice(view->options, whole, number);
        if ((found = pfs_name_table_find(names, shown)) == nullptr)
            break;
    }
    return found;
}

const PfsSourceName *
pfs_source_names_find(PfsView *view, const PfsNameTable *names, const char *source)
{
    const PfsSourceName *found = pfs_name_is_decodable(view->options, source)
                                     ? find_among_choices(view, names, source, source)
                                     : nullptr;
    PfsPieceName piece;
    if (found != nullptr || !pfs_piece_name_parse(view->options, source, &piece))
        return found;
    g_autofree char *whole = pfs_piece_name_whole(&piece);
    return find_among_choices(view, names, whole, source);
}
