#include "fs/cli/log.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "fs/tree/names.h"

static void
write_to_stderr([[maybe_unused]] const char *domain, [[maybe_unused]] GLogLevelFlags level,
                const char *message, [[maybe_unused]] void *data)
{
    g_autofree char *text = pfs_name_printable(message);
    fprintf(stderr, "plainfs: %s\n", text);
}

/* The sandbox forbids connecting, so syslog() is lost for good when the logger restarts. A datagram that
 * carries its address reaches whoever listens there now. */
static bool
send_datagram(int socket, int priority, const char *text)
{
    static const struct sockaddr_un address = {AF_UNIX, "/dev/log"};
    time_t now = time(nullptr);
    struct tm local;
    if (localtime_r(&now, &local) == nullptr)
        return false;
    g_autofree char *line =
        g_strdup_printf("<%d>%.3s %2d %02d:%02d:%02d plainfs[%d]: %s", LOG_DAEMON | priority,
                        &"JanFebMarAprMayJunJulAugSepOctNovDec"[(size_t)3 * local.tm_mon], local.tm_mday,
                        local.tm_hour, local.tm_min, local.tm_sec, getpid(), text);
    return TEMP_FAILURE_RETRY(sendto(socket, line, strlen(line), MSG_NOSIGNAL,
                                     (const struct sockaddr *)&address, sizeof address)) >= 0;
}

static void
write_to_syslog([[maybe_unused]] const char *domain, GLogLevelFlags level, const char *message, void *socket)
{
    g_autofree char *text = pfs_name_printable(message);
    int priority = (level & G_LOG_LEVEL_MASK) <= G_LOG_LEVEL_WARNING ? LOG_WARNING : LOG_INFO;
    /* A few loggers take only streams. */
    if (!send_datagram(GPOINTER_TO_INT(socket), priority, text))
        syslog(priority, "%s", text);
}

/* GLib's own complaints have a domain, and are never dropped. */
static void
write_nothing(const char *domain, GLogLevelFlags level, const char *message, void *data)
{
    if (domain != nullptr || (level & G_LOG_LEVEL_WARNING) == 0)
        write_to_stderr(domain, level, message, data);
}

void
pfs_log_to_nowhere(void)
{
    g_log_set_default_handler(write_nothing, nullptr);
}

void
pfs_log_to_stderr(void)
{
    g_log_set_default_handler(write_to_stderr, nullptr);
}

void
pfs_log_to_syslog(void)
{
    /* Both sockets are made now, because the sandbox will forbid that. */
    openlog("plainfs", LOG_PID | LOG_NDELAY, LOG_DAEMON);
    g_log_set_default_handler(write_to_syslog,
                              GINT_TO_POINTER(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)));
}
