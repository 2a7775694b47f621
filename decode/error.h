/* The two ways in which reading fails. Damage is a fact about the bytes: it is stored and shown.
 * A fault is a fact about the machine: the caller gets an errno and nothing is stored. */
#pragma once
#include <errno.h>
#include <glib.h>
#include <stdbool.h>

#define PFS_DAMAGE (pfs_damage_quark())
GQuark pfs_damage_quark(void);

/* The code of a PFS_FAULT is an errno. */
#define PFS_FAULT (pfs_fault_quark())
GQuark pfs_fault_quark(void);

/* The fault that says that an index cannot be read or disagrees with its source. A new scan cures it. */
#define PFS_BAD_INDEX EBADMSG

/* Indexes store these numbers. */
typedef enum {
    PFS_SOUND,
    PFS_DAMAGE_TRUNCATED,
    PFS_DAMAGE_CHECKSUM,
    PFS_DAMAGE_FORMAT,
    PFS_DAMAGE_TRAILING_DATA,
    PFS_DAMAGE_UNSUPPORTED,
    PFS_DAMAGE_ENCRYPTED,
    PFS_DAMAGE_LIMIT,
    PFS_DAMAGE_CHARSET,
    PFS_DAMAGE_KINDS,
} PfsDamageKind;

/* Sets the error and yields false. The message says what and where: "gzip data ends at byte 4096". */
#define pfs_damage(error, kind, ...) (g_set_error(error, PFS_DAMAGE, kind, __VA_ARGS__), false)

/* Sets the error to "MESSAGE: strerror(code)" and yields false. */
#define pfs_fault(error, code, ...) (pfs_set_fault(error, code, __VA_ARGS__), false)
void pfs_set_fault(GError **error, int code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Moves *cause into error and returns false. */
static inline bool
pfs_pass_on(GError **error, GError **cause)
{
    g_propagate_error(error, g_steal_pointer(cause));
    return false;
}

static inline bool
pfs_is_damage(const GError *error)
{
    return error != NULL && error->domain == PFS_DAMAGE;
}

/* "truncated", "checksum" and so on. */
const char *pfs_damage_kind_name(PfsDamageKind kind);

/* "KIND: what and where". The caller frees it. */
char *pfs_damage_describe(const GError *damage);
