#include "cache/store/seal.h"

#include <nettle/gcm.h>
#include <nettle/memops.h>
#include <nettle/sha2.h>

#include "decode/base/lock.h"
#include "decode/base/refs.h"

/* The key is made of windows of the source. Each may cost a request, so two are enough unless they are
 * padding, which anyone could guess. Stored indexes depend on these numbers and on `sixteenths`. */
constexpr size_t WINDOW = 4 << 10;
constexpr int WINDOWS_WANTED = 2;

/* Where windows are tried. The end comes first: there a compressed file has the checksum of all its content,
 * and a log has its newest rows. */
static const uint8_t sixteenths[] = {16, 8, 0, 4, 12, 2, 6, 10, 14, 1, 3, 5, 7, 9, 11, 13, 15};

struct PfsSeal {
    PfsRefs refs;
    PfsKey name;
    pthread_mutex_t lock; /* guards the rest, and is not held while the source is read */
    PfsSource *source;    /* nullptr once the key is made */
    uint8_t key[AES256_KEY_SIZE];
};

PfsSeal *
pfs_seal_new(PfsSource *source, PfsKey name)
{
    PfsSeal *self = g_new(PfsSeal, 1);
    *self = (PfsSeal){
        .refs = 1, .name = name, .lock = PTHREAD_MUTEX_INITIALIZER, .source = pfs_source_ref(source)};
    return self;
}

PfsSeal *
pfs_seal_ref(PfsSeal *self)
{
    pfs_refs_add(&self->refs);
    return self;
}

void
pfs_seal_unref(PfsSeal *self)
{
    if (!pfs_refs_drop(&self->refs))
        return;
    g_clear_pointer(&self->source, pfs_source_unref);
    g_free(self);
}

/* Whether a quarter of the window repeats the word before, as runs of any short pattern do. */
static bool
is_padding(const uint8_t window[WINDOW])
{
    const size_t word = sizeof(uint64_t);
    size_t repeats = 0;
    for (size_t at = word; at < WINDOW; at += word)
        repeats += memcmp(window + at, window + at - word, word) == 0;
    return repeats >= WINDOW / word / 4;
}

static bool
hash_windows(struct sha256_ctx *hash, PfsSource *source, GError **error)
{
    uint8_t window[WINDOWS_WANTED * WINDOW];
    if (source->size <= sizeof window) {
        if (!pfs_source_read(source, window, source->size, 0, error))
            return false;
        sha256_update(hash, source->size, window);
        return true;
    }
    uint64_t last = source->size - WINDOW;
    for (size_t i = 0, found = 0; i < G_N_ELEMENTS(sixteenths) && found < WINDOWS_WANTED; i++) {
        uint64_t offset = sixteenths[i] == 16 ? last : last / 16 * sixteenths[i];
        if (!pfs_source_read(source, window, WINDOW, offset, error))
            return false;
        sha256_update(hash, WINDOW, window);
        found += !is_padding(window);
    }
    return true;
}

static PfsSource *
source_if_needed(PfsSeal *self)
{
    PFS_LOCKED(&self->lock);
    return self->source != nullptr ? pfs_source_ref(self->source) : nullptr;
}

bool
pfs_seal_prepare(PfsSeal *self, GError **error)
{
    g_autoptr(PfsSource) source = source_if_needed(self);
    if (source == nullptr)
        return true;
    struct sha256_ctx hash;
    sha256_init(&hash);
    sha256_update(&hash, sizeof self->name, (const uint8_t *)&self->name);
    if (!hash_windows(&hash, source, error))
        return false;
    PFS_LOCKED(&self->lock);
    if (self->source != nullptr)
        sha256_digest(&hash, sizeof self->key, self->key);
    g_clear_pointer(&self->source, pfs_source_unref);
    return true;
}

static bool
start_cipher(PfsSeal *self, PfsNonce nonce, struct gcm_aes256_ctx *cipher, GError **error)
{
    static_assert(offsetof(PfsNonce, number) + sizeof nonce.number == GCM_IV_SIZE);
    if (!pfs_seal_prepare(self, error))
        return false;
    gcm_aes256_set_key(cipher, self->key);
    gcm_aes256_set_iv(cipher, GCM_IV_SIZE, (const uint8_t *)&nonce);
    return true;
}

bool
pfs_seal_close(PfsSeal *self, PfsNonce nonce, uint8_t *data, size_t size, GError **error)
{
    struct gcm_aes256_ctx cipher;
    if (!start_cipher(self, nonce, &cipher, error))
        return false;
    gcm_aes256_encrypt(&cipher, size, data, data);
    gcm_aes256_digest(&cipher, PFS_SEAL_TAG, data + size);
    return true;
}

bool
pfs_seal_open(PfsSeal *self, PfsNonce nonce, const uint8_t *sealed, size_t size, uint8_t *clear,
              GError **error)
{
    struct gcm_aes256_ctx cipher;
    if (!start_cipher(self, nonce, &cipher, error))
        return false;
    uint8_t tag[PFS_SEAL_TAG];
    gcm_aes256_decrypt(&cipher, size, clear, sealed);
    gcm_aes256_digest(&cipher, sizeof tag, tag);
    return memeql_sec(tag, sealed + size, sizeof tag) ||
           pfs_fault(error, PFS_BAD_INDEX, "a stored index does not fit its source");
}

bool
pfs_seal_blind(PfsSeal *self, uint64_t value, uint64_t *blinded, GError **error)
{
    if (!pfs_seal_prepare(self, error))
        return false;
    struct sha256_ctx hash;
    sha256_init(&hash);
    sha256_update(&hash, sizeof self->key, self->key);
    sha256_update(&hash, sizeof value, (const uint8_t *)&value);
    sha256_digest(&hash, sizeof *blinded, (uint8_t *)blinded);
    *blinded |= 1;
    return true;
}
