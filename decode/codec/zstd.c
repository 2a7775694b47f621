/* Zstandard (RFC 8878). Each frame starts at a point. */
#include <inttypes.h>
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
};

typedef struct {
    PfsDecoder decoder;
    ZSTD_DCtx *context;
    uint64_t frame_start;
    bool in_frame;
    bool after_piece;
} Zstd;

static bool
recognises(const uint8_t *head, size_t size)
{
    return pfs_frames_begin_with(head, size, magic);
}

static uint64_t
find_frame(const uint8_t *data, size_t size, size_t from, G_GNUC_UNUSED uint64_t context)
{
    const uint8_t *found = memmem(data + from, size - from, magic, sizeof magic);
    return found != NULL ? (found - data) * 8 : 0;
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
    return pfs_input_expect(input, magic, sizeof magic, "zstd header", error) &&
           pfs_decoder_reserve_window(decoder, window_of(input->next, input->available), error);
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
     * then gets just the input that it asks for, which completes one block at most. */
    ZSTD_outBuffer out = {buffer, length, 0};
    ZSTD_inBuffer in = {input->next, 0, 0};
    size_t wanted = ZSTD_decompressStream(self->context, &out, &in);
    if (out.pos == 0 && wanted > 0 && !ZSTD_isError(wanted)) {
        if (!pfs_input_need(input, 1, "zstd data", error))
            return false;
        in = (ZSTD_inBuffer){input->next, MIN(wanted, input->available), 0};
        wanted = ZSTD_decompressStream(self->context, &out, &in);
    }
    if (ZSTD_isError(wanted))
        return report(wanted, self->frame_start, error);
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
    if (context == NULL) {
        pfs_set_fault(error, ENOMEM, "decoding zstd");
        return NULL;
    }
    ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax,
                           ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
    Zstd *self = pfs_decoder_new(sizeof(Zstd), &ops, setup);
    self->context = context;
    return &self->decoder;
}

const PfsFormat pfs_format_zstd = {
    .name = "zstd",
    .file_suffixes = PFS_SUFFIXES("zst", "zstd"),
    .archive_suffixes = PFS_SUFFIXES("tzst"),
    .recognises = recognises,
    .open = open_zstd,
};
