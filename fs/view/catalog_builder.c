#include "fs/view/catalog_builder.h"

#include "fs/view/catalog_draft.h"
#include "fs/view/names.h"

/* Stands for a name that would climb out of the archive, or for no name at all. */
#define NO_NAME "__"

typedef struct {
    PfsCatalogBuilder builder;
    PfsDraft draft;
    GError *failure;
    GString *last_folder; /* members of one folder mostly come together */
    uint32_t last_folder_id;
} Builder;

/* A name that is not valid in `name_charset` keeps its bytes, so that the member stays reachable. */
static char *
converted(const Builder *self, const char *text, bool utf8)
{
    const char *charset = self->draft.options->name_charset;
    char *result = charset != NULL && !utf8 ? g_convert(text, -1, "UTF-8", charset, NULL, NULL, NULL) : NULL;
    return result != NULL ? result : g_strdup(text);
}

/* The path with its components made fit to show, and one slash between them. */
static GString *
clean_path(const Builder *self, const char *stored, bool utf8)
{
    g_autofree char *path = converted(self, stored, utf8);
    GString *clean = g_string_sized_new(strlen(path));
    for (char *rest = path, *name; (name = strsep(&rest, "/")) != NULL;) {
        if (*name == '\0' || strcmp(name, ".") == 0)
            continue;
        g_autofree char *shortened = strlen(name) > NAME_MAX ? pfs_name_shortened(name) : NULL;
        if (clean->len > 0)
            g_string_append_c(clean, '/');
        g_string_append(clean, shortened != NULL ? shortened : strcmp(name, "..") == 0 ? NO_NAME : name);
    }
    return clean;
}

/* Walks the folders of a clean path, which it cuts up, and points *name at the last component.
 * Unless `create`, a missing folder sets *name to NULL. */
static bool
find_parent(Builder *self, char *path, bool create, uint32_t *parent, const char **name, GError **error)
{
    char *slash = strrchr(path, '/');
    *parent = 0;
    *name = slash != NULL ? slash + 1 : path;
    if (slash == NULL)
        return true;
    *slash = '\0';
    if (strcmp(path, self->last_folder->str) == 0) {
        *parent = self->last_folder_id;
        return true;
    }
    g_autofree char *whole = g_strdup(path);
    for (char *folder; (folder = strsep(&path, "/")) != NULL;) {
        PfsRecord implied = {.parent = *parent, .type = PFS_MEMBER_FOLDER, .flags = PFS_RECORD_IMPLIED};
        *parent = pfs_draft_find(&self->draft, *parent, folder, true);
        if (*parent == 0 && !create) {
            *name = NULL;
            return true;
        }
        if (*parent == 0 && !pfs_draft_add(&self->draft, implied, folder, parent, error))
            return false;
    }
    g_string_assign(self->last_folder, whole);
    self->last_folder_id = *parent;
    return true;
}

/* Sets the detail to `prefix` and `data`, one after the other. */
static bool
set_detail(Builder *self, PfsRecord *record, uint8_t flag, const void *prefix, size_t prefix_size,
           const void *data, size_t size, GError **error)
{
    g_autoptr(GString) detail =
        g_string_append_len(g_string_new_len(prefix, (gssize)prefix_size), data, (gssize)size);
    record->flags |= flag;
    record->detail_size = detail->len;
    return pfs_draft_add_text(&self->draft, detail->str, detail->len, &record->detail, error);
}

static bool
set_damage(Builder *self, PfsRecord *record, uint8_t kind, const char *message, GError **error)
{
    record->type = PFS_MEMBER_FILE;
    return set_detail(self, record, PFS_RECORD_DAMAGED, &kind, 1, message, strlen(message), error);
}

static bool
describe_hard_link(Builder *self, const PfsMember *member, PfsRecord *record, GError **error)
{
    g_autoptr(GString) path = clean_path(self, member->target, member->utf8);
    uint32_t parent;
    const char *name;
    find_parent(self, path->str, false, &parent, &name, NULL);
    uint32_t target = name != NULL ? pfs_draft_find(&self->draft, parent, name, false) : 0;
    if (target == 0)
        return set_damage(self, record, PFS_DAMAGE_FORMAT, "the hard link's target is not in the archive",
                          error);
    parent = record->parent;
    *record = *pfs_draft_record(&self->draft, target);
    record->parent = parent;
    record->flags &= ~PFS_RECORD_GONE;
    if (record->type != PFS_MEMBER_FILE) /* a link's text depends on its folder */
        record->original = 0;
    return true;
}

static bool
describe_link(Builder *self, const PfsMember *member, PfsRecord *record, GError **error)
{
    g_autofree char *text = converted(self, member->target, member->utf8);
    if (*text == '\0' || strlen(text) >= PATH_MAX - NAME_MAX)
        return set_damage(self, record, PFS_DAMAGE_FORMAT, "the link's target is empty or too long", error);
    return set_detail(self, record, 0, "", 0, text, strlen(text), error);
}

static bool
describe(Builder *self, const PfsMember *member, PfsRecord *record, GError **error)
{
    if (member->type == PFS_MEMBER_HARD_LINK && member->damage == NULL)
        return describe_hard_link(self, member, record, error);
    if (member->type == PFS_MEMBER_SYMLINK && member->damage == NULL)
        return describe_link(self, member, record, error);
    if (member->type == PFS_MEMBER_FOLDER || member->type == PFS_MEMBER_OTHER)
        return true;
    record->offset = member->offset;
    record->size = member->size;
    if (member->damage != NULL)
        return set_damage(self, record, member->damage->code, member->damage->message, error);
    if (member->encoding != NULL)
        return set_detail(self, record, PFS_RECORD_ENCODED, member->encoding->name,
                          strlen(member->encoding->name) + 1, member->parameters, member->parameters_size,
                          error);
    return member->extents == NULL || set_detail(self, record, PFS_RECORD_SPARSE, "", 0, member->extents,
                                                 member->extent_count * sizeof(PfsExtent), error);
}

static bool
add_member(PfsMemberSink *sink, const PfsMember *member, GError **error)
{
    Builder *self = (Builder *)sink;
    if (self->failure != NULL)
        return pfs_fault(error, ENOMEM, "listing an archive");
    g_autoptr(GString) path = clean_path(self, member->path, member->utf8);
    bool folder = member->type == PFS_MEMBER_FOLDER;
    if (path->len == 0 && folder)
        return true;
    if (path->len == 0)
        g_string_assign(path, NO_NAME);

    PfsRecord record = {.mtime = member->mtime.tv_sec,
                        .mtime_nanoseconds = CLAMP(member->mtime.tv_nsec, 0, 999999999),
                        .mode = member->mode & 07777,
                        .type = member->type};
    const char *name;
    if (!find_parent(self, path->str, true, &record.parent, &name, error) ||
        !describe(self, member, &record, error))
        return false;
    uint32_t id = folder ? pfs_draft_find(&self->draft, record.parent, name, true) : 0;
    if (id == 0 && !pfs_draft_add(&self->draft, record, name, &id, error))
        return false;
    if (folder) { /* it may have members already, so it keeps its id, and notes when it last appeared */
        PfsRecord *known = pfs_draft_record(&self->draft, id);
        record.name = record.source_name = known->source_name;
        record.original = id;
        record.offset = self->draft.header.record_count - 1;
        *known = record;
    }
    return true;
}

static PfsSource *
finish(PfsCatalogBuilder *builder, GError **error)
{
    Builder *self = (Builder *)builder;
    PfsSource *catalog = NULL;
    if (self->failure == NULL)
        catalog = pfs_draft_finish(&self->draft, &self->failure);
    if (catalog == NULL)
        pfs_set_fault(error, ENOMEM, "%s", self->failure->message);
    g_clear_error(&self->failure);
    pfs_draft_clear(&self->draft);
    g_string_free(self->last_folder, true);
    g_free(self);
    return catalog;
}

PfsCatalogBuilder *
pfs_catalog_builder_new(const PfsViewOptions *options, bool converted, PfsKey key, int spill_folder)
{
    Builder *self = g_new(Builder, 1);
    *self = (Builder){
        .builder = {{add_member}, finish},
        .draft = {.options = options,
                  .converted = converted,
                  .spill_folder = spill_folder,
                  .header.seed = key.low},
        .last_folder = g_string_new(NULL),
    };
    pfs_draft_init(&self->draft, &self->failure);
    return &self->builder;
}
