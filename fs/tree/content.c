#include "fs/tree/content.h"

#include "decode/scan/guess.h"
#include "fs/tree/names.h"
#include "fs/tree/plain.h"

/* The kernel asks about each name again and again, and on a remote disk each look costs a round trip. So
 * this many answers are remembered, each as a hash of the file's version with the answer in its lowest bits.
 */
constexpr int REMEMBERED = 65536;

enum {
    PACKED = 1,       /* see pfs_guess_is_packed() */
    BEYOND_DOUBT = 2, /* see pfs_guess_is_beyond_doubt() */
    ANSWER_BITS = PACKED | BEYOND_DOUBT,
};

static _Atomic uint64_t answers[REMEMBERED];

static unsigned
look(PfsView *view, const char *path, bool follow, const PfsStamp *stamp)
{
    if (stamp->size == 0)
        return 0;
    PfsKey key = pfs_key_add_version(pfs_key_add_text(pfs_key_of_file(view, stamp), path), stamp);
    uint64_t hash = key.low & ~(uint64_t)ANSWER_BITS;
    uint64_t known = answers[key.high % REMEMBERED];
    if ((known ^ hash) <= ANSWER_BITS)
        return known & ANSWER_BITS;

    bool settled = pfs_stamp_unsettled_for(stamp) == 0;
    g_autoptr(PfsFile) file = pfs_file_new(view->files, path, follow, stamp);
    uint8_t head[PFS_HEAD_SIZE];
    size_t size;
    g_autoptr(GError) fault = nullptr;
    /* A passing fault must not make compressed bytes show. The scan meets it again and reports it. */
    if (!pfs_file_read_live(file, head, sizeof head, 0, &size, &fault))
        return fault->code != EACCES ? PACKED : 0;
    unsigned answer = (pfs_guess_is_packed(head, size) ? PACKED : 0) |
                      (pfs_guess_is_beyond_doubt(head, size) ? BEYOND_DOUBT : 0);
    if (settled)
        answers[key.high % REMEMBERED] = hash | answer;
    return answer;
}

bool
pfs_content_is_packed(PfsView *view, const char *path, bool follow, const PfsStamp *stamp)
{
    const char *slash = strrchr(path, '/');
    return pfs_name_leaves_it_to_content(view->options, slash != nullptr ? slash + 1 : path) &&
           (look(view, path, follow, stamp) & PACKED) != 0;
}

const PfsFormat *
pfs_content_format_of_named(PfsView *view, const char *path, const PfsStamp *stamp)
{
    unsigned answer = look(view, path, true, stamp);
    if (answer != 0)
        return (answer & BEYOND_DOUBT) != 0 ? &pfs_format_any : &pfs_format_by_content;
    /* The first bytes of an ISO image show nothing, and those of a jar may be a launcher script. */
    static const char *const suffixes[] = {"iso", "jar"};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        if (pfs_has_suffix(path, strlen(path), suffixes[i]))
            return pfs_format_for_also(suffixes[i]);
    }
    return nullptr;
}
