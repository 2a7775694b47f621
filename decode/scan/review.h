/* Decides whether an index from the store still says what a scan would say today. */
#pragma once
#include "decode/scan/index.h"

/* False if the input must be scanned again. An index of version 1 may hold mistakes that later scans do not
 * make, so for such an index this reads it through and decodes the end of the input. */
bool pfs_index_is_trusted(PfsIndex *index, PfsDecoderSetup setup);
