#include "decode/container/tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <inttypes.h>
#include <string.h>

#include "decode/base/format.h"
#include "decode/container/entry.h"

#define RECORD ((size_t)512)
#define CHECKSUM_AT 148
#define CHECKSUM_SIZE 8

typedef struct archive Archive;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_read_free)

typedef struct {
    PfsFeed *feed;
    PfsMemberSink *members;
    uint64_t start;    /* of the tar being read */
    uint64_t position; /* of the next byte that libarchive gets */
    bool ran_out;      /* libarchive asked for bytes past the end */
    bool closed;       /* the last tar had an end marker */
    GArray *extents;
} Tar;

/* Old tars have no magic number, so the checksum decides. Some writers summed signed bytes. */
static bool
is_header(const uint8_t *record, size_t size)
{
    if (size < RECORD)
        return false;
    int64_t as_unsigned = 0;
    int64_t as_signed = 0;
    for (size_t i = 0; i < RECORD; i++) {
        uint8_t byte = i >= CHECKSUM_AT && i < CHECKSUM_AT + CHECKSUM_SIZE ? ' ' : record[i];
        as_unsigned += byte;
        as_signed += (int8_t)byte;
    }
    char field[CHECKSUM_SIZE + 1] = {0};
    char *end;
    memcpy(field, record + CHECKSUM_AT, CHECKSUM_SIZE);
    int64_t stored = g_ascii_strtoll(field, &end, 8);
    return end != field && (stored == as_unsigned || stored == as_signed);
}

static la_ssize_t
give_block(G_GNUC_UNUSED Archive *archive, void *data, const void **block)
{
    Tar *self = data;
    size_t size = pfs_feed_peek(self->feed, self->position, (const uint8_t **)block);
    self->position += size;
    self->ran_out |= size == 0;
    return (la_ssize_t)size;
}

/* Never skips past the end, which would hide a truncation. */
static la_int64_t
skip_bytes(G_GNUC_UNUSED Archive *archive, void *data, la_int64_t wanted)
{
    Tar *self = data;
    const uint8_t *block;
    if (wanted <= 0)
        return 0;
    pfs_feed_peek(self->feed, self->position + wanted - 1, &block);
    uint64_t reach = MAX(pfs_feed_reach(self->feed), self->position);
    uint64_t skipped = MIN((uint64_t)wanted, reach - self->position);
    self->position += skipped;
    return (la_int64_t)skipped;
}

static uint64_t
consumed(const Tar *self, Archive *archive)
{
    return self->start + archive_filter_bytes(archive, 0);
}

static bool
report_failure(const Tar *self, Archive *archive, uint64_t header, GError **error)
{
    if (archive_errno(archive) == ENOMEM)
        return pfs_fault(error, ENOMEM, "reading a tar header");
    if (self->ran_out)
        return pfs_judge(error, PFS_DAMAGE_TRUNCATED, "tar data ends at byte %" PRIu64 ", inside a member",
                         pfs_feed_reach(self->feed));
    return pfs_judge(error, PFS_DAMAGE_FORMAT, "invalid tar header at byte %" PRIu64, header);
}

/* Sets the member's extents, and *stored to the number of bytes that it has in the tar. */
static bool
read_extents(Tar *self, struct archive_entry *entry, PfsMember *member, uint64_t *stored)
{
    *stored = member->size;
    if (member->type != PFS_MEMBER_FILE || archive_entry_sparse_reset(entry) == 0)
        return true;
    g_array_set_size(self->extents, 0);
    *stored = 0;
    uint64_t end = 0;
    for (la_int64_t offset, length; archive_entry_sparse_next(entry, &offset, &length) == ARCHIVE_OK;) {
        PfsExtent extent = {offset, length};
        if (extent.offset < end || extent.offset > member->size ||
            extent.length > member->size - extent.offset)
            return false;
        end = extent.offset + extent.length;
        *stored += extent.length;
        g_array_append_val(self->extents, extent);
    }
    member->extents = &g_array_index(self->extents, PfsExtent, 0);
    member->extent_count = self->extents->len;
    return true;
}

static bool
read_member(Tar *self, Archive *archive, struct archive_entry *entry, uint64_t header, GError **error)
{
    PfsMember member;
    uint64_t stored;
    pfs_member_from_entry(&member, entry);
    member.offset = consumed(self, archive);
    bool mapped = read_extents(self, entry, &member, &stored);

    if (archive_read_data_skip(archive) != ARCHIVE_OK) {
        g_autoptr(GError) cut = NULL;
        report_failure(self, archive, header, &cut);
        if (pfs_is_verdict(cut) && member.type == PFS_MEMBER_FILE && member.extents == NULL) {
            member.damage = cut;
            member.size = MIN(member.size, pfs_feed_reach(self->feed) - member.offset);
            if (!self->members->add(self->members, &member, error))
                return false;
        }
        return pfs_pass_on(error, &cut);
    }
    if (!mapped || stored > consumed(self, archive) - member.offset)
        return pfs_judge(error, PFS_DAMAGE_FORMAT, "the tar member at byte %" PRIu64 " has a wrong size",
                         header);
    return self->members->add(self->members, &member, error);
}

/* Reads the tar at self->start, and moves that to the first record after its last member. */
static bool
read_one_tar(Tar *self, GError **error)
{
    g_autoptr(Archive) archive = archive_read_new();
    if (archive == NULL || archive_read_support_format_tar(archive) != ARCHIVE_OK)
        return pfs_fault(error, ENOMEM, "reading a tar");
    self->position = self->start;
    if (archive_read_open2(archive, self, NULL, give_block, skip_bytes, NULL) != ARCHIVE_OK)
        return report_failure(self, archive, self->start, error);

    for (;;) {
        /* Find the end ourselves, so that libarchive never reads past it. */
        uint64_t header = consumed(self, archive);
        const uint8_t *record;
        size_t size = pfs_feed_peek(self->feed, header, &record);
        if (pfs_all_zeros(record, MIN(size, RECORD))) {
            self->start = header;
            return true;
        }
        struct archive_entry *entry;
        pfs_forget_errno();
        int status = archive_read_next_header(archive, &entry);
        if (status == ARCHIVE_EOF && !self->ran_out) { /* after a header that describes no member */
            self->start = MAX(consumed(self, archive), header + RECORD);
            self->closed = true;
            return true;
        }
        /* ARCHIVE_RETRY is damage too: going on would invent members. */
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return report_failure(self, archive, header, error);
        if (!read_member(self, archive, entry, header, error))
            return false;
    }
}

static bool
read_all_tars(Tar *self, GError **error)
{
    for (unsigned zero_records = 0;;) {
        const uint8_t *record;
        size_t size = MIN(pfs_feed_peek(self->feed, self->start, &record), RECORD);
        if (size == 0)
            return true;
        if (pfs_all_zeros(record, size)) {
            self->closed |= ++zero_records == 2;
            self->start += size;
        } else if (is_header(record, size)) {
            zero_records = 0;
            self->closed = false;
            if (!read_one_tar(self, error))
                return false;
        } else if (zero_records == 1 && pfs_all_zeros(record, size - 1) && record[size - 1] == '\n' &&
                   pfs_feed_peek(self->feed, self->start + size, &record) == 0) {
            return true; /* an end marker whose last byte became a newline */
        } else if (self->start == 0 && size < RECORD && memchr(record, 0, size) != NULL) {
            return pfs_judge(error, PFS_DAMAGE_TRUNCATED, "tar data ends at byte %zu, inside a header", size);
        } else {
            /* Junk may follow an end marker. After one zero record, it is a member that lost its header. */
            return (self->closed && self->position > 0) ||
                   pfs_judge(error, PFS_DAMAGE_FORMAT, "no tar header at byte %" PRIu64, self->start);
        }
    }
}

bool
pfs_tar_list(PfsFeed *feed, PfsMemberSink *members, GError **error)
{
    g_autoptr(GArray) extents = g_array_new(false, false, sizeof(PfsExtent));
    Tar self = {.feed = feed, .members = members, .extents = extents};
    g_autoptr(GError) in_tar = NULL;
    g_autoptr(GError) in_stream = NULL;
    if (!read_all_tars(&self, &in_tar) && (!pfs_is_verdict(in_tar) || in_tar->code == PFS_UNREADABLE_LIMIT))
        return pfs_pass_on(error, &in_tar);
    if (pfs_feed_finish(feed, &in_stream))
        return in_tar == NULL || pfs_pass_on(error, &in_tar);
    /* After the end marker, no member can have lost a byte to what follows the stream. */
    if (self.closed && g_error_matches(in_stream, PFS_VERDICT, PFS_DAMAGE_TRAILING_DATA))
        in_stream->code = PFS_ODD_TRAILER;
    bool whole = pfs_is_verdict(in_stream) && pfs_verdict_is_usable(in_stream->code);
    return pfs_pass_on(error, whole && in_tar != NULL ? &in_tar : &in_stream);
}

const PfsFormat pfs_format_tar = {
    .name = "tar",
    .archive_suffixes = PFS_SUFFIXES("tar"),
    .recognises = is_header,
};
