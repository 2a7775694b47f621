#include "fs/view/prefill.h"

#include <stdatomic.h>

#include "fs/view/packed.h"

static uint64_t
draft_id(PfsNode *node)
{
    return pfs_entry_serial((PfsEntry){node, PFS_DRAFT_MEMBER});
}

uint64_t
pfs_child_draft(PfsChild *self)
{
    PfsNode *node = self->entry.node;
    if (self->ready || node == NULL || node->ops->settle == NULL || !S_ISREG(self->attr.stat.st_mode) ||
        self->entry.member != 0 || node->view->client.push == NULL)
        return 0;
    const PfsPacked *packed = (PfsPacked *)node;
    uint8_t none = PFS_DRAFT_NONE;
    if (packed->input_size > node->view->cache->quick_spill ||
        !atomic_compare_exchange_strong(&node->draft, &none, PFS_DRAFT_OPEN))
        return 0;
    pfs_packed_attr(self->entry, S_IFREG | packed->mode, packed->mtime, &self->attr);
    return draft_id(node);
}

void
pfs_child_forgo_draft(PfsChild *self)
{
    uint8_t none = PFS_DRAFT_NONE;
    if (S_ISREG(self->attr.stat.st_mode) && self->entry.member == 0)
        atomic_compare_exchange_strong(&self->entry.node->draft, &none, PFS_DRAFT_VOID);
}

bool
pfs_prefill_take(void *data, const PfsScanOutput *output)
{
    PfsNode *node = data;
    const PfsViewClient *client = &node->view->client;
    if (node->draft == PFS_DRAFT_OPEN && output != NULL && output->offset == node->prefilled &&
        client->push(client->data, draft_id(node), output->data, output->size, output->offset)) {
        node->prefilled += output->size;
        return true;
    }
    node->draft = PFS_DRAFT_VOID;
    return false;
}

void
pfs_prefill_finish(PfsNode *node, uint64_t size)
{
    bool whole = node->draft == PFS_DRAFT_OPEN && size > 0 && node->prefilled == size;
    node->draft = whole ? PFS_DRAFT_ADOPTED : PFS_DRAFT_VOID;
}
