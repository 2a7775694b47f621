/* LZ4 frames, legacy frames and Hadoop's blocks, which all use the suffix .lz4. Each block of a frame
 * starts at a point: its context describes the frame, and its state is the window if blocks are linked. */
#include <inttypes.h>
#include <lz4.h>
#include <xxhash.h>

#include "decode/base/format.h"
#include "decode/base/trailer.h"
#include "decode/codec/frames.h"
#include "decode/codec/hadoop.h"

static const uint8_t magic[] = {0x04, 0x22, 0x4d, 0x18};
static const uint8_t legacy_magic[] = {0x02, 0x21, 0x4c, 0x18};

#define WHAT "lz4 data"
constexpr size_t WINDOW = 64 << 10;
constexpr int LEGACY_BLOCK = 8 << 20;
constexpr uint32_t BLOCK_IS_STORED = 0x80000000u;
constexpr int WORD = 4;

/* A frame's two descriptor bytes, and a bit of our own. */
enum {
    HAS_DICTIONARY = 0x01,
    HAS_CHECKSUM = 0x04,
    HAS_SIZE = 0x08,
    HAS_BLOCK_CHECKSUMS = 0x10,
    INDEPENDENT = 0x20,
    FIXED_MASK = 0xcfc2,
    FIXED_BITS = 0x4040,
    LEGACY = 0x10000,
};

/* Sets the contexts of frames apart from Hadoop's. */
constexpr int CONTEXT_SHIFT = 32;

typedef struct {
    PfsDecoder decoder;
    uint32_t frame; /* its descriptor; 0 between frames */
    bool verifying;
    uint64_t promised_end; /* of the output, if the frame gives its size */
    XXH32_state_t *checksum;
    PfsBuffer packed;
    PfsBuffer plain; /* room for a window, and then the block */
    size_t window_size;
    size_t block_size;
} Lz4;

static bool
recognises(const uint8_t *head, size_t size)
{
    return pfs_frames_begin_with(head, size, magic) || pfs_frames_begin_with(head, size, legacy_magic);
}

static uint64_t
bound([[maybe_unused]] const uint8_t *packed, size_t size)
{
    return (uint64_t)size * 255;
}

static bool
unpack(const uint8_t *packed, size_t size, uint8_t *plain, size_t *plain_size)
{
    int result = LZ4_decompress_safe((const char *)packed, (char *)plain, (int)size, (int)*plain_size);
    *plain_size = MAX(result, 0);
    return result >= 0;
}

static bool
invalid(uint64_t offset, GError **error)
{
    return pfs_judge(error, PFS_DAMAGE_FORMAT, "invalid lz4 data at byte %" PRIu64, offset);
}

static bool
check_word(PfsInput *input, uint32_t expected, GError **error)
{
    if (!pfs_input_need(input, WORD, WHAT, error))
        return false;
    if (pfs_little_endian(input->next, WORD) != expected)
        return pfs_judge(error, PFS_DAMAGE_CHECKSUM, "wrong lz4 checksum at byte %" PRIu64, input->offset);
    pfs_input_skip(input, WORD);
    return true;
}

static size_t
block_limit(uint32_t frame)
{
    return (frame & LEGACY) != 0 ? LEGACY_BLOCK : (size_t)256 << 2 * (frame >> 12 & 7);
}

static bool
enter_frame(Lz4 *self, uint32_t frame, GError **error)
{
    self->frame = frame;
    self->window_size = self->block_size = 0;
    return pfs_decoder_reserve_window(&self->decoder, WINDOW + block_limit(frame), error) &&
           pfs_buffer_reserve(&self->plain, WINDOW + block_limit(frame), error);
}

static bool
at_legacy_frame(const PfsInput *input)
{
    return input->available > 0 && pfs_could_start_with(input->next, input->available, legacy_magic, WORD);
}

static bool
next_frame(Lz4 *self, GError **error)
{
    PfsInput *input = &self->decoder.input;
    self->frame = 0;
    return pfs_input_fill(input, WORD, error) &&
           (at_legacy_frame(input) || pfs_frames_next(&self->decoder, "lz4", magic, error));
}

static bool
read_descriptor(Lz4 *self, GError **error)
{
    PfsInput *input = &self->decoder.input;
    if (!pfs_input_need(input, 2, "lz4 header", error))
        return false;
    uint32_t frame = pfs_little_endian(input->next, 2);
    size_t size = 2 + ((frame & HAS_SIZE) != 0 ? 8 : 0) + ((frame & HAS_DICTIONARY) != 0 ? 4 : 0);
    if (!pfs_input_need(input, size + 1, "lz4 header", error))
        return false;
    if ((frame & FIXED_MASK) != FIXED_BITS || input->next[size] != (XXH32(input->next, size, 0) >> 8 & 0xff))
        return invalid(input->offset, error);
    if ((frame & HAS_DICTIONARY) != 0)
        return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED,
                         "the lz4 frame at byte %" PRIu64 " needs a dictionary", input->offset - WORD);
    if ((frame & HAS_SIZE) != 0)
        self->promised_end = self->decoder.output + pfs_little_endian(input->next + 2, 8);
    pfs_input_skip(input, size + 1);
    if (self->verifying)
        XXH32_reset(self->checksum, 0);
    return enter_frame(self, frame, error);
}

static bool
begin_frame(Lz4 *self, GError **error)
{
    PfsInput *input = &self->decoder.input;
    if (!pfs_input_need(input, WORD, "lz4 header", error))
        return false;
    if (pfs_frame_is_skippable(input->next, WORD))
        return pfs_frame_skip(input, error) && next_frame(self, error);
    bool legacy = at_legacy_frame(input);
    if (!legacy && !pfs_input_expect(input, magic, WORD, "lz4 header", error))
        return false;
    pfs_input_skip(input, WORD);
    return legacy ? enter_frame(self, LEGACY | INDEPENDENT, error) : read_descriptor(self, error);
}

static bool
end_frame(Lz4 *self, GError **error)
{
    PfsInput *input = &self->decoder.input;
    pfs_input_skip(input, WORD);
    if (self->verifying && (self->frame & HAS_SIZE) != 0 && self->decoder.output != self->promised_end)
        return pfs_judge(error, PFS_DAMAGE_CHECKSUM,
                         "the lz4 frame before byte %" PRIu64 " has a wrong length", input->offset);
    if ((self->frame & HAS_CHECKSUM) != 0 &&
        !(self->verifying ? check_word(input, XXH32_digest(self->checksum), error)
                          : pfs_input_pass(input, WORD, WHAT, error)))
        return false;
    return next_frame(self, error);
}

/* Slides the last block into the window, and offers the point before the next. */
static void
prepare_block(Lz4 *self)
{
    uint8_t *block = self->plain.data + WINDOW;
    if ((self->frame & INDEPENDENT) == 0) {
        self->window_size = MIN(WINDOW, self->window_size + self->block_size);
        memmove(block - self->window_size, block + self->block_size - self->window_size, self->window_size);
    }
    PfsDecoder *decoder = &self->decoder;
    pfs_points_offer(decoder->points, &(PfsSeekPoint){decoder->output, decoder->input.offset * 8,
                                                      (uint64_t)self->frame << CONTEXT_SHIFT,
                                                      block - self->window_size, self->window_size});
}

/* A frame from `lz4 -D` does not say that it needs a dictionary. Its blocks parse once the window is full. */
static bool
needs_dictionary(Lz4 *self, int size)
{
    char *window = (char *)self->plain.data;
    memset(window, 0, WINDOW);
    return (self->frame & LEGACY) == 0 && self->window_size < WINDOW &&
           LZ4_decompress_safe_usingDict((char *)self->packed.data, window + WINDOW, size,
                                         (int)block_limit(self->frame), window, WINDOW) >= 0;
}

static bool
read_block(Lz4 *self, uint32_t word, GError **error)
{
    PfsInput *input = &self->decoder.input;
    uint64_t start = input->offset;
    int size = (int)(word & ~BLOCK_IS_STORED);
    int limit = (int)block_limit(self->frame);
    if (size > ((self->frame & LEGACY) != 0 ? LZ4_COMPRESSBOUND(limit) : limit))
        return invalid(start, error);
    prepare_block(self);
    pfs_input_skip(input, WORD);
    if (!pfs_input_read(input, &self->packed, size, WHAT, error) ||
        ((self->frame & HAS_BLOCK_CHECKSUMS) != 0 &&
         !check_word(input, XXH32(self->packed.data, size, 0), error)))
        return false;

    char *block = (char *)self->plain.data + WINDOW;
    if ((word & BLOCK_IS_STORED) != 0)
        memcpy(block, self->packed.data, size);
    else
        size = LZ4_decompress_safe_usingDict((char *)self->packed.data, block, size, limit,
                                             block - self->window_size, (int)self->window_size);
    if (size < 0)
        return needs_dictionary(self, (int)word) ? pfs_frame_needs_earlier_data("lz4", start, error)
                                                 : invalid(start, error);
    if (self->verifying && (self->frame & HAS_CHECKSUM) != 0)
        XXH32_update(self->checksum, block, size);
    self->block_size = size;
    self->decoder.pending = (PfsPending){(uint8_t *)block, size};
    return true;
}

static bool
end_legacy_frame(Lz4 *self, GError **error)
{
    uint64_t left = pfs_input_remaining(&self->decoder.input);
    g_autoptr(GError) failure = nullptr;
    if (next_frame(self, &failure))
        return true;
    if (g_error_matches(failure, PFS_VERDICT, PFS_ODD_TRAILER) && left > PFS_UNMARKED_TRAILER_MAX)
        failure->code = PFS_DAMAGE_TRAILING_DATA;
    return pfs_pass_on(error, &failure);
}

static bool
decode(PfsDecoder *decoder, [[maybe_unused]] uint8_t *buffer, [[maybe_unused]] size_t length,
       [[maybe_unused]] size_t *count, GError **error)
{
    Lz4 *self = (Lz4 *)decoder;
    PfsInput *input = &decoder->input;
    if (self->frame == 0)
        return begin_frame(self, error);
    /* A legacy frame has no end mark: it stops at anything that is not the length of a block. */
    bool legacy = (self->frame & LEGACY) != 0;
    if (legacy && pfs_input_remaining(input) == 0)
        return next_frame(self, error);
    if (!pfs_input_need(input, WORD, WHAT, error))
        return false;
    uint32_t word = pfs_little_endian(input->next, WORD);
    if (legacy && (word == 0 || word > LZ4_COMPRESSBOUND(LEGACY_BLOCK)))
        return end_legacy_frame(self, error);
    return word == 0 ? end_frame(self, error) : read_block(self, word, error);
}

static void
clear(PfsDecoder *decoder)
{
    Lz4 *self = (Lz4 *)decoder;
    XXH32_freeState(self->checksum);
    g_free(self->packed.data);
    g_free(self->plain.data);
}

static bool
prepare(Lz4 *self, const PfsSeekPoint *from, GError **error)
{
    self->verifying = from == nullptr;
    if (from == nullptr)
        return (self->checksum = XXH32_createState()) != nullptr || pfs_fault(error, ENOMEM, "decoding lz4");
    if (!enter_frame(self, from->context >> CONTEXT_SHIFT, error))
        return false;
    self->window_size = MIN(from->state_size, WINDOW);
    if (self->window_size > 0)
        memcpy(self->plain.data + WINDOW - self->window_size, from->state, self->window_size);
    return true;
}

static PfsDecoder *
open_lz4(const PfsDecoderSetup *setup, GError **error)
{
    static const PfsDecoderOps ops = {decode, clear};
    static const PfsHadoopCodec hadoop = {WHAT, bound, unpack};
    uint8_t head[WORD] = {};
    if (setup->from == nullptr &&
        !pfs_source_read(setup->input, head, MIN(WORD, setup->input->size), 0, error))
        return nullptr;
    bool framed = setup->from != nullptr ? setup->from->context >> CONTEXT_SHIFT != 0
                                         : recognises(head, WORD) || pfs_frame_is_skippable(head, WORD);
    if (!framed)
        return pfs_hadoop_open(&hadoop, setup, error);
    g_autoptr(PfsDecoder) decoder = pfs_decoder_new(sizeof(Lz4), &ops, setup);
    return prepare((Lz4 *)decoder, setup->from, error) ? g_steal_pointer(&decoder) : nullptr;
}

const PfsFormat pfs_format_lz4 = {
    .name = "lz4",
    .file_suffixes = PFS_SUFFIXES("lz4"),
    .recognises = recognises,
    .open = open_lz4,
};
