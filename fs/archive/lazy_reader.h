/* One open file whose size was estimated. Its reads are served from the scan in progress, whatever size was
 * shown. If that size proves wrong, a program that reads on to the end gets every byte, and one that shows
 * signs of relying on the size gets EIO. Safe from any thread. */
#pragma once
#include "fs/archive/lazy.h"

typedef struct PfsLazyReader PfsLazyReader;

/* `stops_at_size` is for a program that is known to rely on the size, though its reads do not show it. */
PfsLazyReader *pfs_lazy_reader_new(PfsStandIn *file, bool stops_at_size);
PfsLazyReader *pfs_lazy_reader_ref(PfsLazyReader *self);
void pfs_lazy_reader_unref(PfsLazyReader *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsLazyReader, pfs_lazy_reader_unref)

typedef struct {
    void *buffer;
    size_t length;
    uint64_t offset;
    bool is_mapped; /* the kernel wants pages, for mmap() or splice(), which both stop at the size */
} PfsLazyRead;

/* Unlike with pfs_entry_read(), *count may fall short before the end. */
[[nodiscard]] bool pfs_lazy_reader_read(PfsLazyReader *self, PfsLazyRead read, size_t *count, GError **error);

/* For a program that seeks to the end. It waits for the scan, and from then on takes the program to know the
 * true size. */
[[nodiscard]] bool pfs_lazy_reader_learn_size(PfsLazyReader *self, GError **error);

/* For close(). It fails if the program stopped exactly at a size that has proved wrong. */
[[nodiscard]] bool pfs_lazy_reader_finish(PfsLazyReader *self, GError **error);
