#include "fs/tree/links.h"

#include <string.h>

typedef struct {
    const PfsLinkTree *tree;
    GString *path; /* where the walk stands */
    unsigned hops;
    bool decodable; /* a name that a link's text ended in */
    char *outside;  /* the absolute path at which the first link's own text left the tree */
    char *named;
} Walk;

const char *
pfs_path_within(const char *top, const char *path)
{
    size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(path, top, length) != 0 || (path[length] != '/' && path[length] != '\0'))
        return nullptr;
    return path + length + strspn(path + length, "/");
}

char *
pfs_path_join(const char *folder, const char *name)
{
    return g_strconcat(folder, *folder != '\0' ? "/" : "", name, nullptr);
}

const char *
pfs_path_split(const char *path, char **folder)
{
    const char *slash = strrchr(path, '/');
    *folder = g_strndup(path, slash != nullptr ? slash - path : 0);
    return slash != nullptr ? slash + 1 : path;
}

static void
go_up(GString *path)
{
    const char *slash = strrchr(path->str, '/');
    g_string_truncate(path, slash != nullptr ? slash - path->str : 0);
}

/* The absolute form of a path that starts with ".." at the top. Only the leading steps are resolved, as
 * the others may pass through links. */
static char *
above_top(const char *top, const char *rest)
{
    g_autoptr(GString) path = g_string_new(top);
    for (; strcmp(rest, "..") == 0 || g_str_has_prefix(rest, "../"); rest += 2 + strspn(rest + 2, "/"))
        go_up(path);
    return g_strconcat(path->str, "/", rest, nullptr);
}

static PfsLinkEnd walk_text(Walk *self, const char *text, bool own, bool last);

static PfsLinkEnd
walk_absolute(Walk *self, const char *path, bool own, bool last)
{
    if (own) {
        g_free(self->outside);
        self->outside = g_strdup(path);
    }
    const char *inside = pfs_path_within(self->tree->top, path);
    if (inside == nullptr)
        return PFS_LINK_OUTSIDE;
    g_string_truncate(self->path, 0);
    return ++self->hops > PFS_MAX_HOPS ? PFS_LINK_NOWHERE : walk_text(self, inside, own, last);
}

/* `own`: the text is the first link's. `last`: nothing remains to walk after it. */
static PfsLinkEnd
walk_name(Walk *self, const char *name, bool own, bool last)
{
    g_string_append_printf(self->path, self->path->len > 0 ? "/%s" : "%s", name);
    if (self->path->len >= PATH_MAX)
        return PFS_LINK_NOWHERE;
    if (own && last)
        self->named = g_strdup(self->path->str);
    g_autofree char *target = nullptr;
    PfsLinkEnd end = self->tree->inspect(self->tree->data, self->path->str, &target);
    if (last && (end == PFS_LINK_TO_FILE || self->tree->follows))
        self->decodable |= pfs_name_is_decodable(self->tree->options, name);
    if (end != PFS_LINK_TO_LINK)
        return end;
    go_up(self->path);
    return ++self->hops > PFS_MAX_HOPS ? PFS_LINK_NOWHERE : walk_text(self, target, false, last);
}

static PfsLinkEnd
walk_text(Walk *self, const char *text, bool own, bool last)
{
    const char *top = self->tree->top;
    if (*text == '/')
        return top != nullptr ? walk_absolute(self, text, own, last) : PFS_LINK_OUTSIDE;
    PfsLinkEnd end = PFS_LINK_TO_FOLDER;
    while (*text != '\0' && end == PFS_LINK_TO_FOLDER) {
        g_autofree char *name = g_strndup(text, strcspn(text, "/"));
        if (strcmp(name, "..") == 0 && self->path->len == 0) {
            g_autofree char *absolute = top != nullptr ? above_top(top, text) : nullptr;
            return absolute != nullptr ? walk_absolute(self, absolute, own, last) : PFS_LINK_OUTSIDE;
        }
        text += strlen(name);
        if (strcmp(name, "..") == 0)
            go_up(self->path);
        else if (strcmp(name, ".") != 0)
            end = walk_name(self, name, own, last && *text == '\0');
        if (end == PFS_LINK_TO_FILE && *text != '\0')
            return PFS_LINK_NOWHERE;
        text += strspn(text, "/");
    }
    return end;
}

/* A text that left the tree must not be relative to the mount, and one that came back must stay in it. */
static char *
text_from_mount(const Walk *self, const char *folder, const char *text)
{
    const char *inside = self->outside != nullptr ? pfs_path_within(self->tree->top, self->outside) : nullptr;
    if (inside == nullptr)
        return g_strdup(self->outside != nullptr ? self->outside : text);
    GString *relative = g_string_new(nullptr);
    for (const char *rest = folder; rest != nullptr && *rest != '\0'; rest = strchr(rest + 1, '/'))
        g_string_append(relative, "../");
    return g_string_free(g_string_append(relative, *inside != '\0' ? inside : "."), false);
}

void
pfs_link_resolve(const PfsLinkTree *tree, const char *folder, const char *text, PfsLink *link)
{
    g_autoptr(GString) path = g_string_new(folder);
    Walk self = {.tree = tree, .path = path};
    link->end = walk_text(&self, text, true, true);
    link->decoded =
        self.decodable && (link->end == PFS_LINK_TO_FILE || (link->end == PFS_LINK_OUTSIDE && tree->follows));
    link->named = self.named;
    link->reached = g_strdup(path->str);
    link->text = text_from_mount(&self, folder, text);
    g_free(self.outside);
}

void
pfs_link_clear(PfsLink *link)
{
    g_clear_pointer(&link->named, g_free);
    g_clear_pointer(&link->reached, g_free);
    g_clear_pointer(&link->text, g_free);
}

char *
pfs_link_text(const PfsLink *link, const char *shown_name)
{
    const char *slash = strrchr(link->text, '/');
    if (shown_name == nullptr)
        return g_strdup(link->text);
    return g_strdup_printf("%.*s%s", slash != nullptr ? (int)(slash + 1 - link->text) : 0, link->text,
                           shown_name);
}
