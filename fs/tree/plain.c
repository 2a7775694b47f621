#include "fs/tree/plain.h"

#include <stdatomic.h>

typedef struct {
    PfsNode node;
    /* Hashes of the last stamp shown: what the kernel watches for changes, and all of it. */
    _Atomic uint64_t size_and_mtime, version;
} Plain;

typedef struct {
    PfsNode node;
    char *text;
} Link;

PfsKey
pfs_key_of_file(const PfsView *view, const PfsStamp *stamp)
{
    uint64_t device = stamp->device == view->top_device ? 0 : stamp->device;
    return pfs_key_add_numbers((PfsKey){0}, device, stamp->inode, stamp->birth, stamp->mode & S_IFMT);
}

static void
show_stamp(Plain *self, const PfsStamp *stamp, PfsAttr *attr)
{
    uint64_t visible =
        pfs_key_add_numbers((PfsKey){0}, stamp->size, stamp->mtime.tv_sec, stamp->mtime.tv_nsec).low;
    uint64_t version = pfs_key_add_version((PfsKey){0}, stamp).low;
    pfs_attr_from_stamp(attr, (PfsEntry){&self->node, 0}, stamp);
    bool looks_the_same = atomic_exchange(&self->size_and_mtime, visible) == visible;
    /* Within a tick of the clock, the file can change again and keep this stamp. */
    uint64_t trusted = pfs_stamp_unsettled_for(stamp) == 0 ? version : 0;
    attr->rewritten = atomic_exchange(&self->version, trusted) != version && looks_the_same;
}

static bool
plain_stat(PfsNode *node, G_GNUC_UNUSED uint32_t member, PfsAttr *attr, GError **error)
{
    PfsStamp stamp;
    if (!pfs_file_restamp(node->origin, &stamp, error))
        return false;
    show_stamp((Plain *)node, &stamp, attr);
    return true;
}

static bool
plain_read(PfsNode *node, G_GNUC_UNUSED uint32_t member, void *buffer, size_t length, uint64_t offset,
           size_t *count, GError **error)
{
    return pfs_file_read_live(node->origin, buffer, length, offset, count, error);
}

static bool
plain_seek(PfsNode *node, int whence, uint64_t *offset, GError **error)
{
    int fd = pfs_file_borrow(node->origin, error);
    if (fd < 0)
        return false;
    off_t found = lseek(fd, (off_t)*offset, whence);
    int code = errno;
    pfs_file_return(node->origin);
    *offset = found;
    return found >= 0 || pfs_fault(error, code, "seeking");
}

static const PfsNodeOps plain_ops = {
    .stat = plain_stat, .read = plain_read, .seek = plain_seek, .shows_origin = true};

bool
pfs_is_plain(const PfsNode *node)
{
    return node->ops == &plain_ops;
}

PfsNode *
pfs_plain_get(PfsView *view, PfsEntry parent, const char *path, bool follow, const PfsStamp *stamp,
              PfsAttr *attr)
{
    PfsKey key = pfs_key_of_file(view, stamp);
    PfsNode *node = pfs_node_find(view, key);
    if (node != NULL) {
        pfs_file_set_path(node->origin, path);
    } else {
        g_autoptr(PfsFile) origin = pfs_file_new(view->files, path, follow, stamp);
        node = pfs_node_publish(pfs_node_new(sizeof(Plain), &plain_ops, view, key, origin, parent));
    }
    show_stamp((Plain *)node, stamp, attr);
    return node;
}

static bool
link_stat(PfsNode *node, G_GNUC_UNUSED uint32_t member, PfsAttr *attr, G_GNUC_UNUSED GError **error)
{
    pfs_attr_from_stamp(attr, (PfsEntry){node, 0}, &node->origin->stamp);
    attr->stat.st_size = (off_t)strlen(((Link *)node)->text);
    attr->stat.st_nlink = 1;
    attr->lasting = true;
    return true;
}

static char *
link_read(PfsNode *node, G_GNUC_UNUSED uint32_t member, G_GNUC_UNUSED GError **error)
{
    return g_strdup(((Link *)node)->text);
}

static void
link_clear(PfsNode *node)
{
    g_free(((Link *)node)->text);
}

PfsNode *
pfs_link_get(PfsView *view, PfsEntry parent, const char *path, const PfsStamp *stamp, const char *text)
{
    static const PfsNodeOps ops = {
        .stat = link_stat, .read_link = link_read, .clear = link_clear, .shows_origin = true};
    PfsKey key = pfs_key_add_version(
        pfs_key_add_text(pfs_key_add_text(pfs_key_of_file(view, stamp), path), text), stamp);
    g_autoptr(PfsFile) origin = pfs_file_new(view->files, path, false, stamp);
    Link *self = pfs_node_new(sizeof *self, &ops, view, key, origin, parent);
    self->text = g_strdup(text);
    return pfs_node_publish(&self->node);
}
