/* Finds out whether a folder is being listed. A folder that is deleted under its reader lists as empty, with
 * no error. */
#pragma once
#include <stdbool.h>

/* Waits for a second at most until no other process has the folder at this absolute path open, and returns
 * whether none has. Only root sees the processes of other users. */
bool pfs_readers_wait(const char *path);
