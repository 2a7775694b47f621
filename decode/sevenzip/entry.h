/* Reads the entries of a 7z directory (directory.h). Each gives the name, time and attributes of one
 * member. */
#pragma once
#include "decode/base/member.h"
#include "decode/sevenzip/cursor.h"

typedef struct {
    uint64_t left;
    Pfs7zFlags lacks_data;
    Pfs7zFlags is_file;     /* for each that lacks data; the others are folders */
    Pfs7zFlags is_deletion; /* for each that lacks data */
    Pfs7zCursor names;
    Pfs7zColumn times;
    Pfs7zColumn attributes;
} Pfs7zEntries;

typedef struct {
    Pfs7zCursor name; /* in UTF-16 */
    bool is_folder;
    bool is_deletion; /* an update of another archive removes this name */
    uint64_t time;
    uint64_t attributes;

    /* The directory fills in the rest for an entry that has data. */
    bool has_data;
    bool has_crc;
    uint32_t crc;
    uint64_t size;
} Pfs7zEntry;

[[nodiscard]] bool pfs_7z_entries_parse(Pfs7zEntries *self, Pfs7zCursor *cursor, GError **error);

/* False at the end, or if a list is too short, in which case some are `left`. */
bool pfs_7z_entries_next(Pfs7zEntries *self, Pfs7zEntry *entry);

/* Whether its data is the target of a symbolic link. */
bool pfs_7z_entry_is_link(const Pfs7zEntry *self);

/* Describes a file or a folder, but for its data. The member's path is kept in `path`. */
PfsMember pfs_7z_entry_describe(const Pfs7zEntry *self, GString *path);
