/* A *workspace* is the tree of files (fs/tree/tree.h) and its cache, set up for a command that reads the
 * sources without mounting them. */
#pragma once
#include "fs/cli/settings.h"

typedef struct {
    PfsCache *cache;
    PfsView *view;
} PfsWorkspace;

/* The view shows each file as itself, whatever flat, merge, hide_empty, union and lazy say.
 * Until it is cleared, damaged files are not logged: the command reports them. The settings outlive it. */
[[nodiscard]] bool pfs_workspace_open(PfsWorkspace *self, const char *source, PfsSettings *settings,
                                      GError **error);
void pfs_workspace_clear(PfsWorkspace *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PfsWorkspace, pfs_workspace_clear)
