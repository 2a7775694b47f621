/* Read-ahead within a stream: workers decode the chunks that a forward reader will want next. */
#pragma once
#include "cache/stream/state.h"

/* Notes a read. If it continues earlier ones, the workers decode what follows. */
void pfs_read_ahead(PfsStream *stream, uint64_t offset, size_t length);
