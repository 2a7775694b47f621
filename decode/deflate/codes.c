#include "decode/deflate/codes.h"

#include <pthread.h>

enum {
    BLOCK_STORED,
    BLOCK_FIXED,
    BLOCK_DYNAMIC,
};

enum {
    END_OF_BLOCK = 256,
    LAST_LENGTH = 285,
    DEFLATE_DISTANCES = 30,
    PRECODE_SYMBOLS = 19, /* the precode is the code in which the lengths of the other two are written */
    PRECODE_BITS = 7,
    REPEAT_PREVIOUS = 16,
};

/* Entries for two symbols take longer to make than they save in less input than this. */
constexpr int WORTH_PAIRS = 1000;

/* These are the same for every block. The meaning of a symbol is its entry, if its code took no bits. */
static struct {
    uint32_t literals[PFS_LITERAL_SYMBOLS];
    uint32_t distances[PFS_DISTANCE_SYMBOLS];
    PfsCodes fixed;
} constants[2];
static uint32_t precode_meanings[PRECODE_SYMBOLS];
static uint8_t reversed_bytes[256];

/* The symbols that have a code, in the order of their codes. */
typedef struct {
    unsigned longest;
    uint16_t start[PFS_LONGEST_CODE + 2]; /* of those with each length */
    uint16_t codes[PFS_LITERAL_SYMBOLS];  /* with the first bit lowest */
    uint32_t entries[PFS_LITERAL_SYMBOLS];
} Sorted;

/* Fails unless the lengths make a complete code, or have at most one code, of one bit. */
static bool
sort_symbols(Sorted *self, const uint8_t *lengths, unsigned count, const uint32_t *meanings)
{
    /* Symbols without a code are left out first, as counting them would make each step wait for the one
     * before. */
    uint16_t symbols[PFS_LITERAL_SYMBOLS];
    unsigned coded = 0;
    for (unsigned symbol = 0; symbol < count; symbol++) {
        symbols[coded] = symbol;
        coded += lengths[symbol] > 0;
    }
    unsigned counts[PFS_LONGEST_CODE + 1] = {};
    for (unsigned i = 0; i < coded; i++)
        counts[lengths[symbols[i]]]++;
    unsigned place[PFS_LONGEST_CODE + 1];
    unsigned used = 0;
    self->longest = self->start[1] = 0;
    for (unsigned length = 1; length <= PFS_LONGEST_CODE; length++) {
        place[length] = self->start[length];
        self->start[length + 1] = self->start[length] + counts[length];
        self->longest = counts[length] > 0 ? length : self->longest;
        used += counts[length] << (PFS_LONGEST_CODE - length);
    }
    if (used != 1 << PFS_LONGEST_CODE && (self->longest > 1 || coded > 1))
        return false;

    for (unsigned i = 0; i < coded; i++) {
        unsigned length = lengths[symbols[i]];
        self->entries[place[length]++] = meanings[symbols[i]] + length * 0x101;
    }
    for (unsigned length = 1, i = 0, code = 0; length <= self->longest; length++) {
        for (; i < self->start[length + 1]; i++, code += 0x10000 >> length)
            self->codes[i] = reversed_bytes[code >> 8] | reversed_bytes[code & 0xff] << 8;
    }
    return true;
}

/* Adds the entries for a literal and one more symbol, whose two codes have this length together. */
static void
add_pairs(uint32_t *table, const Sorted *sorted, unsigned length)
{
    for (unsigned first_length = 1; first_length < length; first_length++) {
        unsigned first = sorted->start[first_length];
        unsigned end = sorted->start[first_length + 1];
        while (end > first && pfs_entry_literals(sorted->entries[end - 1]) == 0)
            end--;
        const uint16_t *seconds = &sorted->start[length - first_length];
        for (unsigned j = seconds[0]; first < end && j < seconds[1]; j++) {
            uint32_t second = sorted->entries[j];
            if ((second & PFS_ENTRY_RARE) != 0)
                continue;
            if (pfs_entry_literals(second) > 0)
                second = (second & 0xffff) | (second & 0xff0000) << 8;
            uint32_t *row = table + ((unsigned)sorted->codes[j] << first_length);
            for (unsigned i = first; i < end; i++)
                row[sorted->codes[i]] = sorted->entries[i] + second;
        }
    }
}

static void
add_subtables(uint32_t *table, unsigned bits, const Sorted *sorted)
{
    unsigned end = 1u << bits;
    unsigned prefix = UINT_MAX;
    unsigned subtable_bits = 0;
    /* Backwards, the longest code of each subtable comes first. */
    for (unsigned length = sorted->longest; length > bits; length--) {
        for (unsigned i = sorted->start[length + 1]; i-- > sorted->start[length];) {
            if (pfs_low_bits(sorted->codes[i], bits) != prefix) {
                prefix = pfs_low_bits(sorted->codes[i], bits);
                subtable_bits = length - bits;
                table[prefix] = end << 16 | PFS_ENTRY_RARE | PFS_ENTRY_SUBTABLE | subtable_bits << 8;
                end += 1u << subtable_bits;
            }
            for (unsigned at = end - (1u << subtable_bits) + (sorted->codes[i] >> bits); at < end;
                 at += 1u << (length - bits))
                table[at] = sorted->entries[i];
        }
    }
}

/* The table for one more bit is two copies of the table so far, with the codes of that length added. */
static void
fill_table(uint32_t *table, unsigned bits, const Sorted *sorted, bool with_pairs)
{
    table[0] = PFS_ENTRY_RARE | 1;
    for (unsigned length = 1; length <= bits; length++) {
        memcpy(table + (1u << (length - 1)), table, sizeof *table << (length - 1));
        for (unsigned i = sorted->start[length]; i < sorted->start[length + 1]; i++)
            table[sorted->codes[i]] = sorted->entries[i];
        if (with_pairs)
            add_pairs(table, sorted, length);
    }
    add_subtables(table, bits, sorted);
}

static bool
build_tables(PfsCodes *self, PfsDeflateKind kind, unsigned literals, unsigned distances, bool with_pairs)
{
    Sorted sorted;
    self->window = pfs_deflate_window(kind);
    if (self->lengths[END_OF_BLOCK] == 0 ||
        !sort_symbols(&sorted, self->lengths, literals, constants[kind].literals))
        return false;
    fill_table(self->literals, PFS_LITERAL_BITS, &sorted, with_pairs);
    if (!sort_symbols(&sorted, self->lengths + literals, distances, constants[kind].distances))
        return false;
    fill_table(self->distances, PFS_DISTANCE_BITS, &sorted, false);
    return true;
}

static void
make_constants_of(PfsDeflateKind kind)
{
    uint32_t *literals = constants[kind].literals;
    uint32_t *distances = constants[kind].distances;
    for (unsigned symbol = 0; symbol < PFS_LITERAL_SYMBOLS; symbol++)
        literals[symbol] = symbol < END_OF_BLOCK ? symbol << 16 | PFS_ENTRY_LITERAL : PFS_ENTRY_RARE;
    literals[END_OF_BLOCK] |= PFS_ENTRY_END;
    for (unsigned i = 0, least = 0; END_OF_BLOCK + 1 + i < LAST_LENGTH; i++) {
        unsigned extra = i < 4 ? 0 : i / 4 - 1;
        literals[END_OF_BLOCK + 1 + i] = least << 24 | PFS_ENTRY_MATCH | extra;
        least += 1u << extra;
    }
    literals[LAST_LENGTH] = PFS_ENTRY_MATCH | (kind == PFS_DEFLATE ? 255u << 24 : PFS_ENTRY_RARE | 16u);
    for (unsigned i = 0, least = 1; i < PFS_DISTANCE_SYMBOLS; i++) {
        unsigned extra = i < 2 ? 0 : i / 2 - 1;
        distances[i] = i < DEFLATE_DISTANCES || kind == PFS_DEFLATE64 ? least << 16 | extra : PFS_ENTRY_RARE;
        least += 1u << extra;
    }

    PfsCodes *fixed = &constants[kind].fixed;
    for (unsigned i = 0; i < sizeof fixed->lengths; i++)
        fixed->lengths[i] = i < 144 ? 8 : i < 256 ? 9 : i < 280 ? 7 : i < PFS_LITERAL_SYMBOLS ? 8 : 5;
    build_tables(fixed, kind, PFS_LITERAL_SYMBOLS, PFS_DISTANCE_SYMBOLS, false);
}

static void
make_constants(void)
{
    for (unsigned byte = 1; byte < 256; byte++)
        reversed_bytes[byte] = reversed_bytes[byte >> 1] >> 1 | (byte & 1) << 7;
    static const uint8_t repeat_bits[] = {2, 3, 7};
    for (unsigned symbol = 0; symbol < PRECODE_SYMBOLS; symbol++)
        precode_meanings[symbol] =
            symbol << 16 | (symbol < REPEAT_PREVIOUS ? 0 : repeat_bits[symbol - REPEAT_PREVIOUS]);
    make_constants_of(PFS_DEFLATE);
    make_constants_of(PFS_DEFLATE64);
}

static unsigned
take(PfsBits *input, unsigned count)
{
    unsigned value = pfs_low_bits(pfs_bits_peek(input), count);
    input->bit += count;
    return value;
}

static bool
read_precode(uint32_t *table, PfsBits *input, unsigned count)
{
    static const uint8_t order[] = {16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15};
    uint8_t lengths[PRECODE_SYMBOLS] = {};
    uint64_t word = pfs_bits_peek(input);
    for (unsigned i = 0; i < count; i++)
        lengths[order[i]] = word >> 3 * i & 7;
    input->bit += 3 * count;
    Sorted sorted;
    if (!sort_symbols(&sorted, lengths, PRECODE_SYMBOLS, precode_meanings) ||
        sorted.start[PFS_LONGEST_CODE + 1] < 2)
        return false;
    fill_table(table, PRECODE_BITS, &sorted, false);
    return true;
}

static bool
read_lengths(uint8_t *lengths, unsigned count, PfsBits *input, const uint32_t *precode)
{
    for (unsigned done = 0; done < count;) {
        uint64_t word = pfs_bits_peek(input);
        uint32_t entry = precode[pfs_low_bits(word, PRECODE_BITS)];
        unsigned symbol = entry >> 16;
        input->bit += pfs_entry_bits(entry);
        if (symbol < REPEAT_PREVIOUS) {
            lengths[done++] = symbol;
            continue;
        }
        unsigned times = (symbol == PRECODE_SYMBOLS - 1 ? 11 : 3) + pfs_entry_extra(entry, word);
        if (times > count - done || (symbol == REPEAT_PREVIOUS && done == 0))
            return false;
        memset(lengths + done, symbol == REPEAT_PREVIOUS ? lengths[done - 1] : 0, times);
        done += times;
    }
    return true;
}

static bool
read_codes(PfsCodes *self, PfsBits *input, PfsDeflateKind kind)
{
    unsigned literals = END_OF_BLOCK + 1 + take(input, 5);
    unsigned distances = 1 + take(input, 5);
    unsigned precode_count = 4 + take(input, 4);
    uint32_t precode[1 << PRECODE_BITS];
    return literals <= LAST_LENGTH + 1 && (distances <= DEFLATE_DISTANCES || kind == PFS_DEFLATE64) &&
           read_precode(precode, input, precode_count) &&
           read_lengths(self->lengths, literals + distances, input, precode) &&
           build_tables(self, kind, literals, distances, input->bit / 8 + WORTH_PAIRS < input->size);
}

bool
pfs_block_header_read(PfsBlockHeader *self, PfsBits *input, PfsDeflateKind kind, PfsCodes *room)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_constants);
    *self = (PfsBlockHeader){.is_final = take(input, 1)};
    bool valid = true;
    switch (take(input, 2)) {
    case BLOCK_STORED:
        input->bit = (input->bit + 7) / 8 * 8;
        self->stored_size = take(input, 16);
        valid = (self->stored_size ^ take(input, 16)) == 0xffff;
        break;
    case BLOCK_FIXED:
        self->codes = &constants[kind].fixed;
        break;
    case BLOCK_DYNAMIC:
        self->codes = room;
        valid = read_codes(room, input, kind);
        break;
    default:
        return false;
    }
    return valid && !pfs_bits_overran(input);
}
