/* Tells the person what a file manager cannot show: long scans, damaged files, and how to unmount. */
#pragma once
#include <gio/gio.h>

/* Returns when the mount on `point` has ended, or at once if the session has a watcher for it already. */
void pfs_browse_watch(GDBusConnection *bus, const char *point);
