/* Finds a zip's central directory, from the records at its end. */
#pragma once
#include "decode/container/pieces.h"
#include "decode/container/zip_format.h"

#define PFS_ZIP_END_MAGIC "PK\5\6"

/* Where numbers of 32 bits begin again. */
constexpr uint64_t PFS_ZIP_WRAP = (uint64_t)1 << 32;

typedef struct {
    uint64_t start;
    uint64_t end;
    uint64_t count;  /* of entries; writers without zip64 keep only 16 bits of it */
    uint64_t prefix; /* bytes that were put before the zip, which its offsets do not count */
    bool wrapped; /* the zip is over 4 GiB without zip64, as macOS writes it, so its numbers lack high bits */
    const PfsPieces *pieces; /* or nullptr if the zip is not split */
} PfsZipDirectory;

/* The input must stand at the start of the file. `pieces` may be nullptr. */
[[nodiscard]] bool pfs_zip_directory_find(PfsZipDirectory *self, PfsInput *input, const PfsPieces *pieces,
                                          GError **error);

/* Turns an offset in one piece of a split zip into an offset in the input. */
[[nodiscard]] bool pfs_zip_locate(const PfsZipDirectory *self, uint64_t piece, uint64_t *offset,
                                  GError **error);

/* Sets *found if the magic number lies at that offset, which may be past the end. */
[[nodiscard]] bool pfs_zip_has_magic(PfsSource *zip, uint64_t offset, const char *magic, bool *found,
                                     GError **error);

/* Reports "invalid zip WHAT at byte N", and returns false. */
[[nodiscard]] bool pfs_zip_invalid(const char *what, uint64_t offset, GError **error);
