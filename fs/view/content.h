/* Tells from a file's first bytes how to open it, for a file that the user has named as SOURCE. */
#pragma once
#include "decode/base/format.h"

/* Sets suffix->format to NULL if nothing shows that the file is compressed or an archive. It decodes the
 * first bytes of a compressed file, to see whether they are an archive's. It fails only with a fault. */
PFS_CHECKED bool pfs_content_identify(PfsSource *file, const char *name, const PfsDecodeOptions *options,
                                      PfsSuffix *suffix, GError **error);
