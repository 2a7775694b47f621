#include "fs/cli/compact_report.h"

#include "decode/base/lock.h"
#include "fs/cli/findings.h"
#include "fs/tree/links.h"

/* A line names this many files, and counts the rest. */
constexpr int MAX_NAMED = 3;

void
pfs_compact_report_init(PfsCompactReport *self, bool dry_run, bool undo)
{
    *self = (PfsCompactReport){.dry_run = dry_run, .undo = undo, .lock = PTHREAD_MUTEX_INITIALIZER};
    self->result = json_pack("{sbs[]s[]s[]s[]s[]s[]}", "dry_run", dry_run, undo ? "restored" : "compacted",
                             "passed_over", "kept", "skipped", "failed", "recovered");
}

void
pfs_compact_report_clear(PfsCompactReport *self)
{
    json_decref(self->result);
}

static const char *
shown_path(const char *path)
{
    return *path != '\0' ? path : ".";
}

static json_t *
folders_done(const PfsCompactReport *self)
{
    return json_object_get(self->result, self->undo ? "restored" : "compacted");
}

/* Adds the name at that position in a list of `count`. */
static void
list_name(GString *names, const char *name, unsigned position, unsigned count)
{
    if (position < MAX_NAMED)
        g_string_append_printf(names, "%s%s", position > 0 ? ", " : "", name);
    else if (position == MAX_NAMED)
        g_string_append_printf(names, " and %u more", count - MAX_NAMED);
}

static json_t *
add_file(json_t *list, const char *folder, const char *name)
{
    g_autofree char *path = pfs_path_join(folder, name);
    json_t *file = pfs_json_path(path);
    json_array_append_new(list, file);
    return file;
}

static void
report_replaced(PfsCompactReport *self, const PfsCompaction *compaction)
{
    json_t *removed = json_array();
    json_t *written = json_array();
    uint64_t before = 0;
    uint64_t after = 0;
    for (unsigned i = 0; i < compaction->replaced->len; i++) {
        const PfsPartFile *part = compaction->replaced->pdata[i];
        pfs_json_set_count(add_file(removed, compaction->path, part->name), "bytes",
                           part->attributes.stamp.size);
        before += part->attributes.stamp.size;
    }
    g_autoptr(GPtrArray) outputs = g_ptr_array_new();
    for (unsigned i = 0; i < compaction->outputs->len; i++) {
        if (((PfsNewFile *)compaction->outputs->pdata[i])->kind != PFS_NEW_SIDECAR)
            g_ptr_array_add(outputs, compaction->outputs->pdata[i]);
    }
    g_autoptr(GString) names = g_string_new(nullptr);
    for (unsigned i = 0; i < outputs->len; i++) {
        const PfsNewFile *output = outputs->pdata[i];
        json_t *file = add_file(written, compaction->path, output->name);
        pfs_json_set_count(file, "decoded_bytes", output->text_size);
        if (!self->dry_run)
            pfs_json_set_count(file, "bytes", output->size);
        list_name(names, output->name, i, outputs->len);
        after += output->size;
    }
    if (!self->dry_run)
        g_string_append_printf(names, " (%s)", pfs_size_words(after).text);

    static const char *const labels[2][2] = {{"merged", "would merge"}, {"split", "would split"}};
    const char *path = shown_path(compaction->path);
    pfs_print(PFS_TONE_GOOD, labels[self->undo][self->dry_run], "%s: %s (%s) into %s", path,
              pfs_count_words(compaction->replaced->len, "file").text, pfs_size_words(before).text,
              names->str);
    json_t *folder = pfs_json_path(path);
    json_object_update_new(folder, json_pack("{soso}", "removed", removed, "written", written));
    json_array_append_new(folders_done(self), folder);
    self->removed += compaction->replaced->len;
    self->written += outputs->len;
}

static int
compare_reasons(const void *a, const void *b)
{
    return strcmp((*(PfsPartFile *const *)a)->reason, (*(PfsPartFile *const *)b)->reason);
}

/* The files that share a reason share a line. */
static void
report_passed_over(PfsCompactReport *self, const char *folder, GPtrArray *files)
{
    g_ptr_array_sort(files, compare_reasons);
    for (unsigned first = 0, end = 0; first < files->len; first = end) {
        while (end < files->len && compare_reasons(&files->pdata[first], &files->pdata[end]) == 0)
            end++;
        g_autoptr(GString) line = g_string_new(nullptr);
        const PfsPartFile *file = files->pdata[first];
        for (unsigned i = first; i < end; i++) {
            file = files->pdata[i];
            list_name(line, file->name, i - first, end - first);
            json_t *item = add_file(json_object_get(self->result, "passed_over"), folder, file->name);
            pfs_json_set_name(pfs_json_set_name(item, "reason", file->reason), "flag", file->flag);
        }
        g_string_append_printf(line, ": %s", file->reason);
        if (file->flag != nullptr)
            g_string_append_printf(line, "; %s takes %s", file->flag, end - first > 1 ? "them" : "it");
        pfs_print(PFS_TONE_NOTE, "passed over", "%s: %s", shown_path(folder), line->str);
    }
}

void
pfs_compact_report_folder(PfsCompactReport *self, const PfsCompaction *compaction)
{
    PFS_LOCKED(&self->lock);
    if (compaction->replaced->len > 0)
        report_replaced(self, compaction);
    else
        self->unchanged += compaction->files->len > 0;
    if (compaction->repeats_header && !self->warned_of_header) {
        pfs_progress_hide();
        g_warning("%s: " PFS_REPEATED_HEADER_ADVICE "%s", shown_path(compaction->path),
                  self->dry_run || compaction->compactor->exporting ? "" : " after compact --undo");
        self->warned_of_header = true;
    }
    g_autoptr(GPtrArray) passed_over = g_ptr_array_new();
    bool any_left = false;
    for (unsigned i = 0; i < compaction->files->len; i++) {
        PfsPartFile *file = compaction->files->pdata[i];
        any_left |= file->reason != nullptr;
        self->tables += g_strcmp0(file->flag, PFS_FLAG_HEADER) == 0;
        if (file->reason != nullptr && self->undo) /* the user asked for all of them */
            self->status = MAX(self->status, PFS_EXIT_FINDINGS);
        if (file->in_use)
            pfs_report_reason(self->result, "kept", PFS_TONE_NOTE, "kept", file->path, file->reason);
        else if (file->reason != nullptr)
            g_ptr_array_add(passed_over, file);
    }
    self->untaken += any_left && compaction->replaced->len == 0;
    report_passed_over(self, compaction->path, passed_over);
    if (compaction->lingers)
        pfs_report_reason(self->result, "kept", PFS_TONE_NOTE, "kept", shown_path(compaction->path),
                          "a process has its old version open, so the next run removes the work folder");
}

void
pfs_compact_report_recovered(PfsCompactReport *self, const char *path)
{
    PFS_LOCKED(&self->lock);
    pfs_report_reason(self->result, "recovered", PFS_TONE_GOOD, self->dry_run ? "would clear" : "cleared",
                      path, "left by an earlier run");
}

void
pfs_compact_report_error(PfsCompactReport *self, const char *path, const GError *error, bool skipped)
{
    const char *key = skipped ? "skipped" : "failed";
    PFS_LOCKED(&self->lock);
    pfs_report_reason(self->result, key, skipped ? PFS_TONE_NOTE : PFS_TONE_BAD, key, shown_path(path),
                      error->message);
    self->status = MAX(self->status, skipped ? PFS_EXIT_FINDINGS : PFS_EXIT_FAILURE);
}

void
pfs_compact_report_summarise(PfsCompactReport *self, gint64 duration)
{
    static const char *const verbs[2][2] = {{"Merged", "Would merge"}, {"Split", "Would split"}};
    pfs_json_set_count(self->result, "unchanged", self->unchanged);
    pfs_print(PFS_TONE_PLAIN, nullptr,
              "%s %s into %" G_GUINT64_FORMAT " in %s, in %.1f s: %" G_GUINT64_FORMAT
              " more needed nothing, %" G_GUINT64_FORMAT " passed over, %zu skipped, %zu failed.",
              verbs[self->undo][self->dry_run], pfs_count_words(self->removed, "file").text, self->written,
              pfs_count_words(json_array_size(folders_done(self)), "folder").text,
              (double)duration / G_USEC_PER_SEC, self->unchanged - self->untaken, self->untaken,
              json_array_size(json_object_get(self->result, "skipped")),
              json_array_size(json_object_get(self->result, "failed")));
    if (self->tables > 0)
        pfs_print(PFS_TONE_PLAIN, nullptr,
                  "Passed over %s, as a table may have a header; " PFS_HEADER_ADVICE ".",
                  pfs_count_words(self->tables, "file").text);
    pfs_print_json(self->result);
}
