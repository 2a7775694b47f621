#include "decode/scan/sniff.h"

#include "decode/base/format.h"

/* A web page names itself within this many bytes. */
constexpr int WEB_PAGE_START = 1024;

#define MAGIC(text) text, sizeof(text) - 1

static const struct {
    const char *what;
    const char *magic;
    size_t magic_size;
    bool ends_with_magic;
} known[] = {
    {"Parquet", MAGIC("PAR1"), true},
    {"Parquet", MAGIC("PARE"), true},
    {"ORC", MAGIC("ORC"), false},
    {"Avro", MAGIC("Obj\1"), false},
    {"Arrow", MAGIC("ARROW1"), true},
    {"a Hadoop sequence file", MAGIC("SEQ\6"), false},
    {"HDF5", MAGIC("\x89HDF\r\n\x1a\n"), false},
    {"a NumPy array", MAGIC("\x93NUMPY"), false},
    {"an SQLite database", MAGIC("SQLite format 3\0"), false},
    {"a PDF", MAGIC("%PDF-"), false},
    {"a PNG image", MAGIC("\x89PNG\r\n\x1a\n"), false},
    {"a JPEG image", MAGIC("\xff\xd8\xff"), false},
    {"a GIF image", MAGIC("GIF8"), false},
};

/* Any character set passes, as none uses the control codes that binary data is full of. */
bool
pfs_sniff_is_text(const uint8_t *head, size_t size)
{
    bool little_endian = pfs_starts_with(head, size, MAGIC("\xff\xfe"));
    size_t width = little_endian || pfs_starts_with(head, size, MAGIC("\xfe\xff")) ? 2 : 1;
    for (size_t at = 0; at + width <= size; at += width) {
        uint64_t unit = (little_endian ? pfs_little_endian : pfs_big_endian)(head + at, width);
        /* Hive separates its fields with 1 to 3, and logs hold bells and the escapes of colours. */
        if (unit == 0 || (unit > 3 && unit < '\a') || (unit > '\r' && unit < 0x1a))
            return false;
    }
    return true;
}

static bool
is_web_page(const uint8_t *head, size_t size)
{
    g_autofree char *lower = g_ascii_strdown((const char *)head, (gssize)MIN(size, WEB_PAGE_START));
    const char *start = lower + strspn(lower, " \t\r\n\xef\xbb\xbf");
    return *start == '<' && (strstr(start, "<!doctype html") != nullptr || strstr(start, "<html") != nullptr);
}

const char *
pfs_sniff(const uint8_t *head, size_t size, const uint8_t *tail, bool web_page)
{
    /* A script in front of an archive is text at one end only. */
    bool ends_as_text = tail == nullptr || head[0] >= 0xfe || pfs_sniff_is_text(tail, PFS_SNIFF_TAIL);
    if (size >= PFS_SNIFF_SIZE && ends_as_text && pfs_sniff_is_text(head, PFS_SNIFF_SIZE))
        return web_page || !is_web_page(head, size) ? "text" : nullptr;
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        size_t length = known[i].magic_size;
        if (pfs_starts_with(head, size, known[i].magic, length) &&
            (tail == nullptr || !known[i].ends_with_magic ||
             memcmp(tail + PFS_SNIFF_TAIL - length, known[i].magic, length) == 0))
            return known[i].what;
    }
    return nullptr;
}
