/* Locates the files and folders that the user has named as SOURCE, as paths below the nearest folder that
 * holds them all. That folder is called the *top*. Nothing else in it is shown. */
#pragma once
#include "decode/base/error.h"

typedef struct {
    char *top;    /* absolute, and without links */
    GStrv paths;  /* relative to the top, in the order given; nullptr if the one source is the top itself */
    GStrv names;  /* for each path, the last name that the user wrote, even if that is a link's */
    bool *folder; /* for each path */
} PfsSources;

/* With `resolve`, a link to a file is followed now, and never again. Clear the result even if this fails. */
[[nodiscard]] bool pfs_sources_locate(PfsSources *self, const char *const *given, bool resolve,
                                      GError **error);
void pfs_sources_remove(PfsSources *self, size_t position);
void pfs_sources_clear(PfsSources *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PfsSources, pfs_sources_clear)

/* The absolute path without links, for the caller to free. */
char *pfs_real_path(const char *path, GError **error);
