#include "fs/predict/backward.h"

#include "fs/tree/node.h"

constexpr int MAX_READERS = 16;

typedef struct {
    uint64_t file;
    PfsPattern pattern;
} Reader;

struct PfsBackward {
    pthread_mutex_t lock; /* guards the rest */
    Reader readers[MAX_READERS];
};

PfsBackward *
pfs_backward_new(void)
{
    PfsBackward *self = g_new0(PfsBackward, 1);
    pthread_mutex_init(&self->lock, nullptr);
    return self;
}

void
pfs_backward_free(PfsBackward *self)
{
    g_free(self);
}

static PfsRange
take_step(PfsEntry file, PfsRange read)
{
    PfsBackward *self = file.node->view->backward;
    uint64_t id = pfs_entry_id(file);
    PFS_LOCKED(&self->lock);
    Reader *reader = &self->readers[(file.node->number + file.member) % MAX_READERS];
    if (reader->file != id)
        *reader = (Reader){.file = id};
    return pfs_pattern_note_backward(&reader->pattern, read);
}

void
pfs_backward_note_read(PfsEntry file, uint64_t offset, size_t count)
{
    const PfsViewClient *client = &file.node->view->client;
    /* A plain file could change between our read and the push, and then stay stale. */
    if (file.node->ops->shows_origin || client->push == nullptr)
        return;
    PfsRange wanted = take_step(file, (PfsRange){offset, offset + count});
    g_autofree void *buffer = wanted.start < wanted.end ? g_malloc(PFS_BACKWARD_PIECE) : nullptr;
    while (wanted.start < wanted.end) {
        uint64_t piece = (wanted.end - 1) / PFS_BACKWARD_PIECE * PFS_BACKWARD_PIECE;
        if (!pfs_entry_read(file, buffer, wanted.end - piece, piece, &count, nullptr) ||
            !client->push(client->data, pfs_entry_id(file), buffer, count, piece))
            return;
        file.node->view->cache->counters.bytes_pushed_backward += count;
        wanted.end = piece;
    }
}
