#include "fs/compact/series.h"

#include <fnmatch.h>

#include "fs/tree/piece_names.h"

constexpr int MAX_LABEL = 40;
#define WORD_BREAKS "-_.:+ #"

/* "1a2b3c4d" and "Mu0KsOhtH1ar15ZZ" are ids, but "orders2021" and "sales2021q1" are words with numbers. */
static bool
is_id(const char *word, size_t length)
{
    size_t hex = 0, turns = 0, case_turns = 0;
    for (size_t i = 0; i < length; i++) {
        hex += g_ascii_isxdigit(word[i]);
        turns += i > 0 && g_ascii_isdigit(word[i - 1]) && g_ascii_isalpha(word[i]);
        case_turns += i > 0 && g_ascii_islower(word[i - 1]) && g_ascii_isupper(word[i]);
    }
    if (hex == length)
        return length >= 8 || (length >= 4 && turns > 0);
    return length >= 8 && (turns >= 3 || (length >= 16 && turns > 0 && turns + case_turns >= 4));
}

static bool
begins_with_uuid(const char *text)
{
    char start[sizeof "0f8fad5b-d9cb-469f-a165-70867728950e"];
    g_strlcpy(start, text, sizeof start);
    return g_uuid_string_is_valid(start);
}

/* One "#" stands for a run of numbers and ids, with whatever lies between them. */
static void
add_number(GString *pattern)
{
    size_t end = pattern->len;
    while (end > 0 && strchr("-_.:+ T", pattern->str[end - 1]) != nullptr)
        end--;
    if (end > 0 && pattern->str[end - 1] == '#')
        g_string_truncate(pattern, end);
    else
        g_string_append_c(pattern, '#');
}

/* "part-00007-0f8fad5b-d9cb-469f-a165-70867728950e-c000.json" has the pattern "part-#-c#.json". */
static char *
pattern_of(const char *name)
{
    GString *pattern = g_string_new(nullptr);
    for (const char *at = name; *at != '\0';) {
        size_t word = 0;
        while ((at == name || !g_ascii_isalnum(at[-1])) && g_ascii_isalnum(at[word]))
            word++;
        size_t number = word > 0 && begins_with_uuid(at) ? 36
                        : word > 0 && is_id(at, word)    ? word
                                                         : strspn(at, "0123456789");
        if (number > 0)
            add_number(pattern);
        else
            g_string_append_c(pattern, *at);
        at += MAX(number, 1);
    }
    return g_string_free(pattern, false);
}

/* The first word of a pattern, unless it says nothing. */
static char *
label_of(const char *pattern, size_t length)
{
    size_t start = MIN(strspn(pattern, WORD_BREAKS), length);
    size_t end = start;
    while (end < length && end - start < MAX_LABEL &&
           (g_ascii_isalpha(pattern[end]) || strchr("-_", pattern[end]) != nullptr))
        end++;
    while (end > start && !g_ascii_isalpha(pattern[end - 1]))
        end--;
    g_autofree char *label = g_strndup(pattern + start, end - start);
    bool telling = end - start > 1 && strcmp(label, "part") != 0 && strcmp(label, PFS_MERGED_STEM) != 0;
    return g_strdup(telling ? label : "");
}

/* logrotate puts a number or a date after the extension, as in "app.log.1" and "app.log-20210101". */
static char *
without_rotation(const char *stem)
{
    size_t length = strlen(stem);
    while (length > 0 && strchr("0123456789.-_", stem[length - 1]) != nullptr)
        length--;
    return g_strndup(stem, length + strspn(stem + length, "0123456789"));
}

static int
matching_glob(const char *path, const char *name, char **globs)
{
    for (int i = 0; globs != nullptr && globs[i] != nullptr; i++) {
        if (fnmatch(globs[i], strchr(globs[i], '/') != nullptr ? path : name, 0) == 0)
            return i;
    }
    return -1;
}

static bool
rule_out(PfsSeries *self, const char *reason, const char *flag)
{
    self->reason = reason;
    self->flag = flag;
    return false;
}

static bool
split_name(PfsSeries *self, const char *name, const PfsViewOptions *options)
{
    PfsSuffix suffix = {};
    bool packed = pfs_name_suffix(options, name, strlen(name), &suffix);
    self->suffix = name + strlen(name) - (packed ? suffix.length : 0);
    self->stem = g_strndup(name, self->suffix - name);
    self->format = packed ? suffix.format : nullptr;
    if (pfs_name_is_piece(options, name))
        return rule_out(self, "one of a set of pieces", nullptr);
    return !packed || !(suffix.archive || pfs_name_is_decodable(options, self->stem)) ||
           rule_out(self, "an archive, or compressed twice", nullptr);
}

static bool
find_kind(PfsSeries *self, const char *name, bool included, PfsHeader header)
{
    g_autofree char *base =
        included && pfs_part_kind_of(self->stem) < 0 ? without_rotation(self->stem) : g_strdup(self->stem);
    int kind = pfs_part_kind_of(base);
    self->extension = g_strdup(pfs_name_extension(base));
    self->rows = kind >= 0 ? pfs_part_kinds[kind].format : PFS_ROWS_LINES_OR_TABLE;
    PfsApart apart = pfs_joining_judge_name(self->stem, self->rows, header);
    if (apart != PFS_JOINED && apart != PFS_APART_HEADER_UNKNOWN)
        return rule_out(self, pfs_apart_reason(apart), nullptr);
    if (!included && kind < 0)
        return rule_out(self, "not an extension of lines of text", PFS_FLAG_INCLUDE);
    if (!included && self->format == nullptr && !g_str_has_prefix(name, "part-"))
        return rule_out(self, "neither compressed nor named part-*", PFS_FLAG_INCLUDE);
    return apart == PFS_JOINED || rule_out(self, pfs_apart_reason(apart), PFS_FLAG_HEADER);
}

void
pfs_series_of(PfsSeries *self, const char *path, const PfsViewOptions *options, char **globs)
{
    const char *name = strrchr(path, '/') != nullptr ? strrchr(path, '/') + 1 : path;
    int glob = matching_glob(path, name, globs);
    *self = (PfsSeries){};
    if (!split_name(self, name, options) || !find_kind(self, name, glob >= 0, options->header))
        return;
    if (glob >= 0) {
        self->key = g_strdup_printf("%d/%s%s", glob, self->extension, self->suffix);
        self->label = g_strdup("");
        return;
    }
    g_autofree char *pattern = pattern_of(self->stem);
    self->key = g_strconcat(pattern, "/", self->suffix, nullptr);
    self->label = label_of(pattern, strlen(pattern) - strlen(self->extension));
}

void
pfs_series_clear(PfsSeries *self)
{
    g_free(self->stem);
    g_free(self->extension);
    g_free(self->key);
    g_free(self->label);
}
