/* Reads a tar's bytes as the scan delivers them (decode/base/feed.h), and parses the fields of its headers. A
 * *record* here is one of the 512-byte units of which a tar is made. */
#pragma once
#include "decode/base/feed.h"

constexpr size_t PFS_TAR_RECORD = 512;

/* The longest name or link target that is read. */
constexpr size_t PFS_TAR_NAME_MAX = 1 << 20;

/* It only moves forward. Start with the feed and zeros. */
typedef struct {
    PfsFeed *feed;
    uint64_t offset;
    const uint8_t *next; /* the byte at `offset` */
    size_t available;
    uint64_t header; /* where the header that is being read starts, for messages */
    bool ran_out;    /* bytes past the end were asked for */
} PfsTarInput;

/* Makes bytes available, and returns how many: 0 at the end. A record never lies across two blocks. */
static inline size_t
pfs_tar_fill(PfsTarInput *self)
{
    if (self->available == 0)
        self->available = pfs_feed_peek(self->feed, self->offset, &self->next);
    return self->available;
}

/* Moves on without looking whether the bytes are there. */
static inline void
pfs_tar_skip(PfsTarInput *self, uint64_t count)
{
    size_t buffered = MIN(count, self->available);
    self->offset += count;
    self->next += buffered;
    self->available -= buffered;
}

/* Takes the next byte. It is -1 if the input has ended, or has reached `end`. */
static inline int
pfs_tar_byte(PfsTarInput *self, uint64_t end)
{
    if (self->offset >= end)
        return -1;
    if (pfs_tar_fill(self) == 0) {
        self->ran_out = true;
        return -1;
    }
    int byte = *self->next;
    pfs_tar_skip(self, 1);
    return byte;
}

/* Takes the next record, which is valid until the input is used again. nullptr if the input ends first. */
const uint8_t *pfs_tar_record(PfsTarInput *self);

/* Moves to `end`, and on to the start of a record. False if the input ends first. */
bool pfs_tar_pass(PfsTarInput *self, uint64_t end);

/* Takes a decimal number below 2^63 and the byte after it, which it returns. Else it returns -1. */
int pfs_tar_decimal(PfsTarInput *self, uint64_t end, uint64_t *value);

/* Replaces the text with the bytes up to `end`. */
[[nodiscard]] bool pfs_tar_text(PfsTarInput *self, uint64_t end, GString *text, GError **error);

/* Reports a cut if the input ran out, and otherwise "invalid WHAT at byte N". It returns false. */
[[nodiscard]] bool pfs_tar_invalid(const PfsTarInput *self, const char *what, GError **error);

/* Whether these bytes begin with a header record whose checksum is right. */
bool pfs_tar_is_header(const uint8_t *record, size_t size);

/* Reads a header's field, in octal or in base 256. If it holds anything else, the result is false and *value
 * is what its leading digits say. */
bool pfs_tar_number(const uint8_t *field, size_t width, int64_t *value);
