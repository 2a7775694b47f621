#include "fs/reshape/joining.h"

#include <fnmatch.h>

#include "decode/scan/scan.h"
#include "fs/tree/names.h"

const PfsPartKind pfs_part_kinds[PFS_PART_KINDS] = {
    {"", PFS_ROWS_LINES_OR_TABLE}, {".txt", PFS_ROWS_LINES_OR_TABLE}, {".log", PFS_ROWS_LINES},
    {".json", PFS_ROWS_JSON},      {".jsonl", PFS_ROWS_JSON},         {".ndjson", PFS_ROWS_JSON},
    {".csv", PFS_ROWS_TABLE},      {".tsv", PFS_ROWS_TABLE},
};

int
pfs_part_kind_of(const char *name)
{
    for (int kind = 0; kind < PFS_PART_KINDS; kind++) {
        if (g_ascii_strcasecmp(pfs_name_extension(name), pfs_part_kinds[kind].extension) == 0)
            return kind;
    }
    return -1;
}

const char *
pfs_apart_reason(PfsApart apart)
{
    static const char *const reasons[] = {
        [PFS_APART_BUCKET] = "Spark finds a bucket by its file's name",
        [PFS_APART_METADATA] = "the metadata of an Iceberg table",
        [PFS_APART_NOT_TEXT] = "not text, or text in UTF-16",
        [PFS_APART_ENDLESS_LINE] = "the first row does not end within 4 MiB",
        [PFS_APART_NOT_JSON_LINES] = "not JSON Lines",
        [PFS_APART_NO_LINE_ENDS] = "no line end shows that rows are lines",
        [PFS_APART_OTHER_LINE_ENDS] = "other line ends than the first part",
        [PFS_APART_HEADER_UNKNOWN] = "a table, which may have a header",
        [PFS_APART_NO_HEADER] = "the first line is not a header",
        [PFS_APART_OTHER_HEADER] = "another header than the first part",
    };
    return reasons[apart];
}

#define BUCKET_NUMBER "_[0-9][0-9][0-9][0-9][0-9]"

PfsApart
pfs_joining_judge_name(const char *name, PfsRowFormat format, PfsHeader header)
{
    /* Spark names them as in "part-00000-UUID_00003.c000.json", and before version 2.2 had no ".c000". */
    if (strchr(name, '_') != nullptr && (fnmatch("*" BUCKET_NUMBER ".c[0-9][0-9][0-9]*", name, 0) == 0 ||
                                         fnmatch("*part-*-*-*-*-*" BUCKET_NUMBER "*", name, 0) == 0))
        return PFS_APART_BUCKET;
    if (g_str_has_suffix(name, ".metadata.json"))
        return PFS_APART_METADATA;
    return format == PFS_ROWS_TABLE && header == PFS_HEADER_UNKNOWN ? PFS_APART_HEADER_UNKNOWN : PFS_JOINED;
}

static bool
has_rows(const PfsCandidate *candidate)
{
    return candidate->apart == PFS_JOINED && !pfs_text_is_empty(candidate->text);
}

static PfsApart
judge_text(const PfsText *text, PfsRowFormat format)
{
    if ((text->flags & PFS_INDEX_NOT_TEXT) != 0)
        return PFS_APART_NOT_TEXT;
    if (text->line_end == PFS_LINE_END_NONE && text->size > PFS_TEXT_MAX_HEAD)
        return PFS_APART_ENDLESS_LINE;
    if (format == PFS_ROWS_JSON ? text->json != PFS_JSON_LINES
                                : format != PFS_ROWS_TABLE && text->json == PFS_JSON_DOCUMENT)
        return PFS_APART_NOT_JSON_LINES;
    return PFS_JOINED;
}

/* Whether most of the parts begin with one delimited line. A README among them must not hide that. */
static const PfsText *
find_common_first_row(const PfsCandidate *candidates, size_t count)
{
    const PfsText *leader = nullptr;
    size_t lead = 0, with_rows = 0, alike = 0;
    for (const PfsCandidate *at = candidates; at < candidates + count; at++) {
        if (!has_rows(at))
            continue;
        leader = lead == 0 ? at->text : leader;
        lead += pfs_key_same(at->text->first_row, leader->first_row) ? 1 : -1;
        with_rows++;
    }
    for (const PfsCandidate *at = candidates; leader != nullptr && at < candidates + count; at++)
        alike += has_rows(at) && pfs_key_same(at->text->first_row, leader->first_row);
    return alike >= 2 && alike > with_rows / 2 && leader->delimited ? leader : nullptr;
}

static bool
any_text([[maybe_unused]] const PfsText *text)
{
    return true;
}

static bool
has_line_end(const PfsText *text)
{
    return text->line_end != PFS_LINE_END_NONE;
}

/* The part that the others must be like, of those that `qualify`. nullptr if there is none. */
static const PfsText *
find_model(const PfsCandidate *candidates, size_t count, bool (*qualify)(const PfsText *text))
{
    const PfsText *first = nullptr;
    for (const PfsCandidate *at = candidates; at < candidates + count; at++) {
        if (!has_rows(at) || !qualify(at->text))
            continue;
        if (at->compacted)
            return at->text;
        first = first != nullptr ? first : at->text;
    }
    return first;
}

/* If every part repeats a second line of names as well, the first line is a title, or the header has two. */
static bool
all_share_second_row(const PfsCandidate *candidates, size_t count, const PfsText *model)
{
    size_t alike = 0;
    for (const PfsCandidate *at = candidates; at < candidates + count; at++) {
        if (has_rows(at) && at->text->second_row != model->second_row)
            return false;
        alike += has_rows(at);
    }
    return alike >= 2 && model->second_row != 0;
}

static void
judge_headers(PfsCandidate *candidates, size_t count, const PfsText *model)
{
    for (PfsCandidate *at = candidates; at < candidates + count; at++) {
        if (has_rows(at) && (at->text->endless || !at->text->header_like))
            at->apart = at->text->endless ? PFS_APART_ENDLESS_LINE : PFS_APART_NO_HEADER;
    }
    model = model != nullptr ? model : find_model(candidates, count, any_text);
    if (model == nullptr)
        return;
    for (PfsCandidate *at = candidates; at < candidates + count; at++) {
        if (has_rows(at) && !pfs_key_same(at->text->first_row, model->first_row))
            at->apart = PFS_APART_OTHER_HEADER;
    }
    bool titled = all_share_second_row(candidates, count, model);
    for (PfsCandidate *at = candidates; titled && at < candidates + count; at++)
        at->apart = has_rows(at) ? PFS_APART_NO_HEADER : at->apart;
}

PfsJoining
pfs_joining_decide(PfsCandidate *candidates, size_t count, PfsRowFormat format, PfsHeader header)
{
    for (PfsCandidate *at = candidates; at < candidates + count; at++)
        at->apart = has_rows(at) ? judge_text(at->text, format) : at->apart;

    const PfsText *common =
        format == PFS_ROWS_LINES_OR_TABLE ? find_common_first_row(candidates, count) : nullptr;
    bool table = format == PFS_ROWS_TABLE || common != nullptr;
    if (table && header == PFS_HEADER_YES)
        judge_headers(candidates, count, common);

    const PfsText *model = find_model(candidates, count, has_line_end);
    for (PfsCandidate *at = candidates; at < candidates + count; at++) {
        if (!has_rows(at))
            continue;
        if (table && header == PFS_HEADER_UNKNOWN)
            at->apart = PFS_APART_HEADER_UNKNOWN;
        else if (model == nullptr)
            at->apart = PFS_APART_NO_LINE_ENDS;
        else if (has_line_end(at->text) && at->text->line_end != model->line_end)
            at->apart = PFS_APART_OTHER_LINE_ENDS;
    }
    const PfsText *repeated =
        table && header == PFS_HEADER_NO ? find_common_first_row(candidates, count) : nullptr;
    return (PfsJoining){.line_end = model != nullptr ? model->line_end : PFS_LINE_END_LF,
                        .headers = table && header == PFS_HEADER_YES,
                        .repeats_header = repeated != nullptr && repeated->header_like};
}

PfsSeam
pfs_joining_seam(const PfsJoining *self, const PfsText *part, uint64_t joined)
{
    if (pfs_text_is_empty(part))
        return (PfsSeam){part->size, ""};
    uint32_t skip = joined == 0 ? 0 : self->headers ? part->first_row_end : pfs_text_bom_size(part);
    if (skip == part->size || (part->flags & PFS_INDEX_ENDS_IN_NEWLINE) != 0)
        return (PfsSeam){skip, ""};
    bool has_return = part->last_byte == '\r';
    if (self->line_end == PFS_LINE_END_CR)
        return (PfsSeam){skip, has_return ? "" : "\r"};
    return (PfsSeam){skip, self->line_end == PFS_LINE_END_CRLF && !has_return ? "\r\n" : "\n"};
}
