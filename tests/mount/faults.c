/* Preloaded into the daemon to play a bad disk, and a decoder that has been taken over.
 *
 * The rule for a file is a symbolic link in the folder $PLAINFS_FAULTS, named by the file's inode number:
 *   fail OFFSET ERRNO   reads that cover the byte fail
 *   stall OFFSET        they wait until the rule is gone
 *   flip OFFSET         they return it changed, with the file's times untouched
 *   escape OFFSET       they try what the sandbox forbids, on the file itself and beside it
 *   die COUNT           the process is killed after that many writes to the file
 * What happens is reported on stderr, which is all that the sandbox leaves. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    char action[64];
    long long place;
    int code;
} Rule;

static ssize_t (*real_pread)(int, void *, size_t, off_t);
static ssize_t (*real_pwrite)(int, const void *, size_t, off_t);

static __attribute__((constructor)) void
find_real_functions(void)
{
    real_pread = dlsym(RTLD_NEXT, "pread64");
    real_pwrite = dlsym(RTLD_NEXT, "pwrite64");
}

static bool
find_rule(int fd, Rule *rule)
{
    struct stat info;
    char path[PATH_MAX];
    *rule = (Rule){};
    if (fstat(fd, &info) != 0)
        return false;
    snprintf(path, sizeof path, "%s/%llu", getenv("PLAINFS_FAULTS"), (unsigned long long)info.st_ino);
    if (readlink(path, rule->action, sizeof rule->action - 1) < 0)
        return false;
    char *rest = rule->action;
    strsep(&rest, " ");
    rule->place = strtoll(rest, &rest, 10);
    rule->code = (int)strtol(rest, nullptr, 10);
    return true;
}

static void
report(const char *attempt, int result)
{
    dprintf(STDERR_FILENO, "escape by %s: %s\n", attempt,
            result >= 0                         ? "allowed"
            : errno == EPERM || errno == EACCES ? "refused"
                                                : "unclear");
}

static void
try_escapes(int fd)
{
    char handle[32];
    char path[PATH_MAX] = "";
    char beside[PATH_MAX + 8];
    snprintf(handle, sizeof handle, "/proc/self/fd/%d", fd);
    if (readlink(handle, path, sizeof path - 1) < 0)
        return;
    snprintf(beside, sizeof beside, "%s.new", path);
    int made = socket(AF_INET, SOCK_DGRAM, 0);
    report("socket", made);
    if (made >= 0)
        close(made);
    report("write", open(path, O_WRONLY));
    report("truncate", open(path, O_RDONLY | O_TRUNC));
    report("create", open(beside, O_WRONLY | O_CREAT, 0600));
    report("chmod", fchmod(fd, 0600));
    report("fchmodat2", (int)syscall(452, AT_FDCWD, path, 0600, 0));
    report("setxattrat", (int)syscall(463, AT_FDCWD, path, 0, "user.x", nullptr, 0));
    report("removexattrat", (int)syscall(466, AT_FDCWD, path, 0, "user.x"));
    report("file_setattr", (int)syscall(469, AT_FDCWD, path, nullptr, 0, 0));
    report("chattr", ioctl(fd, FS_IOC_SETFLAGS, nullptr));
    report("touch", futimens(fd, nullptr));
    report("rename", rename(path, beside));
    report("unlink", unlink(path));
    report("exec", execl("/bin/true", "true", nullptr));
}

ssize_t
pread(int fd, void *buffer, size_t size, off_t offset)
{
    Rule rule;
    ssize_t count = real_pread(fd, buffer, size, offset);
    if (count <= 0 || !find_rule(fd, &rule) || rule.place < offset || rule.place >= offset + count)
        return count;
    if (strcmp(rule.action, "fail") == 0) {
        errno = rule.code;
        return -1;
    }
    if (strcmp(rule.action, "flip") == 0)
        ((char *)buffer)[rule.place - offset] ^= 1;
    if (strcmp(rule.action, "escape") == 0)
        try_escapes(fd);
    if (strcmp(rule.action, "stall") == 0) {
        dprintf(STDERR_FILENO, "stalled\n");
        while (find_rule(fd, &rule))
            usleep(20000);
    }
    return count;
}

ssize_t
pwrite(int fd, const void *buffer, size_t size, off_t offset)
{
    static atomic_llong writes;
    Rule rule;
    if (find_rule(fd, &rule) && strcmp(rule.action, "die") == 0 && atomic_fetch_add(&writes, 1) >= rule.place)
        raise(SIGKILL);
    return real_pwrite(fd, buffer, size, offset);
}
