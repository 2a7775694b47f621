#include "packaging/desktop/watch.h"

#include "packaging/desktop/mounts.h"
#include "packaging/desktop/notifier.h"

#define POLL_MS 1000
/* A scan is long if it needs this many seconds more after it has been watched for one poll. */
#define LONG_SCAN_SECONDS 2
/* However bad or large the tree, each kind of news interrupts no more often than this. */
#define QUIET_TIME (30 * G_TIME_SPAN_SECOND)
#define MAX_NAMED 3
#define BUS_NAME_DO_NOT_QUEUE 4
#define BUS_NAME_PRIMARY_OWNER 1

typedef struct {
    uint32_t number;
    gint64 quiet_until;
} Notice;

typedef struct {
    GDBusConnection *bus;
    const char *point;
    GMainLoop *loop;
    json_t *previous; /* the status at the last poll */
    gint64 previous_time;

    Notice mounted, scanning;
    Notice verdicts[PFS_CLASSES];
    char *long_scan;            /* the path that `scanning` names */
    uint64_t told[PFS_CLASSES]; /* how many files of each class were known at its last notice */
} Watch;

static bool
is_quiet(const Notice *notice)
{
    return g_get_monotonic_time() < notice->quiet_until;
}

static void
show(Watch *self, Notice *notice, const char *summary, const char *const *lines, const char *button)
{
    notice->number = pfs_notify(self->bus, notice->number, summary, lines, button);
    notice->quiet_until = g_get_monotonic_time() + QUIET_TIME;
}

static void
tell_mounted(Watch *self, const json_t *status)
{
    g_autofree char *source = pfs_json_get_name(status, "source");
    const char *lines[] = {source, "To end it later, run “Unmount plainfs folders” from the menu.", NULL};
    show(self, &self->mounted, "Mounted read-only", lines, "Unmount");
}

static const json_t *
find_scan(const json_t *status, const char *path)
{
    const json_t *scans = json_object_get(status, "scans");
    for (size_t i = 0; i < json_array_size(scans); i++) {
        g_autofree char *other = pfs_json_get_name(json_array_get(scans, i), "path");
        if (g_strcmp0(path, other) == 0)
            return json_array_get(scans, i);
    }
    return NULL;
}

/* At its pace since the last poll; 0 if it has none. */
static double
seconds_left(const Watch *self, const json_t *scan, const json_t *before)
{
    double done = (double)pfs_json_count(scan, "done");
    double step = before != NULL ? done - (double)pfs_json_count(before, "done") : 0;
    double elapsed = (double)(g_get_monotonic_time() - self->previous_time) / G_TIME_SPAN_SECOND;
    return step > 0 ? ((double)pfs_json_count(scan, "size") - done) / step * elapsed : 0;
}

static void
tell_long_scan(Watch *self, const json_t *status)
{
    if (self->long_scan != NULL && find_scan(status, self->long_scan) == NULL) {
        pfs_notify_close(self->bus, self->scanning.number);
        g_clear_pointer(&self->long_scan, g_free);
    }
    const json_t *scans = json_object_get(status, "scans");
    for (size_t i = 0; i < json_array_size(scans) && !is_quiet(&self->scanning); i++) {
        const json_t *scan = json_array_get(scans, i);
        g_autofree char *path = pfs_json_get_name(scan, "path");
        double left = seconds_left(self, scan, find_scan(self->previous, path));
        if (left < LONG_SCAN_SECONDS || g_strcmp0(path, self->long_scan) == 0)
            continue;
        g_autofree char *size = g_format_size(pfs_json_count(scan, "size"));
        g_autofree char *what =
            g_strdup_printf("%s (%s) needs about %.0f %s more.", path, size, left < 120 ? left : left / 60,
                            left < 120 ? "seconds" : "minutes");
        const char *lines[] = {what, "Its folder opens after that. Later visits will not wait.", NULL};
        show(self, &self->scanning, "Reading a large file for the first time", lines, NULL);
        g_free(self->long_scan);
        self->long_scan = g_steal_pointer(&path);
    }
}

static void
tell_verdicts(Watch *self, const json_t *status, PfsVerdictClass grade)
{
    static const char *const news[PFS_CLASSES][2] = {
        [PFS_CLASS_ODD] = {"file opens with a warning", "files open with a warning"},
        [PFS_CLASS_UNREADABLE] = {"file cannot be opened by plainfs", "files cannot be opened by plainfs"},
        [PFS_CLASS_DAMAGED] = {"file is damaged and shows as empty", "files are damaged and show as empty"},
    };
    uint64_t count = pfs_json_class_count(status, grade);
    self->told[grade] = MIN(self->told[grade], count);
    if (count == self->told[grade] || is_quiet(&self->verdicts[grade]))
        return;
    self->told[grade] = count;

    const json_t *sources = json_object_get(status, pfs_verdict_class_name(grade));
    size_t named = MIN(json_array_size(sources), MAX_NAMED);
    g_auto(GStrv) lines = g_new0(char *, named + 2);
    for (size_t i = 0; i < named; i++) {
        g_autofree char *path = pfs_json_get_name(json_array_get(sources, i), "path");
        g_autofree char *kind = pfs_json_get_name(json_array_get(sources, i), "kind");
        lines[i] = g_strdup_printf("%s: %s", path, kind);
    }
    if (count > named)
        lines[named] = g_strdup("“plainfs status” lists the rest.");
    g_autofree char *summary = g_strdup_printf("%" G_GUINT64_FORMAT " %s", count, news[grade][count != 1]);
    show(self, &self->verdicts[grade], summary, (const char *const *)lines, NULL);
}

static gboolean
poll_status(void *data)
{
    Watch *self = data;
    json_t *status = pfs_browse_status(self->point);
    if (status == NULL) {
        g_main_loop_quit(self->loop);
        return G_SOURCE_REMOVE;
    }
    /* The point may have been unmounted and used again since the last poll. */
    if (pfs_json_count(status, "pid") != pfs_json_count(self->previous, "pid")) {
        for (PfsVerdictClass grade = PFS_CLASS_DAMAGED; grade > PFS_CLASS_SOUND; grade--)
            self->told[grade] = self->verdicts[grade].quiet_until = 0;
        self->scanning.quiet_until = 0;
        tell_mounted(self, status);
    }
    tell_long_scan(self, status);
    for (PfsVerdictClass grade = PFS_CLASS_DAMAGED; grade > PFS_CLASS_SOUND; grade--)
        tell_verdicts(self, status, grade);
    json_decref(self->previous);
    self->previous = status;
    self->previous_time = g_get_monotonic_time();
    return G_SOURCE_CONTINUE;
}

static void
on_button(G_GNUC_UNUSED GDBusConnection *bus, G_GNUC_UNUSED const char *sender,
          G_GNUC_UNUSED const char *path, G_GNUC_UNUSED const char *interface,
          G_GNUC_UNUSED const char *signal, GVariant *arguments, void *data)
{
    Watch *self = data;
    uint32_t number;
    g_variant_get(arguments, "(u&s)", &number, NULL);
    if (number == self->mounted.number)
        pfs_browse_unmount(self->point, NULL);
}

/* A name on the bus is a lock that lasts as long as this process and belongs to this session. */
static bool
become_only_watcher(GDBusConnection *bus, const char *point)
{
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, point, -1);
    g_autofree char *name = g_strconcat("plainfs.Browse.m", hash, NULL);
    g_autoptr(GVariant) reply = g_dbus_connection_call_sync(
        bus, "org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus", "RequestName",
        g_variant_new("(su)", name, BUS_NAME_DO_NOT_QUEUE), G_VARIANT_TYPE("(u)"), G_DBUS_CALL_FLAGS_NONE, -1,
        NULL, NULL);
    uint32_t outcome = 0;
    if (reply != NULL)
        g_variant_get(reply, "(u)", &outcome);
    return outcome == BUS_NAME_PRIMARY_OWNER;
}

void
pfs_browse_watch(GDBusConnection *bus, const char *point)
{
    if (!become_only_watcher(bus, point))
        return;
    g_autoptr(GMainLoop) loop = g_main_loop_new(NULL, false);
    Watch self = {.bus = bus, .point = point, .loop = loop};
    unsigned button =
        g_dbus_connection_signal_subscribe(bus, PFS_NOTIFICATIONS, PFS_NOTIFICATIONS, "ActionInvoked", NULL,
                                           NULL, G_DBUS_SIGNAL_FLAGS_NONE, on_button, &self, NULL);
    if (poll_status(&self)) {
        g_timeout_add(POLL_MS, poll_status, &self);
        g_main_loop_run(loop);
    }
    g_dbus_connection_signal_unsubscribe(bus, button);
    pfs_notify_close(bus, self.mounted.number);
    pfs_notify_close(bus, self.scanning.number);
    json_decref(self.previous);
    g_free(self.long_scan);
}
