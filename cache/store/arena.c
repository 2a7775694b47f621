#include "cache/store/arena.h"

#include <sys/mman.h>

#include "cache/origin/stamp.h"

constexpr size_t IN_MEMORY = 8 << 20;

static void
release(PfsArena *self)
{
    if (self->fd < 0) {
        g_free(self->data);
        return;
    }
    munmap(self->data, self->capacity);
    close(g_steal_fd(&self->fd));
}

static bool
arena_read(PfsSource *source, void *buffer, size_t length, uint64_t offset, GError **error)
{
    PfsArena *self = (PfsArena *)source;
    if (self->fd >= 0)
        return pread(self->fd, buffer, length, (off_t)offset) == (ssize_t)length ||
               pfs_fault(error, EIO, "reading a temporary table");
    memcpy(buffer, self->data + offset, length);
    return true;
}

static void
arena_destroy(PfsSource *source)
{
    release((PfsArena *)source);
    g_free(source);
}

PfsArena *
pfs_arena_new(int folder)
{
    static const PfsSourceOps ops = {arena_read, arena_destroy};
    PfsArena *self = g_new(PfsArena, 1);
    *self = (PfsArena){.folder = folder, .fd = -1};
    pfs_source_init(&self->source, &ops, 0);
    return self;
}

static bool
grow_in_file(PfsArena *self, size_t capacity)
{
    g_auto(PfsFd) fresh = self->fd < 0 ? openat(self->folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600) : -1;
    int fd = MAX(fresh, self->fd);
    /* With the space allocated, a full disk cannot raise SIGBUS later. */
    if (fd < 0 || fallocate(fd, 0, 0, (off_t)capacity) != 0)
        return false;
    void *data = fresh < 0 ? mremap(self->data, self->capacity, capacity, MREMAP_MAYMOVE)
                           : mmap(nullptr, capacity, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED)
        return false;
    if (fresh >= 0) {
        if (self->data != nullptr)
            memcpy(data, self->data, self->source.size);
        release(self);
        self->fd = g_steal_fd(&fresh);
    }
    self->data = data;
    return true;
}

static bool
grow_in_memory(PfsArena *self, size_t capacity)
{
    uint8_t *data = g_try_malloc0(capacity);
    if (data == nullptr)
        return false;
    if (self->data != nullptr)
        memcpy(data, self->data, self->source.size);
    release(self);
    self->data = data;
    return true;
}

void *
pfs_arena_grow(PfsArena *self, size_t size, GError **error)
{
    size_t used = self->source.size;
    if (self->data == nullptr || size > self->capacity - used) {
        size_t capacity = MAX(used + size, used + used / 2 + 256);
        if (!(capacity > IN_MEMORY && grow_in_file(self, capacity)) && !grow_in_memory(self, capacity)) {
            pfs_set_fault(error, ENOMEM, "making a table of %zu bytes", capacity);
            return nullptr;
        }
        self->capacity = capacity;
    }
    self->source.size += size;
    return self->data + used;
}

void
pfs_arena_relax(PfsArena *self)
{
    if (self->fd >= 0)
        madvise(self->data, self->capacity, MADV_DONTNEED);
}

void
pfs_arena_unref(PfsArena *self)
{
    pfs_source_unref(&self->source);
}
