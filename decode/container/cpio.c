/* cpio: new ASCII with or without sums, old ASCII, afio's large headers, and binary in either byte order. It
 * opens only where the option `also` names a suffix. */
#include <inttypes.h>
#include <sys/stat.h>

#include "decode/container/stored_member.h"

#define WHAT "cpio data"
#define LAST_NAME "TRAILER!!!"
constexpr int TEXT_MAGIC_SIZE = 6;

enum {
    MODE,
    MTIME,
    NAME_SIZE,
    SIZE,
    UID,
    GID,
    INODE,
    DEVICE,
    LINKS,
    SUM,
    FIELDS
};

typedef struct {
    const char *magic;
    size_t header_size;
    unsigned alignment;
    /* A base of 0 means 16-bit words, the highest first. A width of 0 means that the field is of no use. */
    struct {
        uint8_t at, width, base;
    } fields[FIELDS];
} Layout;

#define NEW_FIELDS                                                                                           \
    {14, 8, 16}, {46, 8, 16}, {94, 8, 16}, {54, 8, 16}, {22, 8, 16}, {30, 8, 16}, {6, 8, 16}, {62, 16, 16},  \
        {38, 8, 16}
#define BINARY_FIELDS {6, 2, 0}, {16, 4, 0}, {20, 2, 0}, {22, 4, 0}, {8, 2, 0}, {10, 2, 0}

/* Only the new kind stores the data of linked files once. The others cut inode numbers short, so equal ones
 * prove nothing there. */
static const Layout layouts[] = {
    {"070701", 110, 4, {NEW_FIELDS}},
    {"070702", 110, 4, {NEW_FIELDS, {102, 8, 16}}},
    {"070707", 76, 1, {{18, 6, 8}, {48, 11, 8}, {59, 6, 8}, {65, 11, 8}, {24, 6, 8}, {30, 6, 8}}},
    {"070727", 116, 1, {{31, 6, 8}, {69, 16, 16}, {86, 4, 16}, {99, 16, 16}, {37, 8, 16}, {45, 8, 16}}},
    {"\xc7\x71", 26, 2, {BINARY_FIELDS}},
    {"\x71\xc7", 26, 2, {BINARY_FIELDS}},
};

/* The names of one file so far. The others link to the first. */
typedef struct {
    GPtrArray *names;
    bool has_data;
} Linked;

static void
linked_free(void *linked)
{
    g_ptr_array_unref(((Linked *)linked)->names);
    g_free(linked);
}

typedef struct {
    PfsInput input;
    PfsMemberSink *members;
    uint64_t header; /* where the current one starts */
    const Layout *layout;
    uint64_t fields[FIELDS];
    char *path;
    char *target;
    GHashTable *linked; /* from "DEVICE:INODE" to Linked */
} Cpio;

static void
cpio_clear(Cpio *self)
{
    pfs_input_clear(&self->input);
    g_free(self->path);
    g_free(self->target);
    g_hash_table_unref(self->linked);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Cpio, cpio_clear)

/* The layout whose magic number these bytes begin with, or are a part of. */
static const Layout *
find_layout(const uint8_t *head, size_t size)
{
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
        if (pfs_could_start_with(head, size, layouts[i].magic, strlen(layouts[i].magic)))
            return &layouts[i];
    }
    return nullptr;
}

/* The binary kind has too short a magic number, and needs the suffix .cpio. */
static bool
recognises(const uint8_t *head, size_t size)
{
    return size >= TEXT_MAGIC_SIZE && head[0] == '0' && find_layout(head, size) != nullptr;
}

static bool
invalid(const Cpio *self, GError **error)
{
    return pfs_judge(error, PFS_DAMAGE_FORMAT, "invalid cpio header at byte %" PRIu64, self->header);
}

static bool
read_header(Cpio *self, GError **error)
{
    PfsInput *input = &self->input;
    self->header = input->offset;
    if (!pfs_input_fill(input, TEXT_MAGIC_SIZE, error))
        return false;
    const Layout *layout = self->layout = find_layout(input->next, input->available);
    if (layout == nullptr)
        return invalid(self, error);
    if (!pfs_input_need(input, layout->header_size, WHAT, error))
        return false;
    for (size_t i = 0; i < FIELDS; i++) {
        const uint8_t *field = input->next + layout->fields[i].at;
        size_t width = layout->fields[i].width;
        unsigned base = layout->fields[i].base;
        uint64_t *value = &self->fields[i];
        *value = 0;
        for (size_t at = 0; base == 0 && at < width; at += 2)
            *value =
                *value << 16 | (input->next[0] == 0xc7 ? pfs_little_endian : pfs_big_endian)(field + at, 2);
        if (base != 0 && !pfs_field_number(field, width, base, value))
            return invalid(self, error);
    }
    pfs_input_skip(input, layout->header_size);
    return true;
}

static bool
pass_padding(Cpio *self, GError **error)
{
    return pfs_input_pass(&self->input, -self->input.offset % self->layout->alignment, WHAT, error);
}

/* Reads a name or a link's target, which only zeros may follow within its size. */
static bool
read_text(Cpio *self, uint64_t size, bool terminated, char **text, GError **error)
{
    PfsInput *input = &self->input;
    if (!pfs_input_need(input, MIN(size, PFS_INPUT_CAPACITY), WHAT, error))
        return false;
    size_t held = MIN(size, input->available);
    size_t length = strnlen((const char *)input->next, held);
    if (!pfs_all_zeros(input->next + length, held - length) || (terminated && length == size))
        return invalid(self, error);
    if (held < size)
        return pfs_judge(error, PFS_UNREADABLE_LIMIT,
                         "the cpio header at byte %" PRIu64 " has too long a name", self->header);
    g_free(*text);
    *text = g_strndup((const char *)input->next, length);
    pfs_input_skip(input, size);
    return true;
}

/* Adds up the bytes of the member's data, and leaves the input where it was. */
static bool
add_up(PfsInput *input, uint64_t size, uint32_t *sum, GError **error)
{
    uint64_t start = input->offset;
    uint64_t left = MIN(size, pfs_input_remaining(input));
    for (size_t count; left > 0; left -= count) {
        if (!pfs_input_fill(input, 1, error))
            return false;
        count = MIN(left, input->available);
        for (size_t i = 0; i < count; i++)
            *sum += input->next[i];
        pfs_input_skip(input, count);
    }
    pfs_input_seek(input, start);
    return true;
}

static bool
add_file(Cpio *self, PfsMember member, GError **error)
{
    bool has_sum = self->layout->fields[SUM].width > 0 && member.size > 0;
    uint32_t sum = 0;
    if (has_sum && !add_up(&self->input, member.size, &sum, error))
        return false;
    g_autoptr(GError) damage = nullptr;
    if (has_sum && sum != self->fields[SUM])
        member.damage = damage =
            g_error_new_literal(PFS_VERDICT, PFS_DAMAGE_CHECKSUM, "the cpio member has a wrong sum");
    return pfs_stored_member_add(member, &self->input, WHAT, self->members, error);
}

/* The data usually comes with the last name of a file, so the earlier names are then linked anew. */
static bool
add_linked_file(Cpio *self, PfsMember member, GError **error)
{
    g_autofree char *key = g_strdup_printf("%" PRIx64 ":%" PRIx64, self->fields[DEVICE], self->fields[INODE]);
    Linked *linked = g_hash_table_lookup(self->linked, key);
    /* A name with data of its own never gives that up, whatever its inode number says. */
    if (linked == nullptr || (linked->has_data && member.size > 0)) {
        linked = g_new(Linked, 1);
        *linked = (Linked){g_ptr_array_new_with_free_func(g_free), member.size > 0};
        g_hash_table_insert(self->linked, g_strdup(key), linked);
    }
    GPtrArray *names = linked->names;
    bool is_file = member.size > 0 || names->len == 0;
    if (is_file && !add_file(self, member, error))
        return false;
    g_ptr_array_insert(names, is_file ? 0 : -1, g_strdup(member.path));
    PfsMember link = {
        .type = PFS_MEMBER_HARD_LINK, .target = names->pdata[0], .mode = member.mode, .mtime = member.mtime};
    for (size_t i = is_file ? 1 : names->len - 1; i < names->len; i++) {
        link.path = names->pdata[i];
        if (!self->members->add(self->members, &link, error))
            return false;
    }
    if (names->len >= self->fields[LINKS] || (member.size > 0 && names->len > 1))
        g_hash_table_remove(self->linked, key);
    return true;
}

static bool
add_member(Cpio *self, GError **error)
{
    uint64_t mode = self->fields[MODE];
    uint64_t size = self->fields[SIZE];
    PfsMember member = {.path = self->path,
                        .mode = mode & ALLPERMS,
                        .mtime = {(time_t)self->fields[MTIME], 0},
                        .owner = pfs_owner(self->fields[UID], self->fields[GID])};
    if (S_ISLNK(mode)) {
        if (!read_text(self, size, false, &self->target, error))
            return false;
        member.type = PFS_MEMBER_SYMLINK;
        member.target = self->target;
        return self->members->add(self->members, &member, error);
    }
    /* Data outranks the mode, which nothing verifies. */
    if (S_ISDIR(mode) || (size == 0 && !S_ISREG(mode) && (mode & S_IFMT) != 0)) {
        member.type = S_ISDIR(mode) ? PFS_MEMBER_FOLDER : PFS_MEMBER_OTHER;
        return self->members->add(self->members, &member, error) &&
               pfs_input_pass(&self->input, size, WHAT, error);
    }
    member.size = size;
    return (self->fields[LINKS] > 1 ? add_linked_file : add_file)(self, member, error);
}

static bool
list(const PfsDecoderSetup *setup, GError **error)
{
    g_auto(Cpio) self = {.members = setup->members,
                         .linked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, linked_free)};
    pfs_input_init(&self.input, setup->input, 0);
    for (;;) {
        if (!read_header(&self, error) ||
            !read_text(&self, self.fields[NAME_SIZE], true, &self.path, error) || !pass_padding(&self, error))
            return false;
        if (strcmp(self.path, LAST_NAME) == 0)
            return true;
        if (!add_member(&self, error) || !pass_padding(&self, error))
            return false;
    }
}

const PfsFormat pfs_format_cpio = {
    .name = "cpio",
    .archive_suffixes = PFS_SUFFIXES(nullptr),
    .recognises = recognises,
    .list = list,
};
