#include "fs/tree/content.h"

#include "decode/scan/guess.h"
#include "fs/tree/names.h"
#include "fs/tree/plain.h"

/* The kernel asks about each name again and again, and on a remote disk each look costs a round trip. So
 * this many answers are remembered, each as a hash of the file's version with the answer in its lowest bit.
 */
#define REMEMBERED 65536

static _Atomic uint64_t answers[REMEMBERED];

bool
pfs_content_is_packed(PfsView *view, const char *path, bool follow, const PfsStamp *stamp)
{
    const char *slash = strrchr(path, '/');
    if (!pfs_name_leaves_it_to_content(view->options, slash != NULL ? slash + 1 : path) || stamp->size == 0)
        return false;
    PfsKey key = pfs_key_add_version(pfs_key_add_text(pfs_key_of_file(view, stamp), path), stamp);
    uint64_t known = answers[key.high % REMEMBERED];
    if (known >> 1 == key.low >> 1)
        return (known & 1) != 0;

    bool settled = pfs_stamp_unsettled_for(stamp) == 0;
    g_autoptr(PfsFile) file = pfs_file_new(view->files, path, follow, stamp);
    uint8_t head[PFS_HEAD_SIZE];
    size_t size;
    g_autoptr(GError) fault = NULL;
    /* A passing fault must not make compressed bytes show. The scan meets it again and reports it. */
    if (!pfs_file_read_live(file, head, sizeof head, 0, &size, &fault))
        return fault->code != EACCES;
    bool packed = pfs_guess_is_packed(head, size);
    if (settled)
        answers[key.high % REMEMBERED] = key.low >> 1 << 1 | packed;
    return packed;
}
