/* A fast loop decodes the ordinary symbols while there is input and room to spare. It leaves all else to a
 * careful one, which alone decides where and why decoding stops. */
#include "decode/deflate/symbols.h"

#define INLINE static inline __attribute__((always_inline))
/* ThreadSanitizer would make the fast loop crawl. It still sees the careful loop use the same memory. */
#define UNWATCHED static __attribute__((noinline, no_sanitize("thread")))

/* The compiler makes these of whatever registers the CPU has. */
typedef uint8_t Vector __attribute__((vector_size(32), aligned(1), may_alias));
typedef uint16_t WideVector __attribute__((vector_size(sizeof(Vector)), aligned(1), may_alias));
constexpr int VECTOR = sizeof(Vector);

constexpr int LONGEST_ORDINARY_MATCH = 258;
/* One turn of the fast loop reads no more bytes than this, and writes no more cells. */
constexpr int INPUT_MARGIN = 32;
constexpr int OUTPUT_MARGIN = LONGEST_ORDINARY_MATCH + 8 + 2 * VECTOR;

bool pfs_symbols_stay_portable;

INLINE void
put_cell(uint8_t *at, uint8_t literal, size_t cell_size)
{
    uint16_t wide = literal;
    if (cell_size == 1)
        *at = literal;
    else
        memcpy(at, &wide, sizeof wide);
}

/* Writes two cells, of which the entry may mean fewer. */
INLINE uint8_t *
put_literals(uint8_t *out, uint32_t entry, size_t cell_size)
{
    put_cell(out, entry >> 16, cell_size);
    put_cell(out + cell_size, entry >> 24, cell_size);
    return out + pfs_entry_literals(entry) * cell_size;
}

/* Goes on with a match whose source, `gap` bytes back, is less than a vector away. */
INLINE void
repeat_pattern(uint8_t *out, const uint8_t *end, size_t gap, size_t cell_size)
{
    const uint8_t *from = out - gap;
    Vector pattern;
    if (gap == cell_size) {
        uint16_t twice = *from * 0x101;
        if (cell_size == 2)
            memcpy(&twice, from, sizeof twice);
        pattern = (Vector)((WideVector){} + twice);
        gap = VECTOR;
    } else {
        for (; gap < VECTOR; out += gap, gap *= 2) {
            if (out >= end)
                return;
            pattern = *(const Vector *)from;
            *(Vector *)out = pattern;
        }
        pattern = *(const Vector *)from;
        gap /= 2;
    }
    for (; out < end; out += gap)
        *(Vector *)out = pattern;
}

/* Most matches are done with the first few vectors. All sizes here are in bytes. */
INLINE void
copy_match(uint8_t *out, const uint8_t *from, size_t size, size_t gap, size_t cell_size)
{
    size_t eager = cell_size + 1;
    Vector first[3];
#pragma GCC unroll 3
    for (size_t i = 0; i < eager; i++)
        first[i] = ((const Vector *)from)[i];
#pragma GCC unroll 3
    for (size_t i = 0; i < eager; i++)
        ((Vector *)out)[i] = first[i];
    if (G_LIKELY(size <= MIN(gap, eager * VECTOR)))
        return;
    if (gap < VECTOR) {
        repeat_pattern(out, out + size, gap, cell_size);
    } else if (gap < size) {
        /* Reading what was just written would stall the CPU, so this goes round the first period again. */
        for (size_t done = VECTOR, at = VECTOR; done < size; done += VECTOR) {
            *(Vector *)(out + done) = *(const Vector *)(from + at);
            at += VECTOR - (at + VECTOR > gap ? gap : 0);
        }
    } else {
        for (size_t done = eager * VECTOR; done < size; done += 2 * VECTOR) {
            *(Vector *)(out + done) = *(const Vector *)(from + done);
            *(Vector *)(out + done + VECTOR) = *(const Vector *)(from + done + VECTOR);
        }
    }
}

typedef struct {
    const uint8_t *next;
    uint64_t word;
    uint32_t count; /* its lowest six bits say how many bits of the word precede `next` */
} Reader;

/* Afterwards the whole word is valid, and 56 bits may be dropped. */
INLINE void
refill(Reader *self)
{
    self->word |= pfs_load_word(self->next) << (self->count & 63);
    self->next += 7 - (self->count >> 3 & 7);
    self->count |= 56;
}

INLINE void
drop(Reader *self, uint32_t entry)
{
    self->word >>= pfs_entry_bits(entry);
    self->count -= entry;
}

INLINE bool
is_literals_alone(uint32_t entry)
{
    return (entry & (PFS_ENTRY_MATCH | PFS_ENTRY_RARE)) == 0;
}

/* Stops before a rare symbol, or at `limit` cells. Only `near_start` can a match reach into the history. */
INLINE void
run_fast(const PfsCodes *codes, PfsBits *input, PfsCells *output, size_t limit, size_t cell_size,
         bool near_start)
{
    const uint32_t *literals = codes->literals;
    const uint8_t *input_limit = input->data + input->size - INPUT_MARGIN;
    uint8_t *const start = output->start;
    uint8_t *out = start + output->size * cell_size;
    const uint8_t *out_limit = start + limit * cell_size;
    const uintptr_t to_history = (uintptr_t)output->history_end - (uintptr_t)start;
    const ptrdiff_t history_size = (ptrdiff_t)(output->history_size * cell_size);

    Reader in = {input->data + input->bit / 8, 0, 0};
    refill(&in);
    drop(&in, input->bit % 8);
    uint32_t entry = literals[pfs_low_bits(in.word, PFS_LITERAL_BITS)];
    while (in.next < input_limit && out < out_limit) {
        refill(&in);
        if (is_literals_alone(entry)) {
            drop(&in, entry);
            out = put_literals(out, entry, cell_size);
            entry = literals[pfs_low_bits(in.word, PFS_LITERAL_BITS)];
            if (is_literals_alone(entry)) {
                drop(&in, entry);
                out = put_literals(out, entry, cell_size);
                entry = literals[pfs_low_bits(in.word, PFS_LITERAL_BITS)];
                if (is_literals_alone(entry)) {
                    drop(&in, entry);
                    out = put_literals(out, entry, cell_size);
                    entry = literals[pfs_low_bits(in.word, PFS_LITERAL_BITS)];
                    continue;
                }
            }
            refill(&in);
        }
        if (G_UNLIKELY((entry & PFS_ENTRY_RARE) != 0)) {
            if ((entry & PFS_ENTRY_SUBTABLE) == 0)
                break;
            entry = pfs_entry_follow(literals, entry, in.word, PFS_LITERAL_BITS);
            if ((entry & PFS_ENTRY_RARE) != 0)
                break;
            if (is_literals_alone(entry))
                continue;
        }

        uint64_t rest = in.word >> pfs_entry_bits(entry);
        uint32_t far = codes->distances[pfs_low_bits(rest, PFS_DISTANCE_BITS)];
        if (G_UNLIKELY((far & PFS_ENTRY_RARE) != 0)) {
            if ((far & PFS_ENTRY_SUBTABLE) != 0)
                far = pfs_entry_follow(codes->distances, far, rest, PFS_DISTANCE_BITS);
            if ((far & PFS_ENTRY_RARE) != 0)
                break;
        }
        size_t size = ((entry >> 24) + PFS_SHORTEST_MATCH + pfs_entry_extra(entry, in.word)) * cell_size;
        size_t gap = ((far >> 16) + pfs_entry_extra(far, rest)) * cell_size;
        put_cell(out, entry >> 16, cell_size);
        uint8_t *to = out + pfs_entry_literals(entry) * cell_size;
        uintptr_t from = (uintptr_t)to - gap;
        if (near_start) {
            /* The careful loop takes a match that starts before the history, or runs from it into the output.
             */
            ptrdiff_t before = (ptrdiff_t)((uintptr_t)start - from);
            if (G_UNLIKELY(before > history_size || (size_t)before - 1 < size - 1))
                break;
            from += to_history & -(uintptr_t)(before > 0);
        }
        in.word = rest;
        in.count -= entry;
        drop(&in, far);
        entry = literals[pfs_low_bits(in.word, PFS_LITERAL_BITS)];
        copy_match(to, (const uint8_t *)from, size, gap, cell_size); /* NOLINT(performance-no-int-to-ptr) */
        out = to + size;
    }
    input->bit = (size_t)(in.next - input->data) * 8 - (in.count & 63);
    output->size = (size_t)(out - start) / cell_size;
}

INLINE void
run_fitting_loop(const PfsCodes *codes, PfsBits *input, PfsCells *output)
{
    size_t limit = output->capacity - OUTPUT_MARGIN;
    bool near_start = output->size < codes->window;
    if (near_start && output->cell_size == 1)
        run_fast(codes, input, output, MIN(limit, codes->window), 1, true);
    else if (near_start)
        run_fast(codes, input, output, MIN(limit, codes->window), 2, true);
    else if (output->cell_size == 1)
        run_fast(codes, input, output, limit, 1, false);
    else
        run_fast(codes, input, output, limit, 2, false);
}

UNWATCHED void
run_portably(const PfsCodes *codes, PfsBits *input, PfsCells *output)
{
    run_fitting_loop(codes, input, output);
}

#ifdef __x86_64__
__attribute__((target("avx2,bmi,bmi2"))) UNWATCHED void
run_with_avx2(const PfsCodes *codes, PfsBits *input, PfsCells *output)
{
    run_fitting_loop(codes, input, output);
}
#endif

static void
run_while_easy(const PfsCodes *codes, PfsBits *input, PfsCells *output)
{
    if (input->bit / 8 + INPUT_MARGIN + 8 > input->size || output->size + OUTPUT_MARGIN >= output->capacity)
        return;
#ifdef __x86_64__
    if (!pfs_symbols_stay_portable && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) {
        run_with_avx2(codes, input, output);
        return;
    }
#endif
    run_portably(codes, input, output);
}

/* Copies as much of the match as fits. */
static void
copy_carefully(PfsCells *output, PfsMatch *match)
{
    size_t cell_size = output->cell_size;
    size_t count = MIN(match->length, output->capacity - output->size);
    uint8_t *out = output->start + output->size * cell_size;
    size_t size = count * cell_size;
    size_t gap = match->distance * cell_size;
    if (match->distance > output->size) {
        size_t before = gap - output->size * cell_size;
        size_t step = MIN(size, before);
        memcpy(out, output->history_end - before, step);
        out += step;
        size -= step;
    }
    for (size_t step; size > 0; out += step, size -= step, gap += step) {
        step = MIN(size, gap);
        memcpy(out, out - gap, step);
    }
    output->size += count;
    match->length -= count;
}

static uint32_t
look_up(const uint32_t *table, uint64_t word, unsigned bits)
{
    uint32_t entry = table[pfs_low_bits(word, bits)];
    return (entry & PFS_ENTRY_SUBTABLE) != 0 ? pfs_entry_follow(table, entry, word, bits) : entry;
}

/* Reads the match that the entry begins. Returns false if its distance has no meaning. */
static bool
read_match(const PfsCodes *codes, PfsBits *input, uint32_t entry, PfsMatch *match)
{
    match->length = (entry >> 24) + PFS_SHORTEST_MATCH + pfs_entry_extra(entry, pfs_bits_peek(input));
    input->bit += pfs_entry_bits(entry);
    uint64_t word = pfs_bits_peek(input);
    uint32_t far = look_up(codes->distances, word, PFS_DISTANCE_BITS);
    input->bit += pfs_entry_bits(far);
    match->distance = (far >> 16) + pfs_entry_extra(far, word);
    return (far & PFS_ENTRY_RARE) == 0;
}

PfsInflateStop
pfs_symbols_decode(const PfsCodes *codes, PfsBits *input, PfsCells *output, PfsMatch *rest)
{
    for (;;) {
        if (rest->length > 0)
            copy_carefully(output, rest);
        if (rest->length > 0)
            return PFS_INFLATE_FULL;
        run_while_easy(codes, input, output);

        PfsBits after = *input;
        PfsMatch match = {};
        uint32_t entry = look_up(codes->literals, pfs_bits_peek(input), PFS_LITERAL_BITS);
        bool is_literal = pfs_entry_literals(entry) > 0;
        bool valid = is_literal || (entry & PFS_ENTRY_END) != 0;
        if (!is_literal && (entry & PFS_ENTRY_MATCH) != 0)
            valid = read_match(codes, &after, entry, &match) &&
                    match.distance <= output->size + output->history_size;
        else
            after.bit += is_literal ? codes->lengths[entry >> 16 & 0xff] : pfs_entry_bits(entry);

        if (pfs_bits_overran(&after))
            return PFS_INFLATE_STARVED;
        if (!valid)
            return PFS_INFLATE_INVALID;
        size_t room = output->capacity - output->size;
        if (is_literal ? room == 0 : match.length > room && output->size > 0)
            return PFS_INFLATE_FULL;
        *input = after;
        *rest = match;
        if (is_literal)
            put_cell(output->start + output->size++ * output->cell_size, entry >> 16, output->cell_size);
        else if (match.length == 0)
            return PFS_INFLATE_BLOCK_ENDED;
    }
}
