/* The options that decide what the tree of files (the *view*) shows. Their strings outlive the view. */
#pragma once
#include <stdckdint.h>
#include <stdint.h>

typedef enum {
    PFS_ON_ERROR_EMPTY,
    PFS_ON_ERROR_SALVAGE,
    PFS_ON_ERROR_EIO,
} PfsOnError;

typedef enum {
    PFS_HEADER_UNKNOWN,
    PFS_HEADER_YES,
    PFS_HEADER_NO,
} PfsHeader;

/* With a zip member's decoder on each level and a charset on top, this keeps within PFS_DEPTH_MAX. */
constexpr int PFS_MAX_LEVELS = 30;
constexpr int PFS_DEFAULT_LEVELS = 8;
/* An entry's id has this many bits for its member. */
constexpr int PFS_MEMBER_BITS = 27;

typedef struct {
    PfsOnError on_error;
    PfsHeader header;
    bool hide_empty, flat, merge, keep_suffix;
    bool lazy, by_content, owners;
    bool allow_other;
    bool as_union;
    const char *name_charset; /* or nullptr */
    char **raw, **also;       /* suffixes without their dot, or nullptr */
    uint64_t max_depth, max_members, max_size, max_ratio;
} PfsViewOptions;

/* The options for the names that lie below this many levels of nesting. */
static inline PfsViewOptions
pfs_options_below(const PfsViewOptions *options, unsigned levels)
{
    PfsViewOptions below = *options;
    below.max_depth -= levels;
    return below;
}

/* How much a file of this size may decode to. */
static inline uint64_t
pfs_options_size_limit(const PfsViewOptions *options, uint64_t size)
{
    uint64_t by_ratio;
    if (ckd_mul(&by_ratio, size, options->max_ratio))
        return UINT64_MAX;
    return by_ratio > options->max_size ? by_ratio : options->max_size;
}
