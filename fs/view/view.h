/* Puts together the tree that users see (the *view*), from the sources that they name and the options. The
 * mount and the commands both create it here, and then use it through fs/tree/tree.h. */
#pragma once
#include "fs/tree/tree.h"

/* `sources` are folders and files, at least one. `mount_point`, an absolute path without links or nullptr, is
 * never shown. The options and the cache outlive the view. */
PfsView *pfs_view_new(const char *const *sources, const char *mount_point, const PfsViewOptions *options,
                      PfsCache *cache, GError **error);

/* Stops the cache's workers, and drops what the client still holds. No call may be under way. */
void pfs_view_free(PfsView *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsView, pfs_view_free)

/* Call it before any other thread uses the view. */
void pfs_view_set_client(PfsView *self, const PfsViewClient *client);

/* The absolute path of the source folder, or of the nearest folder that holds all named sources. */
const char *pfs_view_top(PfsView *self);
PfsFiles *pfs_view_files(PfsView *self);
PfsVerdictLog *pfs_view_verdicts(PfsView *self);

/* Notices changed archives and frees idle resources. Call it a few times a second, from one thread. */
void pfs_view_tick(PfsView *self);
