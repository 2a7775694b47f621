/* Tells from its bytes what a file is when it is not what its name says, such as a .gz file that holds plain
 * text or a PDF. That sets a misnamed file apart from a damaged one or a failed download. */
#pragma once
#include "decode/base/source.h"

/* How many leading bytes it looks at. Text that is shorter is taken for the answer to a failed download. */
constexpr size_t PFS_SNIFF_SIZE = 4 << 10;

/* Names what a file with these leading bytes plainly is, such as "text" or "a PDF". nullptr says that the
 * bytes may be damage or an error page. `tail` holds the last PFS_SNIFF_TAIL bytes, or is nullptr if a
 * checksum shows that the file is whole. `web_page` says that its name promises HTML. */
constexpr int PFS_SNIFF_TAIL = 8;
const char *pfs_sniff(const uint8_t *head, size_t size, const uint8_t *tail, bool web_page);

/* Whether these leading bytes are text, of whatever length and kind. */
bool pfs_sniff_is_text(const uint8_t *head, size_t size);
