/* Reads the numbers and lists of a 7z directory (directory.h) from memory. A *cursor* here is only a position
 * in those bytes, and not a decoder. A read past the end gives zeros and sets `overrun`, so a parser may
 * check once after many reads. */
#pragma once
#include "decode/base/input.h"

typedef struct {
    const uint8_t *next;
    size_t left;
    bool overrun;
} Pfs7zCursor;

/* Passes over `size` bytes, and returns a cursor for them alone. */
Pfs7zCursor pfs_7z_take(Pfs7zCursor *self, uint64_t size);

/* A little-endian number of `width` bytes. */
uint64_t pfs_7z_fixed(Pfs7zCursor *self, size_t width);

/* A number whose first byte has a leading one for each byte that follows. */
uint64_t pfs_7z_number(Pfs7zCursor *self);

/* Passes over the next byte if it is this tag. */
bool pfs_7z_accept(Pfs7zCursor *self, uint8_t tag);

/* Passes over `count` numbers, and returns a cursor for them. */
Pfs7zCursor pfs_7z_take_numbers(Pfs7zCursor *self, uint64_t count);

/* A flag for each item, highest bit first. Beyond the bytes, every flag is `otherwise`. */
typedef struct {
    Pfs7zCursor bytes;
    uint64_t position;
    bool otherwise;
} Pfs7zFlags;

bool pfs_7z_next_flag(Pfs7zFlags *self);

/* A value for each item whose flag is set. One that is all zeros has no values. */
typedef struct {
    Pfs7zFlags defined;
    Pfs7zCursor values;
} Pfs7zColumn;

/* Passes over the flags that begin a column of `count` items. */
Pfs7zFlags pfs_7z_take_defined(Pfs7zCursor *self, uint64_t count);

/* Passes over a column of `count` CRCs. */
Pfs7zColumn pfs_7z_take_crcs(Pfs7zCursor *self, uint64_t count);

/* Whether the next item has a value. If not, *value is 0. */
bool pfs_7z_next_value(Pfs7zColumn *self, size_t width, uint64_t *value);

#define pfs_7z_invalid(error, what)                                                                          \
    pfs_judge(error, PFS_DAMAGE_FORMAT, "the 7z directory has an invalid %s", what)
#define pfs_7z_unsupported(error, what)                                                                      \
    pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED, "a 7z with %s cannot be read", what)
