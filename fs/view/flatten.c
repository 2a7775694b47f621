#include "fs/view/flatten.h"

#include <stdatomic.h>

#include "fs/view/access.h"
#include "fs/view/names.h"

#define SEPARATOR "__"

typedef struct {
    PfsFlattened *result;
    PfsRoster *files;  /* under the names that they want, the source's own first */
    PfsRoster *risen;  /* the members that come up */
    GArray *pending;   /* the tributaries met inside archives */
    PfsEntry audience; /* the folder that decides who sees the names */
} Flattening;

static void
tributary_clear(void *data)
{
    PfsTributary *tributary = data;
    pfs_entry_clear(&tributary->folder);
    g_free(tributary->prefix);
}

GArray *
pfs_tributaries_new(void)
{
    GArray *tributaries = g_array_new(false, false, sizeof(PfsTributary));
    g_array_set_clear_func(tributaries, tributary_clear);
    return tributaries;
}

void
pfs_tributaries_add(GArray *tributaries, PfsEntry folder, const char *prefix, bool skipped)
{
    PfsTributary tributary = {pfs_entry_copy(folder), g_strdup(prefix), skipped};
    /* A source folder comes first, and so gives the flat one its attributes. */
    g_array_insert_val(tributaries, folder.node->ops->shows_origin ? 0 : tributaries->len, tributary);
}

static bool
is_partition(const char *name)
{
    return strchr(name + 1, '=') != NULL;
}

bool
pfs_flat_leaves_alone(const char *name)
{
    return !is_partition(name) && strchr(name, ':') == NULL && strstr(name, "%3") == NULL;
}

/* Hadoop takes what precedes a colon for a scheme, and Spark reads a name with "=" despite a leading "_". */
static char *
flat_name(const char *prefix, const char *name, bool skipped)
{
    g_autoptr(GString) text = g_string_new(skipped ? "_" : "");
    g_string_append(g_string_append(text, prefix), name);
    g_string_replace(text, ":", "%3A", 0);
    if (skipped)
        g_string_replace(text, "=", "%3D", 0);
    return pfs_name_shortened(text->str);
}

static void
add_file(Flattening *self, const PfsTributary *from, const PfsCounted *file)
{
    bool rises = from->prefix[0] != '\0';
    if (pfs_name_is_sidecar(file->item.name))
        return;
    g_autofree char *name = flat_name(from->prefix, file->item.name,
                                      rises && (from->skipped || pfs_name_is_skipped(file->item.name)));
    pfs_census_add(rises || strcmp(name, file->item.name) != 0 ? self->risen : self->files, name, file);
}

/* Only partitions flow together: of two source folders that want one name, the second gets a tag. */
static void
add_subfolder(Flattening *self, const PfsTributary *from, const PfsCounted *folder, const char *own_name,
              bool shared)
{
    GHashTable *subfolders = self->result->subfolders;
    g_autofree char *wanted = flat_name("", own_name, false);
    char *name = g_strdup(wanted);
    for (unsigned number = 1; !shared && g_hash_table_contains(subfolders, name); number++) {
        g_free(name);
        name = pfs_name_tagged(wanted, "flat", number, true);
    }
    GArray *tributaries = g_hash_table_lookup(subfolders, name);
    g_hash_table_insert(subfolders, name,
                        tributaries = tributaries != NULL ? g_array_ref(tributaries) : pfs_tributaries_new());
    pfs_tributaries_add(tributaries, folder->entry, from->prefix, from->skipped);
}

static void
add_folder(Flattening *self, const PfsTributary *from, const PfsCounted *folder)
{
    bool in_source = folder->entry.node->ops->shows_origin;
    /* An archive named "id=2.tar.gz" is a file of its table, and not a partition. */
    g_autoptr(GString) own_name = g_string_new(folder->item.name);
    if (!in_source && folder->entry.member == 0)
        g_string_replace(own_name, "=", "%3D", 0);
    const char *name = own_name->str;
    /* The names in an archive must reach nobody who cannot read it. */
    bool closed = !in_source && from->folder.node->ops->shows_origin &&
                  folder->entry.node->view->options->allow_other &&
                  !pfs_access_covers(folder->entry, self->audience);
    if (in_source || closed || is_partition(name)) {
        add_subfolder(self, from, folder, name,
                      !closed && is_partition(name) && !(in_source && strchr(name, ':')));
        return;
    }
    g_autofree char *prefix = g_strconcat(from->prefix, name, SEPARATOR, NULL);
    pfs_tributaries_add(self->pending, folder->entry, prefix, from->skipped || pfs_name_is_skipped(name));
}

static void
open_archive(void *census, unsigned position)
{
    PfsCounted *counted = pfs_roster_at(census, position);
    g_auto(PfsChild) child = {0};
    if (counted->type != 0 || !pfs_counted_child(counted, &child, NULL))
        return;
    g_autoptr(GError) error = NULL;
    if (pfs_child_settle(&child, PFS_EFFORT_WAIT, &error) && S_ISDIR(child.attr.stat.st_mode))
        counted->type = S_IFDIR;
    else if (error != NULL && error->code == ESTALE)
        counted->fault = ESTALE;
}

static void
take_in(Flattening *self, PfsTributary from, PfsRoster *census)
{
    unsigned count = census->items->len;
    bool has_archives = false;
    for (unsigned i = 0; i < count && !has_archives; i++)
        has_archives = ((PfsCounted *)pfs_roster_at(census, i))->type == 0;
    if (has_archives)
        pfs_pool_share(from.folder.node->view->cache->scan_ahead, count, open_archive, census);
    for (unsigned i = 0; i < count; i++) {
        const PfsCounted *counted = pfs_roster_at(census, i);
        if (counted->type == 0 &&
            (counted->fault != 0 || pfs_entry_verdict(counted->entry).kind == PFS_SOUND))
            self->result->complete = false;
        self->result->torn |= counted->fault == ESTALE;
        if (S_ISDIR(counted->type) && counted->fault == 0)
            add_folder(self, &from, counted);
        else
            add_file(self, &from, counted);
    }
}

/* Subfolders get their names first, then the files that keep theirs, then the rest in the order met. */
static void
assign_names(Flattening *self)
{
    PfsRoster *children = self->result->children;
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal); /* to the last tag's number */
    GHashTableIter subfolders;
    g_hash_table_iter_init(&subfolders, self->result->subfolders);
    for (void *name, *tributaries; g_hash_table_iter_next(&subfolders, &name, &tributaries);) {
        PfsEntry first = g_array_index((GArray *)tributaries, PfsTributary, 0).folder;
        pfs_census_add(children, name, &(PfsCounted){.entry = first, .type = S_IFDIR});
        g_hash_table_insert(taken, name, NULL);
    }
    g_autoptr(GPtrArray) losers = g_ptr_array_new();
    for (unsigned i = 0, own = self->files->items->len; i < own + self->risen->items->len; i++) {
        PfsCounted *file = i < own ? pfs_roster_at(self->files, i) : pfs_roster_at(self->risen, i - own);
        if (g_hash_table_insert(taken, (char *)file->item.name, NULL))
            pfs_census_add(children, file->item.name, file);
        else
            g_ptr_array_add(losers, file);
    }
    for (unsigned i = 0; i < losers->len; i++) {
        const PfsCounted *file = losers->pdata[i];
        unsigned number = GPOINTER_TO_UINT(g_hash_table_lookup(taken, file->item.name));
        g_autofree char *name = NULL;
        while (name == NULL || g_hash_table_contains(taken, name)) {
            g_free(name);
            name = pfs_name_tagged(file->item.name, "flat", ++number, false);
        }
        g_hash_table_insert(taken, (char *)file->item.name, GUINT_TO_POINTER(number));
        g_hash_table_insert(taken, (char *)pfs_census_add(children, name, file)->item.name, NULL);
    }
}

PfsFlattened *
pfs_flatten(const GArray *tributaries, GPtrArray *inputs, const PfsFlattened *earlier, GError **error)
{
    g_autoptr(PfsFlattened) result = g_new(PfsFlattened, 1);
    *result = (PfsFlattened){
        .children = pfs_census_new(),
        .subfolders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref),
        .inputs = g_ptr_array_ref(inputs),
        .complete = true,
        .refs = 1};
    g_autoptr(PfsRoster) files = pfs_census_new();
    g_autoptr(PfsRoster) risen = pfs_census_new();
    g_autoptr(GArray) pending = pfs_tributaries_new();
    Flattening self = {result, files, risen, pending, g_array_index(tributaries, PfsTributary, 0).folder};
    for (unsigned i = 0; i < tributaries->len; i++)
        take_in(&self, g_array_index(tributaries, PfsTributary, i), inputs->pdata[i]);
    for (unsigned i = 0; i < pending->len; i++) {
        PfsTributary next = g_array_index(pending, PfsTributary, i);
        bool torn;
        g_autoptr(PfsRoster) census = pfs_census_take(next.folder, &torn, error);
        if (census == NULL)
            return NULL;
        result->torn |= torn;
        take_in(&self, next, census);
        g_clear_pointer(&g_array_index(pending, PfsTributary, i).prefix, g_free);
    }
    assign_names(&self);
    pfs_roster_seal(result->children, earlier != NULL ? earlier->children : NULL);
    return g_steal_pointer(&result);
}

PfsFlattened *
pfs_flattened_ref(PfsFlattened *self)
{
    atomic_fetch_add(&self->refs, 1);
    return self;
}

void
pfs_flattened_unref(PfsFlattened *self)
{
    if (atomic_fetch_sub(&self->refs, 1) > 1)
        return;
    pfs_roster_unref(self->children);
    g_hash_table_unref(self->subfolders);
    g_ptr_array_unref(self->inputs);
    g_free(self);
}
