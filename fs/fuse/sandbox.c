#include "fs/fuse/sandbox.h"

#include <linux/fs.h>
#include <linux/landlock.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* Linux 6.2 added this, which governs O_TRUNC even on a file that is opened for reading. */
constexpr uint64_t TRUNCATE_ACCESS = UINT64_C(1) << 14;
constexpr int TRUNCATE_VERSION = 3;

#define CACHE_ACCESS                                                                                         \
    (LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_REMOVE_FILE)
#define OTHER_ACCESS                                                                                         \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_MAKE_CHAR |             \
     LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_SOCK | LANDLOCK_ACCESS_FS_MAKE_FIFO |             \
     LANDLOCK_ACCESS_FS_MAKE_BLOCK | LANDLOCK_ACCESS_FS_MAKE_SYM)

/* Besides programs and the network: the changes to files that Landlock does not govern, and root's powers. */
static const char refused_calls[] =
    "execve execveat socket socketpair connect bind listen accept accept4 "
    "truncate chmod fchmod fchmodat chown fchown lchown fchownat utime utimes futimesat utimensat "
    "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr "
    "mount umount2 pivot_root chroot open_by_handle_at "
    "unshare setns init_module finit_module delete_module kexec_load kexec_file_load reboot swapon swapoff "
    "bpf perf_event_open userfaultfd keyctl add_key request_key process_vm_readv process_vm_writev "
    /* Only 32-bit systems have these. */
    "socketcall truncate64 chown32 fchown32 lchown32 utimensat_time64 umount"
#ifndef __SANITIZE_ADDRESS__ /* the leak checker traces its own process */
    " ptrace"
#endif
    ;

/* An older libseccomp has no names for these. Calls since Linux 5.1 have the same number on every
 * architecture, apart from an offset that is common to all of them. */
#define RECENT_CALL(number) (SYS_openat2 - 437 + (number))
static const int refused_recent_calls[] = {
    RECENT_CALL(425), /* io_uring_setup */
    RECENT_CALL(428), /* open_tree */
    RECENT_CALL(429), /* move_mount */
    RECENT_CALL(430), /* fsopen */
    RECENT_CALL(431), /* fsconfig */
    RECENT_CALL(432), /* fsmount */
    RECENT_CALL(433), /* fspick */
    RECENT_CALL(438), /* pidfd_getfd */
    RECENT_CALL(442), /* mount_setattr */
    RECENT_CALL(452), /* fchmodat2 */
    RECENT_CALL(463), /* setxattrat */
    RECENT_CALL(466), /* removexattrat */
    RECENT_CALL(467), /* open_tree_attr */
    RECENT_CALL(469), /* file_setattr */
};

/* In the foreground, the first two would type commands into the user's shell. The others do what chattr does.
 */
static const uint32_t refused_ioctls[] = {TIOCSTI, TIOCLINUX, FS_IOC_SETFLAGS, FS_IOC32_SETFLAGS,
                                          FS_IOC_FSSETXATTR};

static void
restrict_writes(const PfsCache *cache)
{
    long version = syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
    uint64_t access = CACHE_ACCESS | (version >= TRUNCATE_VERSION ? TRUNCATE_ACCESS : 0);
    struct landlock_ruleset_attr ruleset = {.handled_access_fs = access | OTHER_ACCESS};
    g_auto(PfsFd) rules = (int)syscall(SYS_landlock_create_ruleset, &ruleset, sizeof ruleset, 0);
    if (rules < 0)
        return;
    PfsDatabase *database = pfs_store_database(cache->store);
    int folders[] = {cache->spill_folder, database != nullptr ? pfs_database_folder(database) : -1};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        struct landlock_path_beneath_attr rule = {.allowed_access = access, .parent_fd = folders[i]};
        if (folders[i] >= 0)
            syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
    }
    syscall(SYS_landlock_restrict_self, rules, 0);
}

static void
restrict_calls(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (filter == nullptr)
        return;
    g_auto(GStrv) names = g_strsplit(refused_calls, " ", -1);
    for (char **name = names; *name != nullptr; name++)
        seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), seccomp_syscall_resolve_name(*name), 0);
    for (size_t i = 0; i < G_N_ELEMENTS(refused_recent_calls); i++)
        seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), refused_recent_calls[i], 0);
    for (size_t i = 0; i < G_N_ELEMENTS(refused_ioctls); i++)
        seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), 1,
                         SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, refused_ioctls[i]));
    /* Older kernels would otherwise turn off speculative store bypass, which slows inflating. */
    seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1);
    /* A binary tree of rules loads sooner than a list, as the kernel tries every call against it. */
    seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2);
    seccomp_load(filter);
    seccomp_release(filter);
}

void
pfs_sandbox_enter(const PfsCache *cache)
{
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    restrict_writes(cache);
    restrict_calls();
}
