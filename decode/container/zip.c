/* A zip's central directory (PKWARE's APPNOTE). Listing reads no member but symbolic links: each file is
 * reported as the stretch from its local header to the next one, to be decoded when it is wanted. */
#include "decode/container/zip.h"

#include <inttypes.h>
#include <stdlib.h>

#include "decode/container/zip_entry.h"

#define END_MAGIC "PK\5\6"
#define END64_MAGIC "PK\6\6"
#define LOCATOR_MAGIC "PK\6\7"

enum {
    END_SIZE = 22,
    END64_SIZE = 56,
    LOCATOR_SIZE = 20,
    COMMENT_MAX = 65535,
    TARGET_MAX = 4095,
    MEMBERS_MAX = 1 << 26, /* bounds the table of offsets; max_members is usually lower */
};

typedef struct {
    const PfsDecoderSetup *setup;
    uint64_t start; /* of the directory */
    uint64_t end;
    uint64_t count;  /* of entries; writers without zip64 keep only 16 bits of it */
    uint64_t prefix; /* bytes that were put before the zip, which its offsets do not count */
    GArray *offsets; /* of all local headers, ascending, and then of the directory */
    PfsInput input;
    PfsZipEntry entry;
} Zip;

static void
zip_clear(Zip *self)
{
    g_array_unref(self->offsets);
    pfs_input_clear(&self->input);
    pfs_zip_entry_clear(&self->entry);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Zip, zip_clear)

static bool
recognises(const uint8_t *head, size_t size)
{
    return pfs_starts_with(head, size, PFS_ZIP_LOCAL_MAGIC, PFS_ZIP_MAGIC_SIZE) ||
           pfs_starts_with(head, size, END_MAGIC, PFS_ZIP_MAGIC_SIZE);
}

static bool
invalid(const char *what, uint64_t offset, GError **error)
{
    return pfs_judge(error, PFS_DAMAGE_FORMAT, "invalid zip %s at byte %" PRIu64, what, offset);
}

/* Reads the end record at `record`, and the zip64 records that `before` bytes may hold in front of it. */
static bool
read_end(Zip *self, const uint8_t *record, size_t before, uint64_t offset, GError **error)
{
    uint64_t disk = pfs_little_endian(record + 4, 2);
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
        self->count = pfs_little_endian(record64 + 32, 8);
        size = pfs_little_endian(record64 + 40, 8);
        start = pfs_little_endian(record64 + 48, 8);
        self->end -= LOCATOR_SIZE + END64_SIZE;
    }
    if (disk != 0)
        return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED, "this is one volume of a split zip");
    if (size > self->end || start > self->end - size)
        return invalid("end record", offset, error);
    self->start = self->end - size;
    self->prefix = self->start - start;
    return true;
}

/* A comment may hold the magic too, so a record that ends with the file beats a later one that does not. */
static const uint8_t *
find_end(const uint8_t *tail, size_t size)
{
    const uint8_t *last = NULL;
    for (size_t left = END_SIZE; left <= size; left++) {
        const uint8_t *record = tail + size - left;
        if (memcmp(record, END_MAGIC, PFS_ZIP_MAGIC_SIZE) != 0)
            continue;
        if (pfs_little_endian(record + 20, 2) == left - END_SIZE)
            return record;
        if (last == NULL)
            last = record;
    }
    return last;
}

static bool
find_directory(Zip *self, GError **error)
{
    PfsInput *input = &self->input;
    size_t size = MIN(END64_SIZE + LOCATOR_SIZE + END_SIZE + COMMENT_MAX, input->source->size);
    uint64_t start = input->source->size - size;
    g_autofree uint8_t *tail = g_malloc(size);
    if (!pfs_source_read(input->source, tail, size, start, error))
        return false;
    const uint8_t *record = find_end(tail, size);
    if (record != NULL)
        return read_end(self, record, record - tail, start + (record - tail), error);
    return pfs_input_expect(input, "PK", 2, "zip header", error) &&
           pfs_judge(error, PFS_DAMAGE_TRUNCATED,
                     "zip data ends at byte %" PRIu64 ", before its directory does", input->source->size);
}

/* Bytes before the first member are fine, unless they are members that this directory does not list. Then
 * the zip was cut, and the directory belongs to a zip that is stored inside it. */
static bool
check_prefix(Zip *self, GError **error)
{
    uint8_t head[PFS_ZIP_MAGIC_SIZE];
    if (self->prefix == 0)
        return true;
    if (!pfs_source_read(self->input.source, head, sizeof head, 0, error))
        return false;
    return memcmp(head, PFS_ZIP_LOCAL_MAGIC, sizeof head) != 0 ||
           pfs_judge(error, PFS_DAMAGE_TRUNCATED, "no zip directory lists the members before byte %" PRIu64,
                     self->prefix);
}

static bool
for_each_entry(Zip *self, bool (*visit)(Zip *self, GError **error), GError **error)
{
    uint64_t count = 0;
    for (pfs_input_seek(&self->input, self->start); self->input.offset < self->end; count++) {
        if (!pfs_zip_entry_read(&self->entry, &self->input, self->end, error) || !visit(self, error))
            return false;
    }
    return (uint16_t)count == (uint16_t)self->count || self->count == UINT16_MAX ||
           invalid("member count", self->end, error);
}

static bool
note_offset(Zip *self, GError **error)
{
    if (self->entry.offset >= self->start - self->prefix)
        return invalid("member offset", self->input.offset, error);
    if (self->offsets->len == MEMBERS_MAX)
        return pfs_judge(error, PFS_UNREADABLE_LIMIT, "the zip has more than %d members", MEMBERS_MAX);
    uint64_t offset = self->prefix + self->entry.offset;
    g_array_append_val(self->offsets, offset);
    return true;
}

static int
compare_offsets(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Sets the member's stretch. Members that share bytes are how a small zip claims to hold terabytes. */
static bool
place_member(Zip *self, PfsMember *member, GError **error)
{
    member->offset = self->prefix + self->entry.offset;
    const uint64_t *first = &g_array_index(self->offsets, uint64_t, 0);
    const uint64_t *place =
        bsearch(&member->offset, first, self->offsets->len - 1, sizeof *first, compare_offsets);
    if (place == NULL)
        return pfs_fault(error, ESTALE, "the zip directory changed while it was read");
    member->size = place[1] - place[0];
    if ((place > first && place[-1] == place[0]) || member->size < PFS_ZIP_LOCAL_HEADER_SIZE ||
        member->size - PFS_ZIP_LOCAL_HEADER_SIZE < self->entry.data.packed_size)
        return pfs_judge(error, PFS_UNREADABLE_LIMIT, "the zip member at byte %" PRIu64 " overlaps another",
                         member->offset);
    return true;
}

static bool
read_target(Zip *self, const PfsMember *member, char *target, GError **error)
{
    g_autoptr(PfsSource) slice = pfs_source_slice(self->input.source, member->offset, member->size);
    g_autoptr(GBytes) parameters = g_bytes_new(member->parameters, member->parameters_size);
    PfsDecoderSetup setup = {.input = slice,
                             .options = self->setup->options,
                             .depth = self->setup->depth,
                             .parameters = parameters};
    g_autoptr(PfsDecoder) decoder = pfs_format_zip_member.open(&setup, error);
    size_t size;
    if (decoder == NULL || !pfs_decoder_read(decoder, target, TARGET_MAX + 1, &size, error))
        return false;
    target[MIN(size, TARGET_MAX)] = '\0';
    return true;
}

/* A link stays a file if it is damaged, and also if it is encrypted, as an index would hold its target. */
static bool
add_link(Zip *self, PfsMember member, GError **error)
{
    const PfsZipMember *data = &self->entry.data;
    char target[TARGET_MAX + 1];
    g_autoptr(GError) failure = NULL;
    if (data->encryption == PFS_ZIP_PLAIN && data->size <= TARGET_MAX &&
        read_target(self, &member, target, &failure))
        member = (PfsMember){.path = member.path,
                             .target = target,
                             .utf8 = member.utf8,
                             .default_charset = member.default_charset,
                             .type = PFS_MEMBER_SYMLINK,
                             .mode = member.mode,
                             .mtime = member.mtime};
    if (failure != NULL && !pfs_is_verdict(failure))
        return pfs_pass_on(error, &failure);
    return self->setup->members->add(self->setup->members, &member, error);
}

static bool
add_member(Zip *self, GError **error)
{
    const PfsZipEntry *entry = &self->entry;
    PfsMember member = entry->member;
    if (!place_member(self, &member, error))
        return false;
    if (member.type == PFS_MEMBER_FILE || member.type == PFS_MEMBER_SYMLINK) {
        member.type = PFS_MEMBER_FILE;
        member.encoding = &pfs_format_zip_member;
        member.parameters = &entry->data;
        member.parameters_size = sizeof entry->data;
    } else {
        member.offset = member.size = 0;
    }
    if (entry->member.type == PFS_MEMBER_SYMLINK)
        return add_link(self, member, error);
    return self->setup->members->add(self->setup->members, &member, error);
}

static bool
list(const PfsDecoderSetup *setup, GError **error)
{
    g_auto(Zip) self = {.setup = setup, .offsets = g_array_new(false, false, sizeof(uint64_t))};
    pfs_input_init(&self.input, setup->input, 0);
    if (!find_directory(&self, error) || !check_prefix(&self, error) ||
        !for_each_entry(&self, note_offset, error))
        return false;
    g_array_sort(self.offsets, compare_offsets);
    g_array_append_val(self.offsets, self.start);
    return for_each_entry(&self, add_member, error);
}

const PfsFormat pfs_format_zip = {
    .name = "zip",
    .archive_suffixes = PFS_SUFFIXES("zip"),
    .recognises = recognises,
    .list = list,
};
