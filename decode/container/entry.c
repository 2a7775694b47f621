#include "decode/container/entry.h"

#include <archive_entry.h>

static PfsMemberType
type_of(struct archive_entry *entry)
{
    if (archive_entry_hardlink(entry) != nullptr)
        return PFS_MEMBER_HARD_LINK;
    switch (archive_entry_filetype(entry)) {
    case AE_IFREG:
        return PFS_MEMBER_FILE;
    case AE_IFDIR:
        return PFS_MEMBER_FOLDER;
    case AE_IFLNK:
        return PFS_MEMBER_SYMLINK;
    default:
        return PFS_MEMBER_OTHER;
    }
}

/* In the C locale libarchive gives stored bytes as they are, but has only UTF-8 for names held in UTF-16. */
static const char *
name_of(struct archive_entry *entry, const char *(*bytes)(struct archive_entry *),
        const char *(*utf8)(struct archive_entry *))
{
    const char *name = bytes(entry);
    if (name == nullptr)
        name = utf8(entry);
    return name != nullptr ? name : "";
}

void
pfs_member_from_entry(PfsMember *self, struct archive_entry *entry)
{
    pfs_forget_errno();
    PfsMemberType type = type_of(entry);
    *self = (PfsMember){
        .path = name_of(entry, archive_entry_pathname, archive_entry_pathname_utf8),
        .type = type,
        .mode = archive_entry_perm(entry),
        .mtime = {archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)},
        .size = type == PFS_MEMBER_FILE ? MAX(archive_entry_size(entry), 0) : 0,
    };
    if (type == PFS_MEMBER_HARD_LINK)
        self->target = archive_entry_hardlink(entry);
    else if (type == PFS_MEMBER_SYMLINK)
        self->target = name_of(entry, archive_entry_symlink, archive_entry_symlink_utf8);
}
