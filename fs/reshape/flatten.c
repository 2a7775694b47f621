#include "fs/reshape/flatten.h"

#include "cache/work/share.h"
#include "fs/tree/access.h"
#include "fs/tree/names.h"

#define SEPARATOR "__"

typedef struct {
    PfsFlattened *result;
    PfsNameTable *files; /* under the names that they want, the source's own first */
    PfsNameTable *risen; /* the members that come up */
    GArray *pending;     /* the inputs met inside archives */
    PfsEntry audience;   /* the folder that decides who sees the names */
} Flattening;

static void
input_clear(void *data)
{
    PfsFlatInput *input = data;
    pfs_entry_clear(&input->folder);
    g_free(input->prefix);
}

GArray *
pfs_flat_inputs_new(void)
{
    GArray *inputs = g_array_new(false, false, sizeof(PfsFlatInput));
    g_array_set_clear_func(inputs, input_clear);
    return inputs;
}

void
pfs_flat_inputs_add(GArray *inputs, PfsEntry folder, const char *prefix, bool skipped)
{
    PfsFlatInput input = {pfs_entry_copy(folder), g_strdup(prefix), skipped};
    /* A source folder comes first, and so gives the flat one its attributes. */
    g_array_insert_val(inputs, folder.node->ops->shows_origin ? 0 : inputs->len, input);
}

static bool
is_partition(const char *name)
{
    return strchr(name + 1, '=') != nullptr;
}

bool
pfs_flat_leaves_alone(const char *name)
{
    return !is_partition(name) && strchr(name, ':') == nullptr && strstr(name, "%3") == nullptr;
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
add_file(Flattening *self, const PfsFlatInput *from, const PfsCounted *file)
{
    bool rises = from->prefix[0] != '\0';
    if (pfs_name_is_sidecar(file->item.name))
        return;
    g_autofree char *name = flat_name(from->prefix, file->item.name,
                                      rises && (from->skipped || pfs_name_is_skipped(file->item.name)));
    pfs_snapshot_add(rises || strcmp(name, file->item.name) != 0 ? self->risen : self->files, name, file);
}

/* Only partitions flow together: of two source folders that want one name, the second gets a tag. */
static void
add_subfolder(Flattening *self, const PfsFlatInput *from, const PfsCounted *folder, const char *own_name,
              bool shared)
{
    GHashTable *subfolders = self->result->subfolders;
    g_autofree char *wanted = flat_name("", own_name, false);
    char *name = !shared && g_hash_table_contains(subfolders, wanted)
                     ? pfs_name_first_free(subfolders, wanted, "flat", true, nullptr)
                     : g_strdup(wanted);
    GArray *inputs = g_hash_table_lookup(subfolders, name);
    g_hash_table_insert(subfolders, name,
                        inputs = inputs != nullptr ? g_array_ref(inputs) : pfs_flat_inputs_new());
    pfs_flat_inputs_add(inputs, folder->entry, from->prefix, from->skipped);
}

static void
add_folder(Flattening *self, const PfsFlatInput *from, const PfsCounted *folder)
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
    g_autofree char *prefix = g_strconcat(from->prefix, name, SEPARATOR, nullptr);
    pfs_flat_inputs_add(self->pending, folder->entry, prefix, from->skipped || pfs_name_is_skipped(name));
}

static void
open_archive(void *snapshot, unsigned position)
{
    PfsCounted *counted = pfs_name_table_at(snapshot, position);
    g_auto(PfsChild) child = {};
    if (counted->type != 0 || !pfs_counted_child(counted, &child, nullptr))
        return;
    g_autoptr(GError) error = nullptr;
    if (pfs_child_settle(&child, PFS_EFFORT_WAIT, &error) && S_ISDIR(child.attr.stat.st_mode))
        counted->type = S_IFDIR;
    else if (error != nullptr && error->code == ESTALE)
        counted->fault = ESTALE;
}

static void
take_in(Flattening *self, PfsFlatInput from, PfsNameTable *snapshot)
{
    unsigned count = snapshot->items->len;
    bool has_archives = false;
    for (unsigned i = 0; i < count && !has_archives; i++)
        has_archives = ((PfsCounted *)pfs_name_table_at(snapshot, i))->type == 0;
    if (has_archives)
        pfs_share(from.folder.node->view->cache->scheduler, count, open_archive, snapshot);
    for (unsigned i = 0; i < count; i++) {
        const PfsCounted *counted = pfs_name_table_at(snapshot, i);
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
    PfsNameTable *children = self->result->children;
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal); /* to the last tag's number */
    GHashTableIter subfolders;
    g_hash_table_iter_init(&subfolders, self->result->subfolders);
    for (void *name, *inputs; g_hash_table_iter_next(&subfolders, &name, &inputs);) {
        PfsEntry first = g_array_index((GArray *)inputs, PfsFlatInput, 0).folder;
        pfs_snapshot_add(children, name, &(PfsCounted){.entry = first, .type = S_IFDIR});
        g_hash_table_insert(taken, name, nullptr);
    }
    g_autoptr(GPtrArray) losers = g_ptr_array_new();
    for (unsigned i = 0, own = self->files->items->len; i < own + self->risen->items->len; i++) {
        PfsCounted *file =
            i < own ? pfs_name_table_at(self->files, i) : pfs_name_table_at(self->risen, i - own);
        if (g_hash_table_insert(taken, (char *)file->item.name, nullptr))
            pfs_snapshot_add(children, file->item.name, file);
        else
            g_ptr_array_add(losers, file);
    }
    for (unsigned i = 0; i < losers->len; i++) {
        const PfsCounted *file = losers->pdata[i];
        unsigned number = GPOINTER_TO_UINT(g_hash_table_lookup(taken, file->item.name));
        g_autofree char *name = pfs_name_first_free(taken, file->item.name, "flat", false, &number);
        g_hash_table_insert(taken, (char *)file->item.name, GUINT_TO_POINTER(number));
        g_hash_table_insert(taken, (char *)pfs_snapshot_add(children, name, file)->item.name, nullptr);
    }
}

PfsFlattened *
pfs_flatten(const GArray *inputs, GPtrArray *snapshots, const PfsFlattened *earlier, GError **error)
{
    g_autoptr(PfsFlattened) result = g_new(PfsFlattened, 1);
    *result = (PfsFlattened){
        .children = pfs_snapshot_new(),
        .subfolders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref),
        .snapshots = g_ptr_array_ref(snapshots),
        .complete = true,
        .refs = 1};
    g_autoptr(PfsNameTable) files = pfs_snapshot_new();
    g_autoptr(PfsNameTable) risen = pfs_snapshot_new();
    g_autoptr(GArray) pending = pfs_flat_inputs_new();
    Flattening self = {result, files, risen, pending, g_array_index(inputs, PfsFlatInput, 0).folder};
    for (unsigned i = 0; i < inputs->len; i++)
        take_in(&self, g_array_index(inputs, PfsFlatInput, i), snapshots->pdata[i]);
    for (unsigned i = 0; i < pending->len; i++) {
        PfsFlatInput next = g_array_index(pending, PfsFlatInput, i);
        bool torn;
        g_autoptr(PfsNameTable) snapshot = pfs_snapshot_take(next.folder, &torn, error);
        if (snapshot == nullptr)
            return nullptr;
        result->torn |= torn;
        take_in(&self, next, snapshot);
        g_clear_pointer(&g_array_index(pending, PfsFlatInput, i).prefix, g_free);
    }
    assign_names(&self);
    pfs_name_table_seal(result->children, earlier != nullptr ? earlier->children : nullptr);
    return g_steal_pointer(&result);
}

PfsFlattened *
pfs_flattened_ref(PfsFlattened *self)
{
    pfs_refs_add(&self->refs);
    return self;
}

void
pfs_flattened_unref(PfsFlattened *self)
{
    if (!pfs_refs_drop(&self->refs))
        return;
    pfs_name_table_unref(self->children);
    g_hash_table_unref(self->subfolders);
    g_ptr_array_unref(self->snapshots);
    g_free(self);
}
