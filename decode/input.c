#include "decode/input.h"

#include <inttypes.h>
#include <string.h>

void
pfs_input_init(PfsInput *self, PfsSource *source, uint64_t offset)
{
    uint8_t *buffer = g_malloc(MIN(PFS_INPUT_CAPACITY, source->size) + 1);
    *self = (PfsInput){pfs_source_ref(source), buffer, 0, MIN(offset, source->size), buffer};
}

void
pfs_input_clear(PfsInput *self)
{
    g_clear_pointer(&self->source, pfs_source_unref);
    g_clear_pointer(&self->buffer, g_free);
}

bool
pfs_input_fill(PfsInput *self, size_t wanted, GError **error)
{
    size_t kept = self->available;
    size_t total = MIN(PFS_INPUT_CAPACITY, pfs_input_remaining(self));
    if (kept >= MIN(wanted, total))
        return true;
    self->next = memmove(self->buffer, self->next, kept);
    if (!pfs_source_read(self->source, self->buffer + kept, total - kept, self->offset + kept, error))
        return false;
    self->available = total;
    return true;
}

bool
pfs_input_need(PfsInput *self, size_t wanted, const char *what, GError **error)
{
    if (!pfs_input_fill(self, wanted, error))
        return false;
    return self->available >= wanted ||
           pfs_damage(error, PFS_DAMAGE_TRUNCATED, "%s ends at byte %" PRIu64, what, self->source->size);
}

void
pfs_input_seek(PfsInput *self, uint64_t offset)
{
    uint64_t first = self->offset - (size_t)(self->next - self->buffer);
    uint64_t end = self->offset + self->available;
    self->offset = MIN(offset, self->source->size);
    bool buffered = self->offset >= first && self->offset <= end;
    self->next = self->buffer + (buffered ? self->offset - first : 0);
    self->available = buffered ? end - self->offset : 0;
}
