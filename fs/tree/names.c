#include "fs/tree/names.h"

#include <string.h>
#include <xxhash.h>

#include "decode/scan/guess.h"

#define SIDECAR_SUFFIX ".crc"
/* Room for ".json.tar.gz" and the like. */
constexpr int KEPT_SUFFIXES = 32;

/* The length of the listed suffix that ends the name, with its dot, or 0. */
static size_t
listed_suffix(char **suffixes, const char *name, size_t length, const char **found)
{
    for (; suffixes != nullptr && *suffixes != nullptr; suffixes++) {
        if (pfs_has_suffix(name, length, *suffixes)) {
            *found = *suffixes;
            return strlen(*suffixes) + 1;
        }
    }
    return 0;
}

static bool
is_never_decoded(const PfsViewOptions *options, const char *name, size_t length)
{
    const char *listed;
    /* "._x.gz" is a Mac's note on x.gz, and no gzip. */
    return options->max_depth == 0 || g_str_has_prefix(name, "._") ||
           listed_suffix(options->raw, name, length, &listed) > 0;
}

/* A suffix may be the name of a format, as iso and brotli are. Otherwise the leading bytes must tell. */
static PfsSuffix
suffix_for_also(const char *listed, size_t length)
{
    g_autofree char *name = g_ascii_strdown(listed, -1);
    const PfsFormat *format = pfs_format_by_name(name);
    if (format != nullptr && format->file_suffixes != nullptr)
        return (PfsSuffix){format, length, false};
    format = pfs_format_for_also(listed);
    return (PfsSuffix){format != &pfs_format_tar ? format : &pfs_format_any, length, true};
}

bool
pfs_name_suffix(const PfsViewOptions *options, const char *name, size_t length, PfsSuffix *suffix)
{
    const char *listed;
    if (is_never_decoded(options, name, length))
        return false;
    size_t also = listed_suffix(options->also, name, length, &listed);
    if (!pfs_format_by_suffix(name, length, suffix) || also > suffix->length) {
        if (also == 0)
            return false;
        *suffix = suffix_for_also(listed, also);
    }
    size_t stem = length - suffix->length;
    return stem > 2 || strspn(name, ".") < stem;
}

bool
pfs_name_leaves_it_to_content(const PfsViewOptions *options, const char *name)
{
    return options->by_content && !is_never_decoded(options, name, strlen(name)) &&
           !pfs_name_is_decodable(options, name);
}

size_t
pfs_name_stem(const PfsViewOptions *options, const char *name, bool *archive)
{
    size_t length = strlen(name);
    *archive = false;
    PfsSuffix suffix;
    for (uint64_t level = 0;
         level < options->max_depth && !*archive && pfs_name_suffix(options, name, length, &suffix);
         level++) {
        length -= suffix.length;
        *archive = suffix.archive;
    }
    return length;
}

bool
pfs_name_is_skipped(const char *name)
{
    return name[0] == '.' || name[0] == '_';
}

char *
pfs_sidecar_name(const char *name)
{
    return g_strconcat(".", name, SIDECAR_SUFFIX, nullptr);
}

bool
pfs_name_is_sidecar(const char *name)
{
    return name[0] == '.' && strlen(name) > 1 + strlen(SIDECAR_SUFFIX) &&
           g_str_has_suffix(name, SIDECAR_SUFFIX);
}

const char *
pfs_name_extension(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot != nullptr && dot != name ? dot : name + strlen(name);
}

char *
pfs_name_shortened(const char *name)
{
    size_t length = strlen(name);
    if (length <= NAME_MAX)
        return g_strdup(name);
    const char *suffixes = strchrnul(name + length - KEPT_SUFFIXES, '.');
    g_autofree char *tail =
        g_strdup_printf("~%016" G_GINT64_MODIFIER "x%s", (guint64)XXH3_64bits(name, length), suffixes);
    size_t kept = NAME_MAX - strlen(tail);
    for (int i = 0; i < 3 && ((unsigned char)name[kept] & 0xc0) == 0x80; i++) /* cut no UTF-8 character */
        kept--;
    return g_strdup_printf("%.*s%s", (int)kept, name, tail);
}

char *
pfs_name_tagged(const char *name, const char *tag, unsigned number, bool folder)
{
    const char *extension = folder ? name + strlen(name) : pfs_name_extension(name);
    g_autoptr(GString) tagged = g_string_new_len(name, extension - name);
    g_string_append_printf(tagged, "~%s", tag);
    if (number > 1)
        g_string_append_printf(tagged, "-%u", number);
    return pfs_name_shortened(g_string_append(tagged, extension)->str);
}

char *
pfs_name_first_free(GHashTable *taken, const char *name, const char *tag, bool folder, unsigned *last)
{
    unsigned none = 0;
    for (unsigned *number = last != nullptr ? last : &none;;) {
        g_autofree char *tagged = pfs_name_tagged(name, tag, ++*number, folder);
        if (!g_hash_table_contains(taken, tagged))
            return g_steal_pointer(&tagged);
    }
}

char *
pfs_name_printable(const char *name)
{
    GString *text = g_string_new(nullptr);
    while (*name != '\0') {
        gunichar character = g_utf8_get_char_validated(name, -1);
        if (g_unichar_validate(character) && g_unichar_isprint(character) && character != '\\') {
            g_string_append_unichar(text, character);
            name = g_utf8_next_char(name);
        } else {
            g_string_append_printf(text, "\\x%02x", (unsigned char)*name++);
        }
    }
    return g_string_free(text, false);
}

static void
hide_sidecars(PfsNameClaim *claims, size_t count, bool converted)
{
    g_autoptr(GHashTable) by_subject = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (PfsNameClaim *claim = claims; claim < claims + count; claim++) {
        if (claim->folder || !pfs_name_is_sidecar(claim->source))
            continue;
        size_t length = strlen(claim->source) - 1 - strlen(SIDECAR_SUFFIX);
        g_hash_table_insert(by_subject, g_strndup(claim->source + 1, length), claim);
    }
    for (PfsNameClaim *claim = claims; claim < claims + count && g_hash_table_size(by_subject) > 0; claim++) {
        PfsNameClaim *sidecar = g_hash_table_lookup(by_subject, claim->source);
        if (sidecar != nullptr && (claim->decoded || converted))
            sidecar->hidden = true;
    }
}

static const char *
wanted_name(const PfsNameClaim *claim)
{
    return claim->shown != nullptr ? claim->shown : claim->source;
}

static int
compare_claims(const PfsNameClaim *a, const PfsNameClaim *b)
{
    if (a->folder != b->folder)
        return a->folder ? -1 : 1;
    if (a->decoded != b->decoded)
        return a->decoded ? 1 : -1;
    int order = strcmp(a->source, b->source);
    return order != 0 ? order : a->set - b->set;
}

static int
compare_claim_pointers(const void *a, const void *b)
{
    return compare_claims(*(PfsNameClaim *const *)a, *(PfsNameClaim *const *)b);
}

/* "x.tar.gz" has the stem "x" and the tag "tar-gz". */
static char *
tag_of_suffixes(const char *source, const char *stem)
{
    return g_strdelimit(g_strdup(source + strlen(stem) + 1), ".", '-');
}

char *
pfs_name_choice(const PfsViewOptions *options, const char *source, unsigned number)
{
    bool archive;
    size_t length = pfs_name_stem(options, source, &archive);
    g_autofree char *stem = g_strndup(source, length);
    if (number == 0)
        return g_steal_pointer(&stem);
    g_autofree char *tag = tag_of_suffixes(source, stem);
    return pfs_name_tagged(stem, tag, number, archive);
}

static void
give_tag(const PfsViewOptions *options, PfsNameClaim *claim, GHashTable *taken)
{
    bool archive = false;
    g_autofree char *stem = claim->shown;
    g_autofree char *tag = stem != nullptr ? tag_of_suffixes(claim->source, stem) : g_strdup("file");
    if (stem != nullptr)
        pfs_name_stem(options, claim->source, &archive);
    claim->shown = pfs_name_first_free(taken, wanted_name(claim), tag, archive, nullptr);
    g_hash_table_insert(taken, claim->shown, claim);
}

void
pfs_names_assign(const PfsViewOptions *options, PfsNameClaim *claims, size_t count, bool converted)
{
    hide_sidecars(claims, count, converted);
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) losers = g_ptr_array_new();
    for (PfsNameClaim *claim = claims; claim < claims + count; claim++) {
        bool archive;
        if (claim->hidden)
            continue;
        if (claim->decoded && !options->keep_suffix)
            claim->shown = g_strndup(claim->source, pfs_name_stem(options, claim->source, &archive));
        PfsNameClaim *rival = g_hash_table_lookup(taken, wanted_name(claim));
        bool wins = rival == nullptr || compare_claims(claim, rival) < 0;
        if (wins)
            g_hash_table_replace(taken, (char *)wanted_name(claim), claim);
        if (rival != nullptr)
            g_ptr_array_add(losers, wins ? rival : claim);
    }
    g_ptr_array_sort(losers, compare_claim_pointers);
    for (unsigned i = 0; i < losers->len; i++)
        give_tag(options, losers->pdata[i], taken);
}
