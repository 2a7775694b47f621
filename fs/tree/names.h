/* Decides under which name each file shows. It takes off the suffixes that are decoded, so app.log.gz shows
 * as app.log. If two files would then have the same name, it chooses which keeps it, and gives the other a
 * name such as app~gz.log. */
#pragma once
#include <limits.h>

#include "decode/base/format.h"
#include "fs/tree/options.h"

/* Finds the suffix to decode at the end of the first `length` bytes of a name. */
bool pfs_name_suffix(const PfsViewOptions *options, const char *name, size_t length, PfsSuffix *suffix);

/* The length of a name without the suffixes to decode, of which there are max_depth at most: its whole length
 * if it has none. */
size_t pfs_name_stem(const PfsViewOptions *options, const char *name, bool *archive);

static inline bool
pfs_name_is_decodable(const PfsViewOptions *options, const char *name)
{
    PfsSuffix suffix;
    return pfs_name_suffix(options, name, strlen(name), &suffix);
}

/* Whether by_content is set, and applies to a file of this name. */
bool pfs_name_leaves_it_to_content(const PfsViewOptions *options, const char *name);

/* `compact` works in folders whose names begin so. They hold second copies of rows, and are never shown. */
#define PFS_WORK_PREFIX ".plainfs-compact-"

/* Whether Spark would skip a file or folder of this name. */
bool pfs_name_is_skipped(const char *name);

/* Whether the name has the form of Hadoop's ".NAME.crc". */
bool pfs_name_is_sidecar(const char *name);

/* That name for a file. The caller frees it. */
char *pfs_sidecar_name(const char *name);

/* The last extension with its dot, or the empty string at the end. */
const char *pfs_name_extension(const char *name);

/* The name with "~TAG" before its extension, or at its end for a folder, and "-NUMBER" after the tag from
 * number 2 on. The caller frees it. */
char *pfs_name_tagged(const char *name, const char *tag, unsigned number, bool folder);

/* The first tagged name that is no key of `taken`. The caller frees it. `last` may be nullptr. It holds the
 * number at which an earlier search for this name ended, so that a crowd of equal names costs no more than
 * each one. */
char *pfs_name_first_free(GHashTable *taken, const char *name, const char *tag, bool folder, unsigned *last);

/* A decodable name shows as the first of its choices that is free: "x.log.gz" has "x.log" as number 0, then
 * "x~gz.log", "x~gz-2.log" and so on. The caller frees it. */
char *pfs_name_choice(const PfsViewOptions *options, const char *source, unsigned number);

/* The name, or if it exceeds NAME_MAX, its start, a hash of it and its suffixes. The caller frees it. */
char *pfs_name_shortened(const char *name);

/* The name with control characters, backslashes and invalid UTF-8 escaped, for logs and terminals. */
char *pfs_name_printable(const char *name);

typedef struct {
    const char *source; /* its name in the source or archive */
    char *shown;        /* out, for the caller to free: nullptr if it is the same */
    bool folder;        /* a real one */
    bool decoded;
    bool set;    /* it stands for a set of pieces, and gives way to a file of its source name */
    bool hidden; /* out */
} PfsNameClaim;

/* Names the entries of one folder. Only a file, a folder and a set of pieces may share a source name. With
 * `converted`, any file may show other bytes than it holds, so Hadoop's ".NAME.crc" no longer describes
 * it. */
void pfs_names_assign(const PfsViewOptions *options, PfsNameClaim *claims, size_t count, bool converted);
