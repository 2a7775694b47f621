/* Collects the seek points that a decoder offers during a scan, and compresses them for the index. Each takes
 * space, so only as many are kept as fit in an allowance that depends on the size of the input. */
#pragma once
#include "decode/base/source.h"

constexpr size_t PFS_POINT_STATE_MAX = 64 << 10;

typedef struct {
    uint64_t output;    /* decoded bytes before the point */
    uint64_t input_bit; /* where the input resumes, in bits */
    uint64_t context;   /* the format's own */
    const void *state;  /* the format's own, such as a window; up to PFS_POINT_STATE_MAX bytes */
    size_t state_size;
} PfsSeekPoint;

/* A point as an index stores it. Its packed state ends at `state_end` and starts where the previous ends. */
typedef struct {
    uint64_t output;
    uint64_t input_bit;
    uint64_t context;
    uint64_t state_end;
} PfsPointRecord;

/* One thread offers points while any number may pack them. */
typedef struct PfsPoints PfsPoints;

PfsPoints *pfs_points_new(uint64_t input_size);
void pfs_points_free(PfsPoints *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsPoints, pfs_points_free)

/* Collects points for a stretch that starts at input_offset and is decoded apart, counting its output
 * from 0. They are never packed, but offered to `whole` once `output` precedes the stretch. */
PfsPoints *pfs_points_new_part(const PfsPoints *whole, uint64_t input_offset);
void pfs_points_adopt(PfsPoints *whole, const PfsPoints *part, uint64_t output);

/* Whether a point here is worth its space. False if self is nullptr, as it is outside a scan. */
bool pfs_points_wanted(PfsPoints *self, uint64_t output, uint64_t input_offset, bool has_state);

/* Copies the point, if it is wanted. Points come in ascending order. */
void pfs_points_offer(PfsPoints *self, const PfsSeekPoint *point);

/* Whether any was taken so far. */
bool pfs_points_exist(PfsPoints *self);

/* Compresses the states offered so far: work for whichever thread has time. */
void pfs_points_pack(PfsPoints *self);
/* How many offers wait to be packed. */
unsigned pfs_points_backlog(PfsPoints *self);

/* Hands over the PfsPointRecord array and the packed states. Call it once, last. */
void pfs_points_finish(PfsPoints *self, GBytes **records, GBytes **states);

/* nullptr if the packed state is damaged. */
GBytes *pfs_point_state_unpack(const void *packed, size_t size);
