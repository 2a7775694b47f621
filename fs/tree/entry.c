/* The operations on entries, which each kind of node fills in. */
#include "fs/tree/access.h"
#include "fs/tree/links.h"
#include "fs/tree/provisional.h"

/* A source that shrinks or is replaced while it is scanned gets this many more chances. */
constexpr int LOOKUP_RETRIES = 3;

void
pfs_attr_from_stamp(PfsAttr *attr, PfsEntry entry, const PfsStamp *stamp)
{
    *attr = (PfsAttr){.stat = {.st_ino = pfs_entry_inode(entry),
                               .st_mode = stamp->mode,
                               /* 1 says that the number of subfolders is unknown. */
                               .st_nlink = S_ISDIR(stamp->mode) ? 1 : stamp->links,
                               .st_uid = stamp->uid,
                               .st_gid = stamp->gid,
                               .st_size = (off_t)stamp->size,
                               .st_blocks = (blkcnt_t)stamp->blocks,
                               .st_atim = stamp->mtime,
                               .st_mtim = stamp->mtime,
                               .st_ctim = stamp->ctime}};
}

void
pfs_attr_set_size(PfsAttr *attr, uint64_t size)
{
    attr->stat.st_size = (off_t)size;
    attr->stat.st_blocks = (blkcnt_t)((size + 511) / 512);
}

void
pfs_child_init(PfsChild *self, const char *name, uint64_t cookie, uint64_t inode, mode_t type)
{
    *(char *)mempcpy(self->name, name, strnlen(name, NAME_MAX)) = '\0';
    self->cookie = cookie;
    self->attr = (PfsAttr){.stat = {.st_ino = MAX(inode, 1), .st_mode = type}};
    self->ready = self->cheap = self->lasting = self->as_stored = false;
}

void
pfs_child_set_node(PfsChild *self, PfsNode *node, PfsEntry folder)
{
    self->entry = (PfsEntry){node, 0};
    self->attr.stat.st_ino = pfs_entry_inode(self->entry);
    if (self->cookie != 0 && node->parent.node == folder.node && node->parent.member == folder.member)
        node->cookie = self->cookie;
}

void
pfs_child_clear(PfsChild *self)
{
    pfs_entry_clear(&self->entry);
}

void
pfs_child_pass_over(const PfsChild *self)
{
    const PfsViewClient *client =
        self->ready && self->attr.rewritten ? &self->entry.node->view->client : nullptr;
    if (client != nullptr && client->forget_contents != nullptr)
        client->forget_contents(client->data, pfs_entry_id(self->entry));
}

bool
pfs_child_settle(PfsChild *self, PfsEffort effort, GError **error)
{
    PfsNode *node = self->entry.node;
    if (!self->ready)
        self->ready = (node->ops->settle == nullptr || node->ops->settle(node, effort, error)) &&
                      pfs_entry_stat(self->entry, &self->attr, error);
    return self->ready;
}

void
pfs_listing_free(PfsListing *self)
{
    self->ops->destroy(self);
}

bool
pfs_listing_get(PfsListing *self, uint32_t position, PfsChild *child, GError **error)
{
    child->name[0] = '\0';
    return self->ops->get(self, position, child, error);
}

bool
pfs_listing_is_torn(PfsListing *self, PfsNameTest matters)
{
    return self->ops->is_torn != nullptr && self->ops->is_torn(self, matters);
}

uint32_t
pfs_listing_position_after(PfsListing *self, uint64_t cookie)
{
    return self->ops->position_after(self, cookie);
}

PfsListing *
pfs_entry_list(PfsEntry folder, PfsFreshness freshness, GError **error)
{
    if (folder.node->ops->list != nullptr)
        return folder.node->ops->list(folder.node, folder.member, freshness, error);
    pfs_set_fault(error, ENOTDIR, "listing");
    return nullptr;
}

bool
pfs_child_await(PfsChild *self, GError **error)
{
    PfsNode *node = self->entry.node;
    bool slow = node->ops->settle != nullptr && !pfs_child_settle(self, PFS_EFFORT_PEEK, nullptr);
    if (slow)
        pfs_child_forgo_provisional_id(self);
    if (slow || node->foreseen) {
        node->foreseen = false;
        node->view->note_slow_lookup(self->entry);
    }
    if (slow) /* its caller may be gone by the time that the scan ends */
        pfs_node_keep(node);
    return pfs_child_settle(self, PFS_EFFORT_WAIT, error);
}

bool
pfs_entry_lookup(PfsEntry folder, const char *name, PfsChild *child, GError **error)
{
    return pfs_entry_lookup_with(folder, name, pfs_child_await, child, error);
}

bool
pfs_entry_lookup_with(PfsEntry folder, const char *name, bool (*await)(PfsChild *child, GError **error),
                      PfsChild *child, GError **error)
{
    if (folder.node->ops->lookup == nullptr)
        return pfs_fault(error, ENOTDIR, "%s", name);
    if (strlen(name) > NAME_MAX)
        return pfs_fault(error, ENAMETOOLONG, "%s", name);
    for (int retries = LOOKUP_RETRIES;; retries--) {
        g_autoptr(GError) cause = nullptr;
        if (folder.node->ops->lookup(folder.node, folder.member, name, child, &cause) && await(child, &cause))
            return true;
        pfs_child_clear(child);
        if (cause->code != ESTALE || retries == 0)
            return pfs_pass_on(error, &cause);
    }
}

bool
pfs_entry_stat(PfsEntry self, PfsAttr *attr, GError **error)
{
    return self.node->ops->stat(self.node, self.member, attr, error);
}

bool
pfs_read_range(PfsSource *source, uint64_t start, uint64_t size, void *buffer, size_t length, uint64_t offset,
               size_t *count, GError **error)
{
    *count = MIN(length, size - MIN(size, offset));
    return *count == 0 || pfs_source_read(source, buffer, *count, start + offset, error);
}

bool
pfs_entry_read(PfsEntry self, void *buffer, size_t length, uint64_t offset, size_t *count, GError **error)
{
    if (self.node->ops->read == nullptr)
        return pfs_fault(error, EISDIR, "reading");
    return self.node->ops->read(self.node, self.member, buffer, length, offset, count, error);
}

void
pfs_entry_prefetch(PfsEntry self, uint64_t length)
{
    if (self.node->ops->prefetch != nullptr)
        self.node->ops->prefetch(self.node, self.member, length);
}

bool
pfs_entry_push(PfsEntry self, uint64_t offset, size_t length)
{
    const PfsViewClient *client = &self.node->view->client;
    g_autofree void *buffer = g_malloc(length);
    if (length == 0 || !pfs_entry_read(self, buffer, length, offset, &length, nullptr) || length == 0)
        return false;
    bool pushed = client->push(client->data, pfs_entry_id(self), buffer, length, offset);
    /* The client may have heard of a change between our read and the push, and would then keep old bytes. */
    if (!self.node->ops->shows_origin || pfs_file_check(self.node->origin, nullptr))
        return pushed;
    client->forget_contents(client->data, pfs_entry_id(self));
    return false;
}

bool
pfs_entry_seek(PfsEntry self, int whence, uint64_t *offset, GError **error)
{
    PfsAttr attr;
    if (!pfs_entry_stat(self, &attr, error))
        return false;
    if (*offset >= (uint64_t)attr.stat.st_size)
        return pfs_fault(error, ENXIO, "seeking");
    if (self.member == 0 && self.node->ops->seek != nullptr)
        return self.node->ops->seek(self.node, whence, offset, error);
    if (whence == SEEK_HOLE)
        *offset = attr.stat.st_size;
    return true;
}

char *
pfs_entry_read_link(PfsEntry self, GError **error)
{
    if (self.node->ops->read_link != nullptr)
        return self.node->ops->read_link(self.node, self.member, error);
    pfs_set_fault(error, EINVAL, "reading a link");
    return nullptr;
}

PfsVerdict
pfs_entry_verdict(PfsEntry self)
{
    return self.member == 0 && self.node->ops->verdict != nullptr ? self.node->ops->verdict(self.node)
                                                                  : (PfsVerdict){};
}

PfsFile *
pfs_entry_origin(PfsEntry self)
{
    return self.node->origin;
}

char *
pfs_entry_source_path(PfsEntry self)
{
    if (self.node->ops->member_path != nullptr)
        return self.node->ops->member_path(self.node, self.member);
    return pfs_file_path(self.node->origin);
}

bool
pfs_entry_place(PfsEntry self, PfsEntry *folder, uint64_t *cookie)
{
    if (self.member != 0) {
        folder->node = self.node;
        return self.node->ops->place(self.node, self.member, &folder->member, cookie);
    }
    *folder = self.node->parent;
    *cookie = self.node->cookie;
    return folder->node != nullptr;
}

PfsListing *
pfs_entry_locate(PfsEntry self, PfsEntry *folder, int64_t *position)
{
    uint64_t cookie;
    PfsListing *listing = pfs_entry_place(self, folder, &cookie) && cookie != 0
                              ? pfs_entry_list(*folder, PFS_LIST_KNOWN, nullptr)
                              : nullptr;
    if (listing != nullptr)
        *position = pfs_listing_position_after(listing, cookie - 1);
    return listing;
}

uint64_t
pfs_entry_dots_inode(PfsEntry self, unsigned dots)
{
    PfsEntry parent;
    uint64_t cookie;
    return pfs_entry_inode(dots == 2 && pfs_entry_place(self, &parent, &cookie) ? parent : self);
}

GBytes *
pfs_entry_acl(PfsEntry self, GError **error)
{
    PfsAttr attr;
    if (!pfs_entry_stat(self, &attr, error))
        return nullptr;
    bool same_file = self.node->parent.node != nullptr;
    g_autoptr(GBytes) acl = pfs_access_read_acl(self.node->origin, same_file, error);
    if (acl == nullptr || self.node->ops->shows_origin || S_ISDIR(self.node->origin->stamp.mode))
        return g_steal_pointer(&acl);
    return pfs_access_derive_acl(acl, attr.stat.st_mode);
}
