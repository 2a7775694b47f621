#include "fs/tree/plain.h"

#include <stdatomic.h>

/* A file that has changed within this time may well change again. */
constexpr GTimeSpan AT_REST = 2 * G_TIME_SPAN_SECOND;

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
    return pfs_key_add_numbers((PfsKey){}, device, stamp->inode, stamp->birth, stamp->mode & S_IFMT);
}

PfsKey
pfs_key_of_source(const PfsView *view, const char *path, const PfsStamp *stamp)
{
    if (pfs_device_gives(stamp->device, PFS_GIVES_INODES))
        return pfs_key_of_file(view, stamp);
    return pfs_key_add_numbers(pfs_key_add_text((PfsKey){}, path), stamp->mode & S_IFMT);
}

static void
show_stamp(Plain *self, const PfsStamp *stamp, PfsAttr *attr)
{
    uint64_t visible =
        pfs_key_add_numbers((PfsKey){}, stamp->size, stamp->mtime.tv_sec, stamp->mtime.tv_nsec).low;
    uint64_t version = pfs_key_add_version((PfsKey){}, stamp).low;
    pfs_attr_from_stamp(attr, (PfsEntry){&self->node, 0}, stamp);
    bool looks_the_same = atomic_exchange(&self->size_and_mtime, visible) == visible;
    /* Within a tick of the clock, the file can change again and keep this stamp. */
    uint64_t trusted = pfs_stamp_unsettled_for(stamp) == 0 ? version : 0;
    attr->rewritten = atomic_exchange(&self->version, trusted) != version && looks_the_same;
}

static bool
plain_stat(PfsNode *node, [[maybe_unused]] uint32_t member, PfsAttr *attr, GError **error)
{
    PfsStamp stamp;
    if (!pfs_file_restamp(node->origin, &stamp, error))
        return false;
    show_stamp((Plain *)node, &stamp, attr);
    return true;
}

static bool
plain_read(PfsNode *node, [[maybe_unused]] uint32_t member, void *buffer, size_t length, uint64_t offset,
           size_t *count, GError **error)
{
    return pfs_file_read_live(node->origin, buffer, length, offset, count, error);
}

static bool
plain_seek(PfsNode *node, int whence, uint64_t *offset, GError **error)
{
    return pfs_file_seek(node->origin, whence, offset, error);
}

static const PfsNodeOps plain_ops = {
    .stat = plain_stat, .read = plain_read, .seek = plain_seek, .shows_origin = true};

bool
pfs_is_plain(const PfsNode *node)
{
    return node->ops == &plain_ops;
}

bool
pfs_plain_is_at_rest(const PfsNode *node)
{
    const PfsStamp *first = &node->origin->stamp;
    return pfs_is_plain(node) &&
           ((const Plain *)node)->version == pfs_key_add_version((PfsKey){}, first).low &&
           pfs_stamp_age(first) > AT_REST && pfs_device_gives(first->device, PFS_GIVES_LOCAL);
}

/* A path at which a file was found. */
typedef struct {
    PfsView *view;
    PfsEntry parent;
    const char *path;
    bool follow;
    const PfsStamp *stamp;
} Finding;

static PfsNode *
node_for(const Finding *found, PfsKey key)
{
    PfsNode *known = pfs_node_find(found->view, key);
    if (known != nullptr)
        return known;
    g_autoptr(PfsFile) origin = pfs_file_new(found->view->files, found->path, found->follow, found->stamp);
    return pfs_node_publish(pfs_node_new(sizeof(Plain), &plain_ops, found->view, key, origin, found->parent));
}

/* A node follows its file through renames. Each further name gets a node of its own, with the same inode
 * number, so that removing one name does not strand the readers of another. */
static PfsNode *
node_by_inode(const Finding *found, PfsKey key)
{
    g_autoptr(PfsNode) first = node_for(found, key);
    if (found->stamp->links <= 1 && !found->follow && !first->origin->follow) {
        pfs_file_set_path(first->origin, found->path);
        return g_steal_pointer(&first);
    }
    g_autofree char *path = pfs_file_path(first->origin);
    if (strcmp(path, found->path) == 0)
        return g_steal_pointer(&first);
    return node_for(found, (PfsKey){pfs_key_add_text(key, found->path).low, key.high});
}

/* The path names the file. But while the file that it replaced still has a node, a file needs another key,
 * and thus another inode number, by which `tail -F` notices a rotation. */
static PfsNode *
node_by_path(const Finding *found, PfsKey key)
{
    PfsKey successor_key = pfs_key_add_numbers(key, pfs_key_of_file(found->view, found->stamp).low);
    g_autoptr(PfsNode) successor = pfs_node_find(found->view, successor_key);
    if (successor != nullptr && pfs_file_recognise(successor->origin, found->stamp))
        return g_steal_pointer(&successor);
    g_autoptr(PfsNode) first = node_for(found, key);
    if (pfs_file_recognise(first->origin, found->stamp))
        return g_steal_pointer(&first);
    return node_for(found, successor_key);
}

PfsNode *
pfs_plain_get(PfsView *view, PfsEntry parent, const char *path, bool follow, const PfsStamp *stamp,
              PfsAttr *attr)
{
    Finding found = {view, parent, path, follow, stamp};
    PfsKey key = pfs_key_of_source(view, path, stamp);
    PfsNode *node = pfs_device_gives(stamp->device, PFS_GIVES_INODES) ? node_by_inode(&found, key)
                                                                      : node_by_path(&found, key);
    show_stamp((Plain *)node, stamp, attr);
    return node;
}

static bool
link_stat(PfsNode *node, [[maybe_unused]] uint32_t member, PfsAttr *attr, [[maybe_unused]] GError **error)
{
    pfs_attr_from_stamp(attr, (PfsEntry){node, 0}, &node->origin->stamp);
    attr->stat.st_size = (off_t)strlen(((Link *)node)->text);
    attr->stat.st_nlink = 1;
    attr->lasting = true;
    return true;
}

static char *
link_read(PfsNode *node, [[maybe_unused]] uint32_t member, [[maybe_unused]] GError **error)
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
        pfs_key_add_text(pfs_key_add_text(pfs_key_of_source(view, path, stamp), path), text), stamp);
    g_autoptr(PfsFile) origin = pfs_file_new(view->files, path, false, stamp);
    Link *self = pfs_node_new(sizeof *self, &ops, view, key, origin, parent);
    self->text = g_strdup(text);
    return pfs_node_publish(&self->node);
}
