#include "decode/base/verdict.h"

static const struct {
    const char *name;
    PfsVerdictClass grade;
    bool may_hide_rows;
    int read_errno;
} kinds[PFS_VERDICT_KINDS] = {
    [PFS_SOUND] = {"sound", PFS_CLASS_SOUND, false, 0},
    [PFS_DAMAGE_TRUNCATED] = {"truncated", PFS_CLASS_DAMAGED, true, EIO},
    [PFS_DAMAGE_CHECKSUM] = {"checksum", PFS_CLASS_DAMAGED, true, EIO},
    [PFS_DAMAGE_FORMAT] = {"format", PFS_CLASS_DAMAGED, true, EIO},
    [PFS_DAMAGE_TRAILING_DATA] = {"trailing-data", PFS_CLASS_DAMAGED, true, EIO},
    [PFS_UNREADABLE_UNSUPPORTED] = {"unsupported", PFS_CLASS_UNREADABLE, true, EOPNOTSUPP},
    [PFS_UNREADABLE_ENCRYPTED] = {"encrypted", PFS_CLASS_UNREADABLE, true, ENOKEY},
    [PFS_UNREADABLE_LIMIT] = {"limit", PFS_CLASS_UNREADABLE, true, EFBIG},
    [PFS_UNREADABLE_CHARSET] = {"charset", PFS_CLASS_UNREADABLE, true, EILSEQ},
    [PFS_ODD_NOT_COMPRESSED] = {"not-compressed", PFS_CLASS_ODD, false, 0},
    [PFS_ODD_NOT_AN_ARCHIVE] = {"not-an-archive", PFS_CLASS_ODD, false, 0},
    [PFS_ODD_TRAILER] = {"trailer", PFS_CLASS_ODD, true, 0},
    [PFS_ODD_NO_END_MARKER] = {"no-end-marker", PFS_CLASS_ODD, true, 0},
    [PFS_ODD_NAMES] = {"names", PFS_CLASS_ODD, false, 0},
    [PFS_UNREADABLE_UNFINISHED] = {"unfinished", PFS_CLASS_UNREADABLE, true, ETXTBSY},
    [PFS_ODD_UNVERIFIED] = {"unverified", PFS_CLASS_ODD, false, 0},
};

PfsVerdict
pfs_verdict_copy(PfsVerdict self)
{
    return (PfsVerdict){self.kind, g_strdup(self.reason)};
}

void
pfs_verdict_clear(PfsVerdict *self)
{
    g_free(self->reason);
    *self = (PfsVerdict){};
}

char *
pfs_verdict_describe(PfsVerdict self)
{
    return g_strconcat(kinds[self.kind].name, ": ", self.reason, nullptr);
}

PfsVerdictClass
pfs_verdict_class(PfsVerdictKind kind)
{
    return kinds[kind].grade;
}

bool
pfs_verdict_may_hide_rows(PfsVerdictKind kind)
{
    return kinds[kind].may_hide_rows;
}

int
pfs_verdict_errno(PfsVerdictKind kind)
{
    return kinds[kind].read_errno;
}

const char *
pfs_verdict_kind_name(PfsVerdictKind kind)
{
    return kinds[kind].name;
}

const char *
pfs_verdict_class_name(PfsVerdictClass grade)
{
    static const char *const names[PFS_CLASSES] = {"sound", "odd", "unreadable", "damaged"};
    return names[grade];
}
