#include "fs/launch/pace.h"

constexpr int SLOW_SECONDS = 2;
/* A scan starts slowly if its file is not in memory yet, or while other work has the CPU. So an estimate
 * needs two rates in a row that differ by less than this factor. */
constexpr double STEADY_FACTOR = 1.5;

static uint64_t
remaining(const json_t *scan)
{
    uint64_t size = pfs_json_count(scan, "size");
    return size - MIN(size, pfs_json_count(scan, "done"));
}

/* The scan that is being followed, or else the one with the most left to read. nullptr if there is none. */
static const json_t *
choose_scan(const PfsScanPace *self, const json_t *scans)
{
    const json_t *largest = nullptr;
    for (size_t i = 0; i < json_array_size(scans); i++) {
        const json_t *scan = json_array_get(scans, i);
        g_autofree char *path = pfs_json_get_name(scan, "path");
        if (g_strcmp0(path, self->path) == 0 && pfs_json_count(scan, "size") == self->size)
            return scan;
        if (largest == nullptr || remaining(scan) > remaining(largest))
            largest = scan;
    }
    return largest;
}

void
pfs_pace_note(PfsScanPace *self, const json_t *status, gint64 now)
{
    const json_t *scan = choose_scan(self, json_object_get(status, "scans"));
    g_autofree char *path = scan != nullptr ? pfs_json_get_name(scan, "path") : nullptr;
    uint64_t done = pfs_json_count(scan, "done");
    uint64_t size = pfs_json_count(scan, "size");
    if (path == nullptr || g_strcmp0(path, self->path) != 0 || size != self->size || done < self->done) {
        pfs_pace_clear(self);
        *self = (PfsScanPace){g_steal_pointer(&path), done, size, now, now, 0, false};
        return;
    }
    double rate = (double)(done - self->done) * G_TIME_SPAN_SECOND / (double)MAX(now - self->last_seen, 1);
    self->steady = rate < self->rate * STEADY_FACTOR && self->rate < rate * STEADY_FACTOR;
    self->rate = rate;
    self->done = done;
    self->last_seen = now;
}

static double
seconds_left(const PfsScanPace *self)
{
    return (double)(self->size - MIN(self->size, self->done)) / MAX(self->rate, 1);
}

bool
pfs_pace_is_slow(const PfsScanPace *self)
{
    return self->last_seen > self->first_seen && seconds_left(self) >= SLOW_SECONDS;
}

char *
pfs_pace_describe(const PfsScanPace *self)
{
    g_autofree char *size = g_format_size(self->size);
    /* GLib joins number and unit with a no-break space, which an ASCII terminal cannot show. */
    g_autofree char *ascii = g_utf8_normalize(size, -1, G_NORMALIZE_NFKC);
    GString *text = g_string_new(nullptr);
    g_string_printf(text, "%s (%s): %d%%", self->path, ascii,
                    (int)(100 * (double)MIN(self->done, self->size) / (double)MAX(self->size, 1)));
    double left = MAX(seconds_left(self), SLOW_SECONDS);
    if (self->steady)
        g_string_append_printf(text, ", about %.0f %s left", left < 120 ? left : left / 60,
                               left < 120 ? "seconds" : "minutes");
    return g_string_free(text, false);
}

void
pfs_pace_clear(PfsScanPace *self)
{
    g_free(self->path);
    *self = (PfsScanPace){};
}
