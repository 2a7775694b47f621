/* Cuts the output of a 7z's blocks into members, verifies each, and reports it. Only a scan needs this. */
#pragma once
#include "decode/sevenzip/directory.h"

typedef struct Pfs7zMembers Pfs7zMembers;

/* It borrows both. The caller takes the blocks from the directory, and this takes the entries. */
Pfs7zMembers *pfs_7z_members_new(Pfs7zDirectory *directory, PfsMemberSink *sink);
void pfs_7z_members_free(Pfs7zMembers *self);

/* Call when a block begins at `offset` of the output. `decrypted` says that its bytes depend on the password.
 */
void pfs_7z_members_begin(Pfs7zMembers *self, uint64_t offset, bool decrypted);

/* Takes the block's next bytes. If there is a `verdict`, they are its last, and all members that they do not
 * complete get that verdict. */
[[nodiscard]] bool pfs_7z_members_take(Pfs7zMembers *self, const uint8_t *data, size_t size,
                                       const GError *verdict, GError **error);

/* Reports the folders and empty files that follow the last block's members. */
[[nodiscard]] bool pfs_7z_members_finish(Pfs7zMembers *self, GError **error);
