/* A zip's central directory (PKWARE's APPNOTE). Listing reads no member but symbolic links: each file is
 * reported as the stretch from its local header to the next one, to be decoded when it is wanted. */
#include "decode/container/zip_format.h"

#include <inttypes.h>
#include <stdlib.h>

#include "decode/container/zip_directory.h"
#include "decode/container/zip_entry.h"

enum {
    TARGET_MAX = 4095,
    MEMBERS_MAX = 1 << 26, /* bounds the table of offsets; max_members is usually lower */
};

typedef struct {
    const PfsDecoderSetup *setup;
    PfsZipDirectory directory;
    uint64_t place;  /* of the current entry in the directory */
    uint64_t reach;  /* the least offset at which the next member of a wrapped zip can start */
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
           pfs_starts_with(head, size, PFS_ZIP_END_MAGIC, PFS_ZIP_MAGIC_SIZE);
}

static bool
for_each_entry(Zip *self, bool (*visit)(Zip *self, GError **error), GError **error)
{
    pfs_input_seek(&self->input, self->directory.start);
    for (self->place = 0; self->input.offset < self->directory.end; self->place++) {
        if (!pfs_zip_entry_read(&self->entry, &self->input, self->directory.end, error) ||
            !pfs_zip_locate(&self->directory, self->entry.piece, &self->entry.offset, error) ||
            !visit(self, error))
            return false;
    }
    return (uint16_t)self->place == (uint16_t)self->directory.count || self->directory.count == UINT16_MAX ||
           pfs_zip_invalid("member count", self->directory.end, error);
}

/* Members lie in the order of the directory. One of over 4 GiB has lost the high bits of its size too, so the
 * next is where a header is found. Without one it is damaged, and gets the first place that it could have. */
static bool
unwrap_offset(Zip *self, GError **error)
{
    uint64_t *offset = &self->entry.offset;
    *offset = self->reach + (*offset - self->reach) % PFS_ZIP_WRAP;
    if (*offset >= self->directory.start)
        return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED,
                         "the zip exceeds 4 GiB without zip64, and its members cannot be found");
    bool found = false;
    for (uint64_t candidate = *offset; !found && candidate < self->directory.start;
         candidate += PFS_ZIP_WRAP) {
        if (!pfs_zip_has_magic(self->input.source, candidate, PFS_ZIP_LOCAL_MAGIC, &found, error))
            return false;
        if (found)
            *offset = candidate;
    }
    self->reach = *offset + PFS_ZIP_LOCAL_HEADER_SIZE + self->entry.data.packed_size % PFS_ZIP_WRAP;
    return true;
}

static void
unwrap_sizes(PfsZipMember *data, uint64_t room)
{
    uint64_t lost = (room - data->packed_size) / PFS_ZIP_WRAP * PFS_ZIP_WRAP;
    data->packed_size += lost;
    if (data->method == PFS_ZIP_STORED)
        data->size += lost;
}

static bool
note_offset(Zip *self, GError **error)
{
    if (self->directory.wrapped && !unwrap_offset(self, error))
        return false;
    if (self->entry.offset >= self->directory.start - self->directory.prefix)
        return pfs_zip_invalid("member offset", self->input.offset, error);
    if (self->offsets->len == MEMBERS_MAX)
        return pfs_judge(error, PFS_UNREADABLE_LIMIT, "the zip has more than %d members", MEMBERS_MAX);
    uint64_t offset = self->directory.prefix + self->entry.offset;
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
    const uint64_t *first = &g_array_index(self->offsets, uint64_t, 0);
    member->offset = self->directory.wrapped ? first[MIN(self->place, self->offsets->len - 1)]
                                             : self->directory.prefix + self->entry.offset;
    const uint64_t *place =
        bsearch(&member->offset, first, self->offsets->len - 1, sizeof *first, compare_offsets);
    if (place == nullptr)
        return pfs_fault(error, ESTALE, "the zip directory changed while it was read");
    member->size = place[1] - place[0];
    if ((place > first && place[-1] == place[0]) || member->size < PFS_ZIP_LOCAL_HEADER_SIZE ||
        member->size - PFS_ZIP_LOCAL_HEADER_SIZE < self->entry.data.packed_size)
        return pfs_judge(error, PFS_UNREADABLE_LIMIT, "the zip member at byte %" PRIu64 " overlaps another",
                         member->offset);
    if (self->directory.wrapped)
        unwrap_sizes(&self->entry.data, member->size - PFS_ZIP_LOCAL_HEADER_SIZE);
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
    if (decoder == nullptr || !pfs_decoder_read(decoder, target, TARGET_MAX + 1, &size, error))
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
    g_autoptr(GError) failure = nullptr;
    if (data->encryption == PFS_ZIP_PLAIN && data->size <= TARGET_MAX &&
        read_target(self, &member, target, &failure))
        member = (PfsMember){.path = member.path,
                             .target = target,
                             .utf8 = member.utf8,
                             .default_charset = member.default_charset,
                             .type = PFS_MEMBER_SYMLINK,
                             .mode = member.mode,
                             .owner = member.owner,
                             .mtime = member.mtime};
    if (failure != nullptr && !pfs_is_verdict(failure))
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
    if (!pfs_zip_directory_find(&self.directory, &self.input, pfs_pieces_of(setup, PFS_PIECES_ZIP), error) ||
        !for_each_entry(&self, note_offset, error))
        return false;
    g_array_sort(self.offsets, compare_offsets);
    g_array_append_val(self.offsets, self.directory.start);
    return for_each_entry(&self, add_member, error);
}

const PfsFormat pfs_format_zip = {
    .name = "zip",
    .archive_suffixes = PFS_SUFFIXES("zip"),
    .recognises = recognises,
    .list = list,
};
