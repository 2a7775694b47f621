#include "fs/tree/folder.h"

#include <stdatomic.h>

#include "fs/tree/content.h"
#include "fs/tree/plain.h"
#include "fs/tree/source_names.h"

/* How long names are trusted if the folder's times cannot vouch for them. */
constexpr GTimeSpan VOLATILE_LIFE = 200 * G_TIME_SPAN_MILLISECOND;

/* Names that took longer than this to read count as recent for some multiple of that time. */
constexpr GTimeSpan COSTLY_READ = 10 * G_TIME_SPAN_MILLISECOND;
constexpr int GRACE_PER_COST = 3;

typedef struct {
    PfsNode node;
    char *path;
    pthread_mutex_t reading; /* held while the folder is read, so that it is read once; taken before `lock` */
    pthread_mutex_t lock;    /* guards the rest */
    PfsNameTable *names;
    PfsStamp names_stamp;
    gint64 names_asked;  /* when their reading began */
    gint64 names_expiry; /* even if the stamp stays the same */
    gint64 names_grace;  /* until then they count as recent, even if it changes */
} Folder;

typedef struct {
    PfsListing listing;
    Folder *folder;
    _Atomic int fd; /* -1 until it is needed */
    PfsNameTable *names;
} Listing;

static void
close_folder(const Folder *self, int fd)
{
    if (fd >= 0 && fd != pfs_files_root(self->node.view->files))
        close(fd);
}

/* Without O_DIRECTORY, the kernel would not mount what belongs at an automount point. */
constexpr int TO_ENTER = O_PATH | O_DIRECTORY;
constexpr int TO_EXAMINE = O_PATH | O_NOFOLLOW;

/* A folder stands for its path, whatever comes to be there. Under allow_other it stands for one folder,
 * because that is whose permissions the kernel has checked. `stamp` may be nullptr. */
static int
open_folder(Folder *self, int flags, PfsStamp *stamp, GError **error)
{
    PFS_WAITING_FOR(self->node.origin->stamp.device);
    PfsView *view = self->node.view;
    bool fixed = view->options->allow_other && *self->path != '\0';
    g_autoptr(GError) cause = nullptr;
    int fd = *self->path == '\0' ? pfs_files_root(view->files)
                                 : pfs_files_open(view->files, self->path, flags, &cause);
    PfsStamp own;
    if (stamp == nullptr && fixed)
        stamp = &own;
    if (fd >= 0 && (stamp == nullptr || (pfs_stamp_at(fd, "", stamp, &cause) && S_ISDIR(stamp->mode) &&
                                         (!fixed || pfs_file_recognise(self->node.origin, stamp)))))
        return fd;
    close_folder(self, fd);
    if (cause == nullptr || pfs_fault_means_gone(cause))
        pfs_set_fault(error, ESTALE, "%s was removed or replaced", self->path);
    else
        pfs_pass_on(error, &cause);
    return -1;
}

/* `asked` is when the caller began to need them. */
static bool
names_serve(const Folder *self, const PfsStamp *stamp, PfsFreshness freshness, gint64 asked)
{
    if (!pfs_stamp_may_succeed(stamp, &self->names_stamp))
        return false;
    if (freshness == PFS_LIST_RECENT && asked < self->names_grace)
        return true;
    if (freshness == PFS_LIST_EXACT && !pfs_device_gives(stamp->device, PFS_GIVES_FOLDER_TIMES))
        return asked < self->names_asked;
    return asked < self->names_expiry && pfs_stamp_same_state(stamp, &self->names_stamp);
}

/* nullptr if they would have to be read first. For PFS_LIST_KNOWN it needs no stamp. */
static PfsNameTable *
known_names(Folder *self, const PfsStamp *stamp, PfsFreshness freshness, gint64 asked)
{
    PFS_LOCKED(&self->lock);
    bool serve =
        self->names != nullptr && (freshness == PFS_LIST_KNOWN || names_serve(self, stamp, freshness, asked));
    return serve ? pfs_name_table_ref(self->names) : nullptr;
}

static PfsNameTable *
current_names(Folder *self, int fd, const PfsStamp *stamp, PfsFreshness freshness, GError **error)
{
    gint64 asked = g_get_monotonic_time();
    PfsNameTable *names = known_names(self, stamp, freshness, asked);
    if (names != nullptr)
        return names;
    PFS_WAITING_FOR(stamp->device);
    PFS_LOCKED(&self->reading);
    if ((names = known_names(self, stamp, freshness, asked)) != nullptr)
        return names;
    gint64 start = g_get_monotonic_time();
    bool timed = pfs_device_gives(stamp->device, PFS_GIVES_FOLDER_TIMES);
    bool unsettled = timed && pfs_stamp_unsettled_for(stamp) > 0;
    bool volatile_names;
    if ((names = pfs_source_names_read(self->node.view, fd, self->path, &volatile_names, error)) == nullptr)
        return nullptr;
    g_autoptr(PfsNameTable) earlier = self->names;
    pfs_name_table_seal(names, earlier);
    pfs_name_table_charge(names, &self->node.view->cache->budget);
    gint64 now = g_get_monotonic_time();
    PFS_LOCKED(&self->lock);
    self->names = names;
    self->names_stamp = *stamp;
    self->names_asked = start;
    self->names_expiry = unsettled ? 0 : volatile_names || !timed ? now + VOLATILE_LIFE : G_MAXINT64;
    self->names_grace = now - start > COSTLY_READ ? now + GRACE_PER_COST * (now - start) : 0;
    return pfs_name_table_ref(names);
}

static Listing *open_listing(Folder *self, PfsFreshness freshness, GError **error);

/* The name that the view gives to what is at a source path, or nullptr if it cannot tell. */
static char *
shown_name(PfsView *view, const char *path)
{
    g_autofree char *folder_path = nullptr;
    const char *source = pfs_path_split(path, &folder_path);
    if (!pfs_name_is_decodable(view->options, source))
        return nullptr;
    g_auto(PfsEntry) folder = pfs_entry_copy(view->top_folder);
    for (char *rest = *folder_path != '\0' ? folder_path : nullptr, *name;
         (name = strsep(&rest, "/")) != nullptr;) {
        g_auto(PfsChild) child = {};
        if (!folder.node->ops->lookup(folder.node, 0, name, &child, nullptr) ||
            child.entry.node->ops != folder.node->ops)
            return nullptr;
        pfs_entry_clear(&folder);
        folder = pfs_entry_copy(child.entry);
    }
    pfs_node_keep(folder.node); /* links to one folder come in crowds */
    g_autoptr(PfsListing) listing =
        (PfsListing *)open_listing((Folder *)folder.node, PFS_LIST_RECENT, nullptr);
    const PfsNameTable *names = listing != nullptr ? ((Listing *)listing)->names : nullptr;
    const PfsSourceName *name = names != nullptr ? pfs_source_names_find(view, names, source) : nullptr;
    return name != nullptr ? g_strdup(name->item.name) : nullptr;
}

static PfsNode *
link_node(Folder *self, int fd, const PfsSourceName *name, const char *path, const PfsStamp *stamp,
          GError **error)
{
    PfsView *view = self->node.view;
    g_auto(PfsLink) link = {};
    if (!pfs_source_link_resolve(view, fd, self->path, name->source, &link, error))
        return nullptr;
    g_autofree char *last =
        link.named != nullptr && link.decoded && !name->as_stored ? shown_name(view, link.named) : nullptr;
    g_autofree char *text = pfs_link_text(&link, last);
    return pfs_link_get(view, (PfsEntry){&self->node, 0}, path, stamp, text);
}

static bool
is_decoded(const PfsView *view, const char *name)
{
    return view->cache->options.decode.charset != nullptr || pfs_name_is_decodable(view->options, name);
}

static bool
stamp_child(Folder *self, int fd, const PfsSourceName *name, const char *path, PfsStamp *stamp,
            GError **error)
{
    PFS_WAITING_FOR(self->node.origin->stamp.device);
    PfsView *view = self->node.view;
    if (name->follow)
        return pfs_files_stamp(view->files, path, true, stamp, error);
    if (!pfs_stamp_at(fd, name->source, stamp, error))
        return false;
    /* The permissions that the kernel must check are those of what is mounted at an automount point. */
    bool checked = S_ISDIR(stamp->mode) && view->options->allow_other;
    g_auto(PfsFd) entered = checked ? pfs_files_open(view->files, path, TO_ENTER, nullptr) : -1;
    return entered < 0 || pfs_stamp_at(entered, "", stamp, error);
}

static bool
make_child(Folder *self, int fd, const PfsSourceName *name, bool listed, PfsChild *child, GError **error)
{
    PfsView *view = self->node.view;
    PfsEntry folder = {&self->node, 0};
    pfs_child_init(child, name->item.name, name->item.cookie, name->inode, name->type);
    child->as_stored = name->as_stored;
    g_autofree char *path = pfs_path_join(self->path, name->source);
    PfsStamp stamp;
    bool only_listed = listed && S_ISDIR(name->type) && !view->options->allow_other &&
                       pfs_device_gives(self->node.origin->stamp.device, PFS_GIVES_LOCAL);
    if (!(only_listed ? pfs_stamp_subfolder(fd, name->source, &stamp, error)
                      : stamp_child(self, fd, name, path, &stamp, error)))
        return false;

    bool decodable = S_ISREG(stamp.mode) && !name->as_stored && name->set == nullptr;
    bool guessed = decodable && pfs_content_is_packed(view, path, name->follow, &stamp);
    if (guessed) /* it may hold a tar */
        child->attr.stat.st_mode = 0;
    PfsNode *node;
    bool is_folder = S_ISDIR(stamp.mode) && !name->follow && name->set == nullptr;
    if (name->set != nullptr)
        node = view->get_set(folder, child->name, self->path, name->set, error);
    else if (is_folder)
        node = pfs_folder_get(view, folder, path, &stamp);
    else if (S_ISLNK(stamp.mode))
        node = link_node(self, fd, name, path, &stamp, error);
    else if (guessed || (decodable && is_decoded(view, name->source)))
        node = view->get_decoded(view, folder, child->name, path, name->follow, &stamp);
    else
        node = pfs_plain_get(view, folder, path, name->follow, &stamp, &child->attr);
    if (node == nullptr)
        return false;
    pfs_child_set_node(child, node, folder);
    if (is_folder)
        pfs_attr_from_stamp(&child->attr, child->entry, &stamp);
    child->ready = pfs_is_plain(node) || is_folder;
    return true;
}

static int
listing_fd(Listing *self, GError **error)
{
    int none = -1;
    int fd = self->fd < 0 ? open_folder(self->folder, TO_ENTER, nullptr, error) : -1;
    if (fd >= 0 && !atomic_compare_exchange_strong(&self->fd, &none, fd))
        close_folder(self->folder, fd);
    return self->fd;
}

static bool
listing_get(PfsListing *listing, uint32_t position, PfsChild *child, GError **error)
{
    Listing *self = (Listing *)listing;
    int fd = listing_fd(self, error);
    return fd >= 0 &&
           make_child(self->folder, fd, pfs_name_table_at(self->names, position), true, child, error);
}

static uint32_t
listing_position_after(PfsListing *listing, uint64_t cookie)
{
    return pfs_name_table_position_after(((Listing *)listing)->names, cookie);
}

static void
listing_destroy(PfsListing *listing)
{
    Listing *self = (Listing *)listing;
    close_folder(self->folder, self->fd);
    pfs_name_table_unref(self->names);
    pfs_node_unref(&self->folder->node);
    g_free(self);
}

static bool
listing_is_torn(PfsListing *listing, PfsNameTest matters)
{
    const PfsNameTable *then = ((Listing *)listing)->names;
    g_autoptr(PfsListing) later =
        (PfsListing *)open_listing(((Listing *)listing)->folder, PFS_LIST_EXACT, nullptr);
    const PfsNameTable *now = later != nullptr ? ((Listing *)later)->names : nullptr;
    for (uint32_t i = 0; now != nullptr && now != then && i < listing->count; i++) {
        const PfsSourceName *name = pfs_name_table_at(then, i);
        const PfsSourceName *same = pfs_name_table_find(now, name->item.name);
        if ((same == nullptr || same->inode != name->inode) && !S_ISDIR(name->type) &&
            matters(((Listing *)listing)->folder->node.view->options, name->source))
            return true;
    }
    return now == nullptr;
}

static Listing *
open_listing(Folder *self, PfsFreshness freshness, GError **error)
{
    static const PfsListingOps ops = {listing_get, listing_position_after, listing_destroy, listing_is_torn};
    PfsNameTable *names = freshness == PFS_LIST_KNOWN ? known_names(self, nullptr, freshness, 0) : nullptr;
    PfsStamp stamp;
    int fd = names == nullptr ? open_folder(self, TO_ENTER, &stamp, error) : -1;
    if (fd >= 0)
        names = current_names(self, fd, &stamp, freshness, error);
    if (names == nullptr) {
        close_folder(self, fd);
        return nullptr;
    }
    Listing *listing = g_new(Listing, 1);
    *listing = (Listing){{&ops, names->items->len, false}, (Folder *)pfs_node_ref(&self->node), fd, names};
    return listing;
}

static PfsListing *
folder_list(PfsNode *node, [[maybe_unused]] uint32_t member, PfsFreshness freshness, GError **error)
{
    return (PfsListing *)open_listing((Folder *)node, freshness, error);
}

static bool
find_child(Folder *self, int fd, const PfsStamp *stamp, const char *name, PfsChild *child, GError **error)
{
    PfsView *view = self->node.view;
    /* A name that is kept needs no listing, which may be huge or forbidden. */
    g_autoptr(PfsNameTable) names = known_names(self, stamp, PFS_LIST_RECENT, g_get_monotonic_time());
    const PfsSourceName *found = names != nullptr ? pfs_name_table_find(names, name) : nullptr;
    bool complete = names != nullptr && pfs_device_gives(stamp->device, PFS_GIVES_FOLDER_TIMES);
    if (found == nullptr && !complete && pfs_source_name_is_kept(view, self->path, name) &&
        make_child(self, fd, &(PfsSourceName){.item.name = name, .source = name}, false, child, nullptr))
        return true;
    if (names == nullptr && (names = current_names(self, fd, stamp, PFS_LIST_RECENT, error)) == nullptr)
        return false;
    if (found != nullptr || (found = pfs_name_table_find(names, name)) != nullptr)
        return make_child(self, fd, found, false, child, error);
    found = pfs_source_names_find(view, names, name);
    if (found == nullptr)
        return pfs_fault(error, ENOENT, "%s", name);
    PfsSourceName original = {.item.name = name, .source = name, .follow = found->follow, .as_stored = true};
    return make_child(self, fd, &original, false, child, error);
}

static bool
folder_lookup(PfsNode *node, [[maybe_unused]] uint32_t member, const char *name, PfsChild *child,
              GError **error)
{
    Folder *self = (Folder *)node;
    PfsStamp stamp;
    int fd = open_folder(self, TO_ENTER, &stamp, error);
    bool found = fd >= 0 && find_child(self, fd, &stamp, name, child, error);
    close_folder(self, fd);
    return found;
}

static bool
folder_stat(PfsNode *node, [[maybe_unused]] uint32_t member, PfsAttr *attr, GError **error)
{
    PfsStamp stamp;
    int fd = open_folder((Folder *)node, TO_EXAMINE, &stamp, error);
    if (fd < 0)
        return false;
    close_folder((Folder *)node, fd);
    pfs_attr_from_stamp(attr, (PfsEntry){node, 0}, &stamp);
    return true;
}

static void
folder_clear(PfsNode *node)
{
    Folder *self = (Folder *)node;
    g_clear_pointer(&self->names, pfs_name_table_unref);
    g_free(self->path);
}

PfsNode *
pfs_folder_get(PfsView *view, PfsEntry parent, const char *path, const PfsStamp *stamp)
{
    static const PfsNodeOps ops = {.stat = folder_stat,
                                   .list = folder_list,
                                   .lookup = folder_lookup,
                                   .clear = folder_clear,
                                   .shows_origin = true};
    PfsKey key =
        pfs_key_add_text(view->options->allow_other ? pfs_key_of_file(view, stamp) : (PfsKey){}, path);
    PfsNode *known = pfs_node_find(view, key);
    if (known != nullptr)
        return known;
    g_autoptr(PfsFile) origin = pfs_file_new(view->files, path, false, stamp);
    Folder *self = pfs_node_new(sizeof *self, &ops, view, key, origin, parent);
    self->path = g_strdup(path);
    pthread_mutex_init(&self->reading, nullptr);
    pthread_mutex_init(&self->lock, nullptr);
    return pfs_node_publish(&self->node);
}
