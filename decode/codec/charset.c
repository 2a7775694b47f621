/* Converts text in PfsDecodeOptions.charset to UTF-8. It has no seek points, as iconv hides its state. */
#include <inttypes.h>
#include <string.h>

#include "decode/base/format.h"

/* More than any one character takes, with its shift sequence. */
constexpr int LOOKAHEAD = 64;

typedef struct {
    PfsDecoder decoder;
    GIConv converter;
    size_t taken, converted; /* the part of `text` not yet delivered */
    char text[PFS_INPUT_CAPACITY];
} Charset;

static bool
convert(Charset *self, GError **error)
{
    PfsInput *input = &self->decoder.input;
    if (!pfs_input_fill(input, LOOKAHEAD, error))
        return false;
    char *in = (char *)input->next;
    char *out = self->text;
    gsize in_left = input->available;
    gsize out_left = sizeof self->text;
    /* A nullptr input flushes a character that the converter held back. */
    g_iconv(self->converter, in_left > 0 ? &in : nullptr, &in_left, &out, &out_left);
    bool stuck = out == self->text && in_left == input->available;
    self->taken = 0;
    self->converted = out - self->text;
    self->decoder.ended = stuck && in_left == 0;
    pfs_input_skip(input, input->available - in_left);
    return !stuck || in_left == 0 ||
           pfs_judge(error, PFS_UNREADABLE_CHARSET, "byte %" PRIu64 " does not begin a character in %s",
                     input->offset, self->decoder.options->charset);
}

static bool
decode(PfsDecoder *decoder, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    Charset *self = (Charset *)decoder;
    if (self->taken == self->converted && !convert(self, error))
        return false;
    *count = MIN(length, self->converted - self->taken);
    memcpy(buffer, self->text + self->taken, *count);
    self->taken += *count;
    return true;
}

static void
clear(PfsDecoder *decoder)
{
    g_iconv_close(((Charset *)decoder)->converter);
}

static PfsDecoder *
open_charset(const PfsDecoderSetup *setup, GError **error)
{
    static const PfsDecoderOps ops = {decode, clear};
    GIConv converter = g_iconv_open("UTF-8", setup->options->charset);
    if (GPOINTER_TO_SIZE(converter) == G_MAXSIZE) {
        pfs_set_fault(error, errno, "converting from %s", setup->options->charset);
        return nullptr;
    }
    Charset *self = pfs_decoder_new(sizeof(Charset), &ops, setup);
    self->converter = converter;
    return &self->decoder;
}

const PfsFormat pfs_format_charset = {.name = "charset", .open = open_charset, .slow = true};
