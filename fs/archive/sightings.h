/* Remembers how source files looked when they were last seen, to tell which are still being written. It is
 * bounded, and holds no node alive. Safe from any thread. */
#pragma once
#include "fs/tree/node.h"

typedef struct {
    uint64_t size;
    uint64_t edges; /* pfs_index_edges() */
    gint64 seen_at;
    gint64 active_at; /* when it last grew or had a writer, or 0 if it has done neither since a rewrite */
    bool has_writer;
    bool is_reopened; /* it has grown between two looks, and neither found a writer */
} PfsSighting;

/* A file that has done nothing for this long is forgotten first. */
constexpr GTimeSpan PFS_SIGHTING_LIFE = 5 * G_TIME_SPAN_MINUTE;

PfsSightings *pfs_sightings_new(void);
void pfs_sightings_free(PfsSightings *self);

/* `file` is any key that stands for the file through all its versions. */
bool pfs_sightings_recall(PfsSightings *self, PfsKey file, PfsSighting *sighting);
void pfs_sightings_note(PfsSightings *self, PfsKey file, const PfsSighting *sighting);

/* A file that has been noted can also have the key of the node that last stood for it. */
void pfs_sightings_set_node(PfsSightings *self, PfsKey file, PfsKey node);
bool pfs_sightings_get_node(PfsSightings *self, PfsKey file, PfsKey *node);

/* Looks at the file again, and gives its stamp too. Call it after recalling, so that the sighting is older
 * than the look. False if the file cannot be examined. */
bool pfs_sighting_renew(PfsSighting *self, PfsFile *file, PfsStamp *stamp);

bool pfs_sighting_was_active_within(const PfsSighting *self, gint64 microseconds);

/* Whether more of the file is to be expected: it has a writer, or has lately grown without showing one. */
bool pfs_sighting_is_unfinished(const PfsSighting *self);
