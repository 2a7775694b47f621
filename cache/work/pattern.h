/* Tells from the places at which a reader has read what it will want next. It takes no lock and does no I/O.
 */
#pragma once
#include <stdint.h>

/* Empty unless start < end. */
typedef struct {
    uint64_t start, end;
} PfsRange;

/* One reader. Zeroed, it has read nothing. */
typedef struct {
    uint64_t position; /* going forward, where its furthest read ended; else where its last began */
    uint64_t run;      /* going forward, the bytes read so far; going backward, the steps taken */
    uint64_t advised;  /* the advice so far has reached this place */
    uint64_t passed;   /* and has said that what precedes this place is done with */
} PfsPattern;

/* A forward reader is evident after this many bytes. */
constexpr uint64_t PFS_FORWARD_EVIDENCE = 192 << 10;
/* The kernel reorders reads, and a walk over an archive skips about. */
constexpr uint64_t PFS_FORWARD_SLACK = 1 << 20;

PfsPattern pfs_pattern_starting_at(uint64_t offset);

/* Whether a read at the offset could be this forward reader's next. */
bool pfs_pattern_is_continued(const PfsPattern *self, uint64_t offset);

/* Notes a forward read, and returns what has newly come within `window` of an evident reader. The window
 * opens gradually. A caller that prepares more than that may raise `advised`. */
PfsRange pfs_pattern_note_forward(PfsPattern *self, PfsRange read, uint64_t window, uint64_t size);

/* What has newly fallen more than `lag` behind a forward reader. */
PfsRange pfs_pattern_take_passed(PfsPattern *self, uint64_t lag);

/* The start of each range that the next function returns is a multiple of this. */
constexpr uint64_t PFS_BACKWARD_PIECE = 256 << 10;

/* Notes any read, and returns what precedes it if the reads have been going backward. */
PfsRange pfs_pattern_note_backward(PfsPattern *self, PfsRange read);

constexpr uint64_t PFS_STRIDE = 2 << 20;

/* For a forward reader that is given the bytes ahead of it, and so stops asking for them. The caller leaves
 * out the first page of each stride, whose read then *marks* the reader's progress. Notes any read, and
 * returns the whole strides that have newly come near. */
PfsRange pfs_pattern_note_strides(PfsPattern *self, PfsRange read);
