#include "fs/archive/catalog_builder.h"

#include "decode/scan/guess.h"
#include "fs/archive/catalog_tree.h"
#include "fs/tree/names.h"

/* Stands for a name that would climb out of the archive, or for no name at all. */
#define NO_NAME "__"

/* So many members after a name that could be converted, with none that is not UTF-8, leave no doubt. */
constexpr int MAX_WAITING = 65536;

typedef struct {
    PfsCatalogBuilder builder;
    PfsCatalogTree tree;
    GError *failure;
    GString *last_folder; /* members of one folder mostly come together */
    uint32_t last_folder_id;
    bool has_rejected_members;

    /* Names are converted unless all of them are UTF-8. Until that is known, members wait here. */
    GPtrArray *waiting;
    bool has_other_names; /* one was not UTF-8 */
    const char *assumed;  /* the character set that was taken without being asked for, or nullptr */
} Builder;

/* nullptr if the member's names stay as they are whatever they hold. */
static const char *
charset_of(const Builder *self, const PfsMember *member)
{
    const char *chosen = self->tree.options.name_charset;
    return member->utf8 ? nullptr : chosen != nullptr ? chosen : member->default_charset;
}

/* A name that is not valid in its character set keeps its bytes, so that the member stays reachable. Without
 * the user's word, so does a name that is UTF-8, as one zip may have been added to on several systems. */
static char *
converted(Builder *self, const char *text, const PfsMember *member)
{
    const char *charset = self->has_other_names ? charset_of(self, member) : nullptr;
    if (charset == nullptr ||
        (self->tree.options.name_charset == nullptr && g_utf8_validate(text, -1, nullptr)))
        return g_strdup(text);
    if (self->tree.options.name_charset == nullptr)
        self->assumed = charset;
    char *result = g_convert(text, -1, "UTF-8", charset, nullptr, nullptr, nullptr);
    return result != nullptr ? result : g_strdup(text);
}

/* The path with its components made fit to show, and one slash between them. */
static GString *
clean_path(Builder *self, const char *stored, const PfsMember *member)
{
    g_autofree char *path = converted(self, stored, member);
    GString *clean = g_string_sized_new(strlen(path));
    for (char *rest = path, *name; (name = strsep(&rest, "/")) != nullptr;) {
        if (*name == '\0' || strcmp(name, ".") == 0)
            continue;
        g_autofree char *shortened = strlen(name) > NAME_MAX ? pfs_name_shortened(name) : nullptr;
        if (clean->len > 0)
            g_string_append_c(clean, '/');
        g_string_append(clean, shortened != nullptr ? shortened : strcmp(name, "..") == 0 ? NO_NAME : name);
    }
    return clean;
}

/* Walks the folders of a clean path, which it cuts up, and points *name at the last component.
 * Unless `create`, a missing folder sets *name to nullptr. */
static bool
find_parent(Builder *self, char *path, bool create, uint32_t *parent, const char **name, GError **error)
{
    char *slash = strrchr(path, '/');
    *parent = 0;
    *name = slash != nullptr ? slash + 1 : path;
    if (slash == nullptr)
        return true;
    *slash = '\0';
    if (strcmp(path, self->last_folder->str) == 0) {
        *parent = self->last_folder_id;
        return true;
    }
    g_autofree char *whole = g_strdup(path);
    for (char *folder; (folder = strsep(&path, "/")) != nullptr;) {
        PfsRecord implied = {.parent = *parent, .type = PFS_MEMBER_FOLDER, .flags = PFS_RECORD_IMPLIED};
        *parent = pfs_catalog_tree_find(&self->tree, *parent, folder, true);
        if (*parent == 0 && !create) {
            *name = nullptr;
            return true;
        }
        if (*parent == 0 && !pfs_catalog_tree_add(&self->tree, implied, folder, parent, error))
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
    return pfs_catalog_tree_add_text(&self->tree, detail->str, detail->len, &record->detail, error);
}

static bool
set_verdict(Builder *self, PfsRecord *record, uint8_t kind, const char *message, GError **error)
{
    record->type = PFS_MEMBER_FILE;
    self->has_rejected_members = true;
    return set_detail(self, record, PFS_RECORD_REJECTED, &kind, 1, message, strlen(message), error);
}

static bool
describe_hard_link(Builder *self, const PfsMember *member, PfsRecord *record, GError **error)
{
    g_autoptr(GString) path = clean_path(self, member->target, member);
    uint32_t parent;
    const char *name;
    if (!find_parent(self, path->str, false, &parent, &name, error))
        return false;
    uint32_t target = name != nullptr ? pfs_catalog_tree_find(&self->tree, parent, name, false) : 0;
    if (target == 0)
        return set_verdict(self, record, PFS_DAMAGE_FORMAT, "the hard link's target is not in the archive",
                           error);
    parent = record->parent;
    *record = *pfs_catalog_tree_record(&self->tree, target);
    record->parent = parent;
    record->flags &= ~PFS_RECORD_GONE;
    if (record->type != PFS_MEMBER_FILE) /* a link's text depends on its folder */
        record->original = 0;
    return true;
}

static bool
describe_link(Builder *self, const PfsMember *member, PfsRecord *record, GError **error)
{
    g_autofree char *text = converted(self, member->target, member);
    if (*text == '\0' || strlen(text) >= PATH_MAX - NAME_MAX)
        return set_verdict(self, record, PFS_DAMAGE_FORMAT, "the link's target is empty or too long", error);
    return set_detail(self, record, 0, "", 0, text, strlen(text), error);
}

static bool
describe(Builder *self, const PfsMember *member, PfsRecord *record, GError **error)
{
    if (member->type == PFS_MEMBER_HARD_LINK && member->damage == nullptr)
        return describe_hard_link(self, member, record, error);
    if (member->type == PFS_MEMBER_SYMLINK && member->damage == nullptr)
        return describe_link(self, member, record, error);
    if (member->type == PFS_MEMBER_FOLDER || member->type == PFS_MEMBER_OTHER)
        return true;
    record->offset = member->offset;
    record->size = member->size;
    if (member->damage != nullptr)
        return set_verdict(self, record, member->damage->code, member->damage->message, error);
    if (self->tree.options.by_content && !member->is_plain && member->size > 0 && member->extents == nullptr)
        record->flags |= PFS_RECORD_GUESSED; /* unless its name says more */
    if (member->encoding != nullptr)
        return set_detail(self, record, PFS_RECORD_ENCODED, member->encoding->name,
                          strlen(member->encoding->name) + 1, member->parameters, member->parameters_size,
                          error);
    return member->extents == nullptr || set_detail(self, record, PFS_RECORD_SPARSE, "", 0, member->extents,
                                                    member->extent_count * sizeof(PfsExtent), error);
}

/* The record's source name must be the next text that is added. */
static bool
add_owner(Builder *self, const PfsMember *member, PfsRecord *record, GError **error)
{
    record->flags &= ~PFS_RECORD_OWNED;
    if (!self->tree.options.owners || !member->owner.known)
        return true;
    size_t size = 0;
    const void *xattrs = member->xattrs != nullptr ? g_bytes_get_data(member->xattrs, &size) : nullptr;
    PfsCatalogOwner owner = {.uid = member->owner.uid, .gid = member->owner.gid, .xattrs_size = size};
    uint32_t place;
    record->flags |= PFS_RECORD_OWNED;
    return (size == 0 || pfs_catalog_tree_add_text(&self->tree, xattrs, size, &owner.xattrs, error)) &&
           pfs_catalog_tree_add_text(&self->tree, &owner, sizeof owner, &place, error);
}

/* A folder may have members already, so it keeps its id, and notes when it last appeared. */
static bool
renew_folder(Builder *self, uint32_t id, PfsRecord record, const char *name, GError **error)
{
    record.source_name = pfs_catalog_tree_record(&self->tree, id)->source_name;
    bool follows_owner = record.source_name + strlen(name) + 1 == self->tree.heap->source.size;
    if ((record.flags & PFS_RECORD_OWNED) != 0 && !follows_owner &&
        !pfs_catalog_tree_add_text(&self->tree, name, strlen(name), &record.source_name, error))
        return false;
    record.name = record.source_name;
    record.original = id;
    record.offset = self->tree.header.record_count - 1;
    *pfs_catalog_tree_record(&self->tree, id) = record;
    return true;
}

static bool
add_member(Builder *self, const PfsMember *member, GError **error)
{
    g_autoptr(GString) path = clean_path(self, member->path, member);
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
        !describe(self, member, &record, error) || !add_owner(self, member, &record, error))
        return false;
    uint32_t id = folder ? pfs_catalog_tree_find(&self->tree, record.parent, name, true) : 0;
    if (id == 0 && !pfs_catalog_tree_add(&self->tree, record, name, &id, error))
        return false;
    return !folder || renew_folder(self, id, record, name, error);
}

static bool
add_waiting(Builder *self, GError **error)
{
    g_autoptr(GPtrArray) waiting = g_steal_pointer(&self->waiting);
    for (unsigned i = 0; waiting != nullptr && i < waiting->len; i++) {
        if (!add_member(self, waiting->pdata[i], error))
            return false;
    }
    return true;
}

static bool
all_names_pass(const PfsMember *member, gboolean (*test)(const char *text))
{
    return test(member->path) && (member->target == nullptr || test(member->target));
}

static gboolean
is_utf8(const char *text)
{
    return g_utf8_validate(text, -1, nullptr);
}

static bool
take_member(PfsMemberSink *sink, const PfsMember *member, GError **error)
{
    Builder *self = (Builder *)sink;
    if (self->failure != nullptr)
        return pfs_fault(error, ENOMEM, "listing an archive");
    bool at_stake = charset_of(self, member) != nullptr && !all_names_pass(member, g_str_is_ascii);
    self->has_other_names |= at_stake && !all_names_pass(member, is_utf8);
    if (self->has_other_names || self->tree.options.name_charset == nullptr ||
        (!at_stake && self->waiting == nullptr))
        return add_waiting(self, error) && add_member(self, member, error);
    if (self->waiting == nullptr)
        self->waiting = g_ptr_array_new_with_free_func((GDestroyNotify)pfs_member_free);
    g_ptr_array_add(self->waiting, pfs_member_copy(member));
    return self->waiting->len < MAX_WAITING || add_waiting(self, error);
}

static PfsSource *
finish(PfsCatalogBuilder *builder, PfsCatalogReport *report, GError **error)
{
    Builder *self = (Builder *)builder;
    if (!add_waiting(self, &report->verdict) && !pfs_is_verdict(report->verdict))
        self->failure = g_steal_pointer(&report->verdict);
    if (report->verdict == nullptr && self->assumed != nullptr)
        g_set_error(
            &report->verdict, PFS_VERDICT, PFS_ODD_NAMES,
            "names that are not UTF-8 were read as %s; if they look wrong, set name_charset=", self->assumed);
    report->has_rejected_members = self->has_rejected_members;
    PfsSource *catalog =
        self->failure == nullptr ? pfs_catalog_tree_finish(&self->tree, &self->failure) : nullptr;
    if (catalog == nullptr)
        pfs_set_fault(error, ENOMEM, "%s", self->failure->message);
    g_clear_error(&self->failure);
    pfs_catalog_tree_clear(&self->tree);
    g_string_free(self->last_folder, true);
    g_free(self);
    return catalog;
}

PfsCatalogBuilder *
pfs_catalog_builder_new(const PfsViewOptions *options, bool converted, PfsKey key, int spill_folder)
{
    Builder *self = g_new(Builder, 1);
    *self = (Builder){
        .builder = {{take_member, options->by_content ? pfs_guess_is_packed : nullptr, options->owners},
                    finish},
        .tree = {.options = *options,
                 .converted = converted,
                 .spill_folder = spill_folder,
                 .header.seed = key.low},
        .last_folder = g_string_new(nullptr),
    };
    pfs_ignore(pfs_catalog_tree_init(&self->tree, &self->failure)); /* the first use reports it */
    return &self->builder;
}
