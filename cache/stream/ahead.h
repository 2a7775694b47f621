/* Read-ahead within a stream. There are no file handles, so readers are told apart by where they read. */
#pragma once
#include "cache/stream/stream.h"

PfsReaders *pfs_readers_new(void);
void pfs_readers_free(PfsReaders *self);

/* Notes a read. If it continues earlier ones, the workers decode what follows. */
void pfs_read_ahead(PfsStream *stream, uint64_t offset, size_t length);
