/* Zstandard (RFC 8878). Each frame starts at a point. */
#include <inttypes.h>
#include <sys/mman.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "decode/base/format.h"
#include "decode/base/parallel.h"
#include "decode/codec/frames.h"

static const uint8_t magic[] = {0x28, 0xb5, 0x2f, 0xfd};

enum {
    HEADER_MAX = 18,
    DESCRIPTOR_AT = 4,
    WINDOW_AT = 5,
    SINGLE_SEGMENT = 32,
    BLOCK_HEADER_SIZE = 3,
};

/* The most that a frame can refer back, and how far past a failure it is decoded on trial. */
constexpr size_t PREFIX_MAX = (size_t)1 << 31;
constexpr uint64_t TRIAL_SIZE = 16 << 20;

typedef struct {
    PfsDecoder decoder;
    ZSTD_DCtx *context;
    uint64_t frame_start;
    uint64_t frame_output; /* where its output starts */
    uint64_t frame_window;
    bool in_frame;
    bool after_piece;
} Zstd;

static bool
recognises(const uint8_t *head, size_t size)
{
    return pfs_frames_begin_with(head, size, magic);
}

static uint64_t
find_frame(const uint8_t *data, size_t size, size_t from, [[maybe_unused]] uint64_t context)
{
    const uint8_t *found = memmem(data + from, size - from, magic, sizeof magic);
    return found != nullptr ? (found - data) * 8 : 0;
}

static PfsDecoder *open_zstd(const PfsDecoderSetup *setup, GError **error);

static const PfsSplitter splitter = {
    .min_input = 256 << 10,
    .max_input = 4 << 20,
    .max_output = 17 << 20,
    .max_window = 8 << 20,
    .find_next = find_frame,
    .open = open_zstd,
};

/* How much history the frame needs. 0 if its header is bad, which the library then reports. */
static uint64_t
window_of(const uint8_t *header, size_t size)
{
    uint64_t content = ZSTD_getFrameContentSize(header, size);
    if (content == ZSTD_CONTENTSIZE_ERROR)
        return 0;
    if ((header[DESCRIPTOR_AT] & SINGLE_SEGMENT) != 0)
        return content;
    uint64_t base = (uint64_t)1024 << (header[WINDOW_AT] >> 3);
    return MIN(content, base + base / 8 * (header[WINDOW_AT] & 7));
}

static bool
next_frame(Zstd *self, GError **error)
{
    self->in_frame = self->after_piece = false;
    return pfs_frames_next(&self->decoder, "zstd", magic, error);
}

static bool
begin_frame(Zstd *self, GError **error)
{
    PfsDecoder *decoder = &self->decoder;
    PfsInput *input = &decoder->input;
    if (!pfs_input_fill(input, HEADER_MAX, error))
        return false;
    if (pfs_frame_is_skippable(input->next, input->available))
        return pfs_frame_skip(input, error) && next_frame(self, error);
    pfs_decoder_offer_point(decoder, 0);
    if (decoder->output > 0 && pfs_parallel_take(decoder, &splitter, input->offset * 8, 0)) {
        self->after_piece = true;
        return true;
    }
    self->in_frame = true;
    self->frame_start = input->offset;
    self->frame_output = decoder->output;
    if (!pfs_input_expect(input, magic, sizeof magic, "zstd header", error))
        return false;
    self->frame_window = window_of(input->next, input->available);
    return pfs_decoder_reserve_window(decoder, self->frame_window, error);
}

/* Decodes the frame again, and sets *parses if nothing but its checksum is wrong with it. */
static bool
decode_on_trial(Zstd *self, bool *parses, GError **error)
{
    PfsInput *input = &self->decoder.input;
    g_autofree void *unused = g_malloc(ZSTD_BLOCKSIZE_MAX);
    uint64_t enough = self->decoder.output - self->frame_output + TRIAL_SIZE;
    size_t status = 1;
    bool moved = true;
    pfs_input_seek(input, self->frame_start);
    for (uint64_t done = 0; moved && status != 0 && !ZSTD_isError(status) && done < enough;) {
        if (!pfs_input_fill(input, 1, error))
            return false;
        ZSTD_inBuffer in = {input->next, input->available, 0};
        ZSTD_outBuffer out = {unused, ZSTD_BLOCKSIZE_MAX, 0};
        status = ZSTD_decompressStream(self->context, &out, &in);
        pfs_input_skip(input, in.pos);
        done += out.pos;
        moved = in.pos > 0 || out.pos > 0;
    }
    *parses = ZSTD_isError(status) ? ZSTD_getErrorCode(status) == ZSTD_error_checksum_wrong : moved;
    return true;
}

/* A frame from `zstd --patch-from` or `-D` need not say that it refers to data before its start, and the
 * library then calls it corrupt. It is told from most damage by decoding with zeros in place of that data. */
static bool
check_self_contained(Zstd *self, GError **error)
{
    if (self->decoder.output - self->frame_output > self->frame_window)
        return true;
    size_t size = PREFIX_MAX;
    void *zeros;
    while ((zeros = mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) == MAP_FAILED) {
        if ((size /= 2) < ZSTD_BLOCKSIZE_MAX)
            return pfs_fault(error, ENOMEM, "decoding zstd");
    }
    bool parses = false;
    ZSTD_DCtx_reset(self->context, ZSTD_reset_session_only);
    bool tried = ZSTD_isError(ZSTD_DCtx_refPrefix(self->context, zeros, size))
                     ? pfs_fault(error, ENOMEM, "decoding zstd")
                     : decode_on_trial(self, &parses, error);
    munmap(zeros, size);
    return tried && (!parses || pfs_frame_needs_earlier_data("zstd", self->frame_start, error));
}

static bool
report(size_t status, uint64_t frame, GError **error)
{
    PfsVerdictKind kind = PFS_DAMAGE_FORMAT;
    const char *flaw = "is invalid";
    switch (ZSTD_getErrorCode(status)) {
    case ZSTD_error_memory_allocation:
        return pfs_fault(error, ENOMEM, "decoding zstd");
    case ZSTD_error_checksum_wrong:
        kind = PFS_DAMAGE_CHECKSUM;
        flaw = "has a wrong checksum";
        break;
    case ZSTD_error_dictionary_wrong:
    case ZSTD_error_dictionary_corrupted: /* it uses the tables of one that it does not name */
        kind = PFS_UNREADABLE_UNSUPPORTED;
        flaw = "needs a dictionary";
        break;
    case ZSTD_error_frameParameter_windowTooLarge:
        kind = PFS_UNREADABLE_LIMIT;
        flaw = "has too large a window";
        break;
    default:
        break;
    }
    return pfs_judge(error, kind, "the zstd frame at byte %" PRIu64 " %s", frame, flaw);
}

static bool
decode(PfsDecoder *decoder, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    Zstd *self = (Zstd *)decoder;
    PfsInput *input = &decoder->input;
    if (!self->in_frame)
        return (self->after_piece ? next_frame : begin_frame)(self, error);

    /* A failing call does not say how much it wrote. So the library first hands out all that it holds, and
     * then gets input that completes one block at most. What it asks for includes the header of the next
     * block, whose damage would take this one with it. */
    ZSTD_outBuffer out = {buffer, length, 0};
    ZSTD_inBuffer in = {input->next, 0, 0};
    size_t wanted = ZSTD_decompressStream(self->context, &out, &in);
    if (out.pos == 0 && wanted > 0 && !ZSTD_isError(wanted)) {
        if (!pfs_input_need(input, 1, "zstd data", error))
            return false;
        if (wanted > BLOCK_HEADER_SIZE)
            wanted -= BLOCK_HEADER_SIZE;
        in = (ZSTD_inBuffer){input->next, MIN(wanted, input->available), 0};
        wanted = ZSTD_decompressStream(self->context, &out, &in);
    }
    if (ZSTD_isError(wanted)) {
        /* Only a scan has use for the verdict. */
        bool in_doubt =
            decoder->points != nullptr && ZSTD_getErrorCode(wanted) == ZSTD_error_corruption_detected;
        return (!in_doubt || check_self_contained(self, error)) && report(wanted, self->frame_start, error);
    }
    *count = out.pos;
    pfs_input_skip(input, in.pos);
    return wanted > 0 || next_frame(self, error);
}

static void
clear(PfsDecoder *decoder)
{
    ZSTD_freeDCtx(((Zstd *)decoder)->context);
}

static PfsDecoder *
open_zstd(const PfsDecoderSetup *setup, GError **error)
{
    static const PfsDecoderOps ops = {decode, clear};
    ZSTD_DCtx *context = ZSTD_createDCtx();
    if (context == nullptr) {
        pfs_set_fault(error, ENOMEM, "decoding zstd");
        return nullptr;
    }
    ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax,
                           ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
    Zstd *self = pfs_decoder_new(sizeof(Zstd), &ops, setup);
    self->context = context;
    return &self->decoder;
}

static uint64_t
claimed_size(const PfsDecoderSetup *setup)
{
    uint8_t head[PFS_HEAD_SIZE];
    size_t size = MIN(sizeof head, setup->input->size);
    uint64_t claimed =
        pfs_source_read(setup->input, head, size, 0, nullptr) ? ZSTD_getFrameContentSize(head, size) : 0;
    return claimed < ZSTD_CONTENTSIZE_ERROR ? claimed : 0;
}

const PfsFormat pfs_format_zstd = {
    .name = "zstd",
    .file_suffixes = PFS_SUFFIXES("zst", "zstd"),
    .archive_suffixes = PFS_SUFFIXES("tzst"),
    .recognises = recognises,
    .open = open_zstd,
    .claimed_size = claimed_size,
};
