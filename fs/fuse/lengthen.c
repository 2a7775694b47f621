/* The kernel fills the rest of a file's last page with zeros. When an answer gives a greater size, it sets
 * that first and drops its pages afterwards, and a reader who comes between the two gets those zeros. */
#include "fs/fuse/lengthen.h"

#include "fs/tree/node.h"

/* After a notice, the kernel keeps nothing of the answer that was under way. Storing the last byte sets the
 * size instead. */
static void
drop_pages_and_set_size(const PfsSession *session, PfsEntry file, uint64_t size)
{
    const PfsViewClient *client = &file.node->view->client;
    uint8_t last;
    size_t count;
    if (pfs_entry_read(file, &last, 1, size - 1, &count, nullptr) && count == 1 &&
        fuse_lowlevel_notify_inval_inode(session->fuse, pfs_entry_id(file), 0, 0) == 0)
        client->push(client->data, pfs_entry_id(file), &last, 1, size - 1);
}

void
pfs_lengthen_safely(const PfsSession *session, PfsEntry file, const struct stat *stat)
{
    PfsNode *node = file.node;
    /* An answer with new permissions is one that the kernel must keep. */
    uint32_t access =
        (uint32_t)pfs_key_add_numbers((PfsKey){}, stat->st_mode, stat->st_uid, stat->st_gid).low;
    if (node->was_read && (uint64_t)stat->st_size > node->told_size && access == node->told_access)
        drop_pages_and_set_size(session, file, stat->st_size);
    node->told_size = stat->st_size;
    node->told_access = access;
}

void
pfs_lengthen_note_read(PfsEntry file)
{
    if (!file.node->was_read)
        file.node->was_read = true;
}
