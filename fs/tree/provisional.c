#include "fs/tree/provisional.h"

#include <stdatomic.h>

static uint64_t
provisional_id(PfsNode *node)
{
    return pfs_entry_serial((PfsEntry){node, PFS_PROVISIONAL_MEMBER});
}

uint64_t
pfs_provisional_open(PfsNode *node)
{
    uint8_t none = PFS_PROVISIONAL_NONE;
    bool opened = atomic_compare_exchange_strong(&node->provisional, &none, PFS_PROVISIONAL_OPEN);
    return opened ? provisional_id(node) : 0;
}

void
pfs_child_forgo_provisional_id(PfsChild *self)
{
    uint8_t none = PFS_PROVISIONAL_NONE;
    if (S_ISREG(self->attr.stat.st_mode) && self->entry.member == 0)
        atomic_compare_exchange_strong(&self->entry.node->provisional, &none, PFS_PROVISIONAL_VOID);
}

bool
pfs_provisional_take(void *data, const PfsScanOutput *output)
{
    PfsNode *node = data;
    const PfsViewClient *client = &node->view->client;
    if (node->provisional == PFS_PROVISIONAL_OPEN && output != nullptr && output->offset == node->prefilled &&
        client->push(client->data, provisional_id(node), output->data, output->size, output->offset)) {
        node->prefilled += output->size;
        node->view->cache->counters.bytes_pushed_by_scans += output->size;
        return true;
    }
    node->provisional = PFS_PROVISIONAL_VOID;
    return false;
}

void
pfs_provisional_finish(PfsNode *node, uint64_t size)
{
    bool whole = node->provisional == PFS_PROVISIONAL_OPEN && size > 0 && node->prefilled == size;
    node->provisional = whole ? PFS_PROVISIONAL_ADOPTED : PFS_PROVISIONAL_VOID;
}
