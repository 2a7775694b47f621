/* Chooses where GLib's log messages go. Every message is escaped, as it may hold names from archives. */
#pragma once

void pfs_log_to_stderr(void);
void pfs_log_to_syslog(void);
void pfs_log_to_nowhere(void);
