#include "decode/container/tar/sparse.h"

#include <inttypes.h>

#define WHAT "map of a sparse tar member"
constexpr unsigned EXTENTS_MAX = 1u << 22;

enum {
    NUMBER_SIZE = 12,
    ENTRY_SIZE = 2 * NUMBER_SIZE,
    ENTRIES_IN_HEADER = 4,
    ENTRIES_IN_RECORD = 21,
    GNU_ENTRIES_AT = 386,
    GNU_CONTINUES_AT = 482,
    GNU_SIZE_AT = 483,
    STAR_PREFIX_AT = 345,
    STAR_CONTINUES_AT = 355,
    STAR_ENTRIES_AT = 356,
    STAR_SIZE_AT = 452,
};

void
pfs_tar_map_reset(PfsTarMap *self)
{
    if (self->entries > 0)
        *self = (PfsTarMap){.extents = g_array_set_size(self->extents, 0)};
}

bool
pfs_tar_map_add(PfsTarMap *self, const PfsTarInput *input, uint64_t offset, uint64_t length, GError **error)
{
    if (offset < self->end)
        return pfs_tar_invalid(input, WHAT, error);
    if (self->entries == EXTENTS_MAX)
        return pfs_judge(error, PFS_UNREADABLE_LIMIT,
                         "the sparse tar member at byte %" PRIu64 " has more than %u parts", input->header,
                         EXTENTS_MAX);
    PfsExtent extent = {offset, length};
    if (length > 0)
        g_array_append_val(self->extents, extent);
    self->entries++;
    self->end = offset + length;
    self->stored += length;
    return true;
}

static bool
read_number(const PfsTarInput *input, const uint8_t *field, uint64_t *value, GError **error)
{
    int64_t number;
    bool valid = pfs_tar_number(field, NUMBER_SIZE, &number) && number >= 0;
    *value = number;
    return valid || pfs_tar_invalid(input, WHAT, error);
}

static bool
add_entries(PfsTarMap *self, const PfsTarInput *input, const uint8_t *entry, size_t count, GError **error)
{
    for (; count > 0 && entry[NUMBER_SIZE] != '\0'; count--, entry += ENTRY_SIZE) {
        uint64_t offset, length;
        if (!read_number(input, entry, &offset, error) ||
            !read_number(input, entry + NUMBER_SIZE, &length, error) ||
            !pfs_tar_map_add(self, input, offset, length, error))
            return false;
    }
    return true;
}

bool
pfs_tar_map_read_records(PfsTarMap *self, PfsTarInput *input, const uint8_t *header, bool star,
                         uint64_t *size, GError **error)
{
    /* Later versions of star keep the whole map in the records that follow. */
    bool in_header = !star || (header[STAR_PREFIX_AT] == '\0' && header[STAR_ENTRIES_AT + 10] != '\0');
    bool continues = !in_header || header[star ? STAR_CONTINUES_AT : GNU_CONTINUES_AT] != 0;
    if (!read_number(input, header + (star ? STAR_SIZE_AT : GNU_SIZE_AT), size, error) ||
        !add_entries(self, input, header + (star ? STAR_ENTRIES_AT : GNU_ENTRIES_AT),
                     in_header ? ENTRIES_IN_HEADER : 0, error))
        return false;
    while (continues) {
        const uint8_t *record = pfs_tar_record(input);
        if (record == nullptr)
            return pfs_tar_invalid(input, WHAT, error);
        if (!add_entries(self, input, record, ENTRIES_IN_RECORD, error))
            return false;
        continues = record[ENTRIES_IN_RECORD * ENTRY_SIZE] != 0;
    }
    return true;
}

bool
pfs_tar_map_read_list(PfsTarMap *self, PfsTarInput *input, uint64_t end, GError **error)
{
    while (input->offset < end) {
        uint64_t offset, length;
        int after = pfs_tar_decimal(input, end, &offset) == ',' ? pfs_tar_decimal(input, end, &length) : -1;
        if (after != (input->offset < end ? ',' : '\n'))
            return pfs_tar_invalid(input, WHAT, error);
        if (!pfs_tar_map_add(self, input, offset, length, error))
            return false;
    }
    return true;
}

/* Lines that begin with a hash are comments. */
static bool
read_line(PfsTarInput *input, uint64_t end, uint64_t *value)
{
    while (input->offset < end && pfs_tar_fill(input) > 0 && *input->next == '#') {
        for (int byte = 0; byte >= 0 && byte != '\n';)
            byte = pfs_tar_byte(input, end);
    }
    return pfs_tar_decimal(input, end, value) == '\n';
}

bool
pfs_tar_map_read_lines(PfsTarMap *self, PfsTarInput *input, uint64_t end, GError **error)
{
    uint64_t count;
    if (!read_line(input, end, &count))
        return pfs_tar_invalid(input, WHAT, error);
    for (uint64_t offset, length; count > 0; count--) {
        if (!read_line(input, end, &offset) || !read_line(input, end, &length))
            return pfs_tar_invalid(input, WHAT, error);
        if (!pfs_tar_map_add(self, input, offset, length, error))
            return false;
    }
    return pfs_tar_pass(input, input->offset) || pfs_tar_invalid(input, WHAT, error);
}
