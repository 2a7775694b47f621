/* A growable array of zeroed bytes for tables that may be huge. Past some megabytes it moves to an unlinked
 * file, where the kernel can page it out. One thread at a time may change it. */
#pragma once
#include "decode/base/source.h"

typedef struct {
    PfsSource source; /* its size is the bytes in use */
    uint8_t *data;    /* moves when the arena grows */
    size_t capacity;
    int folder;
    int fd;
} PfsArena;

/* `folder` is borrowed. With -1, or if no file can be had there, the arena stays in memory. */
PfsArena *pfs_arena_new(int folder);

/* Adds `size` bytes at the end, and returns them. */
void *pfs_arena_grow(PfsArena *self, size_t size, GError **error);

/* Stops the pages touched so far from counting as this process's memory, if they are in a file. */
void pfs_arena_relax(PfsArena *self);

void pfs_arena_unref(PfsArena *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsArena, pfs_arena_unref)
