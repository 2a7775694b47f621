/* 7z's encryption: AES-256 in CBC mode, with a key that SHA-256 makes from the password in UTF-16. */
#include <nettle/aes.h>
#include <nettle/cbc.h>
#include <nettle/sha2.h>

#include "decode/sevenzip/coder.h"

/* So many rounds go to the hash in one call, which would otherwise cost more than the hashing. */
constexpr int ROUNDS_AT_ONCE = 64;
constexpr size_t STEP = 16 << 10;

typedef struct {
    PfsDecoder decoder;
    struct CBC_CTX(struct aes256_ctx, AES_BLOCK_SIZE) cipher;
    uint8_t plain[STEP];
} Aes;

/* Each round hashes the seed, and then its own number in 64 bits. */
static void
hash_rounds(const GByteArray *seed, uint64_t rounds, uint8_t *key)
{
    size_t stride = seed->len + sizeof(uint64_t);
    size_t at_once = MIN(rounds, ROUNDS_AT_ONCE);
    g_autofree uint8_t *batch = g_malloc(at_once * stride);
    for (size_t i = 0; seed->len > 0 && i < at_once; i++)
        memcpy(batch + i * stride, seed->data, seed->len);
    struct sha256_ctx hash;
    sha256_init(&hash);
    for (uint64_t round = 0; round < rounds; round += at_once) {
        for (size_t i = 0; i < at_once; i++)
            memcpy(batch + i * stride + seed->len, &(uint64_t){GUINT64_TO_LE(round + i)}, sizeof(uint64_t));
        sha256_update(&hash, at_once * stride, batch);
    }
    sha256_digest(&hash, SHA256_DIGEST_SIZE, key);
}

static bool
make_key(Pfs7zKey *key, const char *password, GError **error)
{
    glong length;
    g_autofree gunichar2 *units = g_utf8_to_utf16(password, -1, nullptr, &length, nullptr);
    if (units == nullptr)
        return pfs_judge(error, PFS_UNREADABLE_ENCRYPTED, "the password for a 7z must be UTF-8");
    g_autoptr(GByteArray) seed =
        g_byte_array_append(g_byte_array_new(), key->recipe.salt, key->recipe.salt_size);
    for (glong i = 0; i < length; i++)
        g_byte_array_append(seed, (const uint8_t[]){units[i] & 0xff, units[i] >> 8}, 2);
    uint64_t rounds = pfs_7z_recipe_rounds(&key->recipe);
    if (rounds > 0)
        hash_rounds(seed, rounds, key->bytes);
    for (size_t i = 0; rounds == 0 && i < sizeof key->bytes; i++)
        key->bytes[i] = i < seed->len ? seed->data[i] : 0;
    return true;
}

static bool
decode(PfsDecoder *decoder, [[maybe_unused]] uint8_t *buffer, [[maybe_unused]] size_t length,
       [[maybe_unused]] size_t *count, GError **error)
{
    Aes *self = (Aes *)decoder;
    PfsInput *input = &decoder->input;
    if (!pfs_input_need(input, PFS_7Z_AES_BLOCK, "AES data", error))
        return false;
    size_t size = MIN(input->available, STEP) / PFS_7Z_AES_BLOCK * PFS_7Z_AES_BLOCK;
    CBC_DECRYPT(&self->cipher, aes256_decrypt, size, self->plain, input->next);
    pfs_input_skip(input, size);
    decoder->pending = (PfsPending){self->plain, size};
    return true;
}

static bool
start(Aes *self, const Pfs7zCoderSetup *setup, GError **error)
{
    Pfs7zKey *key = setup->key;
    Pfs7zRecipe recipe;
    uint8_t vector[PFS_7Z_AES_BLOCK];
    if (!pfs_7z_read_recipe(setup->coder->properties, &recipe, vector, error))
        return false;
    if (pfs_7z_key_change(key, &recipe) && !make_key(key, self->decoder.options->password, error)) {
        key->known = false;
        return false;
    }
    aes256_set_decrypt_key(&self->cipher.ctx, key->bytes);
    CBC_SET_IV(&self->cipher, vector);
    return true;
}

PfsDecoder *
pfs_7z_open_aes(const Pfs7zCoderSetup *setup, GError **error)
{
    static const PfsDecoderOps ops = {.decode = decode};
    g_autoptr(PfsDecoder) decoder = pfs_decoder_new(sizeof(Aes), &ops, &setup->setup);
    return start((Aes *)decoder, setup, error) ? g_steal_pointer(&decoder) : nullptr;
}
