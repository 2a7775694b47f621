/* Lets libarchive read one archive format from a decoder's input. When libarchive fails, this tells a fault
 * from a verdict. libarchive calls some sound archives invalid, so whatever it refuses gets the verdict
 * `unsupported`, unless its message names encryption, a wrong checksum or a failure of zlib. */
#pragma once
#include <archive.h>
#include <archive_entry.h>
#include <locale.h>

#include "decode/base/decoder.h"

/* Start with zeros. It must not move once opened. */
typedef struct {
    struct archive *archive;
    PfsInput *input;
    const char *name; /* of the format, for messages */
    uint64_t omitted; /* bytes of the file that the input leaves out, for messages */
    locale_t utf8;
    GError *fault; /* from the input */
} PfsLibarchive;

/* `enable` is an archive_read_support_format_ function. The password may be nullptr. */
[[nodiscard]] bool pfs_libarchive_open(PfsLibarchive *self, PfsInput *input, const char *name,
                                       int (*enable)(struct archive *), const char *password, GError **error);
void pfs_libarchive_clear(PfsLibarchive *self);

/* Reads a header, and sets *entry to nullptr at the end. Names that it holds in Unicode come out as UTF-8. */
[[nodiscard]] bool pfs_libarchive_next(PfsLibarchive *self, struct archive_entry **entry, GError **error);

/* The entry's next bytes, valid until the next call. *finished says that there are none, and that
 * libarchive has checked whatever checksum the entry has. */
[[nodiscard]] bool pfs_libarchive_read(PfsLibarchive *self, PfsPending *data, bool *finished, GError **error);
