#include "fs/tidy/cuts.h"

#include "decode/scan/scan.h"
#include "fs/view/part.h"

#define WINDOW ((size_t)64 << 10)

/* A row that begins like a byte-order mark would be taken for one at the start of a file. */
static bool
may_begin_file(const char *row, size_t size)
{
    return size == 0 || (pfs_text_flags(0, (const uint8_t *)row, MIN(size, PFS_BOM_SIZE), 0) &
                         (PFS_INDEX_HAS_BOM | PFS_INDEX_NOT_TEXT)) == 0;
}

/* The position of the next line break that may end a row, or `size`. */
static size_t
next_break(PfsQuoting *quoting, const char *text, size_t size)
{
    if (quoting != NULL)
        return pfs_quoting_find_break(quoting, text, size);
    const char *newline = memchr(text, '\n', size);
    return newline != NULL ? (size_t)(newline - text) : size;
}

/* Finds the last end of a row after `from` and up to `target`, or else the first after that. */
static bool
search(PfsSource *text, uint64_t from, uint64_t target, bool table, uint64_t *cut, GError **error)
{
    g_autofree char *window = g_malloc(WINDOW + PFS_BOM_SIZE);
    PfsQuoting quoting = {0};
    *cut = 0;
    for (uint64_t start = from; start < text->size && (*cut == 0 || start < target); start += WINDOW) {
        size_t filled = MIN(WINDOW + PFS_BOM_SIZE, text->size - start);
        size_t size = MIN(WINDOW, filled);
        if (!pfs_source_read(text, window, filled, start, error))
            return false;
        for (size_t at = 0; (at += next_break(table ? &quoting : NULL, window + at, size - at)) < size;) {
            if (window[at++] != '\n' || !may_begin_file(window + at, filled - at))
                continue;
            if (*cut != 0 && start + at > target)
                return true;
            *cut = start + at;
        }
    }
    *cut = *cut != 0 ? *cut : text->size;
    return true;
}

/* Only in a table does it matter what came before, so elsewhere the search begins near the target. */
static bool
find_cut(PfsSource *text, uint64_t start, uint64_t target, bool table, uint64_t *cut, GError **error)
{
    uint64_t from = table ? start : target - MIN(target - start, WINDOW);
    return search(text, from, target, table, cut, error) &&
           (*cut <= target || from == start || search(text, start, target, table, cut, error));
}

GArray *
pfs_cuts_find(PfsSource *text, uint64_t header_size, bool table, const PfsCutting *cutting, GError **error)
{
    g_autoptr(GArray) cuts = g_array_new(false, false, sizeof(uint64_t));
    /* A header without rows is still a piece. */
    for (uint64_t start = header_size; cuts->len == 0 ? text->size > 0 : start < text->size;) {
        uint64_t rest = text->size - start;
        uint64_t length = cutting->count > 0
                              ? (rest + cutting->count - cuts->len - 1) / (cutting->count - cuts->len)
                              : cutting->size - MIN(cutting->size, header_size);
        uint64_t cut = text->size;
        if (length < rest && !find_cut(text, start, start + length, table, &cut, error))
            return NULL;
        g_array_append_val(cuts, cut);
        start = cut;
    }
    return g_steal_pointer(&cuts);
}
