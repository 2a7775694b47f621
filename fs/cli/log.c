#include "fs/cli/log.h"

#include <stdio.h>
#include <syslog.h>

#include "fs/tree/names.h"

static void
write_to_stderr(G_GNUC_UNUSED const char *domain, G_GNUC_UNUSED GLogLevelFlags level, const char *message,
                G_GNUC_UNUSED void *data)
{
    g_autofree char *text = pfs_name_printable(message);
    fprintf(stderr, "plainfs: %s\n", text);
}

static void
write_to_syslog(G_GNUC_UNUSED const char *domain, GLogLevelFlags level, const char *message,
                G_GNUC_UNUSED void *data)
{
    g_autofree char *text = pfs_name_printable(message);
    syslog((level & G_LOG_LEVEL_MASK) <= G_LOG_LEVEL_WARNING ? LOG_WARNING : LOG_INFO, "%s", text);
}

/* GLib's own complaints have a domain, and are never dropped. */
static void
write_nothing(const char *domain, GLogLevelFlags level, const char *message, void *data)
{
    if (domain != NULL || (level & G_LOG_LEVEL_WARNING) == 0)
        write_to_stderr(domain, level, message, data);
}

void
pfs_log_to_nowhere(void)
{
    g_log_set_default_handler(write_nothing, NULL);
}

void
pfs_log_to_stderr(void)
{
    g_log_set_default_handler(write_to_stderr, NULL);
}

void
pfs_log_to_syslog(void)
{
    /* It connects now, because the sandbox will forbid that. */
    openlog("plainfs", LOG_PID | LOG_NDELAY, LOG_DAEMON);
    g_log_set_default_handler(write_to_syslog, NULL);
}
