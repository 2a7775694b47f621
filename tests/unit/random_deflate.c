#include "tests/unit/random_deflate.h"

#include "tests/unit/against_zlib.h"

enum {
    END_OF_BLOCK = 256,
    LAST_LENGTH = 285,
    FIXED_SYMBOLS = 288,
    LONGEST_CODE = 15,
    BLOCK_OUTPUT = 100000, /* a block ends soon after this */
};

typedef struct {
    GRand *random;
    bool is_deflate64;
    GByteArray *packed;
    size_t bits;
    GByteArray *plain; /* starts with the window */
} Writer;

typedef struct {
    uint8_t lengths[FIXED_SYMBOLS];
    uint16_t codes[FIXED_SYMBOLS];
    uint16_t used[FIXED_SYMBOLS];
    unsigned used_count;
} Code;

static unsigned
below(Writer *self, unsigned limit)
{
    return g_rand_int_range(self->random, 0, (int)limit);
}

static void
put(Writer *self, unsigned value, unsigned count)
{
    for (unsigned i = 0; i < count; i++, self->bits++) {
        if (self->bits % 8 == 0)
            g_byte_array_append(self->packed, &(guint8){}, 1);
        self->packed->data[self->bits / 8] |= (value >> i & 1) << self->bits % 8;
    }
}

static void
put_symbol(Writer *self, const Code *code, unsigned symbol)
{
    for (unsigned i = code->lengths[symbol]; i-- > 0;)
        put(self, code->codes[symbol] >> i, 1);
}

/* Only symbols below `meaningful` are ever written. */
static void
assign_codes(Code *code, unsigned meaningful)
{
    code->used_count = 0;
    for (unsigned length = 1, next = 0; length <= LONGEST_CODE; length++, next *= 2) {
        for (unsigned symbol = 0; symbol < FIXED_SYMBOLS; symbol++) {
            if (code->lengths[symbol] != length)
                continue;
            code->codes[symbol] = next++;
            if (symbol < meaningful)
                code->used[code->used_count++] = symbol;
        }
    }
}

/* Grows a tree from one symbol, by splitting leaves. */
static void
invent_code(Writer *self, Code *code, unsigned symbols, unsigned first)
{
    *code = (Code){.used = {first}, .used_count = 1};
    for (unsigned trials = below(self, 1 << below(self, 11)); trials > 0; trials--) {
        unsigned leaf = code->used[below(self, 2) ? code->used_count - 1 : below(self, code->used_count)];
        unsigned added = symbols > END_OF_BLOCK && below(self, 4) == 0
                             ? END_OF_BLOCK + below(self, symbols - END_OF_BLOCK)
                             : below(self, symbols);
        if (added != first && code->lengths[added] == 0 && code->lengths[leaf] < LONGEST_CODE) {
            code->lengths[added] = ++code->lengths[leaf];
            code->used[code->used_count++] = added;
        }
    }
    code->lengths[first] = MAX(code->lengths[first], 1);
    assign_codes(code, symbols);
}

/* Each length is written as it is, in four bits. */
static void
put_dynamic_header(Writer *self, const Code *literals, const Code *distances, unsigned distance_count)
{
    put(self, LAST_LENGTH - END_OF_BLOCK, 5);
    put(self, distance_count - 1, 5);
    put(self, 15, 4);
    Code precode = {};
    memset(precode.lengths, 4, 16);
    assign_codes(&precode, 16);
    for (unsigned i = 0; i < 19; i++)
        put(self, i < 3 ? 0 : 4, 3);
    for (unsigned i = 0; i <= LAST_LENGTH; i++)
        put_symbol(self, &precode, literals->lengths[i]);
    for (unsigned i = 0; i < distance_count; i++)
        put_symbol(self, &precode, distances->lengths[i]);
}

/* Writes random extra bits and returns the value. In each group of symbols there is one bit more. */
static unsigned
put_extra(Writer *self, unsigned index, unsigned group)
{
    unsigned count = index < group ? 0 : index / group - 1;
    unsigned extra = below(self, 1u << count);
    put(self, extra, count);
    return (index < group ? index : (group + index % group) << count) + extra;
}

static void
put_match(Writer *self, unsigned symbol, const Code *distances)
{
    unsigned length = 258;
    if (symbol < LAST_LENGTH) {
        length = 3 + put_extra(self, symbol - END_OF_BLOCK - 1, 4);
    } else if (self->is_deflate64) {
        length = 3 + below(self, 1 << 16);
        put(self, length - 3, 16);
    }
    unsigned far = distances->used[below(self, distances->used_count)];
    put_symbol(self, distances, far);
    unsigned distance = 1 + put_extra(self, far, 2);
    size_t at = self->plain->len;
    g_byte_array_set_size(self->plain, at + length);
    for (; at < self->plain->len; at++)
        self->plain->data[at] = self->plain->data[at - distance];
}

static void
put_coded_block(Writer *self, bool is_fixed)
{
    Code literals = {};
    Code distances = {};
    unsigned distance_count = self->is_deflate64 ? 32 : 30;
    if (is_fixed) {
        memset(literals.lengths, 8, FIXED_SYMBOLS);
        memset(literals.lengths + 144, 9, END_OF_BLOCK - 144);
        memset(literals.lengths + END_OF_BLOCK, 7, 24);
        memset(distances.lengths, 5, 32);
        assign_codes(&literals, LAST_LENGTH + 1);
        assign_codes(&distances, distance_count);
    } else {
        invent_code(self, &literals, LAST_LENGTH + 1, END_OF_BLOCK);
        invent_code(self, &distances, distance_count, below(self, distance_count));
        put_dynamic_header(self, &literals, &distances, distance_count);
    }
    size_t end = self->plain->len + BLOCK_OUTPUT;
    for (unsigned left = below(self, 1 << below(self, 14)); left > 0 && self->plain->len < end; left--) {
        /* The symbols are in the order of their lengths, so this favours short codes. */
        unsigned symbol = literals.used[below(self, 1 + below(self, literals.used_count))];
        if (symbol == END_OF_BLOCK)
            continue;
        put_symbol(self, &literals, symbol);
        if (symbol < END_OF_BLOCK)
            g_byte_array_append(self->plain, &(guint8){symbol}, 1);
        else
            put_match(self, symbol, &distances);
    }
    put_symbol(self, &literals, END_OF_BLOCK);
}

static void
put_stored_block(Writer *self)
{
    unsigned size = below(self, 1 << below(self, 17));
    put(self, 0, -self->bits % 8);
    put(self, size, 16);
    put(self, ~size, 16);
    g_byte_array_append(self->packed, made_up_window(), size);
    g_byte_array_append(self->plain, made_up_window(), size);
    self->bits += 8 * (size_t)size;
}

GBytes *
random_deflate(GRand *random, bool is_deflate64, GBytes **plain)
{
    g_autoptr(GByteArray) output =
        g_byte_array_append(g_byte_array_new(), made_up_window(), MADE_UP_WINDOW_SIZE);
    Writer self = {random, is_deflate64, g_byte_array_new(), 0, output};
    for (unsigned left = 1 + below(&self, 12); left > 0; left--) {
        unsigned type = below(&self, 6);
        put(&self, left == 1, 1);
        put(&self, MIN(type, 2), 2);
        if (type == 0)
            put_stored_block(&self);
        else
            put_coded_block(&self, type == 1);
    }
    *plain = g_bytes_new(output->data + MADE_UP_WINDOW_SIZE, output->len - MADE_UP_WINDOW_SIZE);
    return g_byte_array_free_to_bytes(self.packed);
}
