/* The nodes of source files that need no decoding, and of symbolic links in source folders. This also makes
 * the keys that identify a source file. */
#pragma once
#include "fs/tree/node.h"

/* Stands for a device and inode number, and stays the same across reboots. */
PfsKey pfs_key_of_file(const PfsView *view, const PfsStamp *stamp);

/* Stands for a file through all its versions. Where inode numbers name files it also does so through all the
 * file's names, and elsewhere it stands for the path. */
PfsKey pfs_key_of_source(const PfsView *view, const char *path, const PfsStamp *stamp);

/* The node keeps its identity as the file grows or is renamed. Also sets its attributes, from the stamp. */
PfsNode *pfs_plain_get(PfsView *view, PfsEntry parent, const char *path, bool follow, const PfsStamp *stamp,
                       PfsAttr *attr);
bool pfs_is_plain(const PfsNode *node);

/* `text` is what the link shows. */
PfsNode *pfs_link_get(PfsView *view, PfsEntry parent, const char *path, const PfsStamp *stamp,
                      const char *text);

/* Whether the node is that of a plain file on a local disk which, when last examined, had been as it is for a
 * while. Only such a file is worth pushing to the client. */
bool pfs_plain_is_at_rest(const PfsNode *node);
