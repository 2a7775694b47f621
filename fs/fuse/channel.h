/* The reads and writes on /dev/fuse, which libfuse leaves to us. */
#pragma once
#include "fs/fuse/session.h"

/* Zeroed, it is ready once it has its cache. */
typedef struct {
    PfsCache *cache;
    _Atomic bool greeted;       /* the kernel has had its INIT reply */
    _Atomic bool is_watched;    /* a thread is staying awake for the next request */
    _Atomic gint64 last_answer; /* when it was written */
    _Atomic bool is_brisk;      /* the last request came soon after an answer */
} PfsChannel;

/* Waits for a request, as read() does. */
ssize_t pfs_channel_read(PfsChannel *self, int fd, void *buffer, size_t size);

/* Writes an answer or a notice, as writev() does. */
ssize_t pfs_channel_write(PfsChannel *self, int fd, struct iovec *parts, int count);
