/* Helps a reader who jumps about, as a training job does. Each of its reads makes a detour: it decodes from a
 * seek point up to the bytes that it wants. Once most of a stream's decoding has gone into detours, one
 * worker decodes the stream from its start into the spill file, for as long as the detours go on. */
#pragma once
#include "cache/stream/state.h"

/* Call it before each read. */
void pfs_fill_if_due(PfsStream *stream);
