/* Reads the date from the name of a folder, such as dt=2021-01-01, so that `compact` can be limited to a
 * range of dates. */
#pragma once
#include <stdint.h>

/* A year, a month, a day or an hour. It is unknown if it is all zeros. */
typedef struct {
    unsigned fields[4]; /* year, month, day, hour */
    unsigned known;     /* how many of them */
    bool doubtful;      /* a bare number, which is a year only if a month follows */
} PfsPeriod;

/* Reads a day, with or without an hour: "20210101", "2021-01-01", "2021/01/01", "2021010112",
 * "2021-01-01T12". */
bool pfs_period_parse(PfsPeriod *self, const char *text);

/* The period of a folder of this name, within one of the period `above`. The name may be a whole date, after
 * "KEY=" or alone, or the next field, as in "year=2021/month=01/day=01/hour=12" and "2021/01/01/12". */
PfsPeriod pfs_period_of_folder(PfsPeriod above, const char *name);

/* Its first and last hours, as numbers such as 2021010100 and 2021010123. */
uint64_t pfs_period_start(const PfsPeriod *self);
uint64_t pfs_period_end(const PfsPeriod *self);
