#include "decode/base/sum.h"

#include "decode/base/lock.h"

void
pfs_sum_clear(PfsSum *self)
{
    g_queue_clear_full(&self->backlog, (GDestroyNotify)g_bytes_unref);
}

void
pfs_sum_start(PfsSum *self, PfsSumUpdate update, uint32_t value)
{
    self->update = update;
    self->value = value;
}

void
pfs_sum_add(PfsSum *self, const void *data, size_t size)
{
    if (size == 0)
        return;
    if (!self->may_lag) {
        self->value = self->update(self->value, data, size);
        return;
    }
    PFS_LOCKED(&self->lock);
    g_queue_push_tail(&self->backlog, g_bytes_new_static(data, size));
}

static GBytes *
take_oldest(PfsSum *self)
{
    PFS_LOCKED(&self->lock);
    return g_queue_pop_head(&self->backlog);
}

void
pfs_sum_catch_up(PfsSum *self)
{
    PFS_LOCKED(&self->summing);
    for (GBytes *stretch; (stretch = take_oldest(self)) != nullptr; g_bytes_unref(stretch))
        self->value =
            self->update(self->value, g_bytes_get_data(stretch, nullptr), g_bytes_get_size(stretch));
}

void
pfs_sum_append(PfsSum *self, uint32_t (*join)(uint32_t first, uint32_t second, size_t second_size),
               uint32_t value, size_t size)
{
    self->value = join(pfs_sum_finish(self), value, size);
}

uint32_t
pfs_sum_finish(PfsSum *self)
{
    if (self->may_lag)
        pfs_sum_catch_up(self);
    return self->value;
}
