#include "fs/fuse/opening.h"

#include "fs/fuse/calls.h"

struct PfsHandles {
    pthread_mutex_t lock; /* guards the rest */
    GHashTable *readers;  /* by handle */
    size_t last_handle;
};

PfsHandles *
pfs_handles_new(void)
{
    PfsHandles *self = g_new(PfsHandles, 1);
    *self = (PfsHandles){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .readers = g_hash_table_new_full(nullptr, nullptr, nullptr, (GDestroyNotify)pfs_lazy_reader_unref)};
    return self;
}

void
pfs_handles_free(PfsHandles *self)
{
    g_hash_table_unref(self->readers);
    g_free(self);
}

static uint64_t
add_reader(PfsHandles *self, PfsLazyReader *reader)
{
    PFS_LOCKED(&self->lock);
    g_hash_table_insert(self->readers, GSIZE_TO_POINTER(++self->last_handle), reader);
    return self->last_handle;
}

static void
remove_reader(PfsHandles *self, uint64_t handle)
{
    g_autoptr(PfsLazyReader) reader = nullptr;
    PFS_LOCKED(&self->lock);
    g_hash_table_steal_extended(self->readers, GSIZE_TO_POINTER(handle), nullptr, (void **)&reader);
}

/* KDE's KIO copies whole blocks until it has as many bytes as `stat` said, and ignores what close() says. Its
 * reads look like cat's, so only its name can tell: kioslave5, kioworker or KIO::WorkerThread. */
static bool
is_kio(pid_t thread)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/comm", thread);
    g_autofree char *name = nullptr;
    return g_file_get_contents(path, &name, nullptr, nullptr) &&
           g_ascii_strncasecmp(name, "kio", strlen("kio")) == 0;
}

PfsLazyReader *
pfs_reader_of(fuse_req_t request, const struct fuse_file_info *file)
{
    if (file == nullptr || file->fh == 0)
        return nullptr;
    PfsHandles *self = ((PfsSession *)fuse_req_userdata(request))->handles;
    PFS_LOCKED(&self->lock);
    PfsLazyReader *reader = g_hash_table_lookup(self->readers, GSIZE_TO_POINTER(file->fh));
    return reader != nullptr ? pfs_lazy_reader_ref(reader) : nullptr;
}

void
pfs_open_file(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    if (!((PfsSession *)fuse_req_userdata(request))->view->options->lazy) {
        fuse_reply_err(request, ENOSYS);
        return;
    }
    g_auto(PfsCall) call;
    if (!pfs_call_begin(&call, request, id) || pfs_call_claim(&call) == nullptr)
        return;
    PfsStandIn *stand_in = pfs_lazy_file(call.entry);
    PfsHandles *handles = call.session->handles;
    file->fh =
        stand_in != nullptr ? add_reader(handles, pfs_lazy_reader_new(stand_in, is_kio(call.caller))) : 0;
    file->direct_io = stand_in != nullptr;
    file->keep_cache = file->noflush = stand_in == nullptr;
    if (fuse_reply_open(request, file) != 0)
        remove_reader(handles, file->fh);
}

void
pfs_open_folder(fuse_req_t request, [[maybe_unused]] fuse_ino_t id,
                [[maybe_unused]] struct fuse_file_info *file)
{
    fuse_reply_err(request, ENOSYS);
}

void
pfs_flush_file(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    g_autoptr(PfsLazyReader) reader = pfs_reader_of(request, file);
    if (reader == nullptr) {
        fuse_reply_err(request, ((PfsSession *)fuse_req_userdata(request))->view->options->lazy ? 0 : ENOSYS);
        return;
    }
    g_auto(PfsCall) call;
    if (pfs_call_begin(&call, request, id) && pfs_lazy_reader_finish(reader, &call.error) &&
        pfs_call_claim(&call) != nullptr)
        fuse_reply_err(request, 0);
}

void
pfs_release_file(fuse_req_t request, [[maybe_unused]] fuse_ino_t id, struct fuse_file_info *file)
{
    remove_reader(((PfsSession *)fuse_req_userdata(request))->handles, file->fh);
    fuse_reply_err(request, 0);
}
