#include "fs/archive/owners.h"

#include "fs/tree/access.h"

/* Hard links share what their original has. */
static bool
read_owner(const PfsPacked *archive, uint32_t member, PfsRecord *record, PfsCatalogOwner *owner,
           GError **error)
{
    const PfsCatalog *catalog = &archive->archive->catalog;
    return pfs_catalog_record(catalog, member, record, error) &&
           (record->original == member || pfs_catalog_record(catalog, record->original, record, error)) &&
           pfs_catalog_owner(catalog, record, owner, error);
}

/* Under allow_other the kernel lets users in by the owner and mode that it is shown. These are the bits of a
 * member's mode that let in nobody who cannot read the source file. */
static mode_t
harmless_bits(const PfsPacked *archive, const PfsCatalogOwner *owner)
{
    const PfsStamp *source = &archive->node.origin->stamp;
    mode_t readers = source->mode & (archive->layers.has_acl ? S_IRUSR : S_IRUSR | S_IRGRP | S_IROTH);
    if (readers == (S_IRUSR | S_IRGRP | S_IROTH))
        return ALLPERMS;
    if ((readers & S_IRUSR) == 0)
        return 0;
    return (owner->uid == source->uid ? S_IRWXU : 0) |
           (owner->gid == source->gid && (readers & S_IRGRP) != 0 ? S_IRWXG : 0);
}

bool
pfs_owners_apply(PfsPacked *archive, uint32_t member, PfsAttr *attr, GError **error)
{
    const PfsViewOptions *options = archive->node.view->options;
    PfsRecord record;
    PfsCatalogOwner owner;
    if (!options->owners || member == 0)
        return true;
    if (!read_owner(archive, member, &record, &owner, error))
        return false;
    if ((record.flags & PFS_RECORD_OWNED) == 0)
        return true;
    struct stat *stat = &attr->stat;
    stat->st_uid = owner.uid;
    stat->st_gid = owner.gid;
    /* An archive in an archive shows as a folder, which one must be able to enter. */
    mode_t mode = record.type == PFS_MEMBER_FILE && S_ISDIR(stat->st_mode)
                      ? pfs_access_mode(record.mode, true)
                      : record.mode;
    if (options->allow_other && !S_ISLNK(stat->st_mode))
        stat->st_mode = (stat->st_mode & S_IFMT) | (mode & harmless_bits(archive, &owner));
    return true;
}

GBytes *
pfs_owners_xattrs(PfsEntry entry, GError **error)
{
    if (!entry.node->view->options->owners || pfs_packed_of(entry.node) == nullptr)
        return g_bytes_new(nullptr, 0);
    const PfsPacked *packed = (PfsPacked *)entry.node;
    uint32_t member = entry.member != 0 ? entry.member : packed->id;
    if (member == 0)
        return g_bytes_new(nullptr, 0);
    const PfsPacked *archive = entry.member != 0 ? packed : (PfsPacked *)entry.node->parent.node;
    PfsRecord record;
    PfsCatalogOwner owner;
    if (!read_owner(archive, member, &record, &owner, error))
        return nullptr;
    return pfs_catalog_text(&archive->archive->catalog, owner.xattrs, owner.xattrs_size, error);
}
