/* The two ways in which reading fails. A verdict is a fact about the bytes: it is stored and shown, and
 * verdict.h lists its kinds. A fault is a fact about the machine: the caller gets an errno and nothing is
 * stored. */
#pragma once
#include <errno.h>
#include <glib.h>
#include <stdint.h>

/* A function whose result says whether it failed is [[nodiscard]], and the build stops where a caller drops
 * that result. This drops one on purpose. The comment beside it says why nothing is lost. */
#define pfs_ignore(result) ((void)!(result))

/* The code of a PFS_VERDICT is a PfsVerdictKind. */
#define PFS_VERDICT (pfs_verdict_quark())
GQuark pfs_verdict_quark(void);

/* The code of a PFS_FAULT is an errno. */
#define PFS_FAULT (pfs_fault_quark())
GQuark pfs_fault_quark(void);

/* The fault that says that an index cannot be read or disagrees with its source. A new scan cures it. */
constexpr int PFS_BAD_INDEX = EBADMSG;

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
