#include "fs/archive/joined.h"

#include <stdckdint.h>

#include "fs/tree/access.h"
#include "fs/tree/links.h"
#include "fs/tree/plain.h"

static bool
is_checked_above(void *joined)
{
    return ((PfsJoined *)joined)->has_checksums;
}

/* The layers above watch one source file, so each piece has to vouch for what is read from it. */
static bool
joined_read(PfsSource *source, void *buffer, size_t length, uint64_t offset, GError **error)
{
    PfsJoined *self = (PfsJoined *)source;
    const uint64_t *starts = ((const PfsPieces *)g_bytes_get_data(self->layout, nullptr))->starts;
    unsigned number = 0;
    for (unsigned count = self->files->len; count > 1; count -= count / 2)
        number += starts[number + count / 2] <= offset ? count / 2 : 0;
    for (size_t done = 0, count; done < length; done += count, number++) {
        PfsFile *file = self->files->pdata[number];
        count = MIN(length - done, starts[number + 1] - offset - done);
        pfs_stamp_wait_until_settled(&file->stamp);
        if (!pfs_source_read(&file->source, (char *)buffer + done, count, offset + done - starts[number],
                             error) ||
            !pfs_file_check_content(file, is_checked_above, self, error))
            return false;
    }
    return true;
}

static void
joined_destroy(PfsSource *source)
{
    PfsJoined *self = (PfsJoined *)source;
    g_ptr_array_unref(self->files);
    g_clear_pointer(&self->layout, g_bytes_unref);
    g_free(self->missing);
    g_free(self->next_path);
    g_free(self);
}

static bool
add_piece(PfsJoined *self, PfsView *view, const char *path, GError **error)
{
    bool follow = !view->options->allow_other;
    PfsStamp stamp;
    g_autoptr(GError) cause = nullptr;
    if (!pfs_files_stamp(view->files, path, follow, &stamp, &cause) && !pfs_fault_means_gone(cause))
        return pfs_pass_on(error, &cause);
    if (cause != nullptr || !S_ISREG(stamp.mode))
        return pfs_fault(error, ESTALE, "%s was removed or replaced", path);
    if (ckd_add(&self->source.size, self->source.size, stamp.size) || self->source.size > INT64_MAX)
        return pfs_fault(error, EFBIG, "joining %s", path);
    g_ptr_array_add(self->files, pfs_file_new(view->files, path, follow, &stamp));
    self->key = pfs_key_add_version(pfs_key_add_text(self->key, path), &stamp);
    self->identity = pfs_key_add_numbers(pfs_key_of_source(view, path, &stamp), self->identity.low,
                                         self->key.low, self->key.high);
    self->mtime = self->files->len == 1 ? stamp.mtime : pfs_later_time(self->mtime, stamp.mtime);
    return true;
}

PfsJoined *
pfs_joined_new(PfsView *view, const char *path, const PfsPieceSet *set, GError **error)
{
    static const PfsSourceOps ops = {joined_read, joined_destroy};
    g_autoptr(PfsJoined) self = g_new(PfsJoined, 1);
    *self = (PfsJoined){.files = g_ptr_array_new_with_free_func((GDestroyNotify)pfs_file_unref),
                        .key = pfs_key_add_text((PfsKey){}, set->whole),
                        .missing = g_strdup(set->missing),
                        .next_path = pfs_path_join(path, set->next)};
    pfs_source_init(&self->source, &ops, 0);
    g_autofree uint64_t *sizes = g_new(uint64_t, set->names->len);
    for (unsigned i = 0; i < set->names->len; i++) {
        g_autofree char *piece = pfs_path_join(path, set->names->pdata[i]);
        if (!add_piece(self, view, piece, error))
            return nullptr;
        sizes[i] = ((PfsFile *)self->files->pdata[i])->stamp.size;
    }
    self->layout = pfs_pieces_describe(set->kind, sizes, set->names->len, set->next);
    return g_steal_pointer(&self);
}

PfsJoined *
pfs_joined_ref(PfsJoined *self)
{
    return (PfsJoined *)pfs_source_ref(&self->source);
}

void
pfs_joined_unref(PfsJoined *self)
{
    pfs_source_unref(&self->source);
}

/* The kernel lets other users in by the rights of the first piece alone. */
static bool
check_rights(const PfsJoined *self, GError **error)
{
    PfsFile *first = self->files->pdata[0];
    for (unsigned i = 1; i < self->files->len; i++) {
        bool alike;
        if (!pfs_access_compare(first, self->files->pdata[i], &alike, error))
            return false;
        if (alike)
            continue;
        g_autofree char *path = pfs_file_path(self->files->pdata[i]);
        g_autofree char *name = g_path_get_basename(path);
        return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED,
                         "under allow_other, the piece %s needs the same owner and permissions as the first",
                         name);
    }
    return true;
}

bool
pfs_joined_check(const PfsJoined *self, const PfsViewOptions *options, GError **error)
{
    if (self->missing != nullptr)
        return pfs_piece_missing(self->missing, error);
    return !options->allow_other || check_rights(self, error);
}

bool
pfs_joined_is_current(const PfsJoined *self)
{
    for (unsigned i = 0; i < self->files->len; i++) {
        if (!pfs_file_is_current(self->files->pdata[i]))
            return false;
    }
    const PfsFile *first = self->files->pdata[0];
    PfsStamp next;
    return !pfs_files_stamp(first->files, self->next_path, first->follow, &next, nullptr) ||
           !S_ISREG(next.mode);
}
