#include "fs/compact/grouping.h"

#include <stdio.h>

constexpr int MIN_DIGITS = 5;
/* The sizes of what has yet to be encoded are guesses, and so is the size of the record. */
constexpr int RECORD_MARGIN = 128;

/* Files that may share an output. */
typedef struct {
    const PfsCompactor *compactor;
    PfsJoining joining;
    GPtrArray *files;
} Group;

static PfsPartFile *
file_at(const GPtrArray *files, unsigned index)
{
    return files->pdata[index];
}

static PfsPartPiece *
piece_at(const PfsPartFile *file, unsigned index)
{
    return &g_array_index(file->pieces, PfsPartPiece, index);
}

static uint64_t
text_size_of(const PfsPartFile *file)
{
    uint64_t size = 0;
    for (unsigned i = 0; i < file->pieces->len; i++) {
        const PfsPartPiece *piece = piece_at(file, i);
        size +=
            piece->recorded.text_size + (piece->seam.line_end != nullptr ? strlen(piece->seam.line_end) : 0);
    }
    return size;
}

bool
pfs_grouping_may_join(const PfsCompactor *compactor, GPtrArray *files)
{
    if (compactor->max_outputs > 0)
        return files->len > compactor->max_outputs;
    uint64_t previous = compactor->max_size;
    for (unsigned i = 0; i < files->len; i++) {
        uint64_t size = text_size_of(file_at(files, i));
        if (i > 0 && previous + size <= compactor->max_size)
            return true;
        previous = i == 0 || size < compactor->max_size ? size : previous;
    }
    return false;
}

/* Sets the seams that the files from `first` to `end` would have in one output, and returns its size when
 * decoded. */
static uint64_t
fit_together(const Group *group, unsigned first, unsigned end)
{
    uint64_t size = 0;
    for (unsigned i = first; i < end; i++) {
        for (unsigned j = 0; j < file_at(group->files, i)->pieces->len; j++) {
            PfsPartPiece *piece = piece_at(file_at(group->files, i), j);
            piece->seam = pfs_joining_seam(&group->joining, &piece->text, size);
            size += piece->text.size - piece->seam.skip + strlen(piece->seam.line_end);
        }
    }
    return size;
}

static void
add_xattr_size(void *name, void *value, void *total)
{
    *(size_t *)total += strlen(name) + g_bytes_get_size(value) + 2 * sizeof(uint64_t);
}

static bool
record_fits(const Group *group, unsigned first, unsigned end)
{
    const PfsPartFile *model = file_at(group->files, first);

    fit_together(group, first, end);
    g_auto(PfsOutputRecord) record;
    pfs_record_init(&record);
    for (unsigned i = first; i < end; i++) {
        for (unsigned j = 0; j < file_at(group->files, i)->pieces->len; j++) {
            PfsRecordedPart recorded = pfs_part_piece_foresee(piece_at(file_at(group->files, i), j));
            g_array_append_val(record.parts, recorded);
        }
    }
    size_t needed = RECORD_MARGIN + (group->joining.headers ? piece_at(model, 0)->text.first_row_end : 0);
    g_hash_table_foreach(model->attributes.xattrs, add_xattr_size, &needed);
    g_autoptr(GBytes) encoded = pfs_record_encode(&record);
    return encoded != nullptr && needed + g_bytes_get_size(encoded) <= PFS_XATTR_ROOM;
}

/* The furthest end, up to `end`, at which the record still fits its xattr. It is after `first` in any case.
 */
static unsigned
end_that_fits(const Group *group, unsigned first, unsigned end)
{
    if (file_at(group->files, first)->codec->hide != nullptr || group->compactor->exporting)
        return end;
    unsigned good = first + 1;
    unsigned bad = MIN(end, first + PFS_XATTR_ROOM); /* no xattr holds more parts than it has bytes */
    if (record_fits(group, first, bad))
        return bad;
    while (bad - good > 1) {
        unsigned middle = good + (bad - good) / 2;
        *(record_fits(group, first, middle) ? &good : &bad) = middle;
    }
    return good;
}

static unsigned
end_within(const Group *group, unsigned first, uint64_t limit)
{
    unsigned end = first + 1;
    for (uint64_t size = text_size_of(file_at(group->files, first)); end < group->files->len; end++) {
        size += text_size_of(file_at(group->files, end));
        if (size > limit)
            break;
    }
    return end;
}

/* Returns where each output ends. */
static GArray *
find_ends(const Group *group)
{
    const PfsCompactor *compactor = group->compactor;
    GArray *ends = g_array_new(false, false, sizeof(unsigned));
    uint64_t rest = 0;
    for (unsigned i = 0; i < group->files->len; i++)
        rest += text_size_of(file_at(group->files, i));
    for (unsigned first = 0, end; first < group->files->len; first = end) {
        uint64_t left = compactor->max_outputs > ends->len ? compactor->max_outputs - ends->len : 1;
        /* Half a part's grace keeps what is rounded off each output from piling up in the last. */
        uint64_t share = rest / left + rest / (group->files->len - first) / 2;
        end = end_that_fits(
            group, first, end_within(group, first, compactor->max_outputs > 0 ? share : compactor->max_size));
        for (unsigned i = first; i < end; i++)
            rest -= MIN(rest, text_size_of(file_at(group->files, i)));
        g_array_append_val(ends, end);
    }
    return ends;
}

static PfsNewFile *
make_output(const Group *group, unsigned first, unsigned end, const char *name)
{
    PfsNewFile *output = pfs_new_file_new(name, PFS_NEW_OUTPUT, &file_at(group->files, first)->attributes);
    output->text_size = fit_together(group, first, end);
    for (unsigned i = first; i < end; i++) {
        const PfsPartFile *file = file_at(group->files, i);
        pfs_attributes_combine(&output->attributes, &file->attributes);
        for (unsigned j = 0; j < file->pieces->len; j++)
            g_ptr_array_add(output->pieces, piece_at(file, j));
    }
    return output;
}

/* No output takes a name that was in use: a job that writes part-00000.gz again must not overwrite rows. */
static void
plan_group(const Group *group, GPtrArray *replaced, GPtrArray *outputs)
{
    const PfsCompactor *compactor = group->compactor;
    if (group->files->len <= MAX(compactor->max_outputs, 1))
        return;
    g_autoptr(GArray) ends = find_ends(group);
    PfsKey key = {};
    for (unsigned i = 0; i < group->files->len; i++) {
        PfsPartFile *file = file_at(group->files, i);
        key = pfs_key_add_version(pfs_key_add_text(key, file->name), &file->attributes.stamp);
        if (compactor->max_outputs > 0 && ends->len > compactor->max_outputs)
            pfs_part_file_pass_over(file, "too many parts to record in the xattrs of so few outputs",
                                    "a larger --parts");
    }
    const PfsSeries *series = &file_at(group->files, 0)->series;
    int digits = MAX(MIN_DIGITS, snprintf(nullptr, 0, "%u", ends->len - 1));
    for (unsigned i = 0, first = 0, number = 0; i < ends->len && file_at(group->files, 0)->reason == nullptr;
         i++) {
        unsigned end = g_array_index(ends, unsigned, i);
        if (end - first > 1) {
            g_autofree char *name = g_strdup_printf(PFS_COMPACTED_PREFIX "%s%s%08x-%0*u%s%s", series->label,
                                                    *series->label != '\0' ? "-" : "", (uint32_t)key.low,
                                                    digits, number++, series->extension, series->suffix);
            g_ptr_array_add(outputs, make_output(group, first, end, name));
            for (unsigned j = first; j < end; j++)
                g_ptr_array_add(replaced, file_at(group->files, j));
        }
        first = end;
    }
}

/* An earlier output stays whole, and so stays apart if any of its parts would. */
static PfsJoining
apply_rules(const PfsCompactor *compactor, GPtrArray *files)
{
    g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(PfsCandidate));
    for (unsigned i = 0; i < files->len; i++) {
        const PfsPartFile *file = file_at(files, i);
        for (unsigned j = 0; j < file->pieces->len; j++) {
            PfsCandidate candidate = {.text = &piece_at(file, j)->text,
                                      .compacted = g_str_has_prefix(file->name, PFS_COMPACTED_PREFIX)};
            g_array_append_val(candidates, candidate);
        }
    }
    PfsCandidate *candidate = &g_array_index(candidates, PfsCandidate, 0);
    PfsJoining joining = pfs_joining_decide(candidate, candidates->len, file_at(files, 0)->series.rows,
                                            compactor->options->header);
    for (unsigned i = 0; i < files->len; i++) {
        PfsPartFile *file = file_at(files, i);
        for (unsigned j = 0; j < file->pieces->len; j++, candidate++) {
            piece_at(file, j)->seam = pfs_joining_seam(&joining, candidate->text, 0);
            if (candidate->apart != PFS_JOINED)
                pfs_part_file_pass_over(file, pfs_apart_reason(candidate->apart),
                                        candidate->apart == PFS_APART_HEADER_UNKNOWN ? PFS_FLAG_HEADER
                                                                                     : nullptr);
        }
    }
    return joining;
}

/* Parts are joined only with those that the same users may read, so that nobody gains or loses access. */
static bool
may_share_output(const PfsPartFile *a, const PfsPartFile *b)
{
    return a->codec == b->codec && pfs_attributes_same_access(&a->attributes, &b->attributes);
}

PfsJoining
pfs_grouping_plan(const PfsCompactor *compactor, GPtrArray *files, GPtrArray *replaced, GPtrArray *outputs)
{
    PfsJoining joining = apply_rules(compactor, files);
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (unsigned i = 0; i < files->len; i++) {
        PfsPartFile *file = file_at(files, i);
        if (file->reason != nullptr ||
            (compactor->max_outputs == 0 && text_size_of(file) >= compactor->max_size))
            continue;
        unsigned group = 0;
        while (group < groups->len && !may_share_output(file_at(groups->pdata[group], 0), file))
            group++;
        if (group == groups->len)
            g_ptr_array_add(groups, g_ptr_array_new());
        g_ptr_array_add(groups->pdata[group], file);
    }
    for (unsigned i = 0; i < groups->len; i++)
        plan_group(&(Group){compactor, joining, groups->pdata[i]}, replaced, outputs);
    return joining;
}
