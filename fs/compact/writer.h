/* Writes one new file for `compact`, and reads it back to verify it. The file is an *output* that joins
 * several files, one of those files as --undo restores it, or Hadoop's ".NAME.crc" for such a file. */
#pragma once
#include "fs/compact/part_file.h"

typedef enum {
    PFS_NEW_OUTPUT,
    PFS_NEW_PART,
    PFS_NEW_SIDECAR,
} PfsNewFileKind;

typedef struct {
    char *name;
    PfsNewFileKind kind;
    GPtrArray *pieces; /* that it is made of; borrowed */
    PfsAttributes attributes;
    uint64_t text_size;
    uint64_t size, checksum; /* of its bytes, once they are written */
} PfsNewFile;

PfsNewFile *pfs_new_file_new(const char *name, PfsNewFileKind kind, const PfsAttributes *attributes);
void pfs_new_file_free(PfsNewFile *self);

/* Writes from the first byte to the last, as a mounted bucket needs. The pieces' files are in `folder`. The
 * record of an output may go into its attributes, which the caller then applies. */
[[nodiscard]] bool pfs_new_file_write(PfsNewFile *self, const PfsCompactor *compactor, int folder, int fd,
                                      GError **error);

/* Reads back what was written under that name. */
[[nodiscard]] bool pfs_new_file_verify(const PfsNewFile *self, int folder, const char *name, GError **error);

/* How the record of an output will describe the piece, but for the sizes of what has yet to be encoded. */
PfsRecordedPart pfs_part_piece_foresee(const PfsPartPiece *self);
