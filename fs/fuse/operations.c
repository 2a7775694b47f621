/* The libfuse operations: each turns a request into calls on the tree, and their result into an answer. */
#include <sys/statvfs.h>

#include "fs/fuse/calls.h"
#include "fs/fuse/lengthen.h"
#include "fs/fuse/notices.h"
#include "fs/fuse/opening.h"
#include "fs/fuse/shedding.h"
#include "fs/fuse/xattrs.h"
#include "fs/predict/listed.h"
#include "fs/predict/long_reads.h"
#include "fs/predict/walk.h"

/* Read-ahead requests that may be outstanding. Each takes a thread. Beyond this many, slow ones hold up all
 * others. */
constexpr int MAX_BACKGROUND = 2048;

/* For a first guess at how many names a page of a listing will hold. */
#define USUAL_NAME "part-00000.json"

static void
on_init(void *data, struct fuse_conn_info *connection)
{
    const PfsMountOptions *options = ((PfsSession *)data)->options;
    unsigned wanted = FUSE_CAP_ASYNC_READ | FUSE_CAP_ASYNC_DIO | FUSE_CAP_AUTO_INVAL_DATA |
                      FUSE_CAP_READDIRPLUS | FUSE_CAP_PARALLEL_DIROPS | FUSE_CAP_CACHE_SYMLINKS;
    /* Without this the kernel would check modes alone, and so bypass an ACL that denies. */
    connection->want = (wanted & connection->capable) | (options->allow_other ? FUSE_CAP_POSIX_ACL : 0);
    connection->max_background = connection->congestion_threshold = MAX_BACKGROUND;
    if (options->max_read != PFS_UNSET)
        connection->max_read = options->max_read;
}

/* An estimated size is asked for anew each time, so that the true one shows as soon as it is known. */
static double
timeout(PfsEntry entry, bool lasting)
{
    return lasting ? PFS_LONG_TIMEOUT : pfs_lazy_file(entry) != nullptr ? 0 : PFS_SHORT_TIMEOUT;
}

/* The attributes to send. The kernel drops a file's pages by itself only if its size or mtime changes. */
static struct stat
prepare_stat(const PfsSession *session, PfsEntry entry, const PfsAttr *attr)
{
    const PfsMountOptions *options = session->options;
    struct stat stat = attr->stat;
    if (options->uid != PFS_UNSET)
        stat.st_uid = options->uid;
    if (options->gid != PFS_UNSET)
        stat.st_gid = options->gid;
    if (options->umask != PFS_UNSET && !S_ISLNK(stat.st_mode))
        stat.st_mode &= ~(options->umask & 0777);
    /* libfuse turns others away at open, which is never sent. So the kernel must stop them at the root. */
    if (options->allow_root && pfs_entry_id(entry) == FUSE_ROOT_ID) {
        stat.st_uid = getuid();
        stat.st_mode = S_IFDIR | S_IRUSR | S_IXUSR;
    }
    if (attr->rewritten)
        fuse_lowlevel_notify_inval_inode(session->fuse, pfs_entry_id(entry), 0, 0);
    if (!attr->lasting && S_ISREG(stat.st_mode) && pfs_lazy_file(entry) == nullptr)
        pfs_lengthen_safely(session, entry, &stat);
    return stat;
}

/* An unready child goes with node id 0, and the kernel looks it up when it needs to. */
static struct fuse_entry_param
prepare_entry(const PfsSession *session, const PfsChild *child)
{
    if (!child->ready)
        return (struct fuse_entry_param){.generation = session->generation, .attr = child->attr.stat};
    return (struct fuse_entry_param){.ino = pfs_entry_id(child->entry),
                                     .generation = session->generation,
                                     .attr = prepare_stat(session, child->entry, &child->attr),
                                     .attr_timeout = timeout(child->entry, child->attr.lasting),
                                     .entry_timeout = timeout(child->entry, child->lasting)};
}

static void
on_lookup(fuse_req_t request, fuse_ino_t folder, const char *name)
{
    g_auto(PfsCall) call;
    g_auto(PfsChild) child = {};
    if (!pfs_call_begin(&call, request, folder))
        return;
    if (!pfs_entry_lookup_with(call.entry, name, pfs_lazy_await, &child, &call.error)) {
        if (call.error->code == ENOENT && pfs_call_claim(&call) != nullptr)
            fuse_reply_entry(request, &(struct fuse_entry_param){.entry_timeout = PFS_SHORT_TIMEOUT});
        return;
    }
    struct fuse_entry_param entry = prepare_entry(call.session, &child);
    pfs_shedding_hold(call.session->shedding, folder, &child, entry.ino);
    if (pfs_call_claim(&call) == nullptr || fuse_reply_entry(request, &entry) != 0)
        pfs_view_release(call.session->view, entry.ino, 1);
}

static void
on_forget_multi(fuse_req_t request, size_t count, struct fuse_forget_data *forgets)
{
    PfsSession *session = fuse_req_userdata(request);
    for (size_t i = 0; i < count; i++)
        pfs_view_release(session->view, forgets[i].ino, forgets[i].nlookup);
    fuse_reply_none(request);
}

static void
on_forget(fuse_req_t request, fuse_ino_t id, uint64_t count)
{
    on_forget_multi(request, 1, &(struct fuse_forget_data){id, count});
}

/* The kernel names an open file when a program seeks to its end, but not for fstat(). */
static void
on_getattr(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    g_autoptr(PfsLazyReader) reader = pfs_reader_of(request, file);
    g_auto(PfsCall) call;
    PfsAttr attr;
    if (!pfs_call_begin(&call, request, id) ||
        (reader != nullptr && !pfs_lazy_reader_learn_size(reader, &call.error)) ||
        !pfs_entry_stat(call.entry, &attr, &call.error))
        return;
    struct stat stat = prepare_stat(call.session, call.entry, &attr);
    if (pfs_call_claim(&call) != nullptr)
        fuse_reply_attr(request, &stat, timeout(call.entry, attr.lasting));
}

static void
on_readlink(fuse_req_t request, fuse_ino_t id)
{
    g_auto(PfsCall) call;
    g_autofree char *text =
        pfs_call_begin(&call, request, id) ? pfs_entry_read_link(call.entry, &call.error) : nullptr;
    if (text != nullptr && pfs_call_claim(&call) != nullptr)
        fuse_reply_readlink(request, text);
}

static void
on_read(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset, struct fuse_file_info *file)
{
    g_autoptr(PfsLazyReader) reader = pfs_reader_of(request, file);
    g_auto(PfsCall) call;
    g_autofree char *buffer = g_malloc(size);
    size_t count;
    /* A read for the kernel's own pages is the only kind that names no owner of locks. */
    PfsLazyRead lazy_read = {buffer, size, offset, .is_mapped = file->lock_owner == 0};
    if (!pfs_call_begin(&call, request, id))
        return;
    pfs_lengthen_note_read(call.entry);
    if (!(reader != nullptr ? pfs_lazy_reader_read(reader, lazy_read, &count, &call.error)
                            : pfs_entry_read(call.entry, buffer, size, offset, &count, &call.error)) ||
        pfs_call_claim(&call) == nullptr)
        return;
    fuse_reply_buf(request, buffer, count);
    if (reader != nullptr)
        return;
    if (offset == 0) {
        pfs_walk_note_read(call.entry, size, count);
        return;
    }
    pfs_walk_note_further_read(call.entry, offset);
    if ((file->flags & O_DIRECT) == 0)
        pfs_long_reads_note(call.entry, offset, count);
}

static void
on_lseek(fuse_req_t request, fuse_ino_t id, off_t offset, int whence,
         [[maybe_unused]] struct fuse_file_info *file)
{
    g_auto(PfsCall) call;
    uint64_t found = offset;
    if (pfs_call_begin(&call, request, id) && pfs_entry_seek(call.entry, whence, &found, &call.error) &&
        pfs_call_claim(&call) != nullptr)
        fuse_reply_lseek(request, (off_t)found);
}

typedef struct {
    char *buffer;
    size_t size, used;
    GArray *held; /* the ids that the kernel will hold if the answer reaches it */
    bool follows_pushes;
    bool has_scanned_file;
} Page;

static void
add_to_page(Page *page, const char *name, const struct fuse_entry_param *entry, uint64_t cookie)
{
    size_t room = page->size - page->used;
    size_t size =
        fuse_add_direntry_plus(nullptr, page->buffer + page->used, room, name, entry, (off_t)cookie);
    page->used += size <= room ? size : 0;
}

static void
add_child(PfsCall *call, PfsChild *child, Page *page)
{
    struct fuse_entry_param entry = prepare_entry(call->session, child);
    if (!child->ready && (entry.ino = pfs_child_provisional_id(child)) != 0) /* its timeouts are 0 */
        entry.attr = prepare_stat(call->session, child->entry, &child->attr);
    add_to_page(page, child->name, &entry, child->cookie);
    page->has_scanned_file |= child->ready && child->attr.lasting && !S_ISLNK(child->attr.stat.st_mode);
    if (entry.ino != 0) {
        pfs_shedding_hold(call->session->shedding, pfs_entry_id(call->entry), child, entry.ino);
        g_array_append_val(page->held, entry.ino);
    }
}

static bool
fill_page(PfsCall *call, PfsListing *listing, uint64_t cookie, Page *page)
{
    for (uint64_t dots = cookie + 1; dots <= 2; dots++) {
        struct fuse_entry_param entry = {
            .attr = {.st_ino = pfs_entry_dots_inode(call->entry, dots), .st_mode = S_IFDIR}};
        add_to_page(page, dots == 1 ? "." : "..", &entry, dots);
    }
    g_autoptr(PfsPage) children = pfs_page_begin(call->session->listed, call->entry, listing,
                                                 pfs_listing_position_after(listing, cookie));
    page->follows_pushes = pfs_page_has_pushed(children);
    size_t size = fuse_add_direntry_plus(nullptr, nullptr, 0, USUAL_NAME, nullptr, 0);
    for (PfsListedChild *next; (next = pfs_page_peek(children, (page->size - page->used) / size)) != nullptr;
         pfs_page_advance(children)) {
        PfsChild *child = &next->child;
        if (next->error != nullptr && child->name[0] == '\0')
            return page->used > 0 || pfs_pass_on(&call->error, &next->error);
        if (next->error != nullptr && next->error->code == ENOENT)
            continue;
        if ((size = fuse_add_direntry_plus(nullptr, nullptr, 0, child->name, nullptr, 0)) >
            page->size - page->used)
            break;
        child->lasting &= listing->lasting; /* the listing may be that of a folder with another id */
        add_child(call, child, page);
    }
    return true;
}

static void
on_readdirplus(fuse_req_t request, fuse_ino_t id, size_t size, off_t cookie,
               [[maybe_unused]] struct fuse_file_info *file)
{
    g_auto(PfsCall) call;
    g_autoptr(PfsListing) listing =
        pfs_call_begin(&call, request, id)
            ? pfs_entry_list(call.entry, cookie > 0 ? PFS_LIST_KNOWN : PFS_LIST_RECENT, &call.error)
            : nullptr;
    g_autofree char *buffer = g_malloc(size);
    g_autoptr(GArray) held = g_array_new(false, false, sizeof(fuse_ino_t));
    Page page = {.buffer = buffer, .size = size, .held = held};
    if (listing == nullptr || !fill_page(&call, listing, cookie, &page))
        return;
    if (!listing->lasting)
        pfs_notices_expire_listing(call.session->notices, id);
    bool has_ended = page.used == 0 && !page.follows_pushes;
    bool pushes_first = has_ended && pfs_walk_pushes_first(call.entry);
    if (pushes_first)
        pfs_walk_note_listed(call.entry, listing);
    if (pfs_call_claim(&call) != nullptr && fuse_reply_buf(request, buffer, page.used) == 0) {
        if (cookie == 0 && page.has_scanned_file)
            pfs_siblings_note_listed(call.session->siblings, call.entry);
        if (has_ended && !pushes_first)
            pfs_walk_note_listed(call.entry, listing);
        return;
    }
    for (unsigned i = 0; i < held->len; i++)
        pfs_view_release(call.session->view, g_array_index(held, fuse_ino_t, i), 1);
}

static void
on_statfs(fuse_req_t request, fuse_ino_t id)
{
    g_auto(PfsCall) call;
    if (!pfs_call_begin(&call, request, id))
        return;
    g_auto(PfsFd) top = pfs_files_open_place(pfs_view_files(call.session->view), "", false, &call.error);
    struct statvfs space;
    if (top < 0 || fstatvfs(top, &space) != 0 || pfs_call_claim(&call) == nullptr)
        return;
    space.f_namemax = NAME_MAX;
    fuse_reply_statfs(request, &space);
}

const struct fuse_lowlevel_ops pfs_operations = {
    .init = on_init,
    .lookup = on_lookup,
    .forget = on_forget,
    .forget_multi = on_forget_multi,
    .getattr = on_getattr,
    .readlink = on_readlink,
    .open = pfs_open_file,
    .opendir = pfs_open_folder,
    .flush = pfs_flush_file,
    .release = pfs_release_file,
    .read = on_read,
    .lseek = on_lseek,
    .readdirplus = on_readdirplus,
    .statfs = on_statfs,
    .getxattr = pfs_get_xattr,
    .listxattr = pfs_list_xattrs,
};
