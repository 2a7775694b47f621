#include "cache/origin/trust.h"

#include <linux/magic.h>
#include <signal.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "cache/origin/descriptor.h"
#include "cache/work/key.h"
#include "decode/base/lock.h"

/* Those that <linux/magic.h> lacks, in some versions or in all. */
constexpr uint32_t MAGIC_BCACHEFS = 0xca451a4e;
constexpr uint32_t MAGIC_EXFAT = 0x2011bab0;
constexpr uint32_t MAGIC_GPFS = 0x47504653;
constexpr uint32_t MAGIC_JFS = 0x3153464a;
constexpr uint32_t MAGIC_LUSTRE = 0x0bd00bd0;
constexpr uint32_t MAGIC_NTFS3 = 0x7366746e;
constexpr uint32_t MAGIC_ZFS = 0x2fc12fc1;

/* FAT makes up inode numbers as it loads files, and stores no ctime. */
constexpr unsigned FAT = PFS_GIVES_LOCAL | PFS_GIVES_FOLDER_TIMES | PFS_GIVES_LEASES | PFS_GIVES_JUMPS;
constexpr unsigned DISK = FAT | PFS_GIVES_INODES | PFS_GIVES_CTIME;
constexpr unsigned CLUSTER = PFS_GIVES_INODES | PFS_GIVES_CTIME | PFS_GIVES_JUMPS;

static const struct {
    uint32_t magic;
    unsigned gifts;
} known[] = {
    {EXT4_SUPER_MAGIC, DISK},
    {XFS_SUPER_MAGIC, DISK},
    {BTRFS_SUPER_MAGIC, DISK},
    {F2FS_SUPER_MAGIC, DISK},
    {TMPFS_MAGIC, DISK},
    {RAMFS_MAGIC, DISK},
    {OVERLAYFS_SUPER_MAGIC, DISK},
    {NILFS_SUPER_MAGIC, DISK},
    {MAGIC_BCACHEFS, DISK},
    {MAGIC_JFS, DISK},
    {MAGIC_NTFS3, DISK},
    {MAGIC_ZFS, DISK},
    {SQUASHFS_MAGIC, DISK},
    {EROFS_SUPER_MAGIC_V1, DISK},
    {MSDOS_SUPER_MAGIC, FAT},
    {MAGIC_EXFAT, FAT},
    {MAGIC_GPFS, CLUSTER},
    {MAGIC_LUSTRE, CLUSTER},
    /* A server may export several btrfs subvolumes, whose inode numbers collide, as one device. */
    {NFS_SUPER_MAGIC, PFS_GIVES_CTIME | PFS_GIVES_JUMPS},
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the tables */
static GHashTable *gifts_by_device;
/* The device number of a file system that was unmounted goes to the next one, so mounts count too. */
static GHashTable *mounts_met;
static _Atomic unsigned mounts_counted;

/* Each file is asked about several times, so a thread remembers its last answers until another mount is met.
 */
static thread_local PfsKey last_mount;
static thread_local struct {
    uint64_t device;
    unsigned gifts;
    unsigned mounts_counted;
} last_answer;

static unsigned
ask_gifts(int fd)
{
    struct statfs info;
    bool answered = fstatfs(fd, &info) == 0;
    for (size_t i = 0; answered && i < G_N_ELEMENTS(known); i++) {
        if ((uint32_t)info.f_type == known[i].magic)
            return known[i].gifts;
    }
    return 0;
}

static bool
was_met(PfsKey mount)
{
    if (pfs_key_same(mount, last_mount))
        return true;
    PFS_LOCKED(&lock);
    bool met = mounts_met != nullptr && g_hash_table_contains(mounts_met, &mount);
    if (met)
        last_mount = mount;
    return met;
}

void
pfs_device_meet(uint64_t device, uint64_t mount_id, int folder, const char *name)
{
    PfsKey mount = {device, mount_id};
    if (was_met(mount))
        return;
    g_auto(PfsFd) place = *name != '\0' ? openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (*name != '\0' && place < 0)
        return;
    unsigned gifts = ask_gifts(*name != '\0' ? place : folder);
    PFS_LOCKED(&lock);
    if (mounts_met == nullptr) {
        mounts_met = g_hash_table_new_full(pfs_key_hash, pfs_key_equal, g_free, nullptr);
        gifts_by_device = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, nullptr);
    }
    g_hash_table_add(mounts_met, g_memdup2(&mount, sizeof mount));
    g_hash_table_insert(gifts_by_device, g_memdup2(&device, sizeof device), GUINT_TO_POINTER(gifts));
    mounts_counted++;
}

bool
pfs_device_gives(uint64_t device, PfsGift gift)
{
    if (last_answer.device != device || last_answer.mounts_counted != mounts_counted) {
        PFS_LOCKED(&lock);
        last_answer.device = device;
        last_answer.gifts =
            gifts_by_device != nullptr ? GPOINTER_TO_UINT(g_hash_table_lookup(gifts_by_device, &device)) : 0;
        last_answer.mounts_counted = mounts_counted;
    }
    return (last_answer.gifts & gift) == gift;
}

PfsCore
pfs_core_leave_if_remote(uint64_t device)
{
    return pfs_device_gives(device, PFS_GIVES_LOCAL) ? pfs_current_core() : pfs_core_change(nullptr);
}

bool
pfs_is_on_local_disk(int fd)
{
    return (ask_gifts(fd) & PFS_GIVES_LEASES) != 0;
}

PfsLease
pfs_lease_take(int fd)
{
    if (!pfs_is_on_local_disk(fd) || fcntl(fd, F_SETSIG, SIGURG) != 0)
        return PFS_LEASE_MEANINGLESS;
    if (fcntl(fd, F_SETLEASE, F_RDLCK) == 0)
        return PFS_LEASE_TAKEN;
    return errno == EAGAIN   ? PFS_LEASE_WRITTEN
           : errno == EACCES ? PFS_LEASE_NOT_OWNER
                             : PFS_LEASE_MEANINGLESS;
}

static bool
is_rclone(uint64_t device)
{
    g_autofree char *mounts = nullptr;
    g_autofree char *line =
        g_strdup_printf("^\\d+ \\d+ %u:%u .* - fuse\\.rclone ", major(device), minor(device));
    return g_file_get_contents("/proc/self/mountinfo", &mounts, nullptr, nullptr) &&
           g_regex_match_simple(line, mounts, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

bool
pfs_device_lacks_xattrs(uint64_t device, int code)
{
    return code == EOPNOTSUPP || (code == EIO && is_rclone(device));
}
