/* What commands print: lines for people or JSON on stdout, and a progress bar if stderr is a terminal.
 * Safe from any thread. */
#pragma once
#include "fs/fuse/json.h"

typedef enum {
    PFS_TONE_PLAIN,
    PFS_TONE_GOOD,
    PFS_TONE_NOTE,
    PFS_TONE_BAD,
} PfsTone;

/* From then on, pfs_print() prints nothing. */
void pfs_output_choose_json(void);

/* Prints a line after its label, which may be nullptr. The line is escaped, as it may hold names. */
void pfs_print(PfsTone tone, const char *label, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Prints nothing unless JSON was chosen. */
void pfs_print_json(const json_t *result);

/* Texts that last until the end of the enclosing statement. */
typedef struct {
    char text[48];
} PfsWords;

/* "1.5 MiB" */
PfsWords pfs_size_words(uint64_t bytes);
/* "1 source", "2 sources" */
PfsWords pfs_count_words(uint64_t count, const char *noun);

/* How often to redraw the bar. */
constexpr GTimeSpan PFS_PROGRESS_INTERVAL = 100 * G_TIME_SPAN_MILLISECOND;

bool pfs_progress_is_shown(void);

/* `fraction` is negative while the total is unknown. */
void pfs_progress_show(double fraction, const char *format, ...) G_GNUC_PRINTF(2, 3);
void pfs_progress_hide(void);
