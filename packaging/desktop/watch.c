#include "packaging/desktop/watch.h"

#include "fs/launch/inquiry.h"
#include "fs/launch/pace.h"
#include "fs/launch/wording.h"
#include "packaging/desktop/launcher.h"
#include "packaging/desktop/mounts.h"
#include "packaging/desktop/notifier.h"

constexpr int POLL_MS = 1000;
/* However bad or large the tree, each kind of news interrupts no more often than this. */
constexpr GTimeSpan QUIET_TIME = 30 * G_TIME_SPAN_SECOND;
constexpr int MAX_NAMED = 3;
#define OPEN_ORIGINAL "Open the original"
#define ENTER_PASSWORD "Enter the password"
constexpr int BUS_NAME_DO_NOT_QUEUE = 4;
constexpr int BUS_NAME_PRIMARY_OWNER = 1;

typedef struct {
    uint32_t number;
    gint64 quiet_until;
} Notice;

typedef struct {
    GDBusConnection *bus;
    const char *point;
    GMainLoop *loop;
    uint64_t daemon; /* its pid at the last poll */
    PfsScanPace pace;

    Notice mounted, scanning;
    Notice verdicts[PFS_CLASSES];
    char *original;             /* the file that the buttons for an unreadable one open, or nullptr */
    char *long_scan;            /* the path that `scanning` names */
    uint64_t told[PFS_CLASSES]; /* how many files of each class were known at its last notice */
} Watch;

static bool
is_quiet(const Notice *notice)
{
    return g_get_monotonic_time() < notice->quiet_until;
}

static void
show(Watch *self, Notice *notice, const char *summary, const char *const *lines, const char *const *buttons)
{
    notice->number = pfs_notify(self->bus, notice->number, summary, lines, buttons);
    notice->quiet_until = g_get_monotonic_time() + QUIET_TIME;
}

static void
tell_mounted(Watch *self, const json_t *status)
{
    g_autofree char *source = pfs_json_get_name(status, "source");
    const char *lines[] = {source, "To end it later, run “Unmount plainfs folders” from the menu.", nullptr};
    show(self, &self->mounted, "Mounted read-only", lines, (const char *[]){"Unmount", nullptr});
}

/* The notification is kept up to date until the scan ends or the person closes it. */
static void
tell_long_scan(Watch *self, const json_t *status)
{
    pfs_pace_note(&self->pace, status, g_get_monotonic_time());
    if (self->long_scan != nullptr && g_strcmp0(self->long_scan, self->pace.path) != 0) {
        pfs_notify_close(self->bus, self->scanning.number);
        self->scanning.number = 0;
        g_clear_pointer(&self->long_scan, g_free);
    }
    bool is_news = self->long_scan == nullptr && pfs_pace_is_slow(&self->pace) && !is_quiet(&self->scanning);
    if (is_news)
        self->long_scan = g_strdup(self->pace.path);
    else if (self->scanning.number == 0)
        return;
    g_autofree char *progress = pfs_pace_describe(&self->pace);
    const char *lines[] = {progress, "An archive opens once it has been read. Later visits will not wait.",
                           nullptr};
    show(self, &self->scanning, "Reading a large file for the first time", lines, nullptr);
}

/* The real file that holds what is at a path of the status, which may lead into an archive. nullptr if it has
 * gone. */
static char *
find_original(const json_t *status, const char *path)
{
    g_autofree char *source = pfs_json_get_name(status, "source");
    g_autofree char *place = g_build_filename(source, path, nullptr);
    while (!g_file_test(place, G_FILE_TEST_EXISTS)) {
        g_autofree char *inner = place;
        place = g_path_get_dirname(inner);
    }
    return g_file_test(place, G_FILE_TEST_IS_REGULAR) ? g_steal_pointer(&place) : nullptr;
}

/* Chooses the buttons for an unreadable file. A password is asked for when an archive is browsed by itself.
 */
static const char *const *
offer_for(Watch *self, const json_t *status, const json_t *file)
{
    static const char *const buttons[] = {ENTER_PASSWORD, OPEN_ORIGINAL, nullptr};
    g_autofree char *source = pfs_json_get_name(status, "source");
    g_autofree char *path = pfs_json_get_name(file, "path");
    g_autofree char *kind = pfs_json_get_name(file, "kind");
    g_free(self->original);
    self->original = path != nullptr ? find_original(status, path) : nullptr;
    bool locked = g_strcmp0(kind, pfs_verdict_kind_name(PFS_UNREADABLE_ENCRYPTED)) == 0 &&
                  g_strcmp0(self->original, source) != 0;
    return self->original != nullptr ? buttons + !locked : nullptr;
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

    const json_t *files = json_object_get(status, pfs_json_class_key(grade));
    size_t named = MIN(json_array_size(files), MAX_NAMED);
    g_auto(GStrv) lines = g_new0(char *, named + 2);
    for (size_t i = 0; i < named; i++) {
        g_autofree char *path = pfs_json_get_name(json_array_get(files, i), "path");
        g_autofree char *kind = pfs_json_get_name(json_array_get(files, i), "kind");
        lines[i] = g_strdup_printf("%s: %s", path, kind);
    }
    g_autofree char *point = pfs_shell_word(self->point);
    if (count > named)
        lines[named] = g_strconcat("To list the rest, run: plainfs status ", point, nullptr);
    g_autofree char *summary = g_strdup_printf("%" G_GUINT64_FORMAT " %s", count, news[grade][count != 1]);
    show(self, &self->verdicts[grade], summary, (const char *const *)lines,
         grade == PFS_CLASS_UNREADABLE ? offer_for(self, status, json_array_get(files, 0)) : nullptr);
}

static gboolean
poll_status(void *data)
{
    Watch *self = data;
    g_autoptr(json_t) status = pfs_inquire_briefly(self->point);
    if (status == nullptr) {
        g_main_loop_quit(self->loop);
        return G_SOURCE_REMOVE;
    }
    /* The point may have been unmounted and used again since the last poll. */
    if (pfs_json_count(status, "pid") != self->daemon) {
        self->daemon = pfs_json_count(status, "pid");
        for (PfsVerdictClass grade = PFS_CLASS_DAMAGED; grade > PFS_CLASS_SOUND; grade--)
            self->told[grade] = self->verdicts[grade].quiet_until = 0;
        self->scanning.quiet_until = 0;
        tell_mounted(self, status);
    }
    tell_long_scan(self, status);
    for (PfsVerdictClass grade = PFS_CLASS_DAMAGED; grade > PFS_CLASS_SOUND; grade--)
        tell_verdicts(self, status, grade);
    return G_SOURCE_CONTINUE;
}

static void
on_signal([[maybe_unused]] GDBusConnection *bus, [[maybe_unused]] const char *sender,
          [[maybe_unused]] const char *path, [[maybe_unused]] const char *interface, const char *signal,
          GVariant *arguments, void *data)
{
    Watch *self = data;
    uint32_t number;
    if (strcmp(signal, "NotificationClosed") == 0 &&
        g_variant_is_of_type(arguments, G_VARIANT_TYPE("(uu)"))) {
        g_variant_get(arguments, "(uu)", &number, nullptr);
        if (number == self->scanning.number)
            self->scanning.number = 0;
    }
    if (strcmp(signal, "ActionInvoked") != 0 || !g_variant_is_of_type(arguments, G_VARIANT_TYPE("(us)")))
        return;
    const char *button;
    g_variant_get(arguments, "(u&s)", &number, &button);
    g_autoptr(GError) error = nullptr;
    bool done = true;
    if (number == self->mounted.number)
        done = pfs_browse_unmount(self->point, &error);
    else if (number == self->verdicts[PFS_CLASS_UNREADABLE].number && self->original != nullptr)
        done = pfs_browse_spawn(strcmp(button, OPEN_ORIGINAL) == 0 ? "--original" : "--", self->original,
                                &error);
    if (!done)
        pfs_notify(self->bus, 0, "plainfs failed", (const char *[]){error->message, nullptr}, nullptr);
}

/* A name on the bus is a lock that lasts as long as this process and belongs to this session. */
static bool
become_only_watcher(GDBusConnection *bus, const char *point)
{
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, point, -1);
    g_autofree char *name = g_strconcat("plainfs.Browse.m", hash, nullptr);
    g_autoptr(GVariant) reply = g_dbus_connection_call_sync(
        bus, "org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus", "RequestName",
        g_variant_new("(su)", name, BUS_NAME_DO_NOT_QUEUE), G_VARIANT_TYPE("(u)"), G_DBUS_CALL_FLAGS_NONE, -1,
        nullptr, nullptr);
    uint32_t outcome = 0;
    if (reply != nullptr)
        g_variant_get(reply, "(u)", &outcome);
    return outcome == BUS_NAME_PRIMARY_OWNER;
}

void
pfs_browse_watch(GDBusConnection *bus, const char *point)
{
    if (!become_only_watcher(bus, point))
        return;
    g_autoptr(GMainLoop) loop = g_main_loop_new(nullptr, false);
    Watch self = {.bus = bus, .point = point, .loop = loop};
    unsigned subscription =
        g_dbus_connection_signal_subscribe(bus, PFS_NOTIFICATIONS, PFS_NOTIFICATIONS, nullptr, nullptr,
                                           nullptr, G_DBUS_SIGNAL_FLAGS_NONE, on_signal, &self, nullptr);
    if (poll_status(&self)) {
        g_timeout_add(POLL_MS, poll_status, &self);
        g_main_loop_run(loop);
    }
    g_dbus_connection_signal_unsubscribe(bus, subscription);
    pfs_notify_close(bus, self.mounted.number);
    pfs_notify_close(bus, self.scanning.number);
    pfs_pace_clear(&self.pace);
    g_free(self.original);
    g_free(self.long_scan);
}
