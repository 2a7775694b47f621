/* A source file that is decoded. If it turns out to be an archive, its node also answers for the members. */
#pragma once
#include "fs/archive/packed.h"

/* For PfsView.get_decoded. */
PfsNode *pfs_decoded_file_get(PfsView *view, PfsEntry parent, const char *shown, const char *path, bool follow,
                              const PfsStamp *stamp);

/* Likewise, but `content` says how to open the file, unless it is NULL. */
PfsNode *pfs_decoded_file_get_as(PfsView *view, PfsEntry parent, const char *shown, const char *path, bool follow,
                                 const PfsStamp *stamp, const PfsSuffix *content);
