/* Writers for the formats that no installed tool writes. */
#pragma once
#include "tests/unit/harness.h"

/* Hadoop's framing, with chunks that hold their bytes as literals. */
GBytes *hadoop_snappy(GBytes *plain, size_t block, size_t chunk);
GBytes *hadoop_lz4(GBytes *plain, size_t block, size_t chunk);

/* RAR archives of stored files. The arguments are pairs of a name and its GBytes, and then nullptr. */
GBytes *rar4(const char *name, ...) G_GNUC_NULL_TERMINATED;
GBytes *rar5(const char *name, ...) G_GNUC_NULL_TERMINATED;

/* Adds a block with these fields, and the data, to a RAR 5 archive. */
GBytes *rar5_with(GBytes *archive, GBytes *fields, GBytes *data);
