#include "fs/reshape/merged.h"

#include "fs/tree/access.h"
#include "fs/tree/names.h"

/* How far the workers get ahead of a reader, and how much each job takes on. */
constexpr uint64_t AHEAD = 4 << 20;
constexpr uint64_t JOB = 512 << 10;

typedef struct {
    PfsNode node;
    GPtrArray *parts;
    uint64_t *starts; /* of each part */
    PfsSource *bytes;

    PfsAttr attr;
    PfsVerdict verdict;
    PfsPattern reader; /* guarded by the view's lock */
} Merged;

typedef struct {
    Merged *merged;
    uint64_t start, end;
} Job;

static void
join_parts(Merged *self, const PfsJoining *joining)
{
    PfsJoin *join = pfs_join_new();
    uint64_t size = 0;
    self->starts = g_new(uint64_t, self->parts->len);
    for (unsigned i = 0; i < self->parts->len; i++) {
        PfsPart *part = self->parts->pdata[i];
        PfsSeam seam = pfs_joining_seam(joining, &part->text, size);
        size_t added = strlen(seam.line_end);
        pfs_join_add(join, &part->source, seam.skip, part->source.size - seam.skip);
        if (added > 0)
            pfs_join_add_bytes(join, g_bytes_new_static(seam.line_end, added));
        self->starts[i] = size;
        size += part->source.size - seam.skip + added;
    }
    self->bytes = pfs_join_finish(join);
}

static PfsVerdict
verdict_of_parts(const GPtrArray *parts)
{
    const PfsPart *first = nullptr;
    unsigned count = 0;
    for (unsigned i = 0; i < parts->len; i++) {
        const PfsPart *part = parts->pdata[i];
        if (pfs_entry_verdict(part->entry).kind != PFS_SOUND && count++ == 0)
            first = part;
    }
    if (first == nullptr)
        return (PfsVerdict){};
    g_autofree char *path = pfs_entry_source_path(first->entry);
    g_autofree char *name = pfs_name_printable(path);
    PfsVerdict verdict = pfs_entry_verdict(first->entry);
    GString *text = g_string_new(verdict.reason);
    g_string_append_printf(text, ", in the part %s", name);
    if (count > 1)
        g_string_append_printf(text, " (%u parts are damaged)", count);
    return (PfsVerdict){verdict.kind, g_string_free(text, false)};
}

/* The part whose permissions the merged file takes. *mode is less than that part's unless all who may read it
 * may read the others too. */
static const PfsPart *
strictest(const GPtrArray *parts, bool allow_other, mode_t *mode)
{
    const PfsPart *chosen = parts->pdata[0];
    *mode = 0666;
    for (unsigned i = 0; i < parts->len; i++) {
        const PfsPart *part = parts->pdata[i];
        if (!allow_other)
            *mode &= part->attr.stat.st_mode | S_IRUSR;
        else if (!pfs_access_covers(part->entry, chosen->entry))
            chosen = part;
    }
    for (unsigned i = 0; allow_other && i < parts->len; i++) {
        const PfsPart *part = parts->pdata[i];
        const struct stat *stat = &part->attr.stat;
        *mode &= chosen->attr.stat.st_mode;
        if (!pfs_access_covers(part->entry, chosen->entry))
            *mode &= stat->st_uid == chosen->attr.stat.st_uid ? stat->st_mode & S_IRWXU : 0;
    }
    return chosen;
}

static void
set_attr(Merged *self, const PfsPart *model, mode_t mode)
{
    struct stat *stat = &self->attr.stat;
    *stat = model->attr.stat;
    stat->st_ino = pfs_entry_inode((PfsEntry){&self->node, 0});
    stat->st_mode = S_IFREG | mode;
    stat->st_nlink = 1;
    for (unsigned i = 0; i < self->parts->len; i++) {
        const PfsPart *part = self->parts->pdata[i];
        stat->st_atim = stat->st_mtim = pfs_later_time(stat->st_mtim, part->attr.stat.st_mtim);
        stat->st_ctim = pfs_later_time(stat->st_ctim, part->attr.stat.st_ctim);
    }
    pfs_attr_set_size(&self->attr, self->bytes->size);
    self->attr.lasting = true;
}

static bool
merged_stat(PfsNode *node, [[maybe_unused]] uint32_t member, PfsAttr *attr, [[maybe_unused]] GError **error)
{
    *attr = ((Merged *)node)->attr;
    return true;
}

/* The number of the first part that starts at or after the offset. */
static unsigned
part_from(const Merged *self, uint64_t offset)
{
    unsigned low = 0;
    for (unsigned high = self->parts->len; low < high;) {
        unsigned middle = low + (high - low) / 2;
        if (self->starts[middle] < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void
job_run(void *data)
{
    const Job *job = data;
    const Merged *self = job->merged;
    for (unsigned i = part_from(self, job->start); i < self->parts->len && self->starts[i] < job->end; i++) {
        self->node.view->cache->counters.parts_read_ahead++;
        pfs_entry_prefetch(((PfsPart *)self->parts->pdata[i])->entry, JOB);
    }
}

static void
job_free(void *job)
{
    pfs_node_unref(&((Job *)job)->merged->node);
    g_free(job);
}

/* Reusing the memory of the parts that lie behind a reader keeps the CPU's cache warm. */
static void
retire_parts(const Merged *self, uint64_t start, uint64_t end)
{
    for (unsigned next = part_from(self, start + 1); next < self->parts->len && self->starts[next] <= end;
         next++) {
        PfsNode *node = ((PfsPart *)self->parts->pdata[next - 1])->entry.node;
        if (node->ops->retire != nullptr)
            node->ops->retire(node);
    }
}

/* Within a large part the cache reads ahead by itself. This decodes the beginnings of the next parts. */
static void
read_ahead(Merged *self, uint64_t offset, size_t length)
{
    PfsRange wanted;
    PfsRange passed;
    {
        PFS_LOCKED(&self->node.view->lock);
        if (!pfs_pattern_is_continued(&self->reader, offset))
            self->reader = pfs_pattern_starting_at(offset);
        wanted = pfs_pattern_note_forward(&self->reader, (PfsRange){offset, offset + length}, AHEAD,
                                          self->bytes->size);
        passed = pfs_pattern_take_passed(&self->reader, JOB);
        if (wanted.start < wanted.end)
            self->reader.advised = wanted.start + (wanted.end - wanted.start + JOB - 1) / JOB * JOB;
    }
    retire_parts(self, passed.start, passed.end);
    for (uint64_t start = wanted.start; start < wanted.end; start += JOB) {
        Job *job = g_new(Job, 1);
        *job = (Job){(Merged *)pfs_node_ref(&self->node), start, start + JOB};
        pfs_schedule(self->node.view->cache->scheduler, PFS_AHEAD, (PfsTask){job_run, job_free, job});
    }
}

static bool
merged_read(PfsNode *node, [[maybe_unused]] uint32_t member, void *buffer, size_t length, uint64_t offset,
            size_t *count, GError **error)
{
    Merged *self = (Merged *)node;
    read_ahead(self, offset, length);
    return pfs_read_range(self->bytes, 0, self->bytes->size, buffer, length, offset, count, error);
}

static PfsVerdict
merged_verdict(PfsNode *node)
{
    return ((Merged *)node)->verdict;
}

static bool
merged_is_stale(PfsNode *node)
{
    return pfs_parts_have_changed(((Merged *)node)->parts);
}

static void
merged_clear(PfsNode *node)
{
    Merged *self = (Merged *)node;
    pfs_source_unref(self->bytes);
    g_ptr_array_unref(self->parts);
    g_free(self->starts);
    pfs_verdict_clear(&self->verdict);
}

static const PfsNodeOps merged_ops = {.stat = merged_stat,
                                      .read = merged_read,
                                      .verdict = merged_verdict,
                                      .is_stale = merged_is_stale,
                                      .clear = merged_clear};

PfsNode *
pfs_merged_get(PfsEntry folder, GPtrArray *parts, const PfsJoining *joining)
{
    /* Ids tell apart the nodes of one source, and only the rest is the same in every mount. */
    PfsKey key = pfs_key_add_numbers(folder.node->key, folder.member, joining->headers, joining->line_end);
    PfsKey ids = {};
    for (unsigned i = 0; i < parts->len; i++) {
        const PfsPart *part = parts->pdata[i];
        key = pfs_key_add_numbers(pfs_key_add_text(key, part->name), pfs_entry_inode(part->entry),
                                  part->version);
        ids = pfs_key_add_numbers(ids, pfs_entry_serial(part->entry), part->source.size);
    }
    key.low ^= ids.low;
    PfsView *view = folder.node->view;
    PfsNode *known = pfs_node_find(view, key);
    if (known != nullptr)
        return known;

    mode_t mode;
    const PfsPart *model = strictest(parts, view->options->allow_other, &mode);
    Merged *self = pfs_node_new(sizeof *self, &merged_ops, view, key, pfs_entry_origin(model->entry), folder);
    self->parts = g_ptr_array_ref(parts);
    self->verdict = verdict_of_parts(parts);
    join_parts(self, joining);
    set_attr(self, model, mode);
    return pfs_node_publish(&self->node);
}
