#include "fs/tree/piece_sets.h"

#include "decode/container/rar/volumes.h"
#include "fs/tree/links.h"

typedef struct {
    PfsView *view;
    const char *path;
    GHashTable *groups; /* from the naming and the shared part of the names, to an array of PfsPieceName */
    bool volatile_names;
} Search;

void
pfs_piece_set_free(PfsPieceSet *self)
{
    g_free(self->whole);
    g_ptr_array_unref(self->names);
    g_free(self->missing);
    g_free(self->next);
    g_free(self);
}

bool
pfs_piece_set_has(const PfsPieceSet *self, const char *name)
{
    return g_ptr_array_find_with_equal_func(self->names, name, g_str_equal, nullptr);
}

/* nullptr unless a regular file has the name. Under allow_other no link is followed. */
static PfsFile *
open_piece(const Search *self, const char *name)
{
    g_autofree char *path = pfs_path_join(self->path, name);
    bool follow = !self->view->options->allow_other;
    PfsStamp stamp;
    return pfs_files_stamp(self->view->files, path, follow, &stamp, nullptr) && S_ISREG(stamp.mode)
               ? pfs_file_new(self->view->files, path, follow, &stamp)
               : nullptr;
}

static bool
is_file(Search *self, const PfsDiskEntry *entry)
{
    if (!S_ISLNK(entry->type))
        return S_ISREG(entry->type);
    self->volatile_names = true;
    g_autoptr(PfsFile) target = open_piece(self, entry->name);
    return target != nullptr;
}

/* t.zip and t.rar only join a group, and begin none. */
static void
gather(Search *self, const GPtrArray *entries, bool whole_names)
{
    for (unsigned i = 0; i < entries->len; i++) {
        const PfsDiskEntry *entry = entries->pdata[i];
        PfsPieceName piece;
        if (!pfs_piece_name_parse(self->view->options, entry->name, &piece) ||
            piece.is_whole_name != whole_names)
            continue;
        g_autofree char *key = g_strdup_printf("%d/%.*s", piece.naming, (int)piece.stem, entry->name);
        GArray *group = g_hash_table_lookup(self->groups, key);
        if ((group == nullptr && whole_names) || !is_file(self, entry))
            continue;
        if (group == nullptr)
            g_hash_table_insert(self->groups, g_steal_pointer(&key),
                                group = g_array_new(false, false, sizeof piece));
        g_array_append_val(group, piece);
    }
}

static int
compare_pieces(const void *a, const void *b)
{
    const PfsPieceName *one = a;
    const PfsPieceName *other = b;
    return one->number != other->number ? (one->number > other->number ? 1 : -1)
                                        : strcmp(one->name, other->name);
}

/* Sorts the group, and drops a second name for one number, and an unusual number that follows no other. */
static void
put_in_order(GArray *group)
{
    g_array_sort(group, compare_pieces);
    PfsPieceName *pieces = &g_array_index(group, PfsPieceName, 0);
    unsigned kept = 0;
    for (unsigned i = 0; i < group->len; i++) {
        unsigned step = kept > 0 ? pieces[i].number - pieces[kept - 1].number : G_MAXUINT;
        if (step == 1 || (step > 1 && !pieces[i].is_unusual))
            pieces[kept++] = pieces[i];
    }
    g_array_set_size(group, kept);
}

/* People name archives that are whole t.part1.rar and t.part2.rar too, so the first header that can be read
 * decides. Files with no such header may be still arriving, or damaged, and stay together unless it is plain
 * that they are no volumes. */
static bool
are_rar_volumes(Search *self, const GArray *group)
{
    for (unsigned i = 0; i < group->len; i++) {
        g_autoptr(PfsFile) file = open_piece(self, g_array_index(group, PfsPieceName, i).name);
        g_autoptr(GError) failure = nullptr;
        bool is_volume;
        if (file != nullptr && pfs_rar_is_volume(&file->source, &is_volume, &failure))
            return is_volume;
        if (pfs_is_verdict(failure) && pfs_verdict_class(failure->code) == PFS_CLASS_UNREADABLE)
            return false;
        self->volatile_names = true;
    }
    const PfsPieceName *first = &g_array_index(group, PfsPieceName, 0);
    return group->len > 1 && (first->naming == PFS_NAMING_RAR_PARTS || first->is_whole_name);
}

static PfsPieceSet *
make_set(Search *self, GArray *group)
{
    put_in_order(group);
    if (group->len == 0)
        return nullptr;
    const PfsPieceName *pieces = &g_array_index(group, PfsPieceName, 0);
    PfsNaming naming = pieces->naming;
    /* A split zip ends with t.zip, which has no number. */
    unsigned skipped = naming == PFS_NAMING_ZIP && pieces->is_whole_name;
    const PfsPieceName *first = pieces + skipped;
    const PfsPieceName *last = pieces + group->len - 1;
    unsigned number = naming != PFS_NAMING_RAR_LETTERS && last >= first && first->number > 0;
    /* A name such as t.gz.364 or game.z64 is no evidence of hundreds of lost pieces. */
    if (last->is_whole_name || (naming != PFS_NAMING_RAR_PARTS && first->number - number > group->len))
        return nullptr;
    bool rar = naming == PFS_NAMING_RAR_PARTS || naming == PFS_NAMING_RAR_LETTERS;
    if (rar && !are_rar_volumes(self, group))
        return nullptr;

    PfsPieceSet *set = g_new(PfsPieceSet, 1);
    *set = (PfsPieceSet){.kind = rar                        ? PFS_PIECES_RAR
                                 : naming == PFS_NAMING_ZIP ? PFS_PIECES_ZIP
                                                            : PFS_PIECES_CUT,
                         .whole = pfs_piece_name_whole(first),
                         .names = g_ptr_array_new_with_free_func(g_free),
                         .next = pfs_piece_name_with(last, last->number + 1)};
    for (const PfsPieceName *piece = first; piece <= last; piece++, number++) {
        if (piece->number != number && set->missing == nullptr)
            set->missing = pfs_piece_name_with(first, number);
        g_ptr_array_add(set->names, g_strdup(piece->name));
    }
    if (skipped > 0)
        g_ptr_array_add(set->names, g_strdup(pieces->name));
    else if (naming == PFS_NAMING_ZIP && set->missing == nullptr)
        set->missing = g_strdup(set->whole);
    return set;
}

GPtrArray *
pfs_piece_sets_find(PfsView *view, const char *path, const GPtrArray *entries, bool *volatile_names)
{
    g_autoptr(GHashTable) groups =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    Search self = {view, path, groups, false};
    gather(&self, entries, false);
    if (g_hash_table_size(groups) > 0)
        gather(&self, entries, true);
    GPtrArray *sets = g_ptr_array_new_with_free_func((GDestroyNotify)pfs_piece_set_free);
    GHashTableIter each;
    g_hash_table_iter_init(&each, groups);
    for (void *group; g_hash_table_iter_next(&each, nullptr, &group);) {
        PfsPieceSet *set = make_set(&self, group);
        if (set != nullptr)
            g_ptr_array_add(sets, set);
    }
    *volatile_names |= self.volatile_names;
    return sets;
}

PfsPieceSet *
pfs_piece_set_around(PfsView *view, const char *path, bool *volatile_names)
{
    g_autofree char *folder = nullptr;
    const char *name = pfs_path_split(path, &folder);
    PfsPieceName piece;
    if (!pfs_piece_name_parse(view->options, name, &piece))
        return nullptr;
    /* The folder around an ordinary zip may be huge, so it is listed only if there is a sign of a set. */
    g_autofree char *sign = piece.is_whole_name ? pfs_piece_name_with(&piece, 1) : g_strdup(name);
    g_autoptr(PfsFile) found = open_piece(&(Search){.view = view, .path = folder}, sign);
    g_autoptr(GPtrArray) entries =
        found != nullptr ? pfs_files_list(view->files, -1, folder, nullptr) : nullptr;
    for (unsigned i = entries != nullptr ? entries->len : 0; i-- > 0;) {
        if (strncmp(((PfsDiskEntry *)entries->pdata[i])->name, name, piece.stem) != 0)
            g_ptr_array_remove_index_fast(entries, i);
    }
    g_autoptr(GPtrArray) sets =
        entries != nullptr ? pfs_piece_sets_find(view, folder, entries, volatile_names) : nullptr;
    for (unsigned i = 0; sets != nullptr && i < sets->len; i++) {
        if (pfs_piece_set_has(sets->pdata[i], name))
            return g_ptr_array_steal_index_fast(sets, i);
    }
    return nullptr;
}
