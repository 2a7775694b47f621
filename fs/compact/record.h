/* Writes and reads the *record* of a file that `compact` has joined (an *output*). It holds what `compact
 * --undo` needs to cut the output into the original files (its *parts*) again. It lies at the output's end,
 * in compressed streams that decode to nothing, or else in an xattr.
 *
 * Format version 1 is a byte with that number and one zstd frame. The frame holds the number of parts and the
 * checksum; then each of a part's numbers for all parts in turn; then each of its strings likewise. Numbers
 * are varints, and a string follows its length. In an output, the last stream holds "plainfs", a NUL, and the
 * record's size in eight little-endian bytes. */
#pragma once
#include "fs/compact/codecs.h"

#define PFS_RECORD_XATTR "user.plainfs.parts"
/* ext4 keeps all the xattrs of a file in one block of 4 KiB. This much leaves room for their names and
 * headers. */
constexpr size_t PFS_XATTR_ROOM = 3800;
/* Of a record before it is compressed. */
constexpr size_t PFS_RECORD_MAX = 256 << 20;

typedef enum {
    PFS_SIDECAR_NONE,
    PFS_SIDECAR_COMPUTED, /* it is what Hadoop makes of the part's bytes */
    PFS_SIDECAR_KEPT,
} PfsSidecar;

/* A part's bytes are its `prefix`, followed by `span` bytes of the output. Its GBytes are never nullptr. */
typedef struct {
    GBytes *name;   /* with a NUL at its end */
    GBytes *prefix; /* the header or mark that was dropped, encoded; or all of a part that holds no data */
    GBytes *sidecar_bytes;
    GBytes *xattrs; /* its user.* ones, as a little-endian GVariant of the type a(ayay) */
    uint64_t span;
    uint64_t gap; /* the bytes after its span, which supply a line end */
    uint64_t text_size;
    uint64_t sidecar;                     /* PfsSidecar */
    uint64_t mtime, atime, sidecar_mtime; /* in nanoseconds since 1970 */
} PfsRecordedPart;

PfsRecordedPart pfs_recorded_part_copy(const PfsRecordedPart *self);
void pfs_recorded_part_clear(PfsRecordedPart *self);

static inline const char *
pfs_recorded_name(const PfsRecordedPart *self)
{
    return g_bytes_get_data(self->name, nullptr);
}

typedef struct {
    GArray *parts;     /* of PfsRecordedPart */
    uint64_t checksum; /* XXH3 of all the spans and gaps */
} PfsOutputRecord;

void pfs_record_init(PfsOutputRecord *self);
void pfs_record_clear(PfsOutputRecord *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PfsOutputRecord, pfs_record_clear)

/* The bytes of all the spans and gaps. */
uint64_t pfs_record_body_size(const PfsOutputRecord *self);

/* The value of the xattr. nullptr if the record exceeds PFS_RECORD_MAX. */
GBytes *pfs_record_encode(const PfsOutputRecord *self);

/* The streams that end an output of a codec that can hide data. */
GBytes *pfs_record_hide(GBytes *encoded, const PfsPartCodec *codec);

/* Leaves the record without parts unless the file has one that accounts for its size. `xattr` may be nullptr.
 */
[[nodiscard]] bool pfs_record_read(PfsOutputRecord *self, PfsSource *file, const PfsPartCodec *codec,
                                   GBytes *xattr, GError **error);
