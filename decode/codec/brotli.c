/* Brotli (RFC 7932). It has no magic number, no checksum and no seek points, and its suffix also stands for
 * Brazil and for Breton. So a file that does not decode is damaged only if it has first shown itself to be
 * Brotli. Otherwise it is passed on as it is if it is text, and else it is unreadable. */
#include <brotli/decode.h>
#include <inttypes.h>

#include "decode/base/format.h"

/* The library withholds what it decoded in a call that fails. Calls end at multiples of STEP, or of
 * FIRST_STEP in the first of those, so that little is lost, and the same for every reader. */
constexpr size_t STEP = 16 << 10;
constexpr size_t FIRST_STEP = 256;

/* Other bytes may pass for a header or for a stored block, but hardly ever for this much compressed data. */
constexpr int TELLING_INPUT = 64;

constexpr size_t TEXT_HEAD = 4 << 10;
constexpr uint64_t TRIAL_OUTPUT_MAX = 32 << 20;

constexpr int LARGE_WINDOW_MARK = 0x11;

typedef struct {
    PfsDecoder decoder;
    BrotliDecoderState *state; /* nullptr between streams */
    BrotliDecoderResult result;
    bool proved; /* the input is brotli, so a failure is damage */
} Brotli;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BrotliDecoderState, BrotliDecoderDestroyInstance)

static BrotliDecoderState *
state_new(void)
{
    BrotliDecoderState *state = BrotliDecoderCreateInstance(nullptr, nullptr, nullptr);
    if (state != nullptr)
        BrotliDecoderSetParameter(state, BROTLI_DECODER_PARAM_LARGE_WINDOW, true);
    return state;
}

static bool
could_begin_with(const uint8_t *head, size_t size)
{
    g_autoptr(BrotliDecoderState) state = state_new();
    BrotliDecoderResult result = BROTLI_DECODER_RESULT_ERROR;
    size_t left = size;
    size_t room = 0;
    if (state != nullptr && head[0] != LARGE_WINDOW_MARK)
        result = BrotliDecoderDecompressStream(state, &left, &head, &room, nullptr, nullptr);
    return result != BROTLI_DECODER_RESULT_ERROR && left == 0;
}

static uint64_t
window_of(const uint8_t *header, size_t size)
{
    unsigned first = header[0];
    if (first == LARGE_WINDOW_MARK)
        return size > 1 && (header[1] & 0x3f) <= 30 ? UINT64_C(1) << (header[1] & 0x3f) : 0;
    unsigned long_power = first >> 1 & 7;
    unsigned short_power = first >> 4 & 7;
    return UINT64_C(1) << ((first & 1) == 0                     ? 16
                           : long_power > 0 || short_power == 0 ? 17 + long_power
                                                                : 8 + short_power);
}

static bool
fail(const Brotli *self, PfsVerdictKind kind, const char *what, GError **error)
{
    uint64_t offset = self->decoder.input.offset;
    if (!self->proved)
        return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED,
                         "this is not brotli data, or it is damaged before byte %" PRIu64, offset);
    return pfs_judge(error, kind, "%s byte %" PRIu64, what, offset);
}

static bool
begin_stream(Brotli *self, GError **error)
{
    PfsInput *input = &self->decoder.input;
    if (!pfs_input_need(input, 1, "brotli data", error) || !pfs_input_fill(input, 2, error) ||
        !pfs_decoder_reserve_window(&self->decoder, window_of(input->next, input->available), error))
        return false;
    self->state = state_new();
    self->result = BROTLI_DECODER_RESULT_NEEDS_MORE_INPUT;
    return self->state != nullptr || pfs_fault(error, ENOMEM, "decoding brotli");
}

static bool
end_stream(Brotli *self, GError **error)
{
    PfsDecoder *decoder = &self->decoder;
    g_clear_pointer(&self->state, BrotliDecoderDestroyInstance);
    /* One byte can be a whole stream, so further ones count only after the first has proved itself. */
    if (!self->proved && pfs_input_remaining(&decoder->input) > 0)
        return fail(self, PFS_DAMAGE_TRAILING_DATA, "other data follows", error);
    return pfs_decoder_next_stream(decoder, "brotli", "", 0, error);
}

static bool
run_library(Brotli *self, GError **error)
{
    PfsInput *input = &self->decoder.input;
    size_t step = input->offset < STEP ? FIRST_STEP : STEP;
    size_t size = MIN(step - input->offset % step, pfs_input_remaining(input));
    if (size == 0 && self->result == BROTLI_DECODER_RESULT_NEEDS_MORE_INPUT)
        return fail(self, PFS_DAMAGE_TRUNCATED, "brotli data ends at", error);
    if (!pfs_input_fill(input, size, error))
        return false;
    const uint8_t *next = input->next;
    size_t left = size;
    size_t room = 0;
    self->result = BrotliDecoderDecompressStream(self->state, &left, &next, &room, nullptr, nullptr);
    if (self->result != BROTLI_DECODER_RESULT_ERROR) {
        pfs_input_skip(input, size - left);
        return true;
    }
    BrotliDecoderErrorCode code = BrotliDecoderGetErrorCode(self->state);
    if (code <= BROTLI_DECODER_ERROR_ALLOC_CONTEXT_MODES &&
        code >= BROTLI_DECODER_ERROR_ALLOC_BLOCK_TYPE_TREES)
        return pfs_fault(error, ENOMEM, "decoding brotli");
    pfs_input_skip(input, size);
    return fail(self, PFS_DAMAGE_FORMAT, "invalid brotli data before", error);
}

/* The output is taken from the library's window, which saves a copy. */
static bool
decode(PfsDecoder *decoder, [[maybe_unused]] uint8_t *buffer, [[maybe_unused]] size_t length,
       [[maybe_unused]] size_t *count, GError **error)
{
    Brotli *self = (Brotli *)decoder;
    if (self->state == nullptr)
        return begin_stream(self, error);
    if (!BrotliDecoderHasMoreOutput(self->state))
        return (self->result == BROTLI_DECODER_RESULT_SUCCESS ? end_stream : run_library)(self, error);
    PfsPending *pending = &decoder->pending;
    pending->data = BrotliDecoderTakeOutput(self->state, &pending->size);
    uint64_t offset = decoder->input.offset;
    self->proved |= offset >= TELLING_INPUT && decoder->output + pending->size > offset;
    return pending->size > 0 || fail(self, PFS_DAMAGE_FORMAT, "invalid brotli data before", error);
}

static void
clear(PfsDecoder *decoder)
{
    g_clear_pointer(&((Brotli *)decoder)->state, BrotliDecoderDestroyInstance);
}

static bool
pass_text(PfsDecoder *decoder, [[maybe_unused]] uint8_t *buffer, [[maybe_unused]] size_t length,
          [[maybe_unused]] size_t *count, GError **error)
{
    PfsInput *input = &decoder->input;
    if (pfs_input_remaining(input) == 0)
        return pfs_judge(error, PFS_ODD_NOT_COMPRESSED,
                         "this is text, not brotli data, and it shows as it is stored");
    pfs_decoder_offer_point(decoder, 0);
    if (!pfs_input_fill(input, 1, error))
        return false;
    decoder->pending = (PfsPending){input->next, input->available};
    pfs_input_skip(input, input->available);
    return true;
}

static bool
is_text(const uint8_t *head, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (head[i] < ' ' && !g_ascii_isspace(head[i]) && head[i] != '\033')
            return false;
    }
    return true;
}

/* A short stream that holds text may look like text, so a trial decides. */
static bool
is_whole_stream(PfsDecoder *trial, bool *whole, GError **error)
{
    g_autoptr(GError) failure = nullptr;
    uint8_t unused[TEXT_HEAD];
    size_t count;
    *whole = true;
    while (*whole && !trial->ended && trial->output < TRIAL_OUTPUT_MAX)
        *whole = pfs_decoder_read(trial, unused, sizeof unused, &count, &failure);
    return *whole || pfs_is_verdict(failure) || pfs_pass_on(error, &failure);
}

static PfsDecoder *
open_brotli(const PfsDecoderSetup *setup, GError **error)
{
    static const PfsDecoderOps ops = {decode, clear};
    static const PfsDecoderOps text_ops = {pass_text, nullptr};
    /* Only text has points. */
    if (setup->from != nullptr)
        return pfs_decoder_new(sizeof(PfsDecoder), &text_ops, setup);
    g_autoptr(PfsDecoder) decoder = pfs_decoder_new(sizeof(Brotli), &ops, setup);
    PfsInput *input = &decoder->input;
    if (!pfs_input_fill(input, TEXT_HEAD, error))
        return nullptr;
    size_t size = MIN(input->available, TEXT_HEAD);
    /* No stream begins with so many zeros, which a crash leaves where data should be. */
    ((Brotli *)decoder)->proved = size >= TELLING_INPUT && pfs_all_zeros(input->next, size);
    if (!is_text(input->next, size))
        return g_steal_pointer(&decoder);
    bool whole;
    if (!is_whole_stream(decoder, &whole, error))
        return nullptr;
    return pfs_decoder_new(sizeof(Brotli), whole ? &ops : &text_ops, setup);
}

const PfsFormat pfs_format_brotli = {
    .name = "brotli",
    .file_suffixes = PFS_SUFFIXES("br"),
    .could_begin_with = could_begin_with,
    .open = open_brotli,
};
