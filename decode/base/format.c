#include "decode/base/format.h"

#include <archive.h>
#include <string.h>
#ifdef PFS_HAVE_BROTLI
#include <brotli/decode.h>
#endif
#ifdef PFS_HAVE_XZ
#include <lzma.h>
#endif

/* Raise it when a scan comes to accept what it used to reject, so that stored verdicts are made again. */
constexpr int RULES_REVISION = 1;
/* With its dot. */
constexpr int LONGEST_SUFFIX = 16;

const PfsFormat pfs_format_stored = {.name = "stored"};

/* Tar comes first, because a member's name could pass for another format's magic number. */
// clang-format off
const PfsFormat *const pfs_formats[] = {
    &pfs_format_tar,
    &pfs_format_gzip,
    &pfs_format_zstd,
#ifdef PFS_HAVE_XZ
    &pfs_format_xz,
    &pfs_format_lzma,
    &pfs_format_lzip,
#endif
#ifdef PFS_HAVE_BZIP2
    &pfs_format_bzip2,
#endif
#ifdef PFS_HAVE_LZ4
    &pfs_format_lz4,
#endif
#ifdef PFS_HAVE_SNAPPY
    &pfs_format_snappy,
#endif
#ifdef PFS_HAVE_BROTLI
    &pfs_format_brotli,
#endif
    &pfs_format_compress,
    &pfs_format_deflate,
    &pfs_format_zip,
    &pfs_format_zip_member,
    &pfs_format_7z,
    &pfs_format_rar,
    &pfs_format_ar,
    &pfs_format_cpio,
    &pfs_format_iso,
    &pfs_format_charset,
    &pfs_format_stored,
    nullptr,
};
// clang-format on

uint64_t
pfs_formats_fingerprint(void)
{
    /* libarchive's details name the versions of libbz2, liblz4 and libzstd too. */
    static gsize known;
    if (g_once_init_enter(&known)) {
        g_autoptr(GString) text = g_string_new(PFS_VERSION);
        g_string_append_printf(text, " %d %zu %s", RULES_REVISION, G_N_ELEMENTS(pfs_formats),
                               archive_version_details());
#ifdef PFS_HAVE_BROTLI
        g_string_append_printf(text, " brotli/%x", BrotliDecoderVersion());
#endif
#ifdef PFS_HAVE_XZ
        g_string_append_printf(text, " liblzma/%s", lzma_version_string());
#endif
        g_once_init_leave(&known, g_str_hash(text->str) | 1);
    }
    return known;
}

const PfsFormat *
pfs_format_by_name(const char *name)
{
    const PfsFormat *const *format = pfs_formats;
    while (*format != nullptr && strcmp((*format)->name, name) != 0)
        format++;
    return *format;
}

const PfsFormat *
pfs_format_by_head(const uint8_t *head, size_t size)
{
    const PfsFormat *const *format = pfs_formats;
    while (*format != nullptr && ((*format)->recognises == nullptr || !(*format)->recognises(head, size)))
        format++;
    return *format;
}

bool
pfs_has_suffix(const char *name, size_t length, const char *suffix)
{
    size_t size = strlen(suffix);
    return length > size && name[length - size - 1] == '.' &&
           g_ascii_strncasecmp(name + length - size, suffix, size) == 0;
}

static void
add_suffixes(GHashTable *table, const PfsFormat *format, const char *const *suffixes, bool archive)
{
    for (; suffixes != nullptr && *suffixes != nullptr; suffixes++) {
        PfsSuffix meaning = {format, strlen(*suffixes) + 1, archive};
        g_assert(meaning.length <= LONGEST_SUFFIX);
        g_hash_table_insert(table, (char *)*suffixes, g_memdup2(&meaning, sizeof meaning));
    }
}

/* From each suffix, without its dot, to its PfsSuffix. */
static GHashTable *
known_suffixes(void)
{
    static GHashTable *known;
    if (g_once_init_enter(&known)) {
        GHashTable *table = g_hash_table_new(g_str_hash, g_str_equal);
        for (const PfsFormat *const *format = pfs_formats; *format != nullptr; format++) {
            add_suffixes(table, *format, (*format)->file_suffixes, false);
            add_suffixes(table, *format, (*format)->archive_suffixes, true);
        }
        g_once_init_leave(&known, table);
    }
    return known;
}

bool
pfs_format_by_suffix(const char *name, size_t length, PfsSuffix *suffix)
{
    const char *dot = memrchr(name, '.', length);
    size_t size = dot != nullptr ? length - (size_t)(dot - name) : 0;
    if (size > LONGEST_SUFFIX)
        return false;
    char extension[LONGEST_SUFFIX] = "";
    /* Case matters only in a single letter: .Z is compress, and .z is not. */
    for (size_t i = 1; i < size; i++)
        extension[i - 1] = (char)(size == 2 ? dot[i] : g_ascii_tolower(dot[i]));
    const PfsSuffix *known = g_hash_table_lookup(known_suffixes(), extension);
    if (known == nullptr)
        return false;
    size_t tar = !known->archive && pfs_has_suffix(name, length - size, "tar") ? strlen(".tar") : 0;
    *suffix = (PfsSuffix){known->format, size + tar, known->archive || tar > 0};
    return true;
}

const PfsFormat *
pfs_format_for_also(const char *suffix)
{
    /* Leading bytes do not show an ISO image, nor a jar that begins with a launcher script. */
    g_autofree char *name = g_ascii_strdown(suffix, -1);
    const PfsFormat *format = pfs_format_by_name(strcmp(name, "jar") == 0 ? "zip" : name);
    return format != nullptr && format->archive_suffixes != nullptr ? format : &pfs_format_tar;
}
