/* On disk: a Header, the folder's name, and then each entry before its path. Names end in NUL. */
#include "fs/tidy/journal.h"

#include "fs/tidy/disk.h"

constexpr int VERSION = 1;

typedef struct {
    uint64_t checksum; /* of the rest of the file, seeded with the layout */
    PfsStamp original, stand_in;
} Header;

PfsJournal *
pfs_journal_new(const char *name)
{
    PfsJournal *self = g_new0(PfsJournal, 1);
    self->name = g_strdup(name);
    self->entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return self;
}

void
pfs_journal_free(PfsJournal *self)
{
    g_hash_table_unref(self->entries);
    g_free(self->name);
    g_free(self);
}

void
pfs_journal_add(PfsJournal *self, const char *path, PfsRole role, const PfsStamp *stamp)
{
    PfsJournalEntry entry = {*stamp, role};
    g_hash_table_insert(self->entries, g_strdup(path), g_memdup2(&entry, sizeof entry));
}

GPtrArray *
pfs_journal_paths(const PfsJournal *self, PfsRole role)
{
    GPtrArray *paths = g_ptr_array_new();
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, self->entries);
    for (void *path, *entry; g_hash_table_iter_next(&entries, &path, &entry);) {
        if (((PfsJournalEntry *)entry)->role == role)
            g_ptr_array_add(paths, path);
    }
    return paths;
}

bool
pfs_journal_same_file(const PfsStamp *recorded, const PfsStamp *now)
{
    PfsStamp here = *recorded;
    here.device = now->device;
    return pfs_stamp_same_file(&here, now);
}

bool
pfs_journal_is_shared(const PfsJournal *self, const char *path, const PfsStamp *now)
{
    const PfsJournalEntry *entry = g_hash_table_lookup(self->entries, path);
    return entry != nullptr && (entry->role == PFS_ROLE_OUTPUT || entry->role == PFS_ROLE_CARRIED) &&
           (S_ISDIR(now->mode) ? S_ISDIR(entry->stamp.mode) : pfs_journal_same_file(&entry->stamp, now));
}

static uint64_t
checksum_of(const char *bytes, size_t size)
{
    return XXH3_64bits_withSeed(bytes + sizeof(uint64_t), size - sizeof(uint64_t),
                                VERSION + (sizeof(PfsJournalEntry) << 16));
}

bool
pfs_journal_save(const PfsJournal *self, int folder, const char *name, GError **error)
{
    Header header = {0, self->original, self->stand_in};
    g_autoptr(GString) bytes = g_string_new_len((const char *)&header, sizeof header);
    g_string_append_c(g_string_append(bytes, self->name), '\0');
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, self->entries);
    for (void *path, *entry; g_hash_table_iter_next(&entries, &path, &entry);) {
        g_string_append_len(bytes, entry, sizeof(PfsJournalEntry));
        g_string_append_c(g_string_append(bytes, path), '\0');
    }
    header.checksum = checksum_of(bytes->str, bytes->len);
    memcpy(bytes->str, &header, sizeof header);
    g_auto(PfsFd) fd = pfs_disk_create(folder, name, error);
    return fd >= 0 && pfs_disk_write(fd, bytes->str, bytes->len, 0, error) && pfs_disk_sync(fd, error);
}

PfsJournal *
pfs_journal_load(int folder, const char *name, GError **error)
{
    g_auto(PfsFd) fd = pfs_disk_open_file(folder, name, error);
    g_autoptr(GMappedFile) file = fd >= 0 ? g_mapped_file_new_from_fd(fd, false, error) : nullptr;
    if (file == nullptr)
        return nullptr;
    const char *bytes = g_mapped_file_get_contents(file);
    size_t size = g_mapped_file_get_length(file);
    Header header = {};
    if (size > sizeof header)
        memcpy(&header, bytes, sizeof header);
    if (size <= sizeof header || bytes[size - 1] != '\0' || header.checksum != checksum_of(bytes, size)) {
        g_set_error_literal(error, PFS_FAULT, EBADMSG, "the journal is damaged, or of another version");
        return nullptr;
    }

    PfsJournal *self = pfs_journal_new(bytes + sizeof header);
    self->original = header.original;
    self->stand_in = header.stand_in;
    PfsJournalEntry entry;
    for (size_t at = sizeof header + strlen(self->name) + 1; at + sizeof entry < size;) {
        memcpy(&entry, bytes + at, sizeof entry);
        const char *path = bytes + at + sizeof entry;
        pfs_journal_add(self, path, entry.role, &entry.stamp);
        at += sizeof entry + strlen(path) + 1;
    }
    return self;
}
