#include "cache/origin/trust.h"

#include <glib.h>
#include <linux/magic.h>
#include <stdint.h>
#include <sys/vfs.h>

/* Those that <linux/magic.h> lacks, in some versions or in all. */
#define MAGIC_BCACHEFS 0xca451a4e
#define MAGIC_EXFAT 0x2011bab0
#define MAGIC_JFS 0x3153464a
#define MAGIC_NTFS3 0x7366746e
#define MAGIC_ZFS 0x2fc12fc1

bool
pfs_is_on_local_disk(int fd)
{
    static const uint32_t local[] = {EXT4_SUPER_MAGIC,      XFS_SUPER_MAGIC,   BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC,      TMPFS_MAGIC,       RAMFS_MAGIC,
                                     OVERLAYFS_SUPER_MAGIC, NILFS_SUPER_MAGIC, MSDOS_SUPER_MAGIC,
                                     MAGIC_BCACHEFS,        MAGIC_EXFAT,       MAGIC_JFS,
                                     MAGIC_NTFS3,           MAGIC_ZFS};
    struct statfs info;
    bool known = fstatfs(fd, &info) == 0;
    for (size_t i = 0; known && i < G_N_ELEMENTS(local); i++) {
        if ((uint32_t)info.f_type == local[i])
            return true;
    }
    return false;
}
