/* Waits for other processes to finish listing a folder before it is deleted. A folder that is deleted while
 * it is being listed looks empty to its reader, who gets no error. */
#pragma once

/* Waits for a second at most until no other process has the folder at this absolute path open, and returns
 * whether none has. Only root sees the processes of other users. */
bool pfs_readers_wait(const char *path);
