/* Finds the format of a file whose name gives none. */
#pragma once
#include "decode/base/format.h"

/* A scan may be asked for these two in place of a format, with a catalog. The leading bytes then decide what
 * reads the input, and the output decides whether it is a file or an archive. No index records them. */

/* For a suffix that `also=` names, and a file that is named as SOURCE: it is packed in some way. */
extern const PfsFormat pfs_format_any;
/* For `by_content`: a file that proves not to be packed shows as it is stored, and is sound. */
extern const PfsFormat pfs_format_by_content;

static inline bool
pfs_format_is_guessed(const PfsFormat *self)
{
    return self == &pfs_format_any || self == &pfs_format_by_content;
}

/* The codec whose stream these bytes begin, or tar, or else nullptr. Other archives are left out, as
 * documents and programs are often zips. *certain is false if other files may begin so by chance. */
const PfsFormat *pfs_guess_format(const uint8_t *head, size_t size, bool *certain);

/* The format that these bytes show, in a file whose name promises `named`. nullptr if the name must decide.
 */
const PfsFormat *pfs_guess_named_format(const PfsFormat *named, const uint8_t *head, size_t size);

bool pfs_guess_is_packed(const uint8_t *head, size_t size);

/* Whether these bytes leave no doubt that they begin a compressed file or an archive of any kind. */
bool pfs_guess_is_beyond_doubt(const uint8_t *head, size_t size);
