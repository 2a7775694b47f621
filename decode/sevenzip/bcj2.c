/* BCJ2, 7-Zip's filter for x86 programs. It takes the targets of calls and jumps out of the code, into a
 * stream for each. A fourth stream is range-coded, and says for each such opcode whether its target was
 * taken.
 */
#include "decode/sevenzip/coder.h"

enum {
    OPCODE_CALL = 0xe8,
    OPCODE_JUMP = 0xe9,
    OPCODE_ESCAPE = 0x0f, /* before 0x80 to 0x8f, it makes a conditional jump */
    TARGET_SIZE = 4,
};

/* A call's chance depends on the byte before it. The two kinds of jump have one each. */
enum {
    CONTEXT_JUMP = 256,
    CONTEXT_CONDITIONAL,
    CONTEXTS,
    NO_CONTEXT = CONTEXTS,
};

/* The range coder is that of LZMA. */
constexpr int CHANCE_BITS = 11;
constexpr int ADAPTATION_SHIFT = 5;
constexpr uint32_t LEAST_RANGE = UINT32_C(1) << 24;
constexpr int FIRST_CODE_SIZE = 5;

typedef struct {
    PfsDecoder decoder; /* its input is the code */
    PfsInput calls;
    PfsInput jumps;
    PfsInput choices;
    uint32_t range; /* 0 before the first choice */
    uint32_t code;
    uint16_t chances[CONTEXTS];
    unsigned context; /* of the opcode that was just delivered */
    uint8_t previous;
    uint8_t target[TARGET_SIZE]; /* one for which the caller had no room */
} Bcj2;

static bool
read_number(PfsInput *input, size_t size, uint32_t *value, GError **error)
{
    if (!pfs_input_need(input, size, "BCJ2 data", error))
        return false;
    *value = pfs_big_endian(input->next, size);
    pfs_input_skip(input, size);
    return true;
}

static bool
read_choice(Bcj2 *self, uint16_t *chance, bool *taken, GError **error)
{
    if (self->range < LEAST_RANGE) {
        uint32_t more;
        if (!read_number(&self->choices, self->range == 0 ? FIRST_CODE_SIZE : 1, &more, error))
            return false;
        self->code = self->code << 8 | more;
        self->range = self->range == 0 ? UINT32_MAX : self->range << 8;
    }
    uint32_t bound = (self->range >> CHANCE_BITS) * *chance;
    *taken = self->code >= bound;
    if (*taken) {
        self->range -= bound;
        self->code -= bound;
        *chance -= *chance >> ADAPTATION_SHIFT;
    } else {
        self->range = bound;
        *chance += ((1 << CHANCE_BITS) - *chance) >> ADAPTATION_SHIFT;
    }
    return true;
}

/* Writes the target, if it was taken, at buffer + *count. Targets are stored as addresses, and the code has
 * them as distances from the next instruction. */
static bool
restore_target(Bcj2 *self, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    unsigned context = self->context;
    self->context = NO_CONTEXT;
    bool taken;
    uint32_t address;
    if (!read_choice(self, &self->chances[context], &taken, error))
        return false;
    if (!taken)
        return true;
    if (!read_number(context < CONTEXT_JUMP ? &self->calls : &self->jumps, TARGET_SIZE, &address, error))
        return false;
    uint32_t distance = address - (uint32_t)(self->decoder.output + *count + TARGET_SIZE);
    bool fits = length - *count >= TARGET_SIZE;
    memcpy(fits ? buffer + *count : self->target, &(uint32_t){GUINT32_TO_LE(distance)}, TARGET_SIZE);
    self->previous = distance >> 24;
    if (fits)
        *count += TARGET_SIZE;
    else
        self->decoder.pending = (PfsPending){self->target, TARGET_SIZE};
    return true;
}

static unsigned
context_of(uint8_t previous, uint8_t byte)
{
    if ((byte & ~1) == OPCODE_CALL)
        return byte == OPCODE_JUMP ? CONTEXT_JUMP : previous;
    return previous == OPCODE_ESCAPE && (byte & 0xf0) == 0x80 ? CONTEXT_CONDITIONAL : NO_CONTEXT;
}

/* Copies up to and including the next opcode that may have a target, and returns how many bytes that is. */
static size_t
copy_code(Bcj2 *self, const uint8_t *code, uint8_t *buffer, size_t most)
{
    unsigned context = NO_CONTEXT;
    uint8_t previous = self->previous;
    size_t done = 0;
    for (; done < most && context == NO_CONTEXT; done++) {
        uint8_t byte = code[done];
        context = context_of(previous, byte);
        previous = buffer[done] = byte;
    }
    self->context = context;
    self->previous = previous;
    return done;
}

static bool
decode(PfsDecoder *decoder, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    Bcj2 *self = (Bcj2 *)decoder;
    PfsInput *input = &decoder->input;
    if (self->context == NO_CONTEXT && !pfs_input_need(input, 1, "BCJ2 data", error))
        return false;
    size_t used = 0;
    while (*count < length && decoder->pending.size == 0) {
        if (self->context != NO_CONTEXT) {
            if (!restore_target(self, buffer, length, count, error))
                return false;
            continue;
        }
        size_t most = MIN(length - *count, input->available - used);
        if (most == 0)
            break;
        size_t copied = copy_code(self, input->next + used, buffer + *count, most);
        used += copied;
        *count += copied;
    }
    pfs_input_skip(input, used);
    return true;
}

static void
clear(PfsDecoder *decoder)
{
    Bcj2 *self = (Bcj2 *)decoder;
    pfs_input_clear(&self->calls);
    pfs_input_clear(&self->jumps);
    pfs_input_clear(&self->choices);
}

PfsDecoder *
pfs_7z_open_bcj2(const Pfs7zCoderSetup *setup, GError **error)
{
    static const PfsDecoderOps ops = {decode, clear};
    if (setup->coder->properties.left > 0) {
        pfs_ignore(pfs_7z_unsupported(error, "settings for BCJ2")); /* it only sets the error */
        return nullptr;
    }
    Bcj2 *self = pfs_decoder_new(sizeof(Bcj2), &ops, &setup->setup);
    pfs_input_init(&self->calls, setup->inputs[1], 0);
    pfs_input_init(&self->jumps, setup->inputs[2], 0);
    pfs_input_init(&self->choices, setup->inputs[3], 0);
    self->context = NO_CONTEXT;
    for (size_t i = 0; i < CONTEXTS; i++)
        self->chances[i] = 1 << (CHANCE_BITS - 1);
    return &self->decoder;
}
