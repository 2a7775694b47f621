/* The rules for joining text files, the *parts*, into one: which may be joined, and what is cut from or added
 * to each, such as a repeated header or a missing line end. `merge` and `compact` both follow them. A file is
 * joined only on evidence that each of its rows is a line, and that joining leaves those rows the same. */
#pragma once
#include "fs/reshape/text.h"
#include "fs/tree/options.h"

/* Every merged file's name begins so. */
#define PFS_MERGED_STEM "merged"
/* And so does the name of every file that `compact` writes. */
#define PFS_COMPACTED_PREFIX PFS_MERGED_STEM "-"

typedef enum {
    PFS_ROWS_LINES,
    PFS_ROWS_LINES_OR_TABLE, /* the name does not tell */
    PFS_ROWS_JSON,
    PFS_ROWS_TABLE,
} PfsRowFormat;

typedef struct {
    const char *extension; /* with its dot, or empty */
    PfsRowFormat format;
} PfsPartKind;

constexpr int PFS_PART_KINDS = 8;
extern const PfsPartKind pfs_part_kinds[PFS_PART_KINDS];

/* The number of the kind that has the name's extension in any letter case, or -1. */
int pfs_part_kind_of(const char *name);

/* Why a file stays apart. */
typedef enum {
    PFS_JOINED,
    PFS_APART_BUCKET,
    PFS_APART_METADATA,
    PFS_APART_NOT_TEXT,
    PFS_APART_ENDLESS_LINE,
    PFS_APART_NOT_JSON_LINES,
    PFS_APART_NO_LINE_ENDS,
    PFS_APART_OTHER_LINE_ENDS,
    PFS_APART_HEADER_UNKNOWN,
    PFS_APART_NO_HEADER,
    PFS_APART_OTHER_HEADER,
} PfsApart;

/* A phrase for people, such as "it is not JSON Lines". */
const char *pfs_apart_reason(PfsApart apart);

/* Sentences for people: what to do about PFS_APART_HEADER_UNKNOWN, and about PfsJoining.repeats_header. */
#define PFS_HEADER_ADVICE "add -o header=yes if each part begins with a header, or -o header=no if none does"
#define PFS_REPEATED_HEADER_ADVICE                                                                           \
    "the parts begin with the same line, which header=no keeps as a row of each; if it is a header, use "    \
    "header=yes"

/* What the name alone rules out. */
PfsApart pfs_joining_judge_name(const char *name, PfsRowFormat format, PfsHeader header);

typedef struct {
    const PfsText *text;
    bool compacted; /* `compact` wrote it, so it sets the pattern wherever its name sorts */
    PfsApart apart; /* the caller may set it beforehand */
} PfsCandidate;

/* What the parts that are joined have in common. */
typedef struct {
    PfsLineEnd line_end;
    bool headers;        /* each begins with the same header */
    bool repeats_header; /* under header=no, most begin with one line that looks like a header all the same */
} PfsJoining;

/* Sets `apart` for the candidates, which are in the order of their names. */
PfsJoining pfs_joining_decide(PfsCandidate *candidates, size_t count, PfsRowFormat format, PfsHeader header);

typedef struct {
    uint32_t skip; /* leading bytes to leave out: a byte-order mark, and a header that is there already */
    const char *line_end; /* to add; mostly empty */
} PfsSeam;

/* How a part is fitted on to the `joined` bytes that come before it. */
PfsSeam pfs_joining_seam(const PfsJoining *self, const PfsText *part, uint64_t joined);
