/* Asks a running mount for its status, which fs/fuse/status.h describes. */
#pragma once
#include "fs/fuse/json.h"

/* The whole status, with every file that is not sound. */
json_t *pfs_inquire(const char *mount_point, GError **error);

/* The part that is cheap enough to poll, or nullptr if the mount does not answer. */
json_t *pfs_inquire_briefly(const char *mount_point);

/* Whether a file that the mount has met may lack rows. */
bool pfs_status_may_hide_rows(const json_t *status);
