/* Finds the stored index of a file or member, and stores a new one. A file's index is looked up by the
 * options, the size, the mtime, and the inode number or path. It is used at once if the stamp shows the same
 * file, unchanged, and the same user asks. Otherwise bytes are compared first: those at both ends if the file
 * has the same place and ctime, and else all of them. */
#pragma once
#include "cache/origin/files.h"
#include "cache/store/store.h"
#include "decode/scan/scan.h"

/* What an index belongs to. */
typedef struct {
    /* Stands for the input's bytes and for every option that affects the scan. For a file it comes from its
     * relative path, size and times, as it did when indexes were stored under it. */
    PfsKey key;
    PfsKey options;  /* stands for those options alone */
    PfsFile *origin; /* the source file in which the input lies */
    const char *top; /* the absolute path at which the origin's path starts */
    PfsDecoderSetup setup;
} PfsIndexed;

/* nullptr if the store has no index that can be trusted. This reads at most a little of the input, and
 * nothing of a file that is as it was when the index was stored. *may_follow says whether
 * pfs_indexed_follow() could find one. */
PfsIndex *pfs_indexed_load(const PfsIndexed *self, PfsStore *store, bool *may_follow);

/* Call it when loading has failed, before a scan. It looks for the index of a file that has since been
 * renamed, copied or given a new ctime. If there is one, it reads all of `input` to compare the bytes.
 * `input` has the bytes of setup.input, and may fail to cancel that. */
PfsIndex *pfs_indexed_follow(const PfsIndexed *self, PfsStore *store, PfsSource *input);

/* What a scan is to read in place of `input`, so that its index can follow the file. */
PfsSource *pfs_indexed_tap(const PfsIndexed *self, PfsSource *input);

/* Whether the origin still holds what the scan has read through `tap`. If only its ctime has changed, as a
 * rename or a new hard link does, this reads all of `input` to compare the bytes. */
bool pfs_indexed_is_as_scanned(const PfsIndexed *self, PfsSource *tap, PfsSource *input);

/* Stores the index of a scan that has read `tap`. `lost` is the index that failed, if there was one. Returns
 * an equal index, which lets go of the bytes once they are written. An index that cannot be stored is
 * returned as it is. */
PfsIndex *pfs_indexed_save(const PfsIndexed *self, PfsStore *store, PfsIndex *index, PfsSource *tap,
                           const PfsIndex *lost);

/* An index's *lineage* is a key that stays the same wherever its file goes. The keys of the members and
 * streams inside the file derive from it, and it seeds the catalog's hash table. `key` is PfsIndexed.key, and
 * `index` may be nullptr before the first scan. */
PfsKey pfs_indexed_lineage(const PfsIndex *index, PfsKey key);
