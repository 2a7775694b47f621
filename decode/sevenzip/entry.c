#include "decode/sevenzip/entry.h"

#include <limits.h>
#include <sys/stat.h>

enum {
    TAG_END,
    TAG_LACKS_DATA = 14,
    TAG_IS_FILE,
    TAG_IS_DELETION,
    TAG_NAMES,
    TAG_MODIFIED = 20,
    TAG_ATTRIBUTES,
};

enum {
    ATTRIBUTE_READ_ONLY = 1,
    ATTRIBUTE_UNIX = 0x8000, /* the upper half is a mode */
};

constexpr uint64_t ENTRIES_MAX = 1 << 26;

/* Times count tenths of a microsecond from the year 1601. */
constexpr int TICKS_PER_SECOND = 10000000;
constexpr int64_t SECONDS_BEFORE_1970 = 11644473600;

/* 7-Zip on Unix stores a byte that is not UTF-8 as this character plus the byte. */
constexpr int ESCAPED_BYTES = 0xef00;

bool
pfs_7z_entries_parse(Pfs7zEntries *self, Pfs7zCursor *cursor, GError **error)
{
    self->left = pfs_7z_number(cursor);
    if (self->left > ENTRIES_MAX)
        return pfs_judge(error, PFS_UNREADABLE_LIMIT, "the 7z has more than %" G_GUINT64_FORMAT " entries",
                         ENTRIES_MAX);
    for (uint64_t tag; (tag = pfs_7z_number(cursor)) != TAG_END;) {
        Pfs7zCursor list = pfs_7z_take(cursor, pfs_7z_number(cursor));
        bool external = false;
        if (tag == TAG_LACKS_DATA) {
            self->lacks_data.bytes = list;
        } else if (tag == TAG_IS_FILE) {
            self->is_file.bytes = list;
        } else if (tag == TAG_IS_DELETION) {
            self->is_deletion.bytes = list;
        } else if (tag == TAG_NAMES) {
            external = pfs_7z_fixed(&list, 1) != 0;
            self->names = list;
        } else if (tag == TAG_MODIFIED || tag == TAG_ATTRIBUTES) {
            Pfs7zColumn *column = tag == TAG_MODIFIED ? &self->times : &self->attributes;
            column->defined = pfs_7z_take_defined(&list, self->left);
            external = pfs_7z_fixed(&list, 1) != 0;
            column->values = list;
        }
        if (external)
            return pfs_7z_unsupported(error, "a list of entries outside its directory");
    }
    return !cursor->overrun || pfs_7z_invalid(error, "list of entries");
}

/* An archive of one stream may have no names. */
static Pfs7zCursor
next_name(Pfs7zCursor *names)
{
    size_t size = 0;
    while (size + 2 <= names->left && (names->next[size] | names->next[size + 1]) != 0)
        size += 2;
    Pfs7zCursor name = pfs_7z_take(names, size);
    pfs_7z_take(names, names->next != nullptr ? 2 : 0);
    return name;
}

bool
pfs_7z_entries_next(Pfs7zEntries *self, Pfs7zEntry *entry)
{
    if (self->left == 0)
        return false;
    *entry = (Pfs7zEntry){.name = next_name(&self->names), .has_data = !pfs_7z_next_flag(&self->lacks_data)};
    entry->is_folder = !entry->has_data && !pfs_7z_next_flag(&self->is_file);
    entry->is_deletion = !entry->has_data && pfs_7z_next_flag(&self->is_deletion);
    pfs_7z_next_value(&self->times, sizeof(uint64_t), &entry->time);
    pfs_7z_next_value(&self->attributes, sizeof(uint32_t), &entry->attributes);
    if (self->names.overrun || self->times.values.overrun || self->attributes.values.overrun)
        return false;
    self->left--;
    return true;
}

/* 0 if the entry does not come from Unix. */
static unsigned
unix_mode(const Pfs7zEntry *self)
{
    return (self->attributes & ATTRIBUTE_UNIX) != 0 ? self->attributes >> 16 : 0;
}

bool
pfs_7z_entry_is_link(const Pfs7zEntry *self)
{
    return S_ISLNK(unix_mode(self)) && self->size > 0 && self->size < PATH_MAX;
}

/* Windows allows half a surrogate pair in a name, which GLib's converter would refuse. */
static void
convert_name(Pfs7zCursor name, bool from_unix, GString *path)
{
    g_string_truncate(path, 0);
    while (name.left > 0) {
        gunichar letter = pfs_7z_fixed(&name, 2);
        if (letter >> 10 == 0xd800 >> 10 && name.left > 0 && name.next[1] >> 2 == 0xdc >> 2)
            letter = 0x10000 + ((letter & 0x3ff) << 10) + (pfs_7z_fixed(&name, 2) & 0x3ff);
        if (letter == '\\' && !from_unix)
            letter = '/';
        if (letter < 0x80 || (from_unix && letter >> 7 == (ESCAPED_BYTES + 0x80) >> 7))
            g_string_append_c(path, (char)letter);
        else
            g_string_append_unichar(path, letter);
    }
}

/* The type in the mode is not heeded: what was packed from a pipe has a FIFO's, and yet is data. */
PfsMember
pfs_7z_entry_describe(const Pfs7zEntry *self, GString *path)
{
    unsigned mode = unix_mode(self);
    convert_name(self->name, mode != 0, path);
    if (mode == 0)
        mode = self->is_folder ? 0755 : (self->attributes & ATTRIBUTE_READ_ONLY) != 0 ? 0444 : 0644;
    PfsMember member = {.path = path->str,
                        .utf8 = g_utf8_validate(path->str, -1, nullptr),
                        .type = self->is_folder ? PFS_MEMBER_FOLDER : PFS_MEMBER_FILE,
                        .mode = mode & 07777};
    if (self->time != 0)
        member.mtime = (struct timespec){(int64_t)(self->time / TICKS_PER_SECOND) - SECONDS_BEFORE_1970,
                                         (long)(self->time % TICKS_PER_SECOND) * 100};
    return member;
}
