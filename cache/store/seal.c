#include "cache/store/seal.h"

#include <openssl/evp.h>

#include "decode/base/lock.h"
#include "decode/base/refs.h"

#define KEY_SIZE 32
#define NONCE_SIZE 12
/* The key is made of windows of the source. Each may cost a request, so two are enough unless they are
 * padding, which anyone could guess. Stored indexes depend on these numbers and on `sixteenths`. */
#define WINDOW ((size_t)4 << 10)
#define WINDOWS_WANTED 2

/* Where windows are tried. The end comes first: there a compressed file has the checksum of all its content,
 * and a log has its newest rows. */
static const uint8_t sixteenths[] = {16, 8, 0, 4, 12, 2, 6, 10, 14, 1, 3, 5, 7, 9, 11, 13, 15};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_MD_CTX, EVP_MD_CTX_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_CIPHER_CTX, EVP_CIPHER_CTX_free)

struct PfsSeal {
    PfsRefs refs;
    PfsKey name;
    pthread_mutex_t lock; /* guards the rest, and is not held while the source is read */
    PfsSource *source;    /* NULL once the key is made */
    uint8_t key[KEY_SIZE];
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

static bool
library_failed(GError **error)
{
    return pfs_fault(error, EIO, "libcrypto failed");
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
hash_windows(EVP_MD_CTX *hash, PfsSource *source, GError **error)
{
    uint8_t window[WINDOWS_WANTED * WINDOW];
    if (source->size <= sizeof window)
        return pfs_source_read(source, window, source->size, 0, error) &&
               (EVP_DigestUpdate(hash, window, source->size) == 1 || library_failed(error));
    uint64_t last = source->size - WINDOW;
    for (size_t i = 0, found = 0; i < G_N_ELEMENTS(sixteenths) && found < WINDOWS_WANTED; i++) {
        uint64_t offset = sixteenths[i] == 16 ? last : last / 16 * sixteenths[i];
        if (!pfs_source_read(source, window, WINDOW, offset, error))
            return false;
        if (EVP_DigestUpdate(hash, window, WINDOW) != 1)
            return library_failed(error);
        found += !is_padding(window);
    }
    return true;
}

static PfsSource *
source_if_needed(PfsSeal *self)
{
    PFS_LOCKED(&self->lock);
    return self->source != NULL ? pfs_source_ref(self->source) : NULL;
}

bool
pfs_seal_prepare(PfsSeal *self, GError **error)
{
    g_autoptr(PfsSource) source = source_if_needed(self);
    if (source == NULL)
        return true;
    uint8_t key[KEY_SIZE];
    g_autoptr(EVP_MD_CTX) hash = EVP_MD_CTX_new();
    if (hash == NULL || EVP_DigestInit_ex(hash, EVP_sha256(), NULL) != 1 ||
        EVP_DigestUpdate(hash, &self->name, sizeof self->name) != 1)
        return library_failed(error);
    if (!hash_windows(hash, source, error))
        return false;
    if (EVP_DigestFinal_ex(hash, key, NULL) != 1)
        return library_failed(error);
    PFS_LOCKED(&self->lock);
    if (self->source != NULL)
        memcpy(self->key, key, sizeof key);
    g_clear_pointer(&self->source, pfs_source_unref);
    return true;
}

/* Runs the cipher over the bytes, and leaves the tag to the caller. */
static EVP_CIPHER_CTX *
run_cipher(PfsSeal *self, PfsNonce nonce, bool closing, const uint8_t *from, size_t size, uint8_t *to,
           GError **error)
{
    G_STATIC_ASSERT(offsetof(PfsNonce, number) + sizeof nonce.number == NONCE_SIZE);
    if (!pfs_seal_prepare(self, error))
        return NULL;
    int count;
    g_autoptr(EVP_CIPHER_CTX) cipher = EVP_CIPHER_CTX_new();
    if (cipher != NULL &&
        EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, self->key, (const uint8_t *)&nonce, closing) ==
            1 &&
        EVP_CipherUpdate(cipher, to, &count, from, (int)size) == 1)
        return g_steal_pointer(&cipher);
    library_failed(error);
    return NULL;
}

bool
pfs_seal_close(PfsSeal *self, PfsNonce nonce, uint8_t *data, size_t size, GError **error)
{
    g_autoptr(EVP_CIPHER_CTX) cipher = run_cipher(self, nonce, true, data, size, data, error);
    int count;
    return cipher != NULL &&
           ((EVP_CipherFinal_ex(cipher, data + size, &count) == 1 &&
             EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, PFS_SEAL_TAG, data + size) == 1) ||
            library_failed(error));
}

bool
pfs_seal_open(PfsSeal *self, PfsNonce nonce, const uint8_t *sealed, size_t size, uint8_t *clear,
              GError **error)
{
    g_autoptr(EVP_CIPHER_CTX) cipher = run_cipher(self, nonce, false, sealed, size, clear, error);
    uint8_t tag[PFS_SEAL_TAG];
    memcpy(tag, sealed + size, sizeof tag);
    int count;
    return cipher != NULL && ((EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, sizeof tag, tag) == 1 &&
                               EVP_CipherFinal_ex(cipher, clear + size, &count) == 1) ||
                              pfs_fault(error, PFS_BAD_INDEX, "a stored index does not fit its source"));
}

bool
pfs_seal_blind(PfsSeal *self, uint64_t value, uint64_t *blinded, GError **error)
{
    if (!pfs_seal_prepare(self, error))
        return false;
    uint8_t both[KEY_SIZE + sizeof value];
    memcpy(both, self->key, KEY_SIZE);
    memcpy(both + KEY_SIZE, &value, sizeof value);
    uint8_t hash[KEY_SIZE];
    if (EVP_Digest(both, sizeof both, hash, NULL, EVP_sha256(), NULL) != 1)
        return library_failed(error);
    memcpy(blinded, hash, sizeof *blinded);
    *blinded |= 1;
    return true;
}
