#include "fs/reshape/text.h"

#include "decode/scan/scan.h"

constexpr size_t FIRST_LOOK = 4 << 10;
static const char DELIMITERS[] = ",;\t|";
constexpr size_t DELIMITER_COUNT = sizeof DELIMITERS - 1;

/* These end in a NUL, and hold no other. */
typedef struct {
    const char *text;
    bool whole; /* nothing follows it */
} Sample;

typedef struct {
    const char *start, *end;
    const char *next; /* after its line end; nullptr if the sample ends first */
    unsigned delimiters[DELIMITER_COUNT];
    unsigned filled_fields;
    bool has_number; /* a field begins like one */
} Row;

static PfsLineEnd
line_end_at(const char *at)
{
    return *at == '\n'     ? PFS_LINE_END_LF
           : *at != '\r'   ? PFS_LINE_END_NONE
           : at[1] == '\n' ? PFS_LINE_END_CRLF
                           : PFS_LINE_END_CR;
}

/* A quote opens only at the start of a field, or doubled within one. Spark escapes it with a `backslash`
 * instead. */
static Row
read_row(Sample sample, const char *start, bool backslash)
{
    Row row = {.start = start};
    bool quoted = false, in_field = false, filled = false;
    const char *at = start;
    for (; *at != '\0' && (quoted || (*at != '\n' && *at != '\r')); at++) {
        const char *delimiter = quoted ? nullptr : strchr(DELIMITERS, *at);
        bool quote = *at == '"' && (quoted || !in_field);
        if (delimiter != nullptr) {
            row.delimiters[delimiter - DELIMITERS]++;
            filled = false;
        } else if (!quote && !filled && *at != ' ') {
            filled = true;
            row.filled_fields++;
            row.has_number |= g_ascii_isdigit(*at) || *at == '-';
        }
        at += backslash && quoted && *at == '\\' && at[1] != '\0';
        quoted ^= quote;
        in_field = !quote && delimiter == nullptr;
    }
    row.end = at;
    if (!quoted && (sample.whole || (*at != '\0' && at[1] != '\0')))
        row.next = at + (*at == '\0' ? 0 : line_end_at(at) == PFS_LINE_END_CRLF ? 2 : 1);
    return row;
}

static size_t
commonest_delimiter(const Row *row)
{
    size_t best = 0;
    for (size_t i = 1; i < DELIMITER_COUNT; i++)
        best = row->delimiters[i] > row->delimiters[best] ? i : best;
    return best;
}

/* A row may leave out its last fields, but it has no more than its header. */
static bool
fits_under(const Row *row, const Row *header)
{
    size_t ours = commonest_delimiter(header);
    unsigned wanted = header->delimiters[ours];
    unsigned most = row->delimiters[commonest_delimiter(row)];
    return wanted > 0 && row->delimiters[ours] == wanted ? true
                                                         : row->delimiters[ours] == most && most <= wanted;
}

static bool
could_name_columns(const Row *row)
{
    /* A spreadsheet pads a title with empty fields. pandas leaves the first column without a name. */
    bool padded = row->filled_fields == 1 && row->delimiters[commonest_delimiter(row)] > 0 &&
                  strchr(DELIMITERS, *row->start) == nullptr;
    const char *word = row->start + (*row->start == '"');
    return row->filled_fields > 0 && !padded && *word != '#' && !g_str_has_prefix(word, "//") &&
           g_ascii_strncasecmp(word, "sep=", 4) != 0;
}

/* Returns whether the sample was long enough. */
static bool
examine_rows(PfsText *self, Sample sample)
{
    Row first = read_row(sample, sample.text, false);
    self->endless = first.next == nullptr;
    if (self->endless)
        return false;
    self->line_end = line_end_at(first.end);
    self->first_row_end = pfs_text_bom_size(self) + (first.next - sample.text);
    self->first_row = pfs_key_add((PfsKey){}, first.start, first.end - first.start);
    self->delimited = first.delimiters[commonest_delimiter(&first)] > 0;

    const char *after_blanks = first.next + strspn(first.next, "\r\n");
    Row second = read_row(sample, after_blanks, false);
    Row escaped = read_row(sample, after_blanks, true);
    self->header_like =
        could_name_columns(&first) && (fits_under(&second, &first) || fits_under(&escaped, &first));
    bool names_columns = second.filled_fields > 1 && !second.has_number;
    self->second_row =
        names_columns ? pfs_key_add((PfsKey){}, second.start, second.end - second.start).low : 0;
    return second.next != nullptr || escaped.next != nullptr;
}

/* Whether the line closes every string and bracket that it opens. It is not parsed, as readers differ on NaN,
 * huge numbers and bad escapes, and none of those changes where a row ends. */
static bool
is_balanced(const char *line, const char *end)
{
    long depth = 0;
    bool quoted = false;
    for (const char *at = line; at < end && depth >= 0; at++) {
        if (*at == '"')
            quoted = !quoted;
        else if (quoted)
            at += *at == '\\';
        else
            depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
    }
    return depth == 0 && !quoted;
}

static bool
begins_document(const char *text)
{
    const char *inside = text + 1 + strspn(text + 1, " \t\r\n");
    /* A line of a log often begins with a bracket too, as in "[2021-01-01 12:00]" or "[main]". */
    return (*text == '{' && *inside == '"') ||
           (*text == '[' && (strchr("{[\"", *inside) != nullptr || strchr("\r\n", text[1]) != nullptr));
}

static bool
begins_scalar(const char *line, const char *end)
{
    return *line == '"' || line + strspn(line, "0123456789+-.eE \t") >= end;
}

/* Judges the first line, and those others that the sample holds whole. */
static PfsJsonShape
json_shape(Sample sample)
{
    const char *first = sample.text + strspn(sample.text, " \t\r\n");
    if (*first != '{')
        return *first == '[' && begins_document(first) ? PFS_JSON_DOCUMENT
               : begins_scalar(first, first + strcspn(first, "\r\n")) &&
                       is_balanced(first, first + strcspn(first, "\r\n"))
                   ? PFS_JSON_LINES
                   : PFS_JSON_NONE;
    for (const char *line = first, *end; *line != '\0'; line = end + strspn(end, " \t\r\n")) {
        end = line + strcspn(line, "\r\n");
        /* A last line that was cut short is a bad row, and not the start of a document. */
        bool last = end[strspn(end, " \t\r\n")] == '\0';
        if ((line == first || !last) && !is_balanced(line, end))
            return begins_document(first) ? PFS_JSON_DOCUMENT : PFS_JSON_NONE;
    }
    return PFS_JSON_LINES;
}

/* Returns whether the sample was long enough. */
static bool
examine_sample(PfsText *self, Sample sample)
{
    bool enough = examine_rows(self, sample);
    const char *feed = strchr(sample.text, '\n');
    self->json = json_shape(sample);
    /* A progress bar puts carriage returns into a line. And the quotes of a log or of JSON are not those of a
     * table. */
    bool no_table = self->endless || self->json != PFS_JSON_NONE || !self->delimited;
    if (feed != nullptr && (self->endless || (no_table && self->line_end == PFS_LINE_END_CR)))
        self->line_end = feed > sample.text && feed[-1] == '\r' ? PFS_LINE_END_CRLF : PFS_LINE_END_LF;
    if (self->json != PFS_JSON_NONE && *sample.text != '"')
        self->delimited = false;
    return enough || (self->json == PFS_JSON_LINES && feed != nullptr && *sample.text == '{');
}

bool
pfs_text_examine(PfsText *self, PfsSource *head, GError **error)
{
    if ((self->flags & PFS_INDEX_NOT_TEXT) != 0 || pfs_text_is_empty(self))
        return true;
    for (size_t look = FIRST_LOOK;; look *= 4) {
        size_t size = MIN(look, head->size);
        g_autofree char *text = g_malloc(size + 1);
        if (!pfs_source_read(head, text, size, 0, error))
            return false;
        text[size] = '\0';
        Sample sample = {text + pfs_text_bom_size(self), size == self->size};
        if (examine_sample(self, sample) || sample.whole || look >= PFS_TEXT_MAX_HEAD)
            return true;
    }
}

uint32_t
pfs_text_bom_size(const PfsText *self)
{
    return (self->flags & PFS_INDEX_HAS_BOM) != 0 ? PFS_BOM_SIZE : 0;
}
