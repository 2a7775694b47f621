/* Plans what `merge` shows in one folder of a mount: which files are joined under the rules in joining.h,
 * which stay apart, and what the merged files are called. */
#pragma once
#include "fs/reshape/merged.h"

/* Whether a regular file of this name is joined, if its text allows. */
bool pfs_merge_takes_name(const PfsViewOptions *options, const char *name);

/* The outcome for one folder at one moment. Immutable. */
typedef struct {
    PfsNameTable *merged; /* the PfsCounted of each merged file; its cookie is the number of its kind */
    GHashTable *apart;    /* the names that it would take, of the files that it does not join */

    PfsNameTable *snapshot;
    GPtrArray *parts; /* for each item of the snapshot, its PfsPart or nullptr */
    PfsKey fingerprint;
    PfsRefs refs;
} PfsMergePlan;

PfsMergePlan *pfs_merge_plan_ref(PfsMergePlan *self);
void pfs_merge_plan_unref(PfsMergePlan *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsMergePlan, pfs_merge_plan_unref)

/* Keeps one folder's plan up to date. */
typedef struct {
    pthread_mutex_t lock; /* guards the rest; held while parts are scanned, so that a plan is made once */
    PfsMergePlan *plan;
    gint64 expiry;
} PfsMerger;

/* Waits for the scans of the folder's parts. It fails with EAGAIN while they are renamed or removed too often
 * to be seen whole. The caller owns a reference. */
PfsMergePlan *pfs_merger_plan(PfsMerger *self, PfsEntry folder, PfsFreshness freshness, GError **error);
void pfs_merger_clear(PfsMerger *self);
