#include "decode/scan/guess.h"

#include "decode/scan/sniff.h"

const PfsFormat pfs_format_any = {.name = "any"};
const PfsFormat pfs_format_by_content = {.name = "by content"};

/* Whether more than the two or three bytes of a short magic number bear the format out. */
static bool
is_certain(const PfsFormat *format, const uint8_t *head, size_t size)
{
    if (format == &pfs_format_gzip) /* the method is deflate, and the reserved flags are clear */
        return size > 3 && head[2] == 8 && head[3] < 0x20;
    if (strcmp(format->name, "bzip2") == 0) /* the magic number of a block or of the end follows */
        return size >= 10 && (memcmp(head + 4, "1AY&SY", 6) == 0 || memcmp(head + 4, "\027rE8P\220", 6) == 0);
    return format != &pfs_format_deflate && format != &pfs_format_compress &&
           strcmp(format->name, "lzma") != 0;
}

const PfsFormat *
pfs_guess_format(const uint8_t *head, size_t size, bool *certain)
{
    const PfsFormat *format = pfs_format_by_head(head, MIN(size, PFS_HEAD_SIZE));
    *certain = false;
    if (format == nullptr || (format->file_suffixes == nullptr && format != &pfs_format_tar))
        return nullptr;
    *certain = is_certain(format, head, size);
    return *certain || !pfs_sniff_is_text(head, MIN(size, PFS_HEAD_SIZE)) ? format : nullptr;
}

const PfsFormat *
pfs_guess_named_format(const PfsFormat *named, const uint8_t *head, size_t size)
{
    const PfsFormat *found = pfs_format_by_head(head, size);
    bool name_wins = found != nullptr && found != &pfs_format_tar && named->could_begin_with != nullptr &&
                     named->could_begin_with(head, size);
    return name_wins ? nullptr : found;
}

bool
pfs_guess_is_packed(const uint8_t *head, size_t size)
{
    bool certain;
    return pfs_guess_format(head, size, &certain) != nullptr;
}

bool
pfs_guess_is_beyond_doubt(const uint8_t *head, size_t size)
{
    const PfsFormat *format = pfs_format_by_head(head, MIN(size, PFS_HEAD_SIZE));
    return format != nullptr && is_certain(format, head, size);
}
