#include "cache/origin/read_order.h"

#include <unistd.h>

#include "decode/base/lock.h"
#include "decode/base/source.h"

/* This much arrives in about the time that a request takes, so it is always bridged. A file that is no larger
 * is thus fetched once. */
constexpr uint64_t FREE_GAP = 1 << 20;
/* Beyond that, a reader who skips most of a file, as the scan of a plain tar does, must not fetch it all. */
constexpr int CREDIT_PER_BYTE = 2;
constexpr uint64_t MAX_CREDIT = 64 << 20;
constexpr size_t BRIDGE_STEP = 128 << 10;

bool
pfs_read_fully(int fd, void *buffer, size_t length, uint64_t offset, size_t *count, GError **error)
{
    ssize_t got = 1;
    for (*count = 0; *count < length && got > 0; *count += MAX(got, 0))
        got =
            TEMP_FAILURE_RETRY(pread(fd, (char *)buffer + *count, length - *count, (off_t)(offset + *count)));
    /* A file system's own EBADMSG must not pass for a bad index. */
    return got >= 0 || pfs_fault(error, errno == PFS_BAD_INDEX ? EIO : errno, "reading the source");
}

/* Call it with the lock. */
static bool
is_within_reach(const PfsReadOrder *self, uint64_t offset)
{
    return offset >= self->start && offset <= self->end + FREE_GAP + self->credit;
}

/* Returns whether the read makes the stretch longer. One that is out of its reach starts a new stretch. */
static bool
note_read(PfsReadOrder *self, uint64_t offset, size_t length)
{
    PFS_LOCKED(&self->lock);
    if (!is_within_reach(self, offset)) {
        self->start = offset;
        self->end = offset + length;
    }
    bool extends = offset + length > self->end;
    self->credit = MIN(self->credit + CREDIT_PER_BYTE * length, MAX_CREDIT);
    return extends;
}

/* Pays for the gap before the offset, and returns its size. */
static uint64_t
take_gap(PfsReadOrder *self, uint64_t offset)
{
    PFS_LOCKED(&self->lock);
    uint64_t gap = is_within_reach(self, offset) && offset > self->end ? offset - self->end : 0;
    self->credit -= gap - MIN(gap, FREE_GAP);
    return gap;
}

/* A fault here concerns only the reader who asks for these bytes. */
static uint64_t
pass_over(int fd, uint64_t start, uint64_t end)
{
    g_autofree void *bytes = g_malloc(MIN(end - start, BRIDGE_STEP));
    uint64_t at = start;
    for (size_t count = 1; at < end && count > 0; at += count) {
        if (!pfs_read_fully(fd, bytes, MIN(end - at, BRIDGE_STEP), at, &count, nullptr))
            break;
    }
    return at - start;
}

bool
pfs_read_in_order(PfsReadOrder *self, int fd, void *buffer, size_t length, uint64_t offset, size_t *count,
                  _Atomic uint64_t *bridged, GError **error)
{
    if (!note_read(self, offset, length))
        return pfs_read_fully(fd, buffer, length, offset, count, error);
    PFS_LOCKED(&self->extending);
    uint64_t gap = take_gap(self, offset);
    *bridged += pass_over(fd, offset - gap, offset);
    if (!pfs_read_fully(fd, buffer, length, offset, count, error))
        return false;
    PFS_LOCKED(&self->lock);
    /* Another thread may have started a stretch elsewhere meanwhile. */
    if (offset >= self->start && offset - gap <= self->end)
        self->end = MAX(self->end, offset + length);
    return true;
}
