#include "fs/reshape/merge.h"

#include <stdatomic.h>

#include "cache/work/share.h"
#include "fs/tree/names.h"

/* How often to start over when parts vanish while a plan is made. */
constexpr int MAX_TRIES = 8;

/* The number of its kind, or -1 if it has none. With a kind, *apart says what the name alone rules out. */
static int
judge_name(const PfsViewOptions *options, const char *name, PfsApart *apart)
{
    if (pfs_name_is_skipped(name))
        return -1;
    bool archive;
    g_autofree char *stem =
        g_strndup(name, options->keep_suffix ? pfs_name_stem(options, name, &archive) : strlen(name));
    int kind = pfs_part_kind_of(stem);
    if (kind >= 0)
        *apart = pfs_joining_judge_name(stem, pfs_part_kinds[kind].format, options->header);
    return kind;
}

/* The number of its kind, or -1 if the name keeps it apart. */
static int
kind_of_name(const PfsViewOptions *options, const char *name)
{
    PfsApart apart = PFS_JOINED;
    int kind = judge_name(options, name, &apart);
    return apart == PFS_JOINED ? kind : -1;
}

bool
pfs_merge_takes_name(const PfsViewOptions *options, const char *name)
{
    return kind_of_name(options, name) >= 0;
}

static int
kind_of(const PfsViewOptions *options, const PfsCounted *counted)
{
    return S_ISREG(counted->type) ? kind_of_name(options, counted->item.name) : -1;
}

typedef struct {
    PfsMergePlan *plan;
    const PfsMergePlan *earlier; /* or nullptr */
    const int8_t *kinds;         /* of each item of the snapshot */
    _Atomic bool torn;           /* a part has gone, and its rows may be in a file that the snapshot lacks */
} Planning;

/* What the earlier plan had of the same entry, perhaps in another version. Borrowed, or nullptr. */
static PfsPart *
earlier_part(const PfsMergePlan *earlier, const PfsCounted *file)
{
    const PfsCounted *same =
        earlier != nullptr ? pfs_name_table_find(earlier->snapshot, file->item.name) : nullptr;
    PfsPart *part = same != nullptr
                        ? earlier->parts->pdata[same - (PfsCounted *)earlier->snapshot->items->data]
                        : nullptr;
    return part != nullptr && file->fault == 0 &&
                   pfs_entry_serial(part->entry) == pfs_entry_serial(file->entry) && !part->has_changed
               ? part
               : nullptr;
}

static void
examine(void *data, unsigned position)
{
    Planning *planning = data;
    const PfsCounted *file = pfs_name_table_at(planning->plan->snapshot, position);
    int8_t kind = planning->kinds[position];
    if (kind < 0)
        return;
    PfsPart *part = earlier_part(planning->earlier, file);
    g_autoptr(GError) error = nullptr;
    planning->plan->parts->pdata[position] = part != nullptr && part->version == file->version
                                                 ? pfs_part_ref(part)
                                                 : pfs_part_new(file, part, &error);
    if (error != nullptr && (error->code == ESTALE || error->code == ENOENT))
        planning->torn = true;
}

static void
add_merged(PfsMergePlan *self, PfsEntry folder, int kind, GPtrArray *parts, const PfsJoining *joining)
{
    const PfsViewOptions *options = folder.node->view->options;
    g_autofree char *wanted = g_strconcat(PFS_MERGED_STEM, pfs_part_kinds[kind].extension, nullptr);
    g_autofree char *name = g_strdup(wanted);
    const PfsCounted *rival;
    for (unsigned number = 1; (rival = pfs_name_table_find(self->snapshot, name)) != nullptr; number++) {
        if (kind_of(options, rival) >= 0 && !g_hash_table_contains(self->apart, name))
            break;
        g_free(name);
        name = pfs_name_tagged(wanted, "parts", number, false);
    }
    g_autoptr(PfsNode) node = pfs_merged_get(folder, parts, joining);
    pfs_snapshot_add(self->merged, name, &(PfsCounted){.entry = {node, 0}, .type = S_IFREG})->item.cookie =
        kind;
}

/* A mount has one value of header=, so one piece of advice serves for all its folders. It is no warning,
 * because `plainfs run` drops those. */
static void
advise_once(const char *example, const char *advice)
{
    static _Atomic bool given;
    if (!atomic_exchange(&given, true))
        g_message("merging %s and its like: %s", example, advice);
}

static void
advise_of_header(const char *example)
{
    advise_once(example, "they stay apart, as a table may have a header; " PFS_HEADER_ADVICE);
}

/* A table that is alone of its kind has nothing to be joined with. */
static void
notice_tables(const PfsViewOptions *options, const PfsNameTable *snapshot)
{
    unsigned seen[PFS_PART_KINDS] = {};
    for (unsigned i = 0; options->header == PFS_HEADER_UNKNOWN && i < snapshot->items->len; i++) {
        const PfsCounted *file = pfs_name_table_at(snapshot, i);
        PfsApart apart = PFS_JOINED;
        int kind = S_ISREG(file->type) ? judge_name(options, file->item.name, &apart) : -1;
        if (kind >= 0 && apart == PFS_APART_HEADER_UNKNOWN && ++seen[kind] == 2)
            advise_of_header(file->item.name);
    }
}

/* A file that cannot be read stays apart, where its reader gets the errno. One that is unfinished is left
 * out. */
static void
join_kind(PfsMergePlan *self, PfsEntry folder, int kind, const int8_t *kinds, unsigned count)
{
    g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(PfsCandidate));
    for (unsigned i = 0; i < count; i++) {
        const PfsPart *part = self->parts->pdata[i];
        if (kinds[i] == kind && part != nullptr && part->joinable)
            g_array_append_val(
                candidates,
                ((PfsCandidate){.text = &part->text,
                                .compacted = g_str_has_prefix(part->name, PFS_COMPACTED_PREFIX)}));
    }
    const PfsCandidate *candidate = (PfsCandidate *)candidates->data;
    PfsJoining joining =
        candidates->len == 0
            ? (PfsJoining){}
            : pfs_joining_decide((PfsCandidate *)candidates->data, candidates->len,
                                 pfs_part_kinds[kind].format, folder.node->view->options->header);

    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func((GDestroyNotify)pfs_part_unref);
    for (unsigned i = 0; i < count; i++) {
        PfsPart *part = self->parts->pdata[i];
        if (kinds[i] != kind)
            continue;
        PfsApart apart = part != nullptr && part->joinable ? candidate++->apart : PFS_APART_NOT_TEXT;
        if (apart == PFS_APART_HEADER_UNKNOWN)
            advise_of_header(part->name);
        else if (apart == PFS_JOINED && joining.repeats_header)
            advise_once(part->name, PFS_REPEATED_HEADER_ADVICE);
        if (apart == PFS_JOINED)
            g_ptr_array_add(parts, pfs_part_ref(part));
        else if (part == nullptr || !part->is_unfinished)
            g_hash_table_add(self->apart,
                             (char *)((PfsNameTableItem *)pfs_name_table_at(self->snapshot, i))->name);
        if (part == nullptr) /* so that it is tried again */
            self->fingerprint = (PfsKey){};
    }
    if (parts->len > 0)
        add_merged(self, folder, kind, parts, &joining);
}

static PfsMergePlan *
plan_new(PfsEntry folder, PfsNameTable *snapshot, PfsKey fingerprint, const PfsMergePlan *earlier, bool *torn)
{
    PfsView *view = folder.node->view;
    unsigned count = snapshot->items->len;
    PfsMergePlan *self = g_new(PfsMergePlan, 1);
    *self = (PfsMergePlan){.merged = pfs_snapshot_new(),
                           .apart = g_hash_table_new(g_str_hash, g_str_equal),
                           .snapshot = pfs_name_table_ref(snapshot),
                           .parts = g_ptr_array_new_full(count, (GDestroyNotify)pfs_part_unref),
                           .fingerprint = fingerprint,
                           .refs = 1};
    g_ptr_array_set_size(self->parts, (int)count);
    pfs_name_table_seal(snapshot, nullptr);
    g_autofree int8_t *kinds = g_new0(int8_t, count);
    for (unsigned i = 0; i < count; i++)
        kinds[i] = (int8_t)kind_of(view->options, pfs_name_table_at(snapshot, i));
    Planning planning = {.plan = self, .earlier = earlier, .kinds = kinds};
    pfs_share(view->cache->scheduler, count, examine, &planning);
    *torn = planning.torn;
    notice_tables(view->options, snapshot);
    for (int kind = 0; kind < PFS_PART_KINDS; kind++)
        join_kind(self, folder, kind, kinds, count);
    return self;
}

PfsMergePlan *
pfs_merge_plan_ref(PfsMergePlan *self)
{
    pfs_refs_add(&self->refs);
    return self;
}

void
pfs_merge_plan_unref(PfsMergePlan *self)
{
    if (!pfs_refs_drop(&self->refs))
        return;
    g_hash_table_unref(self->apart);
    g_ptr_array_unref(self->parts);
    pfs_name_table_unref(self->merged);
    pfs_name_table_unref(self->snapshot);
    g_free(self);
}

/* A torn plan is kept too, as the next try needs its parts. */
static bool
refresh(PfsMerger *self, PfsEntry folder, bool *torn, GError **error)
{
    gint64 start = g_get_monotonic_time();
    g_autoptr(PfsNameTable) snapshot = pfs_snapshot_take(folder, torn, error);
    self->expiry = 0;
    if (snapshot == nullptr || *torn)
        return snapshot != nullptr;
    PfsKey fingerprint = {1, 1};
    for (unsigned i = 0; i < snapshot->items->len; i++) {
        const PfsCounted *counted = pfs_name_table_at(snapshot, i);
        fingerprint = pfs_key_add_numbers(pfs_key_add_counted(fingerprint, counted), counted->version);
    }
    gint64 life = pfs_snapshot_life(start);
    if (self->plan == nullptr || !pfs_key_same(fingerprint, self->plan->fingerprint) ||
        pfs_parts_have_changed(self->plan->parts)) {
        g_autoptr(PfsMergePlan) earlier = self->plan;
        self->plan = plan_new(folder, snapshot, fingerprint, earlier, torn);
    }
    self->expiry = *torn ? 0 : g_get_monotonic_time() + life;
    return true;
}

PfsMergePlan *
pfs_merger_plan(PfsMerger *self, PfsEntry folder, PfsFreshness freshness, GError **error)
{
    PFS_LOCKED(&self->lock);
    bool torn = !pfs_snapshot_is_fresh(self->expiry, freshness);
    for (unsigned tries = 0; torn; tries++) {
        if (tries == MAX_TRIES)
            pfs_set_fault(error, EAGAIN, "the parts to merge keep being renamed or removed");
        if (tries == MAX_TRIES || !refresh(self, folder, &torn, error))
            return nullptr;
    }
    return pfs_merge_plan_ref(self->plan);
}

void
pfs_merger_clear(PfsMerger *self)
{
    g_clear_pointer(&self->plan, pfs_merge_plan_unref);
}
