#include "decode/base/input.h"

#include <inttypes.h>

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
    return self->available >= wanted || pfs_input_truncated(self, what, error);
}

bool
pfs_input_truncated(const PfsInput *self, const char *what, GError **error)
{
    return pfs_judge(error, PFS_DAMAGE_TRUNCATED, "%s ends at byte %" PRIu64, what, self->source->size);
}

bool
pfs_input_expect(PfsInput *self, const void *magic, size_t size, const char *what, GError **error)
{
    if (!pfs_input_fill(self, size, error))
        return false;
    if (!pfs_could_start_with(self->next, self->available, magic, size))
        return pfs_judge(error, PFS_DAMAGE_FORMAT, "no %s at byte %" PRIu64, what, self->offset);
    return pfs_input_need(self, size, what, error);
}

PfsSource *
pfs_input_load_if_small(PfsSource *source, GError **error)
{
    if (source->size > PFS_INPUT_CAPACITY)
        return pfs_source_ref(source);
    g_autofree void *data = g_malloc(source->size);
    if (!pfs_source_read(source, data, source->size, 0, error))
        return nullptr;
    return pfs_source_from_bytes(g_bytes_new_take(g_steal_pointer(&data), source->size));
}

bool
pfs_buffer_reserve(PfsBuffer *self, size_t size, GError **error)
{
    if (self->data != nullptr && size <= self->capacity)
        return true;
    g_free(self->data);
    *self = (PfsBuffer){g_try_malloc(MAX(size, 1)), size};
    return self->data != nullptr || pfs_fault(error, ENOMEM, "making room for a block of %zu bytes", size);
}

bool
pfs_input_pass(PfsInput *self, uint64_t size, const char *what, GError **error)
{
    if (size > pfs_input_remaining(self))
        return pfs_input_truncated(self, what, error);
    pfs_input_skip(self, size);
    return true;
}

bool
pfs_input_read(PfsInput *self, PfsBuffer *buffer, size_t size, const char *what, GError **error)
{
    if (size > pfs_input_remaining(self))
        return pfs_input_truncated(self, what, error);
    if (!pfs_buffer_reserve(buffer, size, error))
        return false;
    size_t buffered = MIN(size, self->available);
    memcpy(buffer->data, self->next, buffered);
    if (!pfs_source_read(self->source, buffer->data + buffered, size - buffered, self->offset + buffered,
                         error))
        return false;
    pfs_input_skip(self, size);
    return true;
}

bool
pfs_input_varint(PfsInput *self, uint64_t *value, const char *what, GError **error)
{
    *value = 0;
    for (uint64_t weight = 1, more = true; more; weight <<= 7) {
        if (!pfs_input_need(self, 1, what, error))
            return false;
        *value += (self->next[0] & 0x7f) * weight;
        more = self->next[0] & 0x80;
        pfs_input_skip(self, 1);
    }
    return true;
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
