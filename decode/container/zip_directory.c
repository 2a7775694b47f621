#include "decode/container/zip_directory.h"

#include <inttypes.h>

#include "decode/container/zip_entry.h"

#define END64_MAGIC "PK\6\6"
#define LOCATOR_MAGIC "PK\6\7"

enum {
    END_SIZE = 22,
    END64_SIZE = 56,
    LOCATOR_SIZE = 20,
    COMMENT_MAX = 65535,
};

bool
pfs_zip_invalid(const char *what, uint64_t offset, GError **error)
{
    return pfs_judge(error, PFS_DAMAGE_FORMAT, "invalid zip %s at byte %" PRIu64, what, offset);
}

/* `last` is the number of the piece that holds the end record, from 0. */
static bool
check_piece_count(const PfsPieces *pieces, uint64_t last, GError **error)
{
    if (pieces == nullptr)
        return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED,
                         "this is the last piece of a split zip, and its piece .z01 was not found");
    if (last >= pieces->count)
        return pfs_piece_missing(pieces->next_name, error);
    return last == pieces->count - 1 ||
           pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED, "the zip has %" PRIu64 " pieces, but there are %u",
                     last + 1, pieces->count);
}

bool
pfs_zip_locate(const PfsZipDirectory *self, uint64_t piece, uint64_t *offset, GError **error)
{
    const PfsPieces *pieces = self->pieces;
    if (pieces == nullptr)
        return true;
    if (piece >= pieces->count || *offset > pieces->starts[piece + 1] - pieces->starts[piece])
        return pfs_judge(error, PFS_DAMAGE_TRUNCATED,
                         "piece %" PRIu64 " of the zip ends before byte %" PRIu64, piece + 1, *offset);
    *offset += pieces->starts[piece];
    return true;
}

/* Reads the end record at `record`, and the zip64 records that `before` bytes may hold in front of it. */
static bool
read_end(PfsZipDirectory *self, const uint8_t *record, size_t before, uint64_t offset, GError **error)
{
    uint64_t disk = pfs_little_endian(record + 4, 2);
    uint64_t start_disk = pfs_little_endian(record + 6, 2);
    uint64_t size = pfs_little_endian(record + 12, 4);
    uint64_t start = pfs_little_endian(record + 16, 4);
    self->count = pfs_little_endian(record + 10, 2);
    self->end = offset;
    if (before >= LOCATOR_SIZE + END64_SIZE &&
        memcmp(record - LOCATOR_SIZE, LOCATOR_MAGIC, PFS_ZIP_MAGIC_SIZE) == 0) {
        const uint8_t *record64 = record - LOCATOR_SIZE - END64_SIZE;
        if (memcmp(record64, END64_MAGIC, PFS_ZIP_MAGIC_SIZE) != 0)
            return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED, "the zip64 end record has an unknown form");
        disk = pfs_little_endian(record64 + 16, 4);
        start_disk = pfs_little_endian(record64 + 20, 4);
        self->count = pfs_little_endian(record64 + 32, 8);
        size = pfs_little_endian(record64 + 40, 8);
        start = pfs_little_endian(record64 + 48, 8);
        self->end -= LOCATOR_SIZE + END64_SIZE;
    }
    /* A zip that is whole may lie beside the pieces that it was made from. They then count as its prefix. */
    if (disk == 0)
        self->pieces = nullptr;
    else if (!check_piece_count(self->pieces, disk, error) ||
             !pfs_zip_locate(self, start_disk, &start, error))
        return false;
    if (size > self->end || start > self->end - size || (disk != 0 && start != self->end - size))
        return pfs_zip_invalid("end record", offset, error);
    self->start = self->end - size;
    self->prefix = self->start - start;
    return true;
}

/* A comment may hold the magic too, so a record that ends with the file beats a later one that does not. */
static const uint8_t *
find_end(const uint8_t *tail, size_t size)
{
    const uint8_t *last = nullptr;
    for (size_t left = END_SIZE; left <= size; left++) {
        const uint8_t *record = tail + size - left;
        if (memcmp(record, PFS_ZIP_END_MAGIC, PFS_ZIP_MAGIC_SIZE) != 0)
            continue;
        if (pfs_little_endian(record + 20, 2) == left - END_SIZE)
            return record;
        if (last == nullptr)
            last = record;
    }
    return last;
}

static bool
find_directory(PfsZipDirectory *self, PfsInput *input, GError **error)
{
    size_t size = MIN(END64_SIZE + LOCATOR_SIZE + END_SIZE + COMMENT_MAX, input->source->size);
    uint64_t start = input->source->size - size;
    g_autofree uint8_t *tail = g_malloc(size);
    if (!pfs_source_read(input->source, tail, size, start, error))
        return false;
    const uint8_t *record = find_end(tail, size);
    if (record != nullptr)
        return read_end(self, record, record - tail, start + (record - tail), error);
    return pfs_input_expect(input, "PK", 2, "zip header", error) &&
           pfs_judge(error, PFS_DAMAGE_TRUNCATED,
                     "zip data ends at byte %" PRIu64 ", before its directory does", input->source->size);
}

bool
pfs_zip_has_magic(PfsSource *zip, uint64_t offset, const char *magic, bool *found, GError **error)
{
    uint8_t head[PFS_ZIP_MAGIC_SIZE] = {};
    if (offset <= zip->size - sizeof head && !pfs_source_read(zip, head, sizeof head, offset, error))
        return false;
    *found = memcmp(head, magic, sizeof head) == 0;
    return true;
}

/* Whether the directory's first entry finds a header, if the prefix is added to its offset. */
static bool
prefix_fits(const PfsZipDirectory *self, PfsInput *input, bool *fits, GError **error)
{
    PfsZipEntry first = {};
    pfs_input_seek(input, self->start);
    bool read =
        pfs_zip_entry_read(&first, input, self->end, error) &&
        pfs_zip_has_magic(input->source, self->prefix + first.offset, PFS_ZIP_LOCAL_MAGIC, fits, error);
    pfs_zip_entry_clear(&first);
    return read;
}

/* The end record leaves bytes unaccounted for, and yet the file begins with a member. */
static bool
explain_prefix(PfsZipDirectory *self, PfsInput *input, GError **error)
{
    uint64_t stated = self->start - self->prefix;
    bool starts_as_stated, joined, nested = true;
    if (!pfs_zip_has_magic(input->source, self->prefix - END_SIZE, PFS_ZIP_END_MAGIC, &joined, error) ||
        !pfs_zip_has_magic(input->source, stated, PFS_ZIP_ENTRY_MAGIC, &starts_as_stated, error))
        return false;
    if (joined)
        return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED,
                         "another zip is joined to this one at byte %" PRIu64, self->prefix);
    self->wrapped = self->prefix % PFS_ZIP_WRAP == 0;
    /* Some writers miscount the directory's size, and others its offset. */
    if (!self->wrapped && starts_as_stated)
        self->start = stated;
    if (self->wrapped || starts_as_stated)
        nested = false;
    else if (self->start < self->end && !prefix_fits(self, input, &nested, error))
        return false;
    /* The zip was cut, and the directory belongs to a zip that is stored inside it. */
    if (nested)
        return pfs_judge(error, PFS_DAMAGE_TRUNCATED,
                         "no zip directory lists the members before byte %" PRIu64, self->prefix);
    self->prefix = 0;
    return true;
}

bool
pfs_zip_directory_find(PfsZipDirectory *self, PfsInput *input, const PfsPieces *pieces, GError **error)
{
    bool has_members = false;
    *self = (PfsZipDirectory){.pieces = pieces};
    return find_directory(self, input, error) &&
           (self->prefix == 0 ||
            pfs_zip_has_magic(input->source, 0, PFS_ZIP_LOCAL_MAGIC, &has_members, error)) &&
           (!has_members || explain_prefix(self, input, error));
}
