/* Decides whether helper threads should decode pieces of a deflate stream ahead of the scan (ahead.h), and
 * where. It goes by how well the data is compressed and by whether the last pieces were used. It only does
 * arithmetic. */
#pragma once
#include <stdint.h>

/* Start with zeros but for the first field. Places in the input are in bits. */
typedef struct {
    uint64_t input_bits;
    uint64_t owner_bit;
    uint64_t piece_bits; /* how much input a piece should take, or 0 if none is wanted */
    uint64_t sample_bit; /* where the stretch starts that will decide that next */
    uint64_t sample_output;
    unsigned pause;      /* after the next failure, in lengths of a piece */
    uint64_t resume_bit; /* no piece is wanted until the owner is there */
} PfsPace;

void pfs_pace_advance(PfsPace *self, uint64_t bit, uint64_t output);

/* Says whether a piece was of use. Each failure in a row makes for a longer pause. */
void pfs_pace_note_outcome(PfsPace *self, bool useful);

/* Where the next piece should start if the last one ends at `last_end`, or 0 if none is wanted. */
uint64_t pfs_pace_next_start(const PfsPace *self, uint64_t last_end);
