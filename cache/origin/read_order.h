/* Makes the reads of one descriptor reach a remote file system in order. Decoders look at a file's end first,
 * and several threads read at places a little apart, while rclone and its like send a new request for each
 * jump. So a short jump forward is *bridged*: the bytes between are read too, and the kernel keeps them for
 * whoever wants them later. Safe from any thread. */
#pragma once
#include <pthread.h>
#include <stdint.h>

#include "decode/base/error.h"

/* Like pread(), but *count falls short only at the end of the file. */
[[nodiscard]] bool pfs_read_fully(int fd, void *buffer, size_t length, uint64_t offset, size_t *count,
                                  GError **error);

typedef struct {
    pthread_mutex_t extending; /* held while reading past `end`; taken before `lock` */
    pthread_mutex_t lock;      /* guards the rest */
    uint64_t start, end;       /* of the latest stretch that was read without a jump */
    uint64_t credit;           /* how far a jump may be bridged, as earned by reading */
} PfsReadOrder;

#define PFS_READ_ORDER_INIT {.extending = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER}

/* As pfs_read_fully(). It adds the bytes that it reads unasked to *bridged. */
[[nodiscard]] bool pfs_read_in_order(PfsReadOrder *self, int fd, void *buffer, size_t length, uint64_t offset,
                                     size_t *count, _Atomic uint64_t *bridged, GError **error);
