/* An *envelope* is an index in the form in which the store holds it: a head and a body. The head has what a
 * listing needs, and says which file the index was made from (its provenance). It is not encrypted, except
 * for a short body at its end:
 *
 *     provenance | the index's header | the verdict's reason | the catalog's header | a short body
 *
 * The body is the rest of the index, and is encrypted (seal.h). A long body is stored under a key of its own,
 * and several heads may share it. An index that holds only one checksum has no body, and the checksum is in
 * its head. */
#pragma once
#include "cache/store/store.h"

/* Says of which file an index was made. It is all zeros for an input that lies within a file. */
typedef struct {
    uint64_t voucher; /* a hash of all that shows, without a read, that a file is still that one */
    uint64_t path;    /* a hash of the absolute path */
    uint64_t inode;
    uint64_t ctime;       /* a hash */
    uint64_t fingerprint; /* blinded by the seal, if any; 0 if the scan did not read all of the file */
} PfsProvenance;

typedef struct {
    PfsKey lineage; /* names the index wherever its file goes */
    PfsProvenance provenance;
    PfsIndex *index;
    PfsSeal *seal;   /* nullptr if there is no body */
    PfsSource *head; /* as it was loaded, or nullptr */
} PfsEnvelope;

void pfs_envelope_clear(PfsEnvelope *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PfsEnvelope, pfs_envelope_clear)

bool pfs_envelope_needs_seal(const PfsIndex *index);

/* False unless the store has the head and its body. It does not read `file`, whose bytes give the seal. */
bool pfs_envelope_load(PfsEnvelope *self, PfsStore *store, PfsKey key, PfsSource *file);

/* Stores a new envelope, whose index is then one that lets go of its bytes once they are written. Of a loaded
 * envelope it stores only the head. `entry` has the keys, and gets the rest. */
[[nodiscard]] bool pfs_envelope_save(PfsEnvelope *self, PfsStore *store, PfsStoreEntry *entry,
                                     GError **error);
