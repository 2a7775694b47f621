/* ar, with the long names of GNU and of BSD. It opens only where the option `also` names a suffix. */
#include <inttypes.h>
#include <sys/stat.h>

#include "decode/container/stored_member.h"

#define WHAT "ar data"
#define MAGIC "!<arch>\n"
#define THIN_MAGIC "!<thin>\n"
#define BSD_LONG_NAME "#1/"
constexpr uint64_t NAME_TABLE_MAX = 256 << 20;

enum {
    MAGIC_SIZE = 8,
    NAME_SIZE = 16,
    MTIME_AT = 16,
    MTIME_SIZE = 12,
    UID_AT = 28,
    GID_AT = 34,
    ID_SIZE = 6,
    MODE_AT = 40,
    MODE_SIZE = 8,
    SIZE_AT = 48,
    SIZE_SIZE = 10,
    END_AT = 58,
    HEADER_SIZE = 60,
};

typedef struct {
    PfsInput input;
    uint64_t header; /* where the current one starts */
    PfsBuffer table; /* of GNU's long names */
    size_t table_size;
    char *path;
} Ar;

static void
ar_clear(Ar *self)
{
    pfs_input_clear(&self->input);
    g_free(self->table.data);
    g_free(self->path);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Ar, ar_clear)

static bool
recognises(const uint8_t *head, size_t size)
{
    return pfs_starts_with(head, size, MAGIC, MAGIC_SIZE) ||
           pfs_starts_with(head, size, THIN_MAGIC, MAGIC_SIZE);
}

static bool
invalid(const Ar *self, GError **error)
{
    return pfs_judge(error, PFS_DAMAGE_FORMAT, "invalid ar header at byte %" PRIu64, self->header);
}

static bool
check_names_size(Ar *self, uint64_t size, uint64_t limit, GError **error)
{
    if (size > pfs_input_remaining(&self->input))
        return pfs_input_truncated(&self->input, WHAT, error);
    return size <= limit || pfs_judge(error, PFS_UNREADABLE_LIMIT,
                                      "the ar header at byte %" PRIu64 " has too long a name", self->header);
}

/* A name ends at a newline or a NUL, and GNU puts a slash before that. */
static void
set_path(Ar *self, const uint8_t *name, size_t room)
{
    size_t size = 0;
    while (size < MIN(room, PFS_INPUT_CAPACITY) && name[size] != '\n' && name[size] != '\0')
        size++;
    g_free(self->path);
    self->path = g_strndup((const char *)name, size - (size > 1 && name[size - 1] == '/'));
}

/* Sets the path. A BSD name is the first part of the data, so it is taken off the size. */
static bool
read_name(Ar *self, const uint8_t *field, uint64_t *size, GError **error)
{
    PfsInput *input = &self->input;
    size_t mark = strlen(BSD_LONG_NAME);
    uint64_t number;
    if (field[0] == '/' && g_ascii_isdigit(field[1])) {
        if (!pfs_field_number(field + 1, NAME_SIZE - 1, 10, &number) || number >= self->table_size)
            return invalid(self, error);
        set_path(self, self->table.data + number, self->table_size - number);
    } else if (memcmp(field, BSD_LONG_NAME, mark) == 0 && g_ascii_isdigit(field[mark])) {
        if (!pfs_field_number(field + mark, NAME_SIZE - mark, 10, &number) || number > *size)
            return invalid(self, error);
        if (!check_names_size(self, number, PFS_INPUT_CAPACITY, error) ||
            !pfs_input_need(input, number, WHAT, error))
            return false;
        set_path(self, input->next, number);
        pfs_input_skip(input, number);
        *size -= number;
    } else {
        size_t length = NAME_SIZE;
        while (length > 0 && field[length - 1] == ' ')
            length--;
        set_path(self, field, length);
    }
    return true;
}

static bool
read_member(Ar *self, PfsMemberSink *members, GError **error)
{
    PfsInput *input = &self->input;
    uint8_t header[HEADER_SIZE];
    uint64_t size, mode, mtime, uid, gid;
    self->header = input->offset;
    if (!pfs_input_need(input, HEADER_SIZE, "ar header", error))
        return false;
    memcpy(header, input->next, HEADER_SIZE);
    pfs_input_skip(input, HEADER_SIZE);
    if (memcmp(header + END_AT, "`\n", 2) != 0 || !pfs_field_number(header + SIZE_AT, SIZE_SIZE, 10, &size))
        return invalid(self, error);
    if (memcmp(header, "// ", 3) == 0) {
        self->table_size = size;
        return check_names_size(self, size, NAME_TABLE_MAX, error) &&
               pfs_input_read(input, &self->table, size, WHAT, error);
    }
    if (!read_name(self, header, &size, error))
        return false;
    bool symbols =
        (header[0] == '/' && !g_ascii_isdigit(header[1])) || g_str_has_prefix(self->path, "__.SYMDEF");
    if (symbols)
        return pfs_input_pass(input, size, WHAT, error);
    /* Nonsense in these two costs no data. */
    pfs_field_number(header + MODE_AT, MODE_SIZE, 8, &mode);
    pfs_field_number(header + MTIME_AT, MTIME_SIZE, 10, &mtime);
    PfsMember member = {
        .path = self->path, .mode = mode & ALLPERMS, .mtime = {(time_t)mtime, 0}, .size = size};
    if (pfs_field_number(header + UID_AT, ID_SIZE, 10, &uid) &&
        pfs_field_number(header + GID_AT, ID_SIZE, 10, &gid))
        member.owner = pfs_owner(uid, gid);
    return pfs_stored_member_add(member, input, WHAT, members, error);
}

static bool
list(const PfsDecoderSetup *setup, GError **error)
{
    g_auto(Ar) self = {};
    PfsInput *input = &self.input;
    pfs_input_init(input, setup->input, 0);
    if (!pfs_input_fill(input, MAGIC_SIZE, error))
        return false;
    if (pfs_starts_with(input->next, input->available, THIN_MAGIC, MAGIC_SIZE))
        return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED, "a thin ar does not hold its members");
    if (!pfs_input_expect(input, MAGIC, MAGIC_SIZE, "ar header", error))
        return false;
    for (pfs_input_skip(input, MAGIC_SIZE); pfs_input_remaining(input) > 0;
         pfs_input_skip(input, input->offset % 2)) {
        if (!read_member(&self, setup->members, error))
            return false;
    }
    return true;
}

const PfsFormat pfs_format_ar = {
    .name = "ar",
    .archive_suffixes = PFS_SUFFIXES(nullptr),
    .recognises = recognises,
    .list = list,
};
