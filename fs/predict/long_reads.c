#include "fs/predict/long_reads.h"

#include "fs/tree/plain.h"

constexpr int MAX_READERS = 16;
/* Pushed at a time. It fits into the CPU's cache. */
constexpr uint64_t PIECE = PFS_BACKWARD_PIECE;

typedef struct {
    uint64_t file;
    PfsPattern pattern;
} Reader;

struct PfsLongReads {
    pthread_mutex_t lock; /* guards the rest */
    Reader readers[MAX_READERS];
};

PfsLongReads *
pfs_long_reads_new(void)
{
    PfsLongReads *self = g_new0(PfsLongReads, 1);
    pthread_mutex_init(&self->lock, nullptr);
    return self;
}

void
pfs_long_reads_free(PfsLongReads *self)
{
    g_free(self);
}

static PfsRange
take_step(PfsEntry file, PfsRange read, PfsRange (*note)(PfsPattern *pattern, PfsRange read))
{
    PfsLongReads *self = file.node->view->long_reads;
    uint64_t id = pfs_entry_id(file);
    PFS_LOCKED(&self->lock);
    Reader *reader = &self->readers[(file.node->number + file.member) % MAX_READERS];
    if (reader->file != id)
        *reader = (Reader){.file = id};
    return note(&reader->pattern, read);
}

static void
push_backward(PfsEntry file, PfsRange wanted)
{
    for (uint64_t piece; wanted.start < wanted.end; wanted.end = piece) {
        piece = (wanted.end - 1) / PIECE * PIECE;
        if (!pfs_entry_push(file, piece, wanted.end - piece))
            return;
        file.node->view->cache->counters.bytes_pushed_backward += wanted.end - piece;
    }
}

static void
push_forward(PfsEntry file, PfsRange wanted)
{
    wanted.end = MIN(wanted.end, file.node->origin->stamp.size);
    for (uint64_t piece = wanted.start; piece < wanted.end; piece += PIECE) {
        uint64_t start = piece + (piece % PFS_STRIDE == 0 ? getpagesize() : 0);
        uint64_t end = MIN(piece + PIECE, wanted.end);
        if (start >= end || !pfs_entry_push(file, start, end - start))
            return;
        file.node->view->cache->counters.bytes_pushed_forward += end - start;
    }
}

void
pfs_long_reads_note(PfsEntry file, uint64_t offset, size_t count)
{
    const PfsView *view = file.node->view;
    PfsRange read = {offset, offset + count};
    if (view->client.push == nullptr)
        return;
    if (!file.node->ops->shows_origin)
        push_backward(file, take_step(file, read, pfs_pattern_note_backward));
    else if (view->cache->options.decode.threads > 1 && pfs_plain_is_at_rest(file.node))
        push_forward(file, take_step(file, read, pfs_pattern_note_strides));
}
