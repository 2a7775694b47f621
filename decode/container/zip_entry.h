/* One entry of a zip's central directory, with its extra fields applied. */
#pragma once
#include "decode/container/zip_format.h"

/* Start with zeros. It can be read into again and again. */
typedef struct {
    PfsMember member; /* the name, type, mode and time */
    PfsZipMember data;
    uint64_t offset; /* of its local header, as stored */
    uint64_t piece;  /* of a split zip, in which that offset counts */
    PfsBuffer record;
    char *path;
} PfsZipEntry;

/* Reads the entry where the input stands. It must not reach beyond `end`. */
[[nodiscard]] bool pfs_zip_entry_read(PfsZipEntry *self, PfsInput *input, uint64_t end, GError **error);
void pfs_zip_entry_clear(PfsZipEntry *self);
