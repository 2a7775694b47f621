#include "fs/predict/backward.h"

#include "fs/tree/node.h"

#define MAX_READERS 16
/* After this many steps the window opens. It then doubles with each step. */
#define EVIDENT 3
#define MAX_DOUBLINGS 4
#define PIECE ((uint64_t)256 << 10)

typedef struct {
    uint64_t file;
    uint64_t offset;   /* of its last read */
    uint64_t frontier; /* from here up to that offset, the file is being pushed */
    unsigned steps;
} Reader;

struct PfsBackward {
    pthread_mutex_t lock; /* guards the rest */
    Reader readers[MAX_READERS];
};

PfsBackward *
pfs_backward_new(void)
{
    PfsBackward *self = g_new0(PfsBackward, 1);
    pthread_mutex_init(&self->lock, NULL);
    return self;
}

void
pfs_backward_free(PfsBackward *self)
{
    g_free(self);
}

/* Returns the start of the range to push, which ends at *end. */
static uint64_t
take_step(PfsEntry file, uint64_t offset, size_t count, uint64_t *end)
{
    PfsBackward *self = file.node->view->backward;
    uint64_t id = pfs_entry_id(file);
    PFS_LOCKED(&self->lock);
    Reader *reader = &self->readers[(file.node->number + file.member) % MAX_READERS];
    bool step = reader->file == id && offset < reader->offset && offset + count >= reader->frontier;
    *end = step ? MIN(offset, reader->frontier) : offset;
    *reader = (Reader){id, offset, *end, step ? reader->steps + 1 : 0};
    if (reader->steps >= EVIDENT) {
        uint64_t start = offset - MIN(offset, PIECE << MIN(reader->steps - EVIDENT, MAX_DOUBLINGS));
        reader->frontier = MIN(*end, start - start % PIECE);
    }
    return reader->frontier;
}

void
pfs_backward_note_read(PfsEntry file, uint64_t offset, size_t count)
{
    const PfsViewClient *client = &file.node->view->client;
    /* A plain file could change between our read and the push, and then stay stale. */
    if (file.node->ops->shows_origin || client->push == NULL)
        return;
    uint64_t end;
    uint64_t start = take_step(file, offset, count, &end);
    g_autofree void *buffer = start < end ? g_malloc(PIECE) : NULL;
    while (start < end) {
        uint64_t piece = (end - 1) - (end - 1) % PIECE;
        if (!pfs_entry_read(file, buffer, end - piece, piece, &count, NULL) ||
            !client->push(client->data, pfs_entry_id(file), buffer, count, piece))
            return;
        end = piece;
    }
}
