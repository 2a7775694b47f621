/* Reads a source folder and makes the table of the names that it shows. For each, the table gives the type
 * and the *source name*, which is the name on disk. */
#pragma once
#include "fs/tree/links.h"
#include "fs/tree/name_table.h"
#include "fs/tree/node.h"
#include "fs/tree/piece_sets.h"

typedef struct {
    PfsNameTableItem item;
    const char *source; /* of a set, its first piece */
    PfsPieceSet *set;   /* or nullptr */
    uint64_t inode;
    mode_t type;    /* as shown; 0 for an archive, which is a folder only if it is sound */
    bool follow;    /* it is a link, shown as what it leads to */
    bool as_stored; /* see PfsChild.as_stored */
} PfsSourceName;

/* An unsealed table of PfsSourceName. *volatile_names says that it depends on other folders too. */
PfsNameTable *pfs_source_names_read(PfsView *view, int folder, const char *path, bool *volatile_names,
                                    GError **error);

/* Finds an entry of a sealed table by its name in the source, if that is decodable or a piece's. nullptr if
 * there is none.
 */
const PfsSourceName *pfs_source_names_find(PfsView *view, const PfsNameTable *names, const char *source);

/* Whether an entry of this name, if it exists, is certain to be shown under it. */
bool pfs_source_name_is_kept(PfsView *view, const char *folder, const char *name);

/* The view's PfsFollower. The kernel must not follow links for us, as they may lead into the mount itself. */
char *pfs_source_follow(void *view, const char *path);

/* Resolves a link in the source folder at `path`. */
[[nodiscard]] bool pfs_source_link_resolve(PfsView *view, int folder, const char *path, const char *name,
                                           PfsLink *link, GError **error);

/* Whether any file may show other bytes than it holds, whatever its name. */
static inline bool
pfs_view_voids_sidecars(const PfsView *view)
{
    return view->cache->options.decode.charset != nullptr || view->options->by_content;
}
