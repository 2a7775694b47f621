/* The portable inflater. */
#include "decode/deflate/inflate.h"

#define ZLIB_CONST
#include <zlib.h>

/* Bits of z_stream.data_type after inflate(). */
enum {
    UNUSED_BITS = 63,
    IN_FINAL_BLOCK = 64,
    AT_BLOCK_START = 128,
    AFTER_HEADER = 256,
};

const char pfs_inflater_name[] = "zlib";

struct PfsInflater {
    PfsDecoder *owner;
    uint64_t header_bit; /* where the current block starts; kept during a scan */
    uint64_t header_output;
    z_stream stream;
};

uint32_t
pfs_crc32(uint32_t crc, const void *data, size_t length)
{
    return crc32_z(crc, data, length);
}

uint32_t
pfs_adler32(uint32_t adler, const void *data, size_t length)
{
    return adler32_z(adler, data, length);
}

static void *
allocate(G_GNUC_UNUSED void *opaque, unsigned count, unsigned size)
{
    return g_malloc_n(count, size);
}

static void
release(G_GNUC_UNUSED void *opaque, void *memory)
{
    g_free(memory);
}

PfsInflater *
pfs_inflater_new(PfsDecoder *owner)
{
    PfsInflater *self = g_new(PfsInflater, 1);
    *self = (PfsInflater){.owner = owner, .stream = {.zalloc = allocate, .zfree = release}};
    if (inflateInit2(&self->stream, -MAX_WBITS) != Z_OK)
        g_error("zlib %s does not match its header", zlibVersion());
    return self;
}

void
pfs_inflater_free(PfsInflater *self)
{
    inflateEnd(&self->stream);
    g_free(self);
}

bool
pfs_inflater_start(PfsInflater *self, G_GNUC_UNUSED GError **error)
{
    inflateReset(&self->stream);
    self->header_bit = self->owner->input.offset * 8;
    self->header_output = self->owner->output;
    return true;
}

static bool
run(PfsInflater *self, uint8_t *buffer, size_t length, int flush, bool *finished, GError **error)
{
    PfsInput *input = &self->owner->input;
    z_stream *stream = &self->stream;
    stream->next_out = buffer;
    stream->avail_out = MIN(length, G_MAXINT32);
    if (!pfs_input_fill(input, 1, error))
        return false;
    stream->next_in = input->next;
    stream->avail_in = input->available;
    int status = inflate(stream, flush);
    pfs_input_skip(input, input->available - stream->avail_in);
    *finished = status == Z_STREAM_END;
    /* zlib also says Z_BUF_ERROR when it only passed a block boundary within bits that it already had. */
    if (status == Z_BUF_ERROR && (stream->data_type & (AT_BLOCK_START | AFTER_HEADER)) == 0)
        return pfs_inflate_truncated(input, error);
    return status == Z_OK || status == Z_BUF_ERROR || *finished || pfs_inflate_invalid(input, error);
}

static bool
move_to_bit(PfsInflater *self, uint64_t bit, GError **error)
{
    PfsInput *input = &self->owner->input;
    pfs_input_seek(input, bit / 8);
    if (!pfs_input_need(input, 1, "deflate data", error))
        return false;
    inflatePrime(&self->stream, -1, 0);
    inflatePrime(&self->stream, 8 - (int)(bit % 8), input->next[0] >> bit % 8);
    pfs_input_skip(input, 1);
    return true;
}

bool
pfs_inflater_resume(PfsInflater *self, const PfsSeekPoint *point, GError **error)
{
    uint64_t header_bit = point->context - 1;
    inflateReset(&self->stream);
    if (point->state_size > 0)
        inflateSetDictionary(&self->stream, point->state, point->state_size);
    if (!move_to_bit(self, header_bit, error))
        return false;
    if (header_bit == point->input_bit)
        return true;

    uint8_t nothing;
    bool finished;
    if (!run(self, &nothing, 0, Z_TREES, &finished, error))
        return false;
    if ((self->stream.data_type & AFTER_HEADER) == 0)
        return pfs_inflate_invalid(&self->owner->input, error);
    return move_to_bit(self, point->input_bit, error);
}

static void
offer_point(PfsInflater *self, uint64_t output, uint64_t bit)
{
    PfsPoints *points = self->owner->points;
    if (!pfs_points_wanted(points, output, bit / 8, true))
        return;
    uint8_t window[PFS_DEFLATE_WINDOW];
    unsigned size = 0;
    inflateGetDictionary(&self->stream, window, &size);
    pfs_points_offer(points, &(PfsSeekPoint){output, bit, self->header_bit + 1, window, size});
}

static void
look_for_point(PfsInflater *self, uint64_t output)
{
    int flags = self->stream.data_type;
    uint64_t bit = self->owner->input.offset * 8 - (flags & UNUSED_BITS);
    if ((flags & (AT_BLOCK_START | IN_FINAL_BLOCK)) == AT_BLOCK_START) {
        self->header_bit = bit;
        self->header_output = output;
        offer_point(self, output, bit);
    } else if (output - self->header_output >= PFS_DEFLATE_LONG_BLOCK) {
        /* How many bits back the current code began, and below that how many of its bytes are out. */
        long mark = inflateMark(&self->stream);
        if (mark >= 0 && (mark & 0xffff) == 0)
            offer_point(self, output, bit - (mark >> 16));
    }
}

bool
pfs_inflater_step(PfsInflater *self, uint8_t *buffer, size_t length, size_t *count, bool *finished,
                  GError **error)
{
    PfsDecoder *owner = self->owner;
    bool sound = run(self, buffer, length, owner->points != NULL ? Z_BLOCK : Z_NO_FLUSH, finished, error);
    *count = self->stream.next_out - buffer;
    if (sound && owner->points != NULL)
        look_for_point(self, owner->output + *count);
    return sound;
}
