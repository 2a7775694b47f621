#include "decode/container/tar/member.h"

#include <sys/stat.h>

enum {
    NAME_SIZE = 100,
    MODE_AT = 100,
    MODE_SIZE = 8,
    UID_AT = 108,
    GID_AT = 116,
    ID_SIZE = 8,
    SIZE_AT = 124,
    MTIME_AT = 136,
    NUMBER_SIZE = 12,
    TYPE_AT = 156,
    TARGET_AT = 157,
    MAGIC_AT = 257,
    PREFIX_AT = 345,
    PREFIX_SIZE = 155,
};

enum {
    TYPE_HARD_LINK = '1',
    TYPE_SYMLINK = '2',
    TYPE_CHARACTER_DEVICE = '3',
    TYPE_BLOCK_DEVICE = '4',
    TYPE_FOLDER = '5',
    TYPE_FIFO = '6',
    TYPE_SOLARIS_ACL = 'A',
    TYPE_INCREMENTAL_FOLDER = 'D',
    TYPE_LONG_TARGET = 'K',
    TYPE_LONG_PATH = 'L',
    TYPE_CONTINUED = 'M',
    TYPE_SPARSE = 'S',
    TYPE_LABEL = 'V',
    TYPE_SOLARIS_PAX = 'X',
    TYPE_GLOBAL_PAX = 'g',
    TYPE_PAX = 'x',
};

void
pfs_tar_reader_init(PfsTarReader *self, PfsFeed *feed, PfsMemberSink *members)
{
    *self = (PfsTarReader){.input = {.feed = feed, .next = (const uint8_t *)""},
                           .members = members,
                           .path = g_string_new(nullptr),
                           .target = g_string_new(nullptr)};
    pfs_pax_init(&self->pax);
    pfs_pax_init(&self->global);
    self->pax.ownership = members->wants_owners ? &self->ownership : nullptr;
}

void
pfs_tar_reader_clear(PfsTarReader *self)
{
    pfs_pax_clear(&self->pax);
    pfs_pax_clear(&self->global);
    pfs_tar_ownership_clear(&self->ownership);
    g_string_free(self->path, true);
    g_string_free(self->target, true);
}

/* GNU tar's own magic number differs, and its header has other fields in place of the prefix. */
static bool
is_ustar(const uint8_t *header)
{
    return memcmp(header + MAGIC_AT, "ustar", 5) == 0 && memcmp(header + MAGIC_AT, "ustar  ", 8) != 0;
}

static void
append_field(GString *text, const uint8_t *field, size_t width)
{
    g_string_append_len(text, (const char *)field, (gssize)strnlen((const char *)field, width));
}

static void
read_names(PfsTarReader *self, const uint8_t *header, PfsMember *member)
{
    GString *path = self->path;
    if (path->len == 0) {
        if (is_ustar(header))
            append_field(path, header + PREFIX_AT, PREFIX_SIZE);
        if (path->len > 0 && path->str[path->len - 1] != '/')
            g_string_append_c(path, '/');
        append_field(path, header, NAME_SIZE);
    }
    member->path =
        pfs_pax_text(&self->pax, PFS_PAX_SPARSE_PATH, pfs_pax_text(&self->pax, PFS_PAX_PATH, path->str));
    if (header[TYPE_AT] != TYPE_HARD_LINK && header[TYPE_AT] != TYPE_SYMLINK)
        return;
    if (self->target->len == 0)
        append_field(self->target, header + TARGET_AT, NAME_SIZE);
    member->target = pfs_pax_text(&self->pax, PFS_PAX_TARGET, self->target->str);
}

static PfsMemberType
type_of(uint8_t type, const char *path)
{
    switch (type) {
    case TYPE_HARD_LINK:
        return PFS_MEMBER_HARD_LINK;
    case TYPE_SYMLINK:
        return PFS_MEMBER_SYMLINK;
    case TYPE_FOLDER:
    case TYPE_INCREMENTAL_FOLDER:
        return PFS_MEMBER_FOLDER;
    case TYPE_CHARACTER_DEVICE:
    case TYPE_BLOCK_DEVICE:
    case TYPE_FIFO:
        return PFS_MEMBER_OTHER;
    default:
        /* POSIX takes an unknown type for a file, and old tars mark a folder by its slash alone. */
        return g_str_has_suffix(path, "/") ? PFS_MEMBER_FOLDER : PFS_MEMBER_FILE;
    }
}

/* Whether bytes follow the header of a member that is not a file, although it gives a size. In pax a hard
 * link may have data, while other writers only give it the size of its target. */
static bool
has_body(PfsTarReader *self, const uint8_t *header)
{
    if (header[TYPE_AT] != TYPE_HARD_LINK || !is_ustar(header))
        return header[TYPE_AT] == TYPE_INCREMENTAL_FOLDER;
    size_t size = pfs_tar_fill(&self->input);
    return !pfs_tar_is_header(self->input.next, size) &&
           (self->is_pax || !pfs_all_zeros(self->input.next, MIN(size, PFS_TAR_RECORD)));
}

/* Reads the map of a sparse member, and sets *end to where its data stops. */
static bool
read_map(PfsTarReader *self, const uint8_t *header, PfsMember *member, uint64_t *end, GError **error)
{
    PfsTarInput *input = &self->input;
    PfsPax *pax = &self->pax;
    PfsTarMap *map = &pax->map;
    uint64_t version = pfs_pax_number(pax, PFS_PAX_SPARSE_VERSION, 0);
    bool complete = true;
    if (header[TYPE_AT] == TYPE_SPARSE && !pfs_pax_is_sparse(pax)) {
        uint64_t stored = member->size;
        bool star = is_ustar(header);
        if (!pfs_tar_map_read_records(map, input, header, star, &member->size, error))
            return false;
        member->size = pfs_pax_number(pax, PFS_PAX_STAR_SIZE, member->size);
        /* Only star may count the records of the map in the size. */
        if (!star || stored == map->stored)
            *end = input->offset + stored;
    } else {
        if (version == 1 && !pfs_tar_map_read_lines(map, input, *end, error))
            return false;
        /* GNU tar counts whole records here, so the last may hold bytes that the map leaves out. */
        uint64_t mapped = input->offset + map->stored;
        if (version == 1 && mapped < *end && *end - mapped <= -mapped % PFS_TAR_RECORD)
            *end = mapped;
        member->size = pfs_pax_number(pax, PFS_PAX_SPARSE_SIZE, 0);
        complete = version <= 1 && pfs_pax_has(pax, PFS_PAX_SPARSE_SIZE) &&
                   pfs_pax_number(pax, PFS_PAX_SPARSE_COUNT, map->entries) == map->entries;
    }
    if (!complete || map->end > member->size || input->offset + map->stored != *end)
        return pfs_tar_invalid(input, "map of a sparse tar member", error);
    if (map->stored < member->size) {
        member->extents = &g_array_index(map->extents, PfsExtent, 0);
        member->extent_count = map->extents->len;
    }
    return true;
}

static bool
add_part(PfsTarReader *self, PfsMember member, const char *rest, GError **error)
{
    g_autoptr(GError) verdict = g_error_new(PFS_VERDICT, PFS_UNREADABLE_UNSUPPORTED,
                                            "the member %s another volume of this tar", rest);
    member.damage = verdict;
    member.size = member.extent_count = 0;
    member.extents = nullptr;
    return self->members->add(self->members, &member, error);
}

/* Reports a member inside which the input has ended. */
static bool
add_cut_member(PfsTarReader *self, PfsMember member, GError **error)
{
    uint64_t reach = pfs_feed_reach(self->input.feed);
    if (self->is_volume && reach % PFS_TAR_RECORD == 0)
        return add_part(self, member, "continues in", error);
    g_autoptr(GError) cut = nullptr;
    pfs_ignore(pfs_tar_invalid(&self->input, "tar member", &cut)); /* it only words the verdict */
    member.damage = cut;
    member.size = MIN(member.size, reach - MIN(reach, member.offset));
    return (member.type != PFS_MEMBER_FILE || member.extents != nullptr ||
            self->members->add(self->members, &member, error)) &&
           pfs_pass_on(error, &cut);
}

static void
read_owner(PfsTarReader *self, const uint8_t *header, PfsMember *member)
{
    int64_t uid, gid;
    if (!pfs_tar_number(header + UID_AT, ID_SIZE, &uid))
        uid = -1;
    if (!pfs_tar_number(header + GID_AT, ID_SIZE, &gid))
        gid = -1;
    pfs_tar_ownership_apply(&self->ownership, uid, gid, member);
}

/* The input stands at the member's data. */
static bool
is_plain(PfsTarReader *self, const PfsMember *member)
{
    if (self->members->looks_packed == nullptr || member->type != PFS_MEMBER_FILE || member->size == 0)
        return false;
    size_t size = pfs_tar_fill(&self->input);
    return !self->members->looks_packed(self->input.next, MIN(MIN(size, PFS_TAR_RECORD), member->size));
}

static bool
read_member(PfsTarReader *self, const uint8_t *header, uint64_t size, GError **error)
{
    PfsTarInput *input = &self->input;
    uint8_t type = header[TYPE_AT];
    int64_t mode, mtime;
    /* Nonsense in these two costs no data. */
    pfs_tar_number(header + MODE_AT, MODE_SIZE, &mode);
    pfs_tar_number(header + MTIME_AT, NUMBER_SIZE, &mtime);
    PfsMember member = {.mode = mode & ALLPERMS, .mtime = pfs_pax_mtime(&self->pax, mtime)};
    read_names(self, header, &member);
    member.type = type_of(type, member.path);
    if (self->members->wants_owners)
        read_owner(self, header, &member);

    bool continued = type == TYPE_CONTINUED || pfs_pax_has(&self->global, PFS_PAX_VOLUME_PATH);
    member.path = pfs_pax_text(&self->global, PFS_PAX_VOLUME_PATH, member.path);
    self->is_volume |= continued;

    /* The header is gone once the input has moved on. */
    uint64_t end = input->offset + size;
    if (member.type == PFS_MEMBER_FILE || continued) {
        member.size = size;
        if (!continued && (type == TYPE_SPARSE || pfs_pax_is_sparse(&self->pax)) &&
            !read_map(self, header, &member, &end, error))
            return false;
    } else if (size > 0 && !has_body(self, header)) {
        end = input->offset;
    }
    member.offset = input->offset;
    member.is_plain = is_plain(self, &member);
    if (!pfs_tar_pass(input, end))
        return add_cut_member(self, member, error);
    self->has_whole_member |= !continued;
    return continued ? add_part(self, member, "begins in", error)
                     : self->members->add(self->members, &member, error);
}

/* GNU tar numbers the label of each volume of a set, which is all that tells the first from a cut tar. */
static void
note_label(PfsTarReader *self, const char *label)
{
    const char *number = g_strrstr(label, " Volume ");
    self->is_volume |= number != nullptr && g_ascii_isdigit(number[strlen(" Volume ")]);
}

static bool
read_extension(PfsTarReader *self, const uint8_t *header, uint64_t end, GError **error)
{
    PfsTarInput *input = &self->input;
    uint8_t type = header[TYPE_AT];
    char label[NAME_SIZE + 1] = {};
    self->member_due |= type != TYPE_LABEL && type != TYPE_GLOBAL_PAX;
    switch (type) {
    case TYPE_LONG_PATH:
    case TYPE_LONG_TARGET:
        return pfs_tar_text(input, end, type == TYPE_LONG_PATH ? self->path : self->target, error);
    case TYPE_LABEL:
        note_label(self, memcpy(label, header, NAME_SIZE));
        return true;
    case TYPE_SOLARIS_ACL:
        return true;
    default:
        self->is_pax = true;
        if (!pfs_pax_read(type == TYPE_GLOBAL_PAX ? &self->global : &self->pax, input, end, error))
            return false;
        note_label(self, pfs_pax_text(&self->global, PFS_PAX_VOLUME_LABEL, ""));
        return true;
    }
}

static bool
is_extension(uint8_t type)
{
    return type == TYPE_PAX || type == TYPE_LONG_PATH || type == TYPE_LONG_TARGET ||
           type == TYPE_GLOBAL_PAX || type == TYPE_SOLARIS_PAX || type == TYPE_SOLARIS_ACL ||
           type == TYPE_LABEL;
}

bool
pfs_tar_read_header(PfsTarReader *self, GError **error)
{
    PfsTarInput *input = &self->input;
    const uint8_t *header = input->next;
    pfs_tar_skip(input, PFS_TAR_RECORD);
    bool extension = is_extension(header[TYPE_AT]);
    int64_t size;
    if (!extension && pfs_pax_has(&self->pax, PFS_PAX_SIZE))
        size = (int64_t)self->pax.numbers[PFS_PAX_SIZE];
    else if (!pfs_tar_number(header + SIZE_AT, NUMBER_SIZE, &size) || size < 0)
        return pfs_tar_invalid(input, "size in the tar header", error);
    if (extension) {
        uint64_t end = input->offset + size;
        return read_extension(self, header, end, error) &&
               (pfs_tar_pass(input, end) || pfs_tar_invalid(input, "tar header", error));
    }
    if (!read_member(self, header, size, error))
        return false;
    pfs_pax_reset(&self->pax);
    pfs_pax_reset(&self->global);
    pfs_tar_ownership_clear(&self->ownership);
    g_string_truncate(self->path, 0);
    g_string_truncate(self->target, 0);
    self->member_due = false;
    return true;
}

bool
pfs_tar_recognises(const uint8_t *head, size_t size)
{
    int64_t unused;
    return pfs_tar_is_header(head, size) && (memcmp(head + MAGIC_AT, "ustar", strlen("ustar")) == 0 ||
                                             (pfs_tar_number(head + MODE_AT, MODE_SIZE, &unused) &&
                                              pfs_tar_number(head + SIZE_AT, NUMBER_SIZE, &unused) &&
                                              pfs_tar_number(head + MTIME_AT, NUMBER_SIZE, &unused)));
}
