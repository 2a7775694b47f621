/* Builds a catalog from the members that a scan reports. */
#pragma once
#include "cache/work/key.h"
#include "decode/scan/scan.h"
#include "fs/tree/options.h"

/* `converted` is as for pfs_names_assign(). The key seeds the hash tables, so that names cannot be chosen
 * to collide. Large tables go to `spill_folder` unless it is -1. */
PfsCatalogBuilder *pfs_catalog_builder_new(const PfsViewOptions *options, bool converted, PfsKey key,
                                           int spill_folder);
