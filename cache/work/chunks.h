/* The memory cache: chunks of decoded bytes, each known by its offset and by its *owner*, a number that
 * stands for a stream or a stored index. The least recently used go first. Safe from any thread. */
#pragma once
#include "cache/work/budget.h"
#include "cache/work/key.h"
#include "decode/scan/index.h"

typedef struct PfsChunks PfsChunks;

/* It grows as far as the ledger allows, and shrinks when that asks. */
PfsChunks *pfs_chunks_new(PfsBudget *budget, GError **error);
void pfs_chunks_free(PfsChunks *self);

/* A number that no other owner of chunks has had or will have. */
uint64_t pfs_chunks_new_owner(PfsChunks *self);

/* Stores whole chunks: `offset` is a multiple of PFS_CHUNK. */
void pfs_chunks_put(PfsChunks *self, uint64_t owner, const uint8_t *data, size_t size, uint64_t offset);

/* Copies from `offset` on until a chunk is missing, and returns the number of bytes. */
size_t pfs_chunks_get(PfsChunks *self, uint64_t owner, uint8_t *buffer, size_t length, uint64_t offset);

bool pfs_chunks_has(PfsChunks *self, uint64_t owner, uint64_t offset);

/* Says that the chunks within the range are unlikely to be wanted again, so their memory is reused first.
 * Returns their number. */
unsigned pfs_chunks_retire(PfsChunks *self, uint64_t owner, uint64_t start, uint64_t end);

/* Says that the reader of a range keeps its bytes, and retires each chunk of which all has been taken so.
 * Returns their number. This is for the members of an archive, which are seldom read in their own order. */
unsigned pfs_chunks_note_taken(PfsChunks *self, uint64_t owner, uint64_t start, uint64_t end);
