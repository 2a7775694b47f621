#include "decode/base/error.h"

/* G_DEFINE_QUARK would race on its plain variable. */
static GQuark
quark_of(_Atomic GQuark *known, const char *name)
{
    if (*known == 0)
        *known = g_quark_from_static_string(name);
    return *known;
}

GQuark
pfs_verdict_quark(void)
{
    static _Atomic GQuark known;
    return quark_of(&known, "pfs_verdict");
}

GQuark
pfs_fault_quark(void)
{
    static _Atomic GQuark known;
    return quark_of(&known, "pfs_fault");
}

void
pfs_set_fault(GError **error, int code, const char *format, ...)
{
    if (error == nullptr)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_set_error(error, PFS_FAULT, code, "%s: %s", what, g_strerror(code));
}
