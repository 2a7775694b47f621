#include "decode/container/zip_entry.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "decode/deflate/inflate.h"

enum {
    HOST_AT = 5,
    FLAGS_AT = 8,
    METHOD_AT = 10,
    TIME_AT = 12,
    CRC_AT = 16,
    PACKED_SIZE_AT = 20,
    SIZE_AT = 24,
    NAME_SIZE_AT = 28,
    EXTRA_SIZE_AT = 30,
    COMMENT_SIZE_AT = 32,
    PIECE_AT = 34,
    ATTRIBUTES_AT = 38,
    OFFSET_AT = 42,
    NAME_AT = 46,
};

enum {
    FLAG_ENCRYPTED = 0x1,
    FLAG_STRONG = 0x40,
    FLAG_UTF8 = 0x800,
    DOS_READ_ONLY = 0x1,
    DOS_FOLDER = 0x10,
    METHOD_AES = 99,
};

enum {
    HOST_FAT = 0,
    HOST_UNIX = 3,
    HOST_HPFS = 6,
    HOST_NTFS = 10,
    HOST_INFO_ZIP_NTFS = 11,
    HOST_VFAT = 14,
    HOST_MACOS = 19,
};

enum {
    FIELD_ZIP64 = 0x0001,
    FIELD_NTFS = 0x000a,
    FIELD_TIMES = 0x5455,
    FIELD_UNICODE_PATH = 0x7075,
    FIELD_OWNER = 0x7875,
    FIELD_AES = 0x9901,
};

constexpr int NTFS_TICKS = 10000000;        /* in a second */
constexpr int64_t NTFS_EPOCH = 11644473600; /* seconds from 1601 to 1970 */

/* A DOS time names no zone. Reading it as UTC keeps the view the same everywhere. */
static time_t
dos_time(uint32_t bits)
{
    struct tm time = {
        .tm_year = 80 + (int)(bits >> 25),
        .tm_mon = MAX((int)(bits >> 21 & 15), 1) - 1,
        .tm_mday = MAX((int)(bits >> 16 & 31), 1),
        .tm_hour = (int)(bits >> 11 & 31),
        .tm_min = (int)(bits >> 5 & 63),
        .tm_sec = (int)(bits & 31) * 2,
    };
    return timegm(&time);
}

static void
set_path(PfsZipEntry *self, const uint8_t *name, size_t size, bool utf8)
{
    g_free(self->path);
    self->member.path = self->path = g_strndup((const char *)name, size);
    self->member.utf8 = utf8;
}

/* The field holds just those numbers that did not fit their places. */
static void
read_zip64(PfsZipEntry *self, const uint8_t *field, size_t size)
{
    uint64_t *numbers[] = {&self->data.size, &self->data.packed_size, &self->offset};
    size_t at = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(numbers) && at + 8 <= size; i++) {
        if (*numbers[i] == UINT32_MAX) {
            *numbers[i] = pfs_little_endian(field + at, 8);
            at += 8;
        }
    }
    if (self->piece == UINT16_MAX && at + 4 <= size)
        self->piece = pfs_little_endian(field + at, 4);
}

/* A version comes first, and then each of the two numbers after its width. */
static void
read_owner(PfsZipEntry *self, const uint8_t *field, size_t size)
{
    uint64_t ids[2];
    for (size_t i = 0, at = 1; i < G_N_ELEMENTS(ids); i++, at += 1 + field[at]) {
        if (at >= size || field[at] > sizeof *ids || field[at] >= size - at)
            return;
        ids[i] = pfs_little_endian(field + at + 1, field[at]);
    }
    self->member.owner = pfs_owner(ids[0], ids[1]);
}

/* The field holds the CRC of the name that it stands for, so a tool that renames the member voids it. */
static void
read_unicode_path(PfsZipEntry *self, const uint8_t *field, size_t size)
{
    const uint8_t *record = self->record.data;
    uint32_t crc = pfs_crc32(0, record + NAME_AT, pfs_little_endian(record + NAME_SIZE_AT, 2));
    if (size > 5 && field[0] == 1 && pfs_little_endian(field + 1, 4) == crc)
        set_path(self, field + 5, size - 5, true);
}

static void
read_field(PfsZipEntry *self, unsigned kind, const uint8_t *field, size_t size)
{
    if (kind == FIELD_ZIP64) {
        read_zip64(self, field, size);
    } else if (kind == FIELD_UNICODE_PATH) {
        read_unicode_path(self, field, size);
    } else if (kind == FIELD_OWNER) {
        read_owner(self, field, size);
    } else if (kind == FIELD_TIMES && size >= 5 && (field[0] & 1) != 0) {
        self->member.mtime = (struct timespec){(time_t)pfs_little_endian(field + 1, 4), 0};
    } else if (kind == FIELD_NTFS && size >= 16 && pfs_little_endian(field + 4, 2) == 1) {
        uint64_t ticks = pfs_little_endian(field + 8, 8);
        self->member.mtime =
            (struct timespec){(time_t)(ticks / NTFS_TICKS) - NTFS_EPOCH, (long)(ticks % NTFS_TICKS) * 100};
    } else if (kind == FIELD_AES && size >= 7 && self->data.method == METHOD_AES) {
        self->data.encryption = pfs_little_endian(field, 2) == 2 ? PFS_ZIP_AES_WITHOUT_CRC : PFS_ZIP_AES;
        self->data.method = pfs_little_endian(field + 5, 2);
    }
}

static void
read_fields(PfsZipEntry *self, const uint8_t *fields, size_t total)
{
    for (size_t at = 0, size; at + 4 <= total; at += 4 + size) {
        size = pfs_little_endian(fields + at + 2, 2);
        if (at + 4 + size <= total)
            read_field(self, pfs_little_endian(fields + at, 2), fields + at + 4, size);
    }
}

/* Some Windows programs separate folders with backslashes. In Shift JIS, GBK and Big5 that byte can also
 * be the second half of a character, which must stay. */
static void
convert_backslashes(char *path, unsigned host)
{
    bool windows = host == HOST_FAT || host == HOST_HPFS || host == HOST_NTFS || host == HOST_INFO_ZIP_NTFS ||
                   host == HOST_VFAT;
    if (!windows || strchr(path, '\\') == nullptr)
        return;
    bool maybe_double_byte = !g_utf8_validate(path, -1, nullptr);
    for (; *path != '\0'; path++) {
        if (maybe_double_byte && (uint8_t)path[0] > 0x80 && (uint8_t)path[1] >= 0x40)
            path++;
        else if (*path == '\\')
            *path = '/';
    }
}

static void
read_attributes(PfsZipEntry *self, uint32_t attributes, unsigned host)
{
    PfsMember *member = &self->member;
    mode_t mode = host == HOST_UNIX || host == HOST_MACOS ? attributes >> 16 : 0;
    /* Data outranks the attributes, which nothing verifies: a piped member claims to be a FIFO. */
    bool has_data = self->data.size > 0;
    if (!has_data && (g_str_has_suffix(self->path, "/") || S_ISDIR(mode) || (attributes & DOS_FOLDER) != 0))
        member->type = PFS_MEMBER_FOLDER;
    else
        member->type = has_data && S_ISLNK(mode) ? PFS_MEMBER_SYMLINK : PFS_MEMBER_FILE;

    if (mode != 0)
        member->mode = mode & ALLPERMS;
    else if (member->type == PFS_MEMBER_FOLDER)
        member->mode = 0755;
    else
        member->mode = (attributes & DOS_READ_ONLY) != 0 ? 0444 : 0644;
}

static void
parse(PfsZipEntry *self, const uint8_t *record)
{
    unsigned flags = pfs_little_endian(record + FLAGS_AT, 2);
    size_t name_size = pfs_little_endian(record + NAME_SIZE_AT, 2);
    self->offset = pfs_little_endian(record + OFFSET_AT, 4);
    self->piece = pfs_little_endian(record + PIECE_AT, 2);
    self->data = (PfsZipMember){
        .size = pfs_little_endian(record + SIZE_AT, 4),
        .packed_size = pfs_little_endian(record + PACKED_SIZE_AT, 4),
        .crc = pfs_little_endian(record + CRC_AT, 4),
        .method = pfs_little_endian(record + METHOD_AT, 2),
    };
    if ((flags & FLAG_ENCRYPTED) != 0)
        self->data.encryption = (flags & FLAG_STRONG) != 0 ? PFS_ZIP_STRONG : PFS_ZIP_ZIPCRYPTO;
    self->member = (PfsMember){.default_charset = "CP437",
                               .mtime = {dos_time(pfs_little_endian(record + TIME_AT, 4)), 0}};
    set_path(self, record + NAME_AT, name_size, (flags & FLAG_UTF8) != 0);
    read_fields(self, record + NAME_AT + name_size, pfs_little_endian(record + EXTRA_SIZE_AT, 2));
    convert_backslashes(self->path, record[HOST_AT]);
    read_attributes(self, pfs_little_endian(record + ATTRIBUTES_AT, 4), record[HOST_AT]);
}

bool
pfs_zip_entry_read(PfsZipEntry *self, PfsInput *input, uint64_t end, GError **error)
{
    const char *what = "zip directory entry";
    if (!pfs_input_expect(input, PFS_ZIP_ENTRY_MAGIC, PFS_ZIP_MAGIC_SIZE, what, error) ||
        !pfs_input_need(input, NAME_AT, what, error))
        return false;
    size_t size = NAME_AT + pfs_little_endian(input->next + NAME_SIZE_AT, 2) +
                  pfs_little_endian(input->next + EXTRA_SIZE_AT, 2) +
                  pfs_little_endian(input->next + COMMENT_SIZE_AT, 2);
    if (size > end - input->offset)
        return pfs_judge(error, PFS_DAMAGE_FORMAT, "invalid %s at byte %" PRIu64, what, input->offset);
    if (!pfs_input_read(input, &self->record, size, what, error))
        return false;
    parse(self, self->record.data);
    return true;
}

void
pfs_zip_entry_clear(PfsZipEntry *self)
{
    g_free(self->record.data);
    g_free(self->path);
}
