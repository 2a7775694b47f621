#include "decode/deflate/pace.h"

#include <glib.h>

constexpr uint64_t PIECE_OUTPUT = 2560 << 10;

/* A piece starts at least this many of its lengths ahead of the owner, so that it is done in time. A fast
 * owner is thus left stretches to decode itself, and a slow one is not. */
constexpr int LEAD = 2;

/* Data that packs worse is in stored blocks. Data that packs better has blocks too long for a piece. */
constexpr double LEAST_RATIO = 1.05;
constexpr int GREATEST_RATIO = 64;
constexpr uint64_t RATIO_SAMPLE = 1 << 20;

constexpr int LONGEST_PAUSE = 64;

void
pfs_pace_advance(PfsPace *self, uint64_t bit, uint64_t output)
{
    self->owner_bit = bit;
    if (output - self->sample_output < RATIO_SAMPLE)
        return;
    double ratio = (double)(output - self->sample_output) * 8 / (double)(bit - self->sample_bit + 1);
    bool suits = ratio >= LEAST_RATIO && ratio <= GREATEST_RATIO;
    self->piece_bits = suits ? (uint64_t)(8 * (double)PIECE_OUTPUT / ratio) : 0;
    self->sample_bit = bit;
    self->sample_output = output;
}

void
pfs_pace_note_outcome(PfsPace *self, bool useful)
{
    self->resume_bit = useful ? 0 : self->owner_bit + self->pause * self->piece_bits;
    self->pause = useful ? 0 : CLAMP(4 * self->pause, 1, LONGEST_PAUSE);
}

uint64_t
pfs_pace_next_start(const PfsPace *self, uint64_t last_end)
{
    if (self->piece_bits == 0 || self->owner_bit < self->resume_bit)
        return 0;
    uint64_t earliest = self->owner_bit + LEAD * self->piece_bits;
    /* Leaving the owner a short stretch would not pay for a search. */
    uint64_t start = last_end + self->piece_bits / 4 >= earliest ? last_end : earliest;
    return start + self->piece_bits / 2 < self->input_bits ? start : 0;
}
