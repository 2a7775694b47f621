/* Preloaded into a command to interfere with the steps by which it changes the disk.
 *
 * Each step is reported on stderr before it is taken. $PLAINFS_STEP is "NUMBER ACTION", counting from 1:
 *   kill, stop   raise that signal before the step
 *   fail         the step fails with EIO
 *   full         it and every later one that needs space fail with ENOSPC
 *   garble       from there on, writes store a wrong bit
 *   nfs          from there on, renames take no flags */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static long chosen;
static const char *action = "";
static atomic_long steps;

static __attribute__((constructor)) void
read_order(void)
{
    const char *order = getenv("PLAINFS_STEP");
    char *rest = nullptr;
    chosen = order != nullptr ? strtol(order, &rest, 10) : 0;
    action = rest != nullptr ? rest + 1 : "";
}

static bool
has_begun(const char *name)
{
    return strcmp(action, name) == 0 && steps >= chosen;
}

/* Returns whether the step is to be taken, and else sets errno. */
static bool
step(const char *name, bool needs_space)
{
    bool now = ++steps == chosen;
    dprintf(STDERR_FILENO, "step %s\n", name);
    if (now && has_begun("kill"))
        raise(SIGKILL);
    if (now && has_begun("stop"))
        raise(SIGSTOP);
    errno = needs_space && has_begun("full") ? ENOSPC : now && has_begun("fail") ? EIO : 0;
    return errno == 0;
}

int
mkdirat(int fd, const char *path, mode_t mode)
{
    return step("mkdir", true) ? (int)syscall(SYS_mkdirat, fd, path, mode) : -1;
}

int
linkat(int fromfd, const char *from, int tofd, const char *to, int flags)
{
    return step("link", true) ? (int)syscall(SYS_linkat, fromfd, from, tofd, to, flags) : -1;
}

int
unlinkat(int fd, const char *name, int flag)
{
    return step("unlink", false) ? (int)syscall(SYS_unlinkat, fd, name, flag) : -1;
}

int
renameat2(int oldfd, const char *old, int newfd, const char *new, unsigned flags)
{
    if (!step(flags == RENAME_EXCHANGE ? "exchange" : "rename", true))
        return -1;
    errno = flags != 0 && has_begun("nfs") ? EINVAL : 0;
    return errno == 0 ? (int)syscall(SYS_renameat2, oldfd, old, newfd, new, flags) : -1;
}

int
renameat(int oldfd, const char *old, int newfd, const char *new)
{
    return renameat2(oldfd, old, newfd, new, 0);
}

/* The machine stays up, so there is no need to wait for the disk. */
int
fsync(int fd)
{
    return step("sync", true) && fd >= 0 ? 0 : -1;
}

int
fchown(int fd, uid_t owner, gid_t group)
{
    return step("chown", false) ? (int)syscall(SYS_fchown, fd, owner, group) : -1;
}

ssize_t
sendfile(int out_fd, int in_fd, off_t *offset, size_t count)
{
    return step("copy", true) ? syscall(SYS_sendfile, out_fd, in_fd, offset, count) : -1;
}

ssize_t
pwrite(int fd, const void *buf, size_t nbytes, off_t offset)
{
    ssize_t count = step("write", true) ? syscall(SYS_pwrite64, fd, buf, nbytes, offset) : -1;
    if (count > 0 && has_begun("garble"))
        syscall(SYS_pwrite64, fd, &(char){(char)(((const char *)buf)[count / 2] ^ 1)}, 1, offset + count / 2);
    return count;
}
