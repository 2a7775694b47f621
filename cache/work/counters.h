/* What each cache and predictor has done. `status --json` shows the counts, and the tests assert them. */
#pragma once
#include <stdint.h>

#define PFS_COUNTERS(X)                                                                                      \
    X(folders_read)     /* in the source */                                                                  \
    X(folders_prepared) /* for one who lists folders in their order */                                       \
    X(scans)                                                                                                 \
    X(scans_joined)         /* a caller waited for a scan that another thread had begun */                   \
    X(scans_taken_over)     /* a caller began anew what an idle thread was scanning */                       \
    X(scans_ahead)          /* of the next files in a folder */                                              \
    X(source_bytes_bridged) /* read unasked, so that a server sees no jump */                                \
    X(stand_ins)            /* that `lazy` showed in place of a scan */                                      \
    X(scans_resumed)        /* of a growing file, near where the last one stopped */                         \
    X(scans_put_off)        /* a growing file was not looked at so soon after its last scan */               \
    X(indexes_loaded)                                                                                        \
    X(pieces_used)    /* that helpers decoded ahead of a scan */                                             \
    X(cursors_reused) /* a read went on with a decoder that an earlier one had left */                       \
    X(bytes_from_chunks)                                                                                     \
    X(bytes_from_small_streams)                                                                              \
    X(bytes_from_spill)                                                                                      \
    X(bytes_from_running_scans)                                                                              \
    X(bytes_read_ahead)         /* given to the workers, within one stream */                                \
    X(bytes_filled)             /* decoded for a reader who jumps about */                                   \
    X(bytes_pushed_by_scans)    /* into the kernel's cache, under a provisional id */                        \
    X(bytes_pushed_backward)    /* for a reader who goes from the end to the start */                        \
    X(bytes_pushed_forward)     /* of a long plain file */                                                   \
    X(files_pushed)             /* the next ones in a folder */                                              \
    X(bytes_pushed_by_walks)    /* of those */                                                               \
    X(folders_pushed_from_last) /* for a reader who begins each folder with its last file */                 \
    X(files_pushed_by_listings) /* tiny ones, while somebody was taking such files */                        \
    X(parts_read_ahead)         /* of a merged file */                                                       \
    X(parts_resumed)            /* a part had only grown, so its start was not read again */                 \
    X(chunks_retired)           /* marked for reuse once their reader had passed */                          \
    X(chunks_used_up)           /* marked for reuse once every member in them had been read */               \
    X(nodes_shed)               /* that the kernel was asked to drop */

typedef struct {
#define PFS_COUNTER_FIELD(name) _Atomic uint64_t name;
    PFS_COUNTERS(PFS_COUNTER_FIELD)
} PfsCounters;
