/* Scans every compressed file and archive in a tree while showing a progress bar, and reports the *findings*:
 * the files that are not sound, are empty, or could not be read. */
#pragma once
#include "fs/cli/command.h"
#include "fs/cli/output.h"
#include "fs/cli/workspace.h"

typedef struct {
    PfsVerdict verdict;
    char *fault; /* why it could not be read, or nullptr */
    bool empty;
    bool nested;
    bool in_pieces;
    PfsStamp stamp; /* of the source file, as it was scanned */
} PfsFinding;

typedef struct {
    GTree *by_path; /* of PfsFinding */
    uint64_t sources, bytes, decoded_bytes;
    gint64 duration;
} PfsFindings;

/* `left_out` is as in PfsSurveyor. */
void pfs_findings_gather(PfsFindings *self, const PfsWorkspace *workspace, const char *left_out);

/* Prints the findings, and adds them to the JSON result. Sound and empty sources count only `with_empty`. */
PfsExit pfs_findings_report(const PfsFindings *self, bool with_empty, json_t *result);

/* Prints a line such as "Checked 2 sources ...", from a result of pfs_findings_report(). */
void pfs_findings_summarise(const PfsFindings *self, const char *verb, const json_t *result);

void pfs_findings_clear(PfsFindings *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PfsFindings, pfs_findings_clear)

/* Prints "LABEL PATH: REASON", and appends the path and the reason to the result's array of that key. */
void pfs_report_reason(json_t *result, const char *key, PfsTone tone, const char *label, const char *path,
                       const char *reason);
