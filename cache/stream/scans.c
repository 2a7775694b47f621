#include "cache/stream/scans.h"

#include <stdatomic.h>

#include "decode/base/lock.h"

/* Inputs under 1 MiB form the first class, and each further class ends at sixteen times the size. */
#define CLASSES 5
#define FIRST_CLASS_BITS 20
#define CLASS_BITS 4
#define MIN_TURNS 4
/* A small input should take no time. When some do, as bombs or on a stuck disk, their class gets more turns.
 */
#define STUCK_AFTER (250 * G_TIME_SPAN_MILLISECOND)
#define MAX_STUCK 16

struct PfsScans {
    unsigned turns; /* per class */
    _Atomic bool cancelled;
    _Atomic uint64_t bytes_read;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t ended[CLASSES];
    unsigned counts[CLASSES];
    GQueue running;
};

typedef struct {
    PfsSource source;
    PfsScans *scans;
    PfsSource *input; /* these two outlive the scan */
    PfsFile *origin;
    _Atomic uint64_t done;
    gint64 started;
    GList link;
} Scan;

PfsScans *
pfs_scans_new(unsigned threads)
{
    PfsScans *self = g_new0(PfsScans, 1);
    self->turns = MAX(MIN_TURNS, 2 * threads);
    pthread_mutex_init(&self->lock, NULL);
    for (size_t i = 0; i < CLASSES; i++)
        pthread_cond_init(&self->ended[i], NULL);
    return self;
}

void
pfs_scans_free(PfsScans *self)
{
    g_free(self);
}

static unsigned
class_of(uint64_t size)
{
    unsigned class = 0;
    for (size >>= FIRST_CLASS_BITS; size > 0 && class < CLASSES - 1; size >>= CLASS_BITS)
        class += 1;
    return class;
}

void
pfs_scans_cancel(PfsScans *self)
{
    self->cancelled = true;
}

bool
pfs_scans_check(PfsScans *self, GError **error)
{
    return !self->cancelled || pfs_fault(error, ECANCELED, "shutting down");
}

static bool
scan_read(PfsSource *source, void *buffer, size_t length, uint64_t offset, GError **error)
{
    Scan *self = (Scan *)source;
    uint64_t counted = MIN(length, source->size - MIN(source->size, self->done));
    self->done += counted;
    self->scans->bytes_read += counted;
    return pfs_scans_check(self->scans, error) && pfs_source_read(self->input, buffer, length, offset, error);
}

static void
scan_end(PfsSource *source)
{
    Scan *self = (Scan *)source;
    PfsScans *scans = self->scans;
    PFS_LOCKED(&scans->lock);
    g_queue_unlink(&scans->running, &self->link);
    scans->counts[class_of(source->size)]--;
    pthread_cond_signal(&scans->ended[class_of(source->size)]);
    g_free(self);
}

static bool
has_turn(const PfsScans *self, unsigned class)
{
    if (self->counts[class] < self->turns || class > 0)
        return self->counts[class] < self->turns;
    unsigned stuck = 0;
    gint64 now = g_get_monotonic_time();
    for (const GList *link = self->running.head; link != NULL; link = link->next) {
        const Scan *scan = link->data;
        stuck += class_of(scan->source.size) == 0 && now - scan->started > STUCK_AFTER;
    }
    return self->counts[class] < self->turns + MIN(stuck, MAX_STUCK);
}

PfsSource *
pfs_scans_begin(PfsScans *self, PfsSource *input, PfsFile *origin, bool queued)
{
    static const PfsSourceOps ops = {scan_read, scan_end};
    Scan *scan = g_new(Scan, 1);
    *scan = (Scan){.scans = self, .input = input, .origin = origin, .link.data = scan};
    pfs_source_init(&scan->source, &ops, input->size);

    unsigned class = class_of(input->size);
    PFS_LOCKED(&self->lock);
    while (queued && !has_turn(self, class))
        pfs_wait_at_most(&self->ended[class], &self->lock, STUCK_AFTER);
    scan->started = g_get_monotonic_time();
    self->counts[class]++;
    g_queue_push_tail_link(&self->running, &scan->link);
    return &scan->source;
}

double
pfs_scan_progress(PfsSource *scan)
{
    return (double)((Scan *)scan)->done / (double)MAX(scan->size, 1);
}

static void
status_clear(void *status)
{
    g_free(((PfsScanStatus *)status)->path);
}

GArray *
pfs_scans_running(PfsScans *self)
{
    GArray *statuses = g_array_new(false, false, sizeof(PfsScanStatus));
    g_array_set_clear_func(statuses, status_clear);
    PFS_LOCKED(&self->lock);
    for (GList *link = self->running.head; link != NULL; link = link->next) {
        Scan *scan = link->data;
        PfsScanStatus status = {pfs_file_path(scan->origin), MIN(scan->done, scan->source.size),
                                scan->source.size};
        g_array_append_val(statuses, status);
    }
    return statuses;
}

uint64_t
pfs_scans_bytes_read(PfsScans *self)
{
    return self->bytes_read;
}
