#include "decode/sevenzip/cursor.h"

Pfs7zCursor
pfs_7z_take(Pfs7zCursor *self, uint64_t size)
{
    if (size > self->left) {
        self->overrun = true;
        size = self->left = 0;
    }
    Pfs7zCursor part = {self->next, size, self->overrun};
    if (size > 0)
        self->next += size;
    self->left -= size;
    return part;
}

uint64_t
pfs_7z_fixed(Pfs7zCursor *self, size_t width)
{
    Pfs7zCursor part = pfs_7z_take(self, width);
    return pfs_little_endian(part.next, part.left);
}

uint64_t
pfs_7z_number(Pfs7zCursor *self)
{
    uint64_t first = pfs_7z_fixed(self, 1);
    unsigned more = 0;
    while (more < 8 && (first & 0x80 >> more) != 0)
        more++;
    uint64_t high = more < 8 ? (first & 0x7f >> more) << 8 * more : 0;
    return high | pfs_7z_fixed(self, more);
}

bool
pfs_7z_accept(Pfs7zCursor *self, uint8_t tag)
{
    bool found = self->left > 0 && self->next[0] == tag;
    pfs_7z_take(self, found);
    return found;
}

Pfs7zCursor
pfs_7z_take_numbers(Pfs7zCursor *self, uint64_t count)
{
    Pfs7zCursor numbers = *self;
    for (; count > 0 && !self->overrun; count--)
        pfs_7z_number(self);
    numbers.left -= self->left;
    return numbers;
}

bool
pfs_7z_next_flag(Pfs7zFlags *self)
{
    uint64_t at = self->position++;
    return at / 8 < self->bytes.left ? (self->bytes.next[at / 8] & 0x80 >> at % 8) != 0 : self->otherwise;
}

Pfs7zFlags
pfs_7z_take_defined(Pfs7zCursor *self, uint64_t count)
{
    if (pfs_7z_fixed(self, 1) != 0)
        return (Pfs7zFlags){.otherwise = true};
    return (Pfs7zFlags){.bytes = pfs_7z_take(self, (count + 7) / 8)};
}

Pfs7zColumn
pfs_7z_take_crcs(Pfs7zCursor *self, uint64_t count)
{
    Pfs7zFlags defined = pfs_7z_take_defined(self, count);
    uint64_t values = defined.otherwise ? count : 0;
    for (Pfs7zFlags flags = defined; flags.position < MIN(count, flags.bytes.left * 8);)
        values += pfs_7z_next_flag(&flags);
    return (Pfs7zColumn){defined, pfs_7z_take(self, values * sizeof(uint32_t))};
}

bool
pfs_7z_next_value(Pfs7zColumn *self, size_t width, uint64_t *value)
{
    bool defined = pfs_7z_next_flag(&self->defined);
    *value = defined ? pfs_7z_fixed(&self->values, width) : 0;
    return defined;
}
