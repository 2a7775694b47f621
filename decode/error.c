#include "decode/error.h"

/* G_DEFINE_QUARK would race on its plain variable. */
static GQuark
quark_of(_Atomic GQuark *known, const char *name)
{
    if (*known == 0)
        *known = g_quark_from_static_string(name);
    return *known;
}

GQuark
pfs_damage_quark(void)
{
    static _Atomic GQuark known;
    return quark_of(&known, "pfs_damage");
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
    if (error == NULL)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_set_error(error, PFS_FAULT, code, "%s: %s", what, g_strerror(code));
}

const char *
pfs_damage_kind_name(PfsDamageKind kind)
{
    static const char *const names[PFS_DAMAGE_KINDS] = {
        [PFS_SOUND] = "sound",
        [PFS_DAMAGE_TRUNCATED] = "truncated",
        [PFS_DAMAGE_CHECKSUM] = "checksum",
        [PFS_DAMAGE_FORMAT] = "format",
        [PFS_DAMAGE_TRAILING_DATA] = "trailing-data",
        [PFS_DAMAGE_UNSUPPORTED] = "unsupported",
        [PFS_DAMAGE_ENCRYPTED] = "encrypted",
        [PFS_DAMAGE_LIMIT] = "limit",
        [PFS_DAMAGE_CHARSET] = "charset",
    };
    return names[kind];
}

char *
pfs_damage_describe(const GError *damage)
{
    return g_strconcat(pfs_damage_kind_name(damage->code), ": ", damage->message, NULL);
}
