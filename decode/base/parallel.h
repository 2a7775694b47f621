/* Lets helper threads decode ahead of a scan, in formats whose input has *parts* that can be decoded alone.
 *
 * The input is cut into *pieces* at places that look like the start of a part. The scan's own decoder, the
 * *owner*, uses a piece only if it starts exactly where the owner has arrived and was decoded without error.
 * The owner decodes all else itself, so a wrong guess costs only time, and every verdict is the one that a
 * single thread reaches. */
#pragma once
#include "decode/base/decoder.h"

constexpr uint64_t PFS_NO_PIECE = UINT64_MAX;

typedef struct {
    size_t min_input; /* the search for a piece's end starts here */
    size_t max_input;
    size_t max_output;
    size_t max_window; /* the memory of one piece's decoder */

    /* How many bytes past its end a piece's decoder may look at. If 0, it must use up its input. */
    size_t slack;

    /* Given a piece's first bytes, returns the bit among them where the next piece may start: at byte
     * `from` or later, perhaps beyond `size`. Returns 0 to see more, or PFS_NO_PIECE to give up. */
    uint64_t (*find_next)(const uint8_t *data, size_t size, size_t from, uint64_t context);

    /* Opens a decoder for the piece at setup->from. It must verify checksums. */
    PfsDecoder *(*open)(const PfsDecoderSetup *setup, GError **error);
} PfsSplitter;

typedef struct PfsParallel PfsParallel;

/* Call at the start of each part, before any output in that call to `decode`. If a piece starts at `bit`,
 * this moves the owner's input past it, offers its points, sets owner->pending and returns true.
 *
 * The first call that is worth it sets up owner->parallel, with a copy of the splitter. */
bool pfs_parallel_take(PfsDecoder *owner, const PfsSplitter *splitter, uint64_t bit, uint64_t context);
