/* Keeps some descriptors of source files open between uses. Closing one may wait for a server, so it never
 * happens under a lock, and for a remote file never on the caller's thread. */
#pragma once
#include "cache/origin/read_order.h"
#include "cache/work/scheduler.h"

typedef struct PfsOpenFiles PfsOpenFiles;
typedef struct PfsOpenFile PfsOpenFile;

/* Where the owner of a file finds its descriptor. It starts as zeros, and the pool's lock guards it. */
typedef struct {
    PfsOpenFile *open;
} PfsOpenSlot;

/* The scheduler must be stopped before the pool is freed, and be freed after it. */
PfsOpenFiles *pfs_open_files_new(PfsScheduler *scheduler, unsigned max_idle);
void pfs_open_files_free(PfsOpenFiles *self);

/* Lends the slot's descriptor if it is of that generation or a later one. Otherwise returns nullptr. */
PfsOpenFile *pfs_open_files_borrow(PfsOpenFiles *self, PfsOpenSlot *slot, uint64_t generation);

/* Takes over a descriptor, puts it in the place of any that the slot has, and lends it. */
PfsOpenFile *pfs_open_files_adopt(PfsOpenFiles *self, PfsOpenSlot *slot, int fd, uint64_t generation,
                                  bool remote);

int pfs_open_file_fd(const PfsOpenFile *self);
PfsReadOrder *pfs_open_file_order(PfsOpenFile *self);

/* Ends a loan. */
void pfs_open_file_return(PfsOpenFile *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsOpenFile, pfs_open_file_return)

/* Empties the slot. Its descriptor is closed once nobody is using it. */
void pfs_open_files_drop(PfsOpenFiles *self, PfsOpenSlot *slot);

/* Closes the descriptors that have not been used for some seconds. */
void pfs_open_files_close_idle(PfsOpenFiles *self);

/* For a caller who got EMFILE. Closes or waits for descriptors, and returns whether to try again. *tries
 * starts at 0. */
bool pfs_open_files_make_room(PfsOpenFiles *self, unsigned *tries);
