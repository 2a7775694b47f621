#include "fs/reshape/follow.h"

#include "fs/tree/links.h"

typedef struct {
    PfsChild *at;
    PfsNode *archive; /* that holds the first link, or nullptr */
    unsigned hops;
    bool plain_path;
} Way;

static void
move_to(Way *way, PfsEntry folder)
{
    PfsEntry copy = pfs_entry_copy(folder);
    pfs_child_clear(way->at);
    *way->at = (PfsChild){.entry = copy, .attr.stat.st_mode = S_IFDIR};
    way->plain_path &= folder.node->ops->shows_origin;
}

static bool
go_up(Way *way)
{
    PfsEntry folder;
    uint64_t cookie;
    PfsEntry here = way->at->entry;
    if ((here.node == way->archive && here.member == 0) || !pfs_entry_place(here, &folder, &cookie))
        return false;
    move_to(way, folder);
    return true;
}

static bool
go_down(Way *way, const char *name)
{
    g_auto(PfsEntry) folder = pfs_entry_copy(way->at->entry);
    pfs_child_clear(way->at);
    PfsChild *child = way->at;
    if (strlen(name) > NAME_MAX ||
        !folder.node->ops->lookup(folder.node, folder.member, name, child, nullptr))
        return false;
    if (child->attr.stat.st_mode == 0 && !pfs_child_settle(child, PFS_EFFORT_WAIT, nullptr))
        return false;
    way->plain_path &= strchr(name, ':') == nullptr &&
                       (!S_ISDIR(child->attr.stat.st_mode) || child->entry.node->ops->shows_origin);
    return true;
}

/* Goes from a link to where it leads. */
static bool
follow(Way *way)
{
    PfsView *view = way->at->entry.node->view;
    g_autofree char *text = pfs_entry_read_link(way->at->entry, nullptr);
    if (text == nullptr || text[0] == '/' || ++way->hops > PFS_MAX_HOPS || !go_up(way))
        return false;
    for (char *rest = text, *name; (name = strsep(&rest, "/")) != nullptr;) {
        if (!S_ISDIR(way->at->attr.stat.st_mode))
            return false;
        if (name[0] == '\0' || strcmp(name, ".") == 0)
            continue;
        if (!(strcmp(name, "..") == 0 ? go_up(way) : go_down(way, name)))
            return false;
        mode_t mode = way->at->attr.stat.st_mode;
        if (view->options->allow_other && S_ISDIR(mode) && way->at->entry.node->ops->shows_origin)
            return false;
        if (S_ISLNK(mode) && !follow(way))
            return false;
    }
    return true;
}

bool
pfs_link_follow(PfsEntry link, PfsChild *target, bool *plain_path)
{
    *target = (PfsChild){.entry = pfs_entry_copy(link)};
    Way way = {target, link.member != 0 ? link.node : nullptr, 0, true};
    bool arrived = follow(&way);
    *plain_path = way.plain_path;
    return arrived;
}
