/* A *seal* encrypts the pages of a stored index with AES-256-GCM, because they hold pieces of a user's file.
 * The encryption key is a hash of bytes of the source file and is stored nowhere, so the pages tell nothing
 * to someone who cannot read that file. Safe from any thread. */
#pragma once
#include "cache/work/key.h"
#include "decode/base/source.h"

/* What sealing adds to a page. */
constexpr int PFS_SEAL_TAG = 16;

typedef struct PfsSeal PfsSeal;

/* No two pages with different bytes may be sealed under the same nonce. */
typedef struct {
    uint64_t edition;
    uint32_t number;
} PfsNonce;

/* It reads the source only when the key is first needed, and holds a reference to it until then. The name
 * gives each index of one source a key of its own. */
PfsSeal *pfs_seal_new(PfsSource *source, PfsKey name);
PfsSeal *pfs_seal_ref(PfsSeal *self);
void pfs_seal_unref(PfsSeal *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsSeal, pfs_seal_unref)

/* Makes the key now. The functions below do that too, and so fail as reading the source does. */
[[nodiscard]] bool pfs_seal_prepare(PfsSeal *self, GError **error);

/* Encrypts in place, and writes the tag after the `size` bytes. */
[[nodiscard]] bool pfs_seal_close(PfsSeal *self, PfsNonce nonce, uint8_t *data, size_t size, GError **error);

/* Decrypts `size` bytes, which the tag follows. Fails with PFS_BAD_INDEX if they were sealed for another
 * source, or have been changed. */
[[nodiscard]] bool pfs_seal_open(PfsSeal *self, PfsNonce nonce, const uint8_t *sealed, size_t size,
                                 uint8_t *clear, GError **error);

/* Hashes a number with the key, so that it can be stored in clear and still be compared. It is never 0. */
[[nodiscard]] bool pfs_seal_blind(PfsSeal *self, uint64_t value, uint64_t *blinded, GError **error);
