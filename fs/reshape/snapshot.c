#include "fs/reshape/snapshot.h"

#include "fs/archive/archive.h"
#include "fs/archive/growing.h"
#include "fs/reshape/joining.h"
#include "fs/tree/piece_names.h"

constexpr GTimeSpan MIN_LIFE = 100 * G_TIME_SPAN_MILLISECOND;
constexpr int LIFE_PER_COST = 4;

static void
counted_clear(void *counted)
{
    pfs_entry_clear(&((PfsCounted *)counted)->entry);
}

PfsNameTable *
pfs_snapshot_new(void)
{
    return pfs_name_table_new(sizeof(PfsCounted), counted_clear);
}

PfsCounted *
pfs_snapshot_add(PfsNameTable *snapshot, const char *name, const PfsCounted *counted)
{
    PfsCounted *added = pfs_name_table_add(snapshot, name);
    PfsNameTableItem item = added->item;
    *added = *counted;
    added->item = item;
    added->entry = pfs_entry_copy(counted->entry);
    return added;
}

static uint64_t
version_of(const PfsChild *child)
{
    const struct stat *stat = &child->attr.stat;
    if (!child->ready || child->attr.lasting || !S_ISREG(stat->st_mode))
        return pfs_growing_version(child->entry);
    PfsStamp stamp = {.size = stat->st_size, .mtime = stat->st_mtim, .ctime = stat->st_ctim};
    return pfs_key_add_version((PfsKey){}, &stamp).low;
}

static bool
may_hold_rows(const PfsViewOptions *options, const char *name)
{
    return !pfs_name_is_skipped(name) &&
           (pfs_part_kind_of(name) >= 0 || pfs_name_is_decodable(options, name) ||
            pfs_name_is_piece(options, name));
}

PfsNameTable *
pfs_snapshot_take(PfsEntry folder, bool *torn, GError **error)
{
    g_autoptr(PfsListing) listing = pfs_entry_list(folder, PFS_LIST_EXACT, error);
    if (listing == nullptr)
        return nullptr;
    g_autoptr(PfsNameTable) snapshot = pfs_snapshot_new();
    for (uint32_t position = 0; position < listing->count; position++) {
        g_auto(PfsChild) child = {};
        g_autoptr(GError) cause = nullptr;
        if (!pfs_listing_get(listing, position, &child, &cause) && child.name[0] == '\0') {
            pfs_pass_on(error, &cause);
            return nullptr;
        }
        pfs_child_learn_type(&child);
        PfsCounted counted = {.entry = child.entry,
                              .version = version_of(&child),
                              .type = child.attr.stat.st_mode & S_IFMT,
                              .fault = cause != nullptr ? cause->code : 0,
                              .cheap = child.cheap};
        if (counted.fault != ENOENT)
            pfs_snapshot_add(snapshot, child.name, &counted);
    }
    *torn = pfs_listing_is_torn(listing, may_hold_rows);
    return g_steal_pointer(&snapshot);
}

PfsKey
pfs_key_add_counted(PfsKey key, const PfsCounted *counted)
{
    uint64_t id = counted->fault == 0 ? pfs_entry_serial(counted->entry) : 0;
    return pfs_key_add_numbers(pfs_key_add_text(key, counted->item.name), id, counted->fault);
}

bool
pfs_counted_child(const PfsCounted *counted, PfsChild *child, GError **error)
{
    pfs_child_init(child, counted->item.name, counted->item.cookie,
                   counted->fault == 0 ? pfs_entry_inode(counted->entry) : 0, counted->type);
    if (counted->fault != 0)
        return pfs_fault(error, counted->fault, "%s", counted->item.name);
    child->entry = pfs_entry_copy(counted->entry);
    child->cheap = counted->cheap;
    return counted->entry.node->ops->settle != nullptr || pfs_child_settle(child, PFS_EFFORT_PEEK, error);
}

gint64
pfs_snapshot_life(gint64 start)
{
    return MAX(MIN_LIFE, LIFE_PER_COST * (g_get_monotonic_time() - start));
}
