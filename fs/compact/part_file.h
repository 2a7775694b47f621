/* Examines and decodes a file that `compact` may replace. The file is either one *part*, an original file of
 * rows, or an *output* in which an earlier run has joined several parts. A PfsPartPiece is one part within
 * such a file. */
#pragma once
#include "cache/work/scheduler.h"
#include "fs/compact/record.h"
#include "fs/compact/series.h"
#include "fs/tidy/attributes.h"
#include "fs/tidy/guard.h"

/* The same for every folder of a run. */
typedef struct {
    const char *source; /* absolute, without links */
    const PfsViewOptions *options;
    PfsDecodeOptions decode; /* for one thread */
    char **globs;            /* of --include, or nullptr */
    uint64_t max_outputs;    /* of --parts, or 0 */
    uint64_t max_size;       /* of --size */
    bool exporting;          /* the outputs go elsewhere, and nothing is deleted */
    PfsGuardFlags flags;
    GHashTable *link_targets; /* the absolute paths that symbolic links lead to */
    PfsScheduler *scheduler;
    const _Atomic int *stop;   /* once it is not 0, work fails with ECANCELED */
    _Atomic uint64_t *decoded; /* counts bytes, for the progress bar */
} PfsCompactor;

typedef struct PfsPartFile PfsPartFile;

typedef struct {
    PfsRecordedPart recorded;
    PfsPartFile *file;
    uint64_t offset; /* of its span there */
    PfsText text;    /* set by pfs_part_file_decode() */
    PfsSeam seam;    /* set once it has a place in an output */
} PfsPartPiece;

struct PfsPartFile {
    char *path; /* relative to the source */
    const char *name;
    PfsSeries series;

    /* Set by pfs_part_file_examine(). */
    PfsAttributes attributes;
    const PfsPartCodec *codec;
    GArray *pieces; /* of PfsPartPiece */
    bool has_record;
    uint64_t checksum; /* the record's */

    /* Set if it is not to be joined. */
    char *reason;
    const char *flag; /* that would take it, or nullptr */
    bool in_use;      /* it would be joined, but deleting it is not safe */
};

PfsPartFile *pfs_part_file_new(const PfsCompactor *compactor, const char *folder_path, const char *name);
void pfs_part_file_free(PfsPartFile *self);

/* The first reason counts. It returns true, as passing a file over is no failure. */
bool pfs_part_file_pass_over(PfsPartFile *self, const char *reason, const char *flag);

/* Reads its attributes and any record. It may pass the file over. */
[[nodiscard]] bool pfs_part_file_examine(PfsPartFile *self, const PfsCompactor *compactor, int folder,
                                         GError **error);

/* Checks an earlier output against its record, and passes it over if they differ. */
[[nodiscard]] bool pfs_part_file_verify(PfsPartFile *self, int folder, GError **error);

/* Decodes every piece afresh, and may pass the file over. A damaged one is PFS_LEFT_ALONE. */
[[nodiscard]] bool pfs_part_file_decode(PfsPartFile *self, const PfsCompactor *compactor, int folder,
                                        GError **error);

/* Opens the version that was examined, or returns -1. */
int pfs_part_file_open(const PfsPartFile *self, int folder, GError **error);

/* The bytes that the part had as a file of its own. It borrows the file's descriptor. */
PfsSource *pfs_part_piece_bytes(const PfsPartPiece *self, int fd);

/* Gets a part's text in blocks. All but the last have PFS_ENCODE_MAX bytes. */
typedef bool (*PfsTextSink)(void *data, const uint8_t *block, size_t size, uint64_t offset, GError **error);

/* `format` is nullptr for plain text. Sets *padded, unless it is nullptr, if zeros lie between or after the
 * streams. */
[[nodiscard]] bool pfs_compactor_read_text(const PfsCompactor *self, const PfsFormat *format,
                                           PfsSource *bytes, PfsTextSink sink, void *data, bool *padded,
                                           GError **error);

[[nodiscard]] bool pfs_source_checksum(PfsSource *source, uint64_t *checksum, GError **error);

/* What Hadoop writes into ".NAME.crc" for these bytes. */
GBytes *pfs_hadoop_sidecar(PfsSource *bytes, GError **error);
