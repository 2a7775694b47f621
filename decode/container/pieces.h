/* Tells a scan where each *piece* starts when its input was joined from several files, such as x.gz.001 and
 * x.gz.002. A format that has suffixes gets this as PfsDecoderSetup.parameters. */
#pragma once
#include <limits.h>

#include "decode/base/decoder.h"

typedef enum {
    PFS_PIECES_CUT, /* one file was cut up, so joining the pieces gives it back */
    PFS_PIECES_ZIP, /* offsets count from the start of each piece */
    PFS_PIECES_RAR, /* each piece has headers of its own */
} PfsPiecesKind;

typedef struct {
    PfsPiecesKind kind;
    uint32_t count;
    char next_name[NAME_MAX + 1]; /* of the piece that would have the next number */
    uint64_t starts[];            /* of each piece in the input, and then the input's size */
} PfsPieces;

/* `sizes` has `count` items, and that is not 0. */
GBytes *pfs_pieces_describe(PfsPiecesKind kind, const uint64_t *sizes, uint32_t count, const char *next_name);

/* nullptr unless the input was joined from pieces of that kind. */
const PfsPieces *pfs_pieces_of(const PfsDecoderSetup *setup, PfsPiecesKind kind);

/* Whether another piece may follow the last. Programs that cut files make only the last piece shorter. */
bool pfs_pieces_may_go_on(const PfsPieces *self);

/* Reports that the set is unreadable without the piece of this name, and returns false. */
[[nodiscard]] bool pfs_piece_missing(const char *name, GError **error);
