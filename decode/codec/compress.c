/* The .Z of compress(1): LZW, with neither a checksum nor an end marker. Wherever the writer cleared its
 * table there is a point, whose context is the flags of the header. */
#include <inttypes.h>

#include "decode/base/format.h"

static const uint8_t magic[] = {0x1f, 0x9d};

enum {
    FLAGS_AT = 2,
    HEADER_SIZE = 3,
    FLAG_WIDTH = 0x1f,
    FLAG_RESERVED = 0x60,
    FLAG_CLEARS = 0x80,
};

constexpr int LEAST_WIDTH = 9;
constexpr int GREATEST_WIDTH = 16;
constexpr int LITERALS = 256;
constexpr int CODE_CLEAR = 256;
constexpr uint32_t NO_CODE = UINT32_MAX;

/* Codes come in groups of eight. A change of width, or a clearing, drops the rest of its group. */
constexpr int GROUP = 8;

/* A string is held in pieces, so that writing it takes one step for each piece and not for each byte. */
constexpr int PIECE = 8;
constexpr size_t LONGEST_STRING = (size_t)1 << GREATEST_WIDTH;
constexpr size_t BATCH = 64 << 10;

typedef struct {
    uint8_t piece[PIECE]; /* the last, which may be short */
    uint32_t length;
    uint16_t front; /* the code of all whole pieces before it */
    uint8_t first;
} String;

typedef struct {
    PfsDecoder decoder;
    unsigned flags; /* 0 before the header */
    unsigned width;
    uint32_t next_code; /* the one to be defined next */
    uint32_t previous;
    PfsVerdictKind failure; /* it waits until the output before it has been read */
    String *table;
    uint8_t *batch;
} Compress;

static bool
is_known(unsigned flags)
{
    return (flags & FLAG_RESERVED) == 0 && (flags & FLAG_WIDTH) >= LEAST_WIDTH &&
           (flags & FLAG_WIDTH) <= GREATEST_WIDTH;
}

static bool
recognises(const uint8_t *head, size_t size)
{
    return size >= HEADER_SIZE && memcmp(head, magic, sizeof magic) == 0 && is_known(head[FLAGS_AT]);
}

static void
clear_table(Compress *self)
{
    self->width = LEAST_WIDTH;
    self->next_code = LITERALS + ((self->flags & FLAG_CLEARS) != 0);
    self->previous = NO_CODE;
}

static bool
read_header(Compress *self, GError **error)
{
    PfsInput *input = &self->decoder.input;
    if (!pfs_input_expect(input, magic, sizeof magic, "compress header", error) ||
        !pfs_input_need(input, HEADER_SIZE, "compress header", error))
        return false;
    if (!is_known(input->next[FLAGS_AT]))
        return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED, "compress data with the flags %#x cannot be read",
                         input->next[FLAGS_AT]);
    self->flags = input->next[FLAGS_AT];
    pfs_input_skip(input, HEADER_SIZE);
    clear_table(self);
    return true;
}

static void
define_string(String *table, uint32_t code, uint32_t prefix, uint8_t last)
{
    String *string = &table[code];
    *string = table[prefix];
    size_t place = table[prefix].length % PIECE;
    string->front = place == 0 ? prefix : table[prefix].front;
    string->piece[place] = last;
    string->length = table[prefix].length + 1;
}

/* Returns the string's end. Up to PIECE bytes beyond it are overwritten. */
static uint8_t *
write_string(const String *table, uint32_t code, uint8_t *out)
{
    const String *string = &table[code];
    uint8_t *end = out + string->length;
    for (size_t at = (size_t)(string->length - 1) / PIECE * PIECE; at > 0; at -= PIECE) {
        memcpy(out + at, string->piece, PIECE);
        string = &table[string->front];
    }
    memcpy(out, string->piece, PIECE);
    return end;
}

/* Decodes the group in the first `size` bytes of the input. A short one ends the file, in the byte that holds
 * its last code. That is all that can show a cut. */
static uint8_t *
decode_group(Compress *self, size_t size, uint8_t *out)
{
    uint8_t bytes[GREATEST_WIDTH + sizeof(uint32_t)] = {};
    memcpy(bytes, self->decoder.input.next, size);
    String *table = self->table;
    unsigned width = self->width;
    unsigned greatest = self->flags & FLAG_WIDTH;
    bool clears = (self->flags & FLAG_CLEARS) != 0;
    /* compress and gzip widen once even if the header allows only the least width. */
    bool may_widen = width < greatest || width == LEAST_WIDTH;
    size_t bit = 0;
    for (; bit + width <= size * 8; bit += width) {
        uint32_t word;
        memcpy(&word, bytes + bit / 8, sizeof word);
        uint32_t code = GUINT32_FROM_LE(word) >> bit % 8 & ((1U << width) - 1);
        if (code == CODE_CLEAR && clears) {
            clear_table(self);
            return out;
        }
        if (self->previous != NO_CODE && self->next_code < 1U << greatest && code <= self->next_code) {
            uint8_t last = table[code < self->next_code ? code : self->previous].first;
            define_string(table, self->next_code++, self->previous, last);
        }
        if (code >= self->next_code) {
            self->failure = PFS_DAMAGE_FORMAT;
            return out;
        }
        out = write_string(table, code, out);
        self->previous = code;
        if (may_widen && self->next_code == 1U << width) {
            self->width++;
            return out;
        }
    }
    if (size * 8 - bit >= 8)
        self->failure = PFS_DAMAGE_TRUNCATED;
    return out;
}

static bool
decode(PfsDecoder *decoder, [[maybe_unused]] uint8_t *buffer, [[maybe_unused]] size_t length,
       [[maybe_unused]] size_t *count, GError **error)
{
    Compress *self = (Compress *)decoder;
    PfsInput *input = &decoder->input;
    if (self->flags == 0)
        return read_header(self, error);
    if (self->failure == PFS_DAMAGE_TRUNCATED)
        return pfs_input_truncated(input, "compress data", error);
    if (self->failure != PFS_SOUND)
        return pfs_judge(error, self->failure, "invalid compress data before byte %" PRIu64, input->offset);
    if (self->previous == NO_CODE)
        pfs_decoder_offer_point(decoder, self->flags);
    decoder->ended = pfs_input_remaining(input) == 0;
    if (!pfs_input_fill(input, GREATEST_WIDTH, error))
        return false;

    uint8_t *out = self->batch;
    do {
        size_t size = MIN(self->width, input->available);
        out = decode_group(self, size, out);
        pfs_input_skip(input, size);
    } while (out < self->batch + BATCH && input->available >= self->width && self->previous != NO_CODE &&
             self->failure == PFS_SOUND);
    decoder->pending = (PfsPending){self->batch, out - self->batch};
    return true;
}

static void
clear(PfsDecoder *decoder)
{
    Compress *self = (Compress *)decoder;
    g_free(self->table);
    g_free(self->batch);
}

static PfsDecoder *
open_compress(const PfsDecoderSetup *setup, GError **error)
{
    static const PfsDecoderOps ops = {decode, clear};
    if (setup->from != nullptr && !is_known(setup->from->context)) {
        pfs_set_fault(error, PFS_BAD_INDEX, "the index does not describe this compress data");
        return nullptr;
    }
    Compress *self = pfs_decoder_new(sizeof(Compress), &ops, setup);
    self->table = g_new(String, 1 << GREATEST_WIDTH);
    self->batch = g_malloc(BATCH + GROUP * LONGEST_STRING + PIECE);
    for (unsigned byte = 0; byte < LITERALS; byte++)
        self->table[byte] = (String){.piece = {byte}, .length = 1, .first = byte};
    self->flags = setup->from != nullptr ? setup->from->context : 0;
    clear_table(self);
    return &self->decoder;
}

/* In lower case, the suffix is that of pack(1), and of bare zlib streams. */
const PfsFormat pfs_format_compress = {
    .name = "compress",
    .file_suffixes = PFS_SUFFIXES("Z"),
    .recognises = recognises,
    .open = open_compress,
    .has_no_end = true,
};
