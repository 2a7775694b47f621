#include "cache/store/indexes.h"

#include "cache/store/envelope.h"
#include "cache/store/fingerprint.h"
#include "decode/scan/review.h"

/* A file this small is read in one request, so where its own key does not find its index, it is scanned. */
constexpr uint64_t SMALL_FILE = 64 << 10;
/* A scan may leave this part of a file unread, and SMALL_FILE more, and still get a fingerprint. */
constexpr int UNREAD_PART = 16;

typedef enum {
    EVIDENCE_NONE,
    EVIDENCE_STAMP, /* it is the same file, unchanged, and the same user asks */
    EVIDENCE_READ,  /* bytes had to be compared */
} Evidence;

static bool
is_file(const PfsIndexed *self)
{
    return self->setup.input == &self->origin->source;
}

static bool
gives(const PfsIndexed *self, PfsGift gift)
{
    return pfs_device_gives(self->origin->stamp.device, gift);
}

static uid_t
own_user(void)
{
    static _Atomic uid_t user = (uid_t)-1;
    if (user == (uid_t)-1)
        user = geteuid();
    return user;
}

static PfsProvenance
provenance_of(const PfsIndexed *self)
{
    if (!is_file(self))
        return (PfsProvenance){};
    const PfsStamp *stamp = &self->origin->stamp;
    g_autofree char *relative = pfs_file_path(self->origin);
    g_autofree char *path = g_build_filename(self->top, relative, nullptr);
    PfsProvenance now = {.path = XXH3_64bits(path, strlen(path)),
                         .inode = stamp->inode,
                         .ctime = (uint64_t)stamp->ctime.tv_sec << 30 ^ (uint64_t)stamp->ctime.tv_nsec};
    PfsKey version = pfs_key_add_numbers((PfsKey){}, now.ctime, own_user());
    now.voucher = gives(self, PFS_GIVES_INODES)
                      ? pfs_key_add_numbers(version, stamp->device, stamp->inode, stamp->birth).low
                      : pfs_key_add_numbers(version, now.path).low;
    return now;
}

/* Gives the keys of an index's head, and how many there are. The first is the input's own: by inode where
 * that names a file, and else by path. The others find a file that is seen through another file system. */
static unsigned
head_keys(const PfsIndexed *self, const PfsProvenance *now, PfsKey keys[PFS_HEAD_KEYS])
{
    if (!is_file(self)) {
        keys[0] = pfs_database_mark(self->key, PFS_KEY_COUNTED);
        return 1;
    }
    const PfsStamp *stamp = &self->origin->stamp;
    PfsKey look = pfs_key_add_numbers(self->options, stamp->size, stamp->mtime.tv_sec, stamp->mtime.tv_nsec);
    uint64_t place = gives(self, PFS_GIVES_INODES) ? now->inode : now->path;
    keys[0] = pfs_database_mark(pfs_key_add_numbers(look, place), PFS_KEY_COUNTED);
    if (stamp->size <= SMALL_FILE)
        return 1;
    /* Many parts of a table may have one size and mtime. NFS shows the inode numbers that its server has, and
     * a bucket is mostly mounted at one path. */
    uint64_t place_elsewhere = gives(self, PFS_GIVES_CTIME) ? now->inode : now->path;
    keys[1] = pfs_database_mark(pfs_key_add_numbers(look, place_elsewhere), PFS_KEY_SIDE);
    keys[2] = pfs_database_mark(look, PFS_KEY_SIDE);
    return PFS_HEAD_KEYS;
}

static bool
has_same_edges(const PfsIndexed *self, const PfsIndex *index)
{
    uint64_t edges;
    return pfs_index_edges(self->setup.input, &edges, nullptr) && edges == index->header.edges;
}

static uint64_t
most_unread(const PfsSource *tap)
{
    return SMALL_FILE + tap->size / UNREAD_PART;
}

static bool
find_fingerprint(PfsSeal *seal, PfsSource *tap, uint64_t most, uint64_t *blinded)
{
    uint64_t fingerprint;
    if (!pfs_fingerprint_finish(tap, most, &fingerprint))
        return false;
    if (seal == nullptr)
        *blinded = fingerprint;
    return seal == nullptr || pfs_seal_blind(seal, fingerprint, blinded, nullptr);
}

/* `input` is nullptr if it may not be read through. */
static Evidence
weigh(const PfsIndexed *self, const PfsProvenance *now, const PfsEnvelope *envelope, PfsSource *input)
{
    const PfsProvenance *then = &envelope->provenance;
    if (then->voucher == now->voucher)
        return EVIDENCE_STAMP;
    /* Another user or host, or a disk under a new device number. Two local disks may use one inode number. */
    bool same_place = then->path == now->path || (then->inode == now->inode && gives(self, PFS_GIVES_CTIME) &&
                                                  !gives(self, PFS_GIVES_LOCAL));
    if (same_place && then->ctime == now->ctime)
        return has_same_edges(self, envelope->index) ? EVIDENCE_READ : EVIDENCE_NONE;
    if (input == nullptr || then->fingerprint == 0 || !has_same_edges(self, envelope->index))
        return EVIDENCE_NONE;
    g_autoptr(PfsSource) tap = pfs_fingerprint_tap(input);
    uint64_t fingerprint;
    bool same =
        find_fingerprint(envelope->seal, tap, UINT64_MAX, &fingerprint) && fingerprint == then->fingerprint;
    return same ? EVIDENCE_READ : EVIDENCE_NONE;
}

static PfsIndex *
hand_over(PfsEnvelope *envelope)
{
    static_assert(sizeof envelope->index->lineage == sizeof envelope->lineage);
    memcpy(envelope->index->lineage, &envelope->lineage, sizeof envelope->lineage);
    return g_steal_pointer(&envelope->index);
}

/* Sets *doubted if there is an index that nothing vouches for. */
static PfsIndex *
find(const PfsIndexed *self, PfsStore *store, PfsSource *input, bool *doubted)
{
    PfsProvenance now = provenance_of(self);
    PfsStoreEntry entry = {};
    entry.head_key_count = head_keys(self, &now, entry.head_keys);
    uint64_t refuted = 0;
    for (unsigned i = 0; i < entry.head_key_count; i++) {
        g_auto(PfsEnvelope) envelope = {};
        if (!pfs_envelope_load(&envelope, store, entry.head_keys[i], &self->origin->source) ||
            !pfs_index_is_trusted(envelope.index, self->setup) ||
            (i > 0 && envelope.provenance.voucher == refuted))
            continue;
        Evidence evidence = weigh(self, &now, &envelope, input);
        refuted = envelope.provenance.voucher;
        *doubted = evidence == EVIDENCE_NONE;
        if (*doubted)
            continue;
        /* So that the stamp is enough next time. Failing to store that loses only time. */
        now.fingerprint = envelope.provenance.fingerprint;
        envelope.provenance = now;
        if (evidence == EVIDENCE_READ)
            pfs_ignore(pfs_envelope_save(&envelope, store, &entry, nullptr));
        return hand_over(&envelope);
    }
    return nullptr;
}

/* The low half seeds the catalog before the index is stored. The high half tells apart files of different
 * trees that have one key. */
static PfsKey
new_lineage(const PfsIndexed *self, const PfsProvenance *now)
{
    return is_file(self) ? (PfsKey){self->key.low, self->key.high ^ now->voucher} : self->key;
}

/* `tap` may be nullptr. `was_clear` says that the store has a clear index under the key. The indexes of what
 * lies within that derive from the key, so it becomes the lineage. */
static PfsIndex *
save(const PfsIndexed *self, PfsStore *store, PfsIndex *index, PfsSource *tap, const PfsIndex *lost,
     bool was_clear)
{
    g_auto(PfsEnvelope) envelope = {.provenance = provenance_of(self), .index = pfs_index_ref(index)};
    envelope.lineage = lost != nullptr || was_clear ? pfs_indexed_lineage(lost, self->key)
                                                    : new_lineage(self, &envelope.provenance);
    PfsStoreEntry entry = {.pinned = lost != nullptr, .replaces = was_clear, .replaced_key = self->key};
    entry.head_key_count = head_keys(self, &envelope.provenance, entry.head_keys);
    if (pfs_envelope_needs_seal(index))
        envelope.seal = pfs_seal_new(&self->origin->source, envelope.lineage);
    if (tap != nullptr && is_file(self))
        find_fingerprint(envelope.seal, tap, most_unread(tap), &envelope.provenance.fingerprint);
    /* The index serves from memory then, and the next mount scans again. */
    pfs_ignore(pfs_envelope_save(&envelope, store, &entry, nullptr));
    return hand_over(&envelope);
}

/* Earlier versions stored an index in clear, with this hash of its file and user in the header. */
static uint64_t
earlier_identity(const PfsIndexed *self)
{
    const PfsStamp *stamp = &self->origin->stamp;
    return pfs_key_add_numbers((PfsKey){}, stamp->device, stamp->inode, stamp->birth, own_user()).low;
}

static PfsIndex *
migrate(const PfsIndexed *self, PfsStore *store)
{
    g_autoptr(PfsSource) bytes = pfs_store_get(store, self->key, nullptr);
    g_autoptr(PfsIndex) clear = bytes != nullptr ? pfs_index_open(bytes, nullptr) : nullptr;
    if (clear == nullptr)
        return nullptr;
    /* The key of a nested input derives from its parent's digest, so only a file can differ. */
    if ((is_file(self) && clear->header.identity != earlier_identity(self) && !has_same_edges(self, clear)) ||
        !pfs_index_is_trusted(clear, self->setup))
        return nullptr;
    g_autoptr(PfsSource) upgraded = pfs_index_upgrade(clear);
    g_autoptr(PfsIndex) index = pfs_index_open(upgraded, nullptr);
    return index != nullptr ? save(self, store, index, nullptr, nullptr, true) : nullptr;
}

PfsIndex *
pfs_indexed_load(const PfsIndexed *self, PfsStore *store, bool *may_follow)
{
    *may_follow = false;
    /* A clear index goes first, to be wiped out. The file may have had one under each of several roots. */
    PfsIndex *index = pfs_store_owns(store, self->key) ? migrate(self, store) : nullptr;
    if (index == nullptr)
        index = find(self, store, nullptr, may_follow);
    return index != nullptr ? index : migrate(self, store);
}

PfsIndex *
pfs_indexed_follow(const PfsIndexed *self, PfsStore *store, PfsSource *input)
{
    return is_file(self) ? find(self, store, input, &(bool){false}) : nullptr;
}

PfsSource *
pfs_indexed_tap(const PfsIndexed *self, PfsSource *input)
{
    return is_file(self) ? pfs_fingerprint_tap(input) : pfs_source_ref(input);
}

static bool
has_same_size_and_mtime(PfsFile *file)
{
    PfsStamp now;
    return pfs_file_restamp(file, &now, nullptr) && now.size == file->stamp.size &&
           pfs_same_time(now.mtime, file->stamp.mtime);
}

bool
pfs_indexed_is_as_scanned(const PfsIndexed *self, PfsSource *tap, PfsSource *input)
{
    if (pfs_file_check(self->origin, nullptr))
        return true;
    uint64_t scanned;
    uint64_t now;
    if (!is_file(self) || !has_same_size_and_mtime(self->origin) ||
        !pfs_fingerprint_finish(tap, most_unread(tap), &scanned))
        return false;
    g_autoptr(PfsSource) again = pfs_fingerprint_tap(input);
    return pfs_fingerprint_finish(again, UINT64_MAX, &now) && now == scanned &&
           has_same_size_and_mtime(self->origin);
}

PfsIndex *
pfs_indexed_save(const PfsIndexed *self, PfsStore *store, PfsIndex *index, PfsSource *tap,
                 const PfsIndex *lost)
{
    return save(self, store, index, tap, lost, pfs_store_owns(store, self->key));
}

PfsKey
pfs_indexed_lineage(const PfsIndex *index, PfsKey key)
{
    bool stored = index != nullptr && (index->lineage[0] | index->lineage[1]) != 0;
    return stored ? (PfsKey){index->lineage[0], index->lineage[1]} : key;
}
