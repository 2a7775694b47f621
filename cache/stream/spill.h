/* The disk cache: chunks that would be costly to decode again, in one unlinked file. Each is checksummed,
 * so a full or damaged disk only makes chunks go missing. Safe from any thread. */
#pragma once
#include "decode/scan/index.h"

constexpr uint64_t PFS_SPILL_DEFAULT = UINT64_MAX;

typedef struct PfsSpill PfsSpill;

/* The default budget is 8 GiB or a tenth of the free space, whichever is less. nullptr if the folder is
 * unfit.
 */
PfsSpill *pfs_spill_new(const char *folder, uint64_t budget);
/* One that holds nothing. */
PfsSpill *pfs_spill_new_empty(void);
void pfs_spill_free(PfsSpill *self);

/* Stores whole chunks, and returns whether all were stored. It evicts the oldest chunks, unless they are
 * this owner's and `keep_own` is set: a stream that is too large had better keep its beginning.
 * `checksums` holds pfs_chunk_checksum() of each chunk, or is nullptr. */
bool pfs_spill_put(PfsSpill *self, uint64_t owner, const uint8_t *data, size_t size, uint64_t offset,
                   const uint32_t *checksums, bool keep_own);

/* Reads whole chunks until one is missing, and returns the number of bytes. */
size_t pfs_spill_get(PfsSpill *self, uint64_t owner, uint8_t *buffer, size_t length, uint64_t offset);

bool pfs_spill_has(PfsSpill *self, uint64_t owner, uint64_t offset);

/* Gives the owner's space back to the file system. */
void pfs_spill_drop(PfsSpill *self, uint64_t owner);

uint64_t pfs_spill_used(PfsSpill *self);
uint64_t pfs_spill_budget(PfsSpill *self);
