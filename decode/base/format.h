/* Describes a format of compression or archive: its suffixes, its magic number, and how to decode or list it.
 * Each format is one file that defines a PfsFormat, and one row in the table in format.c. */
#pragma once
#include "decode/base/decoder.h"

/* How many leading bytes decide the format. */
constexpr int PFS_HEAD_SIZE = 512;

#define PFS_SUFFIXES(...) ((const char *const[]){__VA_ARGS__, nullptr})

/* A format has `open` or `list`. Only tar has neither: the scan reads it from any stream. */
struct PfsFormat {
    const char *name; /* at most 15 bytes; indexes store it */

    /* Without the leading dot. They match in any letter case, except that a capital first letter must be
     * a capital in the name too. A file suffix after ".tar" makes an archive suffix.
     * A format with neither kind is internal: the view or a container asks for it by name. */
    const char *const *file_suffixes;
    const char *const *archive_suffixes;

    /* Whether these leading bytes are this format's. nullptr if it has no magic number. */
    bool (*recognises)(const uint8_t *head, size_t size);

    /* For a format whose streams may begin with any bytes, and so with another's magic number: whether these
     * leading bytes can be its own. If they can and the name says so too, the name wins. May be nullptr. */
    bool (*could_begin_with)(const uint8_t *head, size_t size);

    /* Makes a decoder. Damage may be reported here or while decoding. */
    PfsDecoder *(*open)(const PfsDecoderSetup *setup, GError **error);

    /* The size of the whole output, as far as the input says so without being decoded, or else 0. Nothing has
     * verified it, and it may count only one of several streams. May be nullptr. */
    uint64_t (*claimed_size)(const PfsDecoderSetup *setup);

    /* Reports to setup->members what lies directly in setup->input, as in a zip. */
    bool (*list)(const PfsDecoderSetup *setup, GError **error);

    /* The decoder yields the members' data end to end and reports them too, as in a 7z. */
    bool holds_members;

    /* Decoding is slower than a disk, so the output is worth spilling even where there are seek points. */
    bool slow;

    /* Nothing marks the end of its data, so a file that is cut short looks sound. */
    bool has_no_end;

    /* A scan can start at any of its seek points, and one whose context is 0 is the start of a member. */
    bool scans_from_points;
};

extern const PfsFormat pfs_format_tar;
extern const PfsFormat pfs_format_gzip;
extern const PfsFormat pfs_format_zstd;
extern const PfsFormat pfs_format_xz;
extern const PfsFormat pfs_format_lzma;
extern const PfsFormat pfs_format_lzip;
extern const PfsFormat pfs_format_compress;
extern const PfsFormat pfs_format_brotli;
extern const PfsFormat pfs_format_bzip2;
extern const PfsFormat pfs_format_lz4;
extern const PfsFormat pfs_format_deflate;
extern const PfsFormat pfs_format_snappy;
extern const PfsFormat pfs_format_zip;
extern const PfsFormat pfs_format_zip_member;
extern const PfsFormat pfs_format_7z;
extern const PfsFormat pfs_format_rar;
extern const PfsFormat pfs_format_ar;
extern const PfsFormat pfs_format_cpio;
extern const PfsFormat pfs_format_iso;
extern const PfsFormat pfs_format_charset;
/* For a file that proved not to be compressed: the content is the input. */
extern const PfsFormat pfs_format_stored;

/* Every format in this build, ending with nullptr. */
extern const PfsFormat *const pfs_formats[];

/* Changes with anything that could make a rejected file readable: our version, the formats, their libraries.
 * It is never 0. */
uint64_t pfs_formats_fingerprint(void);

/* These return nullptr if there is none. */
const PfsFormat *pfs_format_by_name(const char *name);
const PfsFormat *pfs_format_by_head(const uint8_t *head, size_t size);

static inline bool
pfs_format_is_internal(const PfsFormat *self)
{
    return self->file_suffixes == nullptr && self->archive_suffixes == nullptr;
}

typedef struct {
    const PfsFormat *format; /* the leading bytes may still choose another */
    size_t length;           /* with the leading dot */
    bool archive;
} PfsSuffix;

/* Whether the first `length` bytes of name end in a dot and the suffix, in any letter case. */
bool pfs_has_suffix(const char *name, size_t length, const char *suffix);

/* Finds the suffix that ends the first `length` bytes of name. */
bool pfs_format_by_suffix(const char *name, size_t length, PfsSuffix *suffix);

/* The format to try first for a suffix that the user names, without its dot. The leading bytes may still
 * choose another. Never nullptr. */
const PfsFormat *pfs_format_for_also(const char *suffix);
