#include "decode/container/tar/input.h"

#include <inttypes.h>

constexpr int CHECKSUM_AT = 148;
constexpr int CHECKSUM_SIZE = 8;

const uint8_t *
pfs_tar_record(PfsTarInput *self)
{
    if (pfs_tar_fill(self) < PFS_TAR_RECORD) {
        self->ran_out = true;
        return nullptr;
    }
    const uint8_t *record = self->next;
    pfs_tar_skip(self, PFS_TAR_RECORD);
    return record;
}

bool
pfs_tar_pass(PfsTarInput *self, uint64_t end)
{
    end += -end % PFS_TAR_RECORD;
    if (end <= self->offset)
        return true;
    pfs_tar_skip(self, end - self->offset - 1);
    return pfs_tar_byte(self, end) >= 0;
}

int
pfs_tar_decimal(PfsTarInput *self, uint64_t end, uint64_t *value)
{
    int byte = pfs_tar_byte(self, end);
    if (byte < '0' || byte > '9')
        return -1;
    for (*value = 0; byte >= '0' && byte <= '9'; byte = pfs_tar_byte(self, end)) {
        if (*value > (uint64_t)(INT64_MAX - (byte - '0')) / 10)
            return -1;
        *value = *value * 10 + (byte - '0');
    }
    return byte;
}

bool
pfs_tar_text(PfsTarInput *self, uint64_t end, GString *text, GError **error)
{
    if (end - self->offset > PFS_TAR_NAME_MAX)
        return pfs_judge(error, PFS_UNREADABLE_LIMIT,
                         "the tar header at byte %" PRIu64 " has a name of more than %zu bytes", self->header,
                         PFS_TAR_NAME_MAX);
    g_string_truncate(text, 0);
    for (size_t count; self->offset < end; pfs_tar_skip(self, count)) {
        count = pfs_tar_fill(self);
        count = MIN(count, end - self->offset);
        self->ran_out |= count == 0;
        if (count == 0)
            return pfs_tar_invalid(self, "tar header", error);
        g_string_append_len(text, (const char *)self->next, (gssize)count);
    }
    return true;
}

bool
pfs_tar_invalid(const PfsTarInput *self, const char *what, GError **error)
{
    if (self->ran_out)
        return pfs_judge(error, PFS_DAMAGE_TRUNCATED, "tar data ends at byte %" PRIu64 ", inside a member",
                         pfs_feed_reach(self->feed));
    return pfs_judge(error, PFS_DAMAGE_FORMAT, "invalid %s at byte %" PRIu64, what, self->header);
}

/* Old tars have no magic number, so the checksum decides. Some writers summed signed bytes. */
bool
pfs_tar_is_header(const uint8_t *record, size_t size)
{
    if (size < PFS_TAR_RECORD)
        return false;
    int sum = 0;
    int high_bytes = 0;
    for (size_t i = 0; i < PFS_TAR_RECORD; i++) {
        sum += record[i];
        high_bytes += record[i] >> 7;
    }
    for (size_t i = CHECKSUM_AT; i < CHECKSUM_AT + CHECKSUM_SIZE; i++) {
        sum += ' ' - record[i];
        high_bytes -= record[i] >> 7;
    }
    int64_t stored;
    return pfs_tar_number(record + CHECKSUM_AT, CHECKSUM_SIZE, &stored) && stored != 0 &&
           (stored == sum || stored == sum - 256 * high_bytes);
}

/* The first bit is the mark, and the rest is a number in two's complement. */
static bool
read_base_256(const uint8_t *field, size_t width, int64_t *value)
{
    *value = (field[0] & 0x3f) - (field[0] & 0x40);
    for (size_t i = 1; i < width; i++) {
        if (*value > INT64_MAX / 256 || *value < INT64_MIN / 256)
            return false;
        *value = *value * 256 + field[i];
    }
    return true;
}

bool
pfs_tar_number(const uint8_t *field, size_t width, int64_t *value)
{
    if ((field[0] & 0x80) != 0)
        return read_base_256(field, width, value);
    size_t at = 0;
    while (at < width && (field[at] == ' ' || field[at] == '\t'))
        at++;
    bool negative = at < width && field[at] == '-';
    *value = 0;
    for (at += negative; at < width && field[at] >= '0' && field[at] <= '7'; at++)
        *value = *value * 8 + (field[at] - '0');
    if (negative)
        *value = -*value;
    return at == width || field[at] == '\0' || g_ascii_isspace(field[at]);
}
