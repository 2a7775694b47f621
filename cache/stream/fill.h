/* Helps a reader who jumps about, as a training job does. Once most of a stream's decoding has gone into
 * detours, one worker decodes it from the start into the spill file, for as long as the detours go on. */
#pragma once
#include "cache/stream/state.h"

/* Call it before each read. */
void pfs_fill_if_due(PfsStream *stream);
