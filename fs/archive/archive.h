/* Makes the node of a compressed file or archive in a source folder, or of one that is split over several
 * files (a *set of pieces*). It builds on packed.h. If the file proves to be an archive, its node also
 * answers the lookups, listings and reads of the members. */
#pragma once
#include "fs/archive/packed.h"

/* For PfsView.get_decoded. */
PfsNode *pfs_decoded_file_get(PfsView *view, PfsEntry parent, const char *shown, const char *path,
                              bool follow, const PfsStamp *stamp);

/* Likewise, but `content` says how to open the file, unless it is nullptr. */
PfsNode *pfs_decoded_file_get_as(PfsView *view, PfsEntry parent, const char *shown, const char *path,
                                 bool follow, const PfsStamp *stamp, const PfsSuffix *content);

/* For PfsView.get_set. */
PfsNode *pfs_decoded_set_get(PfsEntry parent, const char *shown, const char *folder_path,
                             const PfsPieceSet *set, GError **error);

/* Whether a ready entry comes from a set of pieces. Its origin is then only the first of them. */
bool pfs_entry_is_in_pieces(PfsEntry self);

/* An entry that by_content or also= opens may be a file or a folder. This waits until the child's type is
 * known, if it is one of those. After a fault it stays unknown. */
void pfs_child_learn_type(PfsChild *self);
