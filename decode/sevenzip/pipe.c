#include "decode/sevenzip/pipe.h"

#include <inttypes.h>

/* A reader may go back to anything that its buffer held, and a few bytes further. */
constexpr size_t HISTORY = 2 * PFS_INPUT_CAPACITY;

typedef struct {
    PfsSource source;
    PfsDecoder *decoder;
    uint8_t *ring; /* holds the last HISTORY bytes of the output */
    GError *failure;
} Pipe;

bool
pfs_7z_read_exactly(PfsDecoder *decoder, void *buffer, size_t length, size_t *count, GError **error)
{
    g_autoptr(GError) failure = nullptr;
    if (!pfs_decoder_read(decoder, buffer, length, count, &failure)) {
        if (!pfs_is_verdict(failure) || !pfs_verdict_is_usable(failure->code))
            return pfs_pass_on(error, &failure);
        decoder->ended = true;
    }
    return *count == length || pfs_judge(error, PFS_DAMAGE_FORMAT,
                                         "a stream ends early, after %" PRIu64 " bytes", decoder->output);
}

static bool
pipe_read(PfsSource *source, void *buffer, size_t length, uint64_t offset, GError **error)
{
    Pipe *self = (Pipe *)source;
    PfsDecoder *decoder = self->decoder;
    if (offset + HISTORY < decoder->output)
        return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED, "these 7z methods cannot be read in this order");
    for (uint64_t end = offset + length; self->failure == nullptr && offset < end;) {
        size_t at = MIN(offset, decoder->output) % HISTORY;
        size_t count;
        if (offset < decoder->output) {
            count = MIN(MIN(end, decoder->output) - offset, HISTORY - at);
            buffer = mempcpy(buffer, self->ring + at, count);
            offset += count;
        } else if (!pfs_7z_read_exactly(decoder, self->ring + at, MIN(end - decoder->output, HISTORY - at),
                                        &count, &self->failure)) {
            break;
        }
    }
    /* The failure is kept, as a decoder that has failed must not be read again. */
    if (self->failure != nullptr)
        g_propagate_error(error, g_error_copy(self->failure));
    return self->failure == nullptr;
}

static void
pipe_destroy(PfsSource *source)
{
    Pipe *self = (Pipe *)source;
    g_clear_error(&self->failure);
    g_free(self->ring);
    g_free(self);
}

PfsSource *
pfs_7z_pipe_new(PfsDecoder *decoder, uint64_t size)
{
    static const PfsSourceOps ops = {pipe_read, pipe_destroy};
    Pipe *self = g_new(Pipe, 1);
    *self = (Pipe){.decoder = decoder, .ring = g_malloc0(MIN(size, HISTORY))};
    pfs_source_init(&self->source, &ops, size);
    return &self->source;
}
