#include "cache/work/pattern.h"

#include <glib.h>

/* After this many steps backward the window opens. It then doubles with each step. */
constexpr int BACKWARD_EVIDENCE = 3;
constexpr int MAX_DOUBLINGS = 4;
constexpr int STRIDES_AHEAD = 4;

PfsPattern
pfs_pattern_starting_at(uint64_t offset)
{
    return (PfsPattern){.position = offset, .passed = offset};
}

bool
pfs_pattern_is_continued(const PfsPattern *self, uint64_t offset)
{
    return offset + PFS_FORWARD_SLACK >= self->position &&
           offset <= MAX(self->position + PFS_FORWARD_SLACK, self->advised);
}

PfsRange
pfs_pattern_note_forward(PfsPattern *self, PfsRange read, uint64_t window, uint64_t size)
{
    if (read.end > self->position) {
        self->run += read.end - read.start;
        self->position = read.end;
    }
    if (self->run < PFS_FORWARD_EVIDENCE)
        return (PfsRange){};
    PfsRange wanted = {MAX(self->advised, self->position),
                       MIN(self->position + MIN(2 * self->run, window), size)};
    if (wanted.start < wanted.end)
        self->advised = wanted.end;
    return wanted;
}

PfsRange
pfs_pattern_take_passed(PfsPattern *self, uint64_t lag)
{
    if (self->run < PFS_FORWARD_EVIDENCE || self->position <= self->passed + lag + lag / 2)
        return (PfsRange){};
    PfsRange passed = {self->passed, self->position - lag};
    self->passed = passed.end;
    return passed;
}

PfsRange
pfs_pattern_note_backward(PfsPattern *self, PfsRange read)
{
    bool is_step = read.start < self->position && read.end >= self->advised;
    uint64_t end = is_step ? MIN(read.start, self->advised) : read.start;
    *self = (PfsPattern){.position = read.start, .run = is_step ? self->run + 1 : 0, .advised = end};
    if (self->run >= BACKWARD_EVIDENCE) {
        uint64_t window = PFS_BACKWARD_PIECE << MIN(self->run - BACKWARD_EVIDENCE, MAX_DOUBLINGS);
        uint64_t start = read.start - MIN(read.start, window);
        self->advised = MIN(end, start - start % PFS_BACKWARD_PIECE);
    }
    return (PfsRange){self->advised, end};
}

PfsRange
pfs_pattern_note_strides(PfsPattern *self, PfsRange read)
{
    if (!pfs_pattern_is_continued(self, read.start))
        *self = pfs_pattern_starting_at(read.start);
    /* Gaps count against the reader, so that one who samples a file does not get all of it. */
    bool is_marker = read.start % PFS_STRIDE == 0 && read.start <= self->advised;
    uint64_t gap = is_marker ? 0 : read.start - MIN(read.start, MAX(self->position, self->advised));
    self->run += read.end - read.start;
    self->run -= MIN(self->run, gap);
    bool has_moved_on = read.end > self->position && (is_marker || read.start >= self->advised);
    self->position = MAX(self->position, read.end);
    if (self->run < PFS_STRIDE || !has_moved_on)
        return (PfsRange){};
    uint64_t next = (self->position / PFS_STRIDE + 1) * PFS_STRIDE;
    PfsRange wanted = {MAX(self->advised, next), next + STRIDES_AHEAD * PFS_STRIDE};
    self->advised = wanted.end;
    return wanted;
}
