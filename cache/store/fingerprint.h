/* Works out a *fingerprint*, a hash of all the bytes of a PfsSource, by which a renamed or copied file can be
 * matched with its stored index. It is gathered from the reads that a scan makes anyway. They may come in any
 * order, overlap, and come from any thread. */
#pragma once
#include "decode/base/source.h"

/* Returns a *tap*: a source with the same bytes, which hashes what is read through it. It takes its own
 * reference. */
PfsSource *pfs_fingerprint_tap(PfsSource *input);

/* Reads what has not gone through the tap yet, and gives the hash. False if that is more than `most` bytes,
 * or cannot be read. No other thread may be reading. */
bool pfs_fingerprint_finish(PfsSource *tap, uint64_t most, uint64_t *fingerprint);
