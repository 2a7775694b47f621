#include "fs/tidy/gzip_writer.h"

#include "decode/base/lock.h"
#include "fs/tidy/disk.h"
#include "fs/tidy/packer.h"

/* Starting afresh this often costs about a percent in size. */
#define MEMBER_SIZE ((size_t)1 << 20)

typedef struct {
    int fd;
    PfsSource *content;
    PfsCache *cache;
    PfsPackLevel level;
    _Atomic uint64_t *done;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t moved_on;
    unsigned placed; /* how many members have their place in the file */
    uint64_t end;
    GError *failure;
} Writer;

/* Waits until the members before this one have their places. False if any has failed. */
static bool
take_place(Writer *self, unsigned number, size_t size, uint64_t *offset)
{
    PFS_LOCKED(&self->lock);
    while (self->placed < number && self->failure == NULL)
        pthread_cond_wait(&self->moved_on, &self->lock);
    *offset = self->end;
    self->end += size;
    self->placed++;
    pthread_cond_broadcast(&self->moved_on);
    return self->failure == NULL;
}

/* Decodes as a mount would. */
static bool
read_back(Writer *self, uint64_t offset, size_t packed_size, const void *text, size_t size, GError **error)
{
    void *packed = g_malloc(packed_size);
    g_autoptr(PfsSource) input = pfs_source_from_bytes(g_bytes_new_take(packed, packed_size));
    ssize_t got = TEMP_FAILURE_RETRY(pread(self->fd, packed, packed_size, (off_t)offset));
    if (got != (ssize_t)packed_size)
        return pfs_fault(error, got < 0 ? errno : EIO, "reading it back");
    PfsDecoderSetup setup = {.input = input, .options = &self->cache->options.decode};
    g_autoptr(PfsDecoder) decoder = pfs_format_gzip.open(&setup, NULL);
    g_autofree void *decoded = g_malloc(size + 1);
    size_t count;
    return (decoder != NULL && pfs_decoder_read(decoder, decoded, size + 1, &count, NULL) && count == size &&
            memcmp(decoded, text, size) == 0) ||
           pfs_fault(error, EIO, "it reads back differently");
}

static bool
write_member(Writer *self, unsigned number, GError **error)
{
    uint64_t start = (uint64_t)number * MEMBER_SIZE;
    size_t size = MIN(MEMBER_SIZE, self->content->size - start);
    g_autofree void *text = g_malloc(size);
    if (!pfs_scans_check(self->cache->scans, error) ||
        !pfs_source_read(self->content, text, size, start, error))
        return false;
    g_autoptr(GBytes) member = pfs_pack(self->level, text, size);
    size_t packed_size;
    const void *packed = g_bytes_get_data(member, &packed_size);

    uint64_t offset;
    if (!take_place(self, number, packed_size, &offset))
        return true;
    if (!pfs_disk_write(self->fd, packed, packed_size, offset, error) ||
        !read_back(self, offset, packed_size, text, size, error))
        return false;
    /* The disk had better start now than when the file is synced. */
    sync_file_range(self->fd, (off_t)offset, (off_t)packed_size, SYNC_FILE_RANGE_WRITE);
    *self->done += size;
    return true;
}

static bool
has_failed(Writer *self)
{
    PFS_LOCKED(&self->lock);
    return self->failure != NULL;
}

static void
run_member(void *data, unsigned number)
{
    Writer *self = data;
    g_autoptr(GError) error = NULL;
    if (has_failed(self) || write_member(self, number, &error))
        return;
    PFS_LOCKED(&self->lock);
    if (self->failure == NULL)
        self->failure = g_steal_pointer(&error);
    pthread_cond_broadcast(&self->moved_on);
}

bool
pfs_gzip_write(int fd, PfsSource *content, PfsCache *cache, _Atomic uint64_t *done, uint64_t *file_size,
               GError **error)
{
    Writer self = {.fd = fd,
                   .content = content,
                   .cache = cache,
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .moved_on = PTHREAD_COND_INITIALIZER};
    self.done = done;
    if (!pfs_pack_choose_level(content, &self.level, error))
        return false;
    pfs_pool_share(cache->scan_ahead, (content->size + MEMBER_SIZE - 1) / MEMBER_SIZE, run_member, &self);
    *file_size = self.end;
    return self.failure == NULL || pfs_pass_on(error, &self.failure);
}
