#include "fs/compact/undo.h"

#include <fnmatch.h>

#include "cache/origin/entries.h"
#include "fs/tree/names.h"

#define HEX "[0-9a-f]"
#define OUTPUT_NAME PFS_COMPACTED_PREFIX "*" HEX HEX HEX HEX HEX HEX HEX HEX "-[0-9][0-9][0-9][0-9][0-9]*"

static bool
examine_output(PfsPartFile *file, const PfsCompactor *compactor, int folder, GError **error)
{
    if (fnmatch(OUTPUT_NAME, file->name, 0) != 0)
        return true;
    if (!pfs_part_file_examine(file, compactor, folder, error))
        return false;
    if (file->has_record)
        return pfs_part_file_verify(file, folder, error);
    return pfs_part_file_pass_over(
        file,
        "it has no record of its parts: it was changed, copied without its xattrs, or written by version 0.1",
        nullptr);
}

static struct timespec
time_of(uint64_t nanoseconds)
{
    int64_t seconds = (int64_t)nanoseconds / 1000000000;
    int64_t rest = (int64_t)nanoseconds % 1000000000;
    return (struct timespec){seconds - (rest < 0), rest < 0 ? rest + 1000000000 : rest};
}

static gboolean
is_users_own(void *name, [[maybe_unused]] void *value, [[maybe_unused]] void *data)
{
    return g_str_has_prefix(name, "user.");
}

/* A record can give a file no rights, so it gets those that the output has by now. */
static void
add_file(PfsCompaction *self, PfsPartPiece *piece, const char *name, PfsNewFileKind kind)
{
    const PfsRecordedPart *recorded = &piece->recorded;
    PfsNewFile *file = pfs_new_file_new(name, kind, &piece->file->attributes);
    g_ptr_array_add(file->pieces, piece);
    g_ptr_array_add(self->outputs, file);
    PfsAttributes *attributes = &file->attributes;
    g_hash_table_foreach_remove(attributes->xattrs, is_users_own, nullptr);
    attributes->atime = time_of(recorded->atime);
    attributes->stamp.mtime = time_of(kind == PFS_NEW_PART ? recorded->mtime : recorded->sidecar_mtime);
    if (kind != PFS_NEW_PART)
        return;
    file->text_size = recorded->text_size;
    g_autoptr(GVariant) xattrs =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE("a(ayay)"), recorded->xattrs, false));
    for (size_t i = 0; i < g_variant_n_children(xattrs); i++) {
        const char *key;
        g_autoptr(GVariant) value = nullptr;
        g_variant_get_child(xattrs, i, "(^&ay@ay)", &key, &value);
        if (is_users_own((void *)key, nullptr, nullptr))
            g_hash_table_insert(attributes->xattrs, g_strdup(key), g_variant_get_data_as_bytes(value));
    }
}

/* Sets a reason unless all the names are free, and else takes them. */
static bool
claim_names(PfsPartFile *file, GHashTable *taken)
{
    for (unsigned i = 0; i < file->pieces->len; i++) {
        const char *name = pfs_recorded_name(&g_array_index(file->pieces, PfsPartPiece, i).recorded);
        if (!g_hash_table_add(taken, (char *)name)) {
            g_autofree char *reason = g_strdup_printf("the name of its part %s is in use", name);
            return !pfs_part_file_pass_over(file, reason, nullptr);
        }
    }
    return true;
}

bool
pfs_undo_plan(PfsCompaction *self, GError **error)
{
    if (!pfs_compaction_for_each(self, self->files, examine_output, error))
        return false;
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < self->entries->len; i++)
        g_hash_table_add(taken, ((PfsDiskEntry *)self->entries->pdata[i])->name);
    for (unsigned i = 0; i < self->files->len; i++) {
        PfsPartFile *file = self->files->pdata[i];
        if (!file->has_record || file->reason != nullptr || !claim_names(file, taken))
            continue;
        g_ptr_array_add(self->replaced, file);
        for (unsigned j = 0; j < file->pieces->len; j++) {
            PfsPartPiece *piece = &g_array_index(file->pieces, PfsPartPiece, j);
            g_autofree char *sidecar = pfs_sidecar_name(pfs_recorded_name(&piece->recorded));
            add_file(self, piece, pfs_recorded_name(&piece->recorded), PFS_NEW_PART);
            if (piece->recorded.sidecar != PFS_SIDECAR_NONE && !g_hash_table_contains(taken, sidecar))
                add_file(self, piece, sidecar, PFS_NEW_SIDECAR);
        }
    }
    return true;
}
