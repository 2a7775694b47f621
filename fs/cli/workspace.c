#include "fs/cli/workspace.h"

#include "fs/cli/log.h"

bool
pfs_workspace_open(PfsWorkspace *self, const char *source, PfsSettings *settings, GError **error)
{
    settings->view.flat = settings->view.merge = settings->view.hide_empty = false;
    settings->view.as_union = settings->view.lazy = false;
    const char *sources[] = {source, nullptr};
    self->cache = pfs_cache_new(&settings->cache, error);
    self->view = self->cache != nullptr ? pfs_view_new(sources, nullptr, &settings->view, self->cache, error)
                                        : nullptr;
    if (self->view == nullptr)
        return false;
    pfs_log_to_nowhere();
    pfs_cache_start(self->cache);
    return true;
}

void
pfs_workspace_clear(PfsWorkspace *self)
{
    g_clear_pointer(&self->view, pfs_view_free);
    g_clear_pointer(&self->cache, pfs_cache_free);
    pfs_log_to_stderr();
}
