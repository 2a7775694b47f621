/* Examines the start of a text file: its line ends, whether it is JSON Lines, and whether its first row could
 * be a header. The rules in joining.h decide from this whether files may be joined. */
#pragma once
#include "cache/work/key.h"
#include "decode/base/source.h"

/* A text whose first line is longer than this gives no evidence. */
constexpr size_t PFS_TEXT_MAX_HEAD = 4 << 20;

typedef enum {
    PFS_LINE_END_NONE,
    PFS_LINE_END_LF,
    PFS_LINE_END_CRLF,
    PFS_LINE_END_CR,
} PfsLineEnd;

typedef enum {
    PFS_JSON_NONE,
    PFS_JSON_LINES,
    PFS_JSON_DOCUMENT, /* an array, or a value that goes on over several lines */
} PfsJsonShape;

typedef struct {
    /* The caller sets these three, from the whole text. */
    uint64_t size;
    uint8_t flags;  /* PFS_INDEX_ */
    char last_byte; /* needed only if the text does not end in a line feed */

    bool endless; /* its first line is too long to examine, or leaves a quote open */
    PfsLineEnd line_end;
    PfsJsonShape json;

    /* Of the text read as a table, in which a line end between quotes ends no row. */
    uint32_t first_row_end; /* with its line end */
    PfsKey first_row;       /* without a byte-order mark or line end */
    bool delimited;         /* the first row has several fields */
    bool header_like;       /* it is no title, comment, `sep=` line or blank */
    uint64_t second_row;    /* a hash, if that row too could be a header; else 0 */
} PfsText;

/* `head` holds the start of the text: all of it, or at least PFS_TEXT_MAX_HEAD bytes. Mostly a page is read.
 */
[[nodiscard]] bool pfs_text_examine(PfsText *self, PfsSource *head, GError **error);

/* 0 if it has none. */
uint32_t pfs_text_bom_size(const PfsText *self);

static inline bool
pfs_text_is_empty(const PfsText *self)
{
    return self->size == pfs_text_bom_size(self);
}
