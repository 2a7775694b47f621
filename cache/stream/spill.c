#include "cache/stream/spill.h"

#include <sys/statvfs.h>

#include "cache/origin/stamp.h"
#include "decode/base/lock.h"

constexpr uint64_t DEFAULT_BUDGET = (uint64_t)8 << 30;
constexpr int BLOCK_CHUNKS = 32;
constexpr size_t BLOCK = BLOCK_CHUNKS * PFS_CHUNK;

/* A block's place may be given away during a read or write of it. The checksums catch that too. */
typedef struct {
    PfsKey key; /* owner and block number */
    GList link;
    uint64_t place;
    uint64_t checksums[BLOCK_CHUNKS]; /* 0 where the chunk is missing */
} Block;

struct PfsSpill {
    int fd;
    pthread_mutex_t lock; /* guards the rest */
    uint64_t capacity;
    GHashTable *by_key;
    GQueue live; /* oldest first */
    GQueue free;
};

static PfsSpill *
spill_new(int fd, uint64_t budget)
{
    PfsSpill *self = g_new(PfsSpill, 1);
    *self = (PfsSpill){.fd = fd,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .capacity = budget / BLOCK,
                       .by_key = g_hash_table_new(pfs_key_hash, pfs_key_equal)};
    return self;
}

PfsSpill *
pfs_spill_new_empty(void)
{
    return spill_new(-1, 0);
}

PfsSpill *
pfs_spill_new(const char *folder, uint64_t budget)
{
    g_autofree char *path = g_build_filename(folder, ".plainfs-spill-XXXXXX", nullptr);
    g_auto(PfsFd) fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    struct statvfs space;
    if (fd < 0 || unlink(path) != 0 || fstatvfs(fd, &space) != 0)
        return nullptr;
    if (budget == PFS_SPILL_DEFAULT)
        budget = MIN(DEFAULT_BUDGET, (uint64_t)space.f_bavail * space.f_frsize / 10);
    return spill_new(g_steal_fd(&fd), budget);
}

void
pfs_spill_free(PfsSpill *self)
{
    for (GList *link; (link = g_queue_pop_head_link(self->live.length > 0 ? &self->live : &self->free));)
        g_free(link->data);
    g_hash_table_unref(self->by_key);
    if (self->fd >= 0)
        close(self->fd);
    g_free(self);
}

/* Never 0. `known` may be nullptr. */
static uint64_t
checksum_of(const uint8_t *chunk, size_t size, const uint32_t *known)
{
    return (uint64_t)(known != nullptr ? *known : pfs_chunk_checksum(chunk, size)) + 1;
}

static Block *
find(const PfsSpill *self, uint64_t owner, uint64_t offset)
{
    return g_hash_table_lookup(self->by_key, &(PfsKey){owner, offset / BLOCK});
}

static Block *
take_block(PfsSpill *self, uint64_t owner, bool keep_own)
{
    if (self->free.length > 0)
        return g_queue_pop_head_link(&self->free)->data;
    if (self->live.length < self->capacity) {
        Block *block = g_new(Block, 1);
        *block = (Block){.link.data = block, .place = (uint64_t)self->live.length * BLOCK};
        return block;
    }
    Block *oldest = g_queue_peek_head(&self->live);
    if (oldest == nullptr || (keep_own && oldest->key.low == owner))
        return nullptr;
    g_hash_table_remove(self->by_key, oldest);
    return g_queue_pop_head_link(&self->live)->data;
}

static bool
find_place(PfsSpill *self, uint64_t owner, uint64_t offset, bool keep_own, uint64_t *place)
{
    PFS_LOCKED(&self->lock);
    Block *block = find(self, owner, offset);
    if (block == nullptr) {
        block = take_block(self, owner, keep_own);
        if (block == nullptr)
            return false;
        *block = (Block){.key = {owner, offset / BLOCK}, .link.data = block, .place = block->place};
        g_hash_table_add(self->by_key, block);
        g_queue_push_tail_link(&self->live, &block->link);
    }
    *place = block->place + offset % BLOCK;
    return true;
}

static bool
put_in_block(PfsSpill *self, uint64_t owner, const uint8_t *data, size_t size, uint64_t offset,
             const uint32_t *known, bool keep_own)
{
    uint64_t place;
    if (!find_place(self, owner, offset, keep_own, &place))
        return false;
    uint64_t checksums[BLOCK_CHUNKS];
    size_t count = 0;
    for (size_t done = 0; done < size; done += PFS_CHUNK)
        checksums[count++] = checksum_of(data + done, MIN(PFS_CHUNK, size - done),
                                         known != nullptr ? known + done / PFS_CHUNK : nullptr);
    bool written = pwrite(self->fd, data, size, (off_t)place) == (ssize_t)size;

    PFS_LOCKED(&self->lock);
    Block *block = find(self, owner, offset);
    if (!written) /* the disk is full: make do with the places that we have */
        self->capacity = MIN(self->capacity, self->live.length + self->free.length);
    else if (block != nullptr)
        memcpy(&block->checksums[offset % BLOCK / PFS_CHUNK], checksums, count * sizeof *checksums);
    return written;
}

bool
pfs_spill_put(PfsSpill *self, uint64_t owner, const uint8_t *data, size_t size, uint64_t offset,
              const uint32_t *checksums, bool keep_own)
{
    for (size_t done = 0, count; done < size; done += count) {
        count = MIN(size - done, BLOCK - (offset + done) % BLOCK);
        if (!put_in_block(self, owner, data + done, count, offset + done,
                          checksums != nullptr ? checksums + done / PFS_CHUNK : nullptr, keep_own))
            return false;
    }
    return true;
}

static bool
look_up(PfsSpill *self, uint64_t owner, uint64_t offset, Block *copy)
{
    PFS_LOCKED(&self->lock);
    Block *block = find(self, owner, offset);
    if (block == nullptr || block->checksums[offset % BLOCK / PFS_CHUNK] == 0)
        return false;
    g_queue_unlink(&self->live, &block->link);
    g_queue_push_tail_link(&self->live, &block->link);
    *copy = *block;
    return true;
}

static void
forget_chunk(PfsSpill *self, uint64_t owner, uint64_t offset)
{
    PFS_LOCKED(&self->lock);
    Block *block = find(self, owner, offset);
    if (block != nullptr)
        block->checksums[offset % BLOCK / PFS_CHUNK] = 0;
}

size_t
pfs_spill_get(PfsSpill *self, uint64_t owner, uint8_t *buffer, size_t length, uint64_t offset)
{
    Block block;
    if (!look_up(self, owner, offset, &block))
        return 0;
    size_t within = offset % BLOCK;
    size_t size = 0;
    while (size < length && within + size < BLOCK && block.checksums[(within + size) / PFS_CHUNK] != 0)
        size = MIN(length, size + PFS_CHUNK);
    bool whole = pread(self->fd, buffer, size, (off_t)(block.place + within)) == (ssize_t)size;

    for (size_t done = 0; done < size; done += PFS_CHUNK) {
        uint64_t stored = block.checksums[(within + done) / PFS_CHUNK];
        if (!whole || stored != checksum_of(buffer + done, MIN(PFS_CHUNK, size - done), nullptr)) {
            forget_chunk(self, owner, offset + done);
            return done;
        }
    }
    return size;
}

bool
pfs_spill_has(PfsSpill *self, uint64_t owner, uint64_t offset)
{
    Block block;
    return look_up(self, owner, offset, &block);
}

void
pfs_spill_drop(PfsSpill *self, uint64_t owner)
{
    PFS_LOCKED(&self->lock);
    for (GList *link = self->live.head, *next; link != nullptr; link = next) {
        Block *block = link->data;
        next = link->next;
        if (block->key.low != owner)
            continue;
        g_hash_table_remove(self->by_key, block);
        g_queue_unlink(&self->live, link);
        g_queue_push_tail_link(&self->free, link);
        fallocate(self->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)block->place, BLOCK);
    }
}

uint64_t
pfs_spill_used(PfsSpill *self)
{
    PFS_LOCKED(&self->lock);
    return (uint64_t)self->live.length * BLOCK;
}

uint64_t
pfs_spill_budget(PfsSpill *self)
{
    PFS_LOCKED(&self->lock);
    return self->capacity * BLOCK;
}
