/* A *survey* walks the whole source tree on several threads, and gets the index of every compressed file,
 * archive and member that needs one, scanning it if need be. `prescan` and commands such as `check` use it.
 * Shallow folders come first. Its memory does not grow with the tree. */
#pragma once
#include "fs/view/view.h"

typedef struct {
    PfsEntry entry;
    bool nested; /* a member of an archive, and not a source file */
    bool empty;  /* a compressed file or archive that has no bytes, or is sound and holds nothing */
} PfsSurveyed;

/* The functions may be nullptr, and are called from several threads at once. */
typedef struct {
    /* With PFS_EFFORT_BACKGROUND, the threads run at idle priority. With PFS_EFFORT_PEEK, archives are not
     * entered, and a source without an index is passed to `fail`. */
    PfsEffort effort;
    bool count_only;      /* settle and visit nothing */
    const char *left_out; /* the source path of a folder not to enter, or nullptr */
    void (*visit)(void *data, const PfsSurveyed *surveyed);
    /* For what could not be listed or read. What is removed during the walk is passed over. */
    void (*fail)(void *data, const char *path, const GError *fault);
    void *data;
} PfsSurveyor;

typedef struct {
    uint64_t sources; /* that are done, and their size on disk */
    uint64_t bytes;
    bool finished;
} PfsSurveyTally;

typedef struct PfsSurvey PfsSurvey;

PfsSurvey *pfs_survey_start(PfsView *view, const PfsSurveyor *surveyor);

/* Returns when the walk has finished, or after that many microseconds. */
PfsSurveyTally pfs_survey_wait(PfsSurvey *self, gint64 patience);

/* Abandons the rest, but waits for the scans under way: pfs_scheduler_cancel() cuts them short. */
void pfs_survey_free(PfsSurvey *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsSurvey, pfs_survey_free)
