#include "fs/fuse/status.h"

#include <linux/limits.h>

#include "cache/stream/scan_job.h"
#include "fs/fuse/session.h"
#include "fs/tree/verdict_log.h"

/* The scans may take this much of a page, so that the verdicts always have room. */
constexpr int SCANS_ROOM = XATTR_SIZE_MAX / 4;
/* For the counts that are added last. */
constexpr int SPARE_ROOM = 256;
/* A longer path is cut, as escaping can make it seven times as long. */
constexpr int MAX_PATH_SHOWN = 4096;

typedef struct {
    json_t *status;
    size_t room;
    uint64_t skip, count;
    bool full;
} Page;

static size_t
encoded_size(const json_t *value)
{
    return json_dumpb(value, nullptr, 0, JSON_COMPACT);
}

/* Takes over the item. */
static void
add_to_page(Page *page, const char *list, json_t *item)
{
    size_t size = encoded_size(item) + 1;
    page->full |= size > page->room;
    if (!page->full) {
        page->room -= size;
        page->count++;
        json_array_append(json_object_get(page->status, list), item);
    }
    json_decref(item);
}

static gboolean
add_verdict(void *path, void *value, void *data)
{
    Page *page = data;
    const PfsVerdict *verdict = value;
    if (page->skip > 0) {
        page->skip--;
        return false;
    }
    g_autofree char *shown = g_strndup(path, MAX_PATH_SHOWN);
    add_to_page(page, pfs_json_class_key(pfs_verdict_class(verdict->kind)),
                pfs_json_verdict(shown, *verdict));
    return page->full;
}

static void
add_scans(json_t *status, PfsCache *cache)
{
    g_autoptr(GArray) running = pfs_scans_running(cache);
    json_object_set_new(status, "scans", json_array());
    Page page = {.status = status, .room = SCANS_ROOM};
    for (unsigned i = 0; i < running->len && !page.full; i++) {
        const PfsScanStatus *scan = &g_array_index(running, PfsScanStatus, i);
        json_t *item = pfs_json_path(scan->path);
        pfs_json_set_count(item, "done", scan->done);
        pfs_json_set_count(item, "size", scan->size);
        add_to_page(&page, "scans", item);
    }
    pfs_json_set_count(status, "scan_count", running->len);
}

static json_t *
usage(uint64_t bytes, uint64_t budget)
{
    json_t *object = json_object();
    pfs_json_set_count(object, "bytes", bytes);
    pfs_json_set_count(object, "budget", budget);
    return object;
}

json_t *
pfs_status_of_store(PfsDatabase *database, const PfsCacheOptions *options, GError **error)
{
    uint64_t indexes = 0;
    uint64_t bytes = 0;
    if (database != nullptr && !pfs_database_measure(database, &indexes, &bytes, error))
        return nullptr;
    json_t *store = pfs_json_set_name(usage(bytes, options->index_size), "folder", options->index);
    pfs_json_set_count(store, "indexes", indexes);
    return store;
}

/* `bytes` counts decoded data alone, and `uses` everything. */
static json_t *
status_of_memory(PfsBudget *budget)
{
    json_t *memory =
        usage(budget->used[PFS_USE_CHUNKS] + budget->used[PFS_USE_SMALL_STREAMS], budget->memory);
    json_t *uses = json_object();
    for (PfsUse use = 0; use < PFS_USES; use++)
        pfs_json_set_count(uses, pfs_use_name(use), budget->used[use]);
    json_object_set_new(memory, "uses", uses);
    return memory;
}

static json_t *
status_of_counters(PfsCounters *counters)
{
    json_t *counts = json_object();
#define ADD_COUNTER(name) pfs_json_set_count(counts, #name, counters->name);
    PFS_COUNTERS(ADD_COUNTER)
    return counts;
}

static json_t *
status_of_prescan(PfsSurvey *prescan)
{
    if (prescan == nullptr)
        return json_null();
    PfsSurveyTally tally = pfs_survey_wait(prescan, 0);
    return json_pack("{sbsI}", "finished", tally.finished, "sources", (json_int_t)tally.sources);
}

static void
add_overview(json_t *status, const PfsSession *session, bool brief)
{
    PfsCache *cache = session->cache;
    pfs_json_set_name(status, "source", session->options->source);
    pfs_json_set_count(status, "pid", getpid());
    pfs_json_set_count(status, "decoded_bytes", cache->decoded_bytes);
    json_object_set_new(status, "memory", status_of_memory(&cache->budget));
    json_object_set_new(status, "counters", status_of_counters(&cache->counters));
    json_object_set_new(status, "spill", usage(pfs_spill_used(cache->spill), pfs_spill_budget(cache->spill)));
    PfsDatabase *database = brief ? nullptr : pfs_store_database(cache->store);
    json_t *store = database != nullptr ? pfs_status_of_store(database, &cache->options, nullptr) : nullptr;
    json_object_set_new(status, "store", store != nullptr ? store : json_null());
    g_autoptr(GError) trouble = nullptr;
    if (!brief && !pfs_store_check_shared(cache->store, &trouble))
        pfs_json_set_name(status, "shared_index_error", trouble->message);
    json_object_set_new(status, "prescan", status_of_prescan(session->prescan));
    add_scans(status, cache);
}

static void
add_verdicts(json_t *status, PfsVerdictLog *log, uint64_t first)
{
    for (PfsVerdictClass grade = PFS_CLASS_DAMAGED; grade > PFS_CLASS_SOUND; grade--)
        json_object_set_new(status, pfs_json_class_key(grade), json_array());
    size_t used = MIN(encoded_size(status) + SPARE_ROOM, XATTR_SIZE_MAX);
    Page page = {.status = status, .room = XATTR_SIZE_MAX - used, .skip = first};
    uint64_t counts[PFS_CLASSES];
    pfs_verdict_log_visit(log, add_verdict, &page, counts);
    for (PfsVerdictClass grade = PFS_CLASS_DAMAGED; grade > PFS_CLASS_SOUND; grade--) {
        g_autofree char *key = g_strconcat(pfs_json_class_key(grade), "_count", nullptr);
        pfs_json_set_count(status, key, counts[grade]);
    }
    if (page.full && page.count > 0)
        pfs_json_set_count(status, "next", first + page.count);
}

GBytes *
pfs_status_read(const PfsSession *session, const char *name, uid_t caller, GError **error)
{
    const char *number = name + strlen(PFS_STATUS_XATTR);
    guint64 first = 0;
    bool brief = strcmp(name, PFS_BRIEF_STATUS_XATTR) == 0;
    bool known =
        *number == '\0' || brief ||
        (*number == '.' && g_ascii_string_to_unsigned(number + 1, 10, 1, INT32_MAX, &first, nullptr));
    if (!known || (caller != 0 && caller != getuid())) {
        pfs_set_fault(error, known ? EACCES : ENODATA, "%s", name);
        return nullptr;
    }
    g_autoptr(json_t) status = json_object();
    if (first == 0)
        add_overview(status, session, brief);
    add_verdicts(status, pfs_view_verdicts(session->view), first);
    char *text = json_dumps(status, JSON_COMPACT);
    return g_bytes_new_with_free_func(text, strlen(text), free, text);
}
