/* The kinds of verdict that a scan can reach. Each kind belongs to a *class*: sound, odd, unreadable or
 * damaged. The class decides what the user sees, and what `check` and `compact` may do to the file. */
#pragma once
#include "decode/base/error.h"

/* From best to worst. */
typedef enum {
    PFS_CLASS_SOUND,
    PFS_CLASS_ODD,        /* the data shows whole, with a warning */
    PFS_CLASS_UNREADABLE, /* nothing need be wrong with it, so reading fails and the file is left alone */
    PFS_CLASS_DAMAGED,    /* it shows as empty */
    PFS_CLASSES,
} PfsVerdictClass;

/* Indexes store these numbers, so a new kind goes at the end. */
typedef enum {
    PFS_SOUND,
    PFS_DAMAGE_TRUNCATED,
    PFS_DAMAGE_CHECKSUM,
    PFS_DAMAGE_FORMAT,
    PFS_DAMAGE_TRAILING_DATA,
    PFS_UNREADABLE_UNSUPPORTED,
    PFS_UNREADABLE_ENCRYPTED,
    PFS_UNREADABLE_LIMIT,
    PFS_UNREADABLE_CHARSET,
    PFS_ODD_NOT_COMPRESSED,
    PFS_ODD_NOT_AN_ARCHIVE,
    PFS_ODD_TRAILER,
    PFS_ODD_NO_END_MARKER,
    PFS_ODD_NAMES,
    /* No scan gives these two, and no index stores them. They say that the file is still being written. */
    PFS_UNREADABLE_UNFINISHED,
    PFS_ODD_UNVERIFIED,
    PFS_VERDICT_KINDS,
} PfsVerdictKind;

/* Sets the error and yields false. The message says what and where: "gzip data ends at byte 4096".
 * A decoder or container gives an odd verdict last, once it has delivered and verified all of its data. */
#define pfs_judge(error, kind, ...) (g_set_error(error, PFS_VERDICT, kind, __VA_ARGS__), false)

static inline bool
pfs_is_verdict(const GError *error)
{
    return error != nullptr && error->domain == PFS_VERDICT;
}

/* A verdict that is kept. It is sound if it is all zeros. */
typedef struct {
    PfsVerdictKind kind;
    char *reason;
} PfsVerdict;

PfsVerdict pfs_verdict_copy(PfsVerdict self);
void pfs_verdict_clear(PfsVerdict *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PfsVerdict, pfs_verdict_clear)

/* "KIND: what and where". The caller frees it. */
char *pfs_verdict_describe(PfsVerdict self);

PfsVerdictClass pfs_verdict_class(PfsVerdictKind kind);

/* Whether all of the data is there to be read, as it is in a sound or an odd file. */
static inline bool
pfs_verdict_is_usable(PfsVerdictKind kind)
{
    return pfs_verdict_class(kind) <= PFS_CLASS_ODD;
}

/* Whether the file was not decoded, so that a later version or another library may do better. */
static inline bool
pfs_verdict_may_be_revised(PfsVerdictKind kind)
{
    return !pfs_verdict_is_usable(kind) || kind == PFS_ODD_NOT_COMPRESSED;
}

/* Whether a reader of the file may get fewer rows than its writer meant. */
bool pfs_verdict_may_hide_rows(PfsVerdictKind kind);

/* The errno of a read that the verdict refuses. */
int pfs_verdict_errno(PfsVerdictKind kind);

/* "truncated", "checksum" and so on. */
const char *pfs_verdict_kind_name(PfsVerdictKind kind);

/* The word for the class in reports: "odd", "unreadable" or "damaged". */
const char *pfs_verdict_class_name(PfsVerdictClass grade);
