/* The corrupt sources met so far. Each is logged once, as a GLib warning. Safe from any thread. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct PfsView PfsView;
typedef struct PfsDamageLog PfsDamageLog;

PfsDamageLog *pfs_damage_log_new(void);
void pfs_damage_log_free(PfsDamageLog *self);

bool pfs_damage_log_is_empty(PfsDamageLog *self);

/* NULL for `damage` says that the source is sound now. */
void pfs_damage_log_note(PfsDamageLog *self, const char *path, const char *damage);

/* Visits the paths and their damage in byte order until `visit` returns true, with the log locked.
 * Returns how many sources are corrupt, which may be more than the log keeps. */
uint64_t pfs_view_visit_damage(PfsView *view, GTraverseFunc visit, void *data);
