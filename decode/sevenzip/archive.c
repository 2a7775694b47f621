/* 7z. The decoder yields the blocks one after another. Each starts at a point, whose context is its number.
 * A block that cannot be read yields nothing, and a damaged one yields what precedes the damage. */
#include <inttypes.h>

#include "decode/base/format.h"
#include "decode/sevenzip/header.h"
#include "decode/sevenzip/members.h"

/* Where a library notices damage depends on the sizes of the calls to it. Blocks are always decoded in steps
 * of this size, so that a later read finds a damaged one as long as the scan did. */
constexpr size_t STEP = 64 << 10;

/* The output is read in chunks of this size. Zeros fill up the last chunk of a long block, or else the next
 * block's first member could not be read without decoding all of the long one. */
constexpr size_t CHUNK = 32 << 10;
constexpr uint64_t LONG_BLOCK = 256 << 10;

typedef struct {
    PfsDecoder decoder;
    Pfs7zHeader header;
    Pfs7zMembers *members; /* or nullptr */
    Pfs7zKey key;
    bool has_too_many_keys;

    uint64_t block_number; /* of the next */
    uint64_t block_start;  /* in the output */
    uint64_t block_left;
    Pfs7zChain *chain; /* nullptr between blocks */
    uint8_t step[STEP];
} Archive;

static bool
recognises(const uint8_t *head, size_t size)
{
    return pfs_starts_with(head, size, PFS_7Z_MAGIC, PFS_7Z_MAGIC_SIZE);
}

/* Delivers the first bytes of `step`. A verdict ends the block, but only a fault ends the archive. */
static bool
deliver(Archive *self, size_t size, GError **failure, GError **error)
{
    if (*failure != nullptr && !pfs_is_verdict(*failure))
        return pfs_pass_on(error, failure);
    self->block_left -= size;
    if (*failure != nullptr || self->block_left == 0)
        g_clear_pointer(&self->chain, pfs_7z_chain_free);
    if (self->members != nullptr && !pfs_7z_members_take(self->members, self->step, size, *failure, error))
        return false;
    self->decoder.pending = (PfsPending){self->step, size};
    return true;
}

static bool
begin_block(Archive *self, const Pfs7zBlock *block, GError **error)
{
    PfsDecoder *decoder = &self->decoder;
    g_autoptr(GError) failure = nullptr;
    bool encrypted = pfs_7z_is_encrypted(block);
    pfs_input_seek(&decoder->input, block->bounds[0]);
    pfs_decoder_offer_point(decoder, self->block_number++);
    self->block_left = block->member_count > 0 ? pfs_7z_block_size(block) : 0;
    /* A library may count bytes that damage kept it from writing. They must not be an earlier block's. */
    memset(self->step, 0, MIN(STEP, self->block_left));
    if (encrypted && self->has_too_many_keys)
        failure = g_error_new(PFS_VERDICT, PFS_UNREADABLE_LIMIT, "the 7z has too many different keys");
    else if (self->block_left > 0)
        self->chain = pfs_7z_chain_open(decoder, block, &self->key, &failure);
    if (self->members != nullptr)
        pfs_7z_members_begin(self->members, decoder->output, encrypted && self->chain != nullptr);
    return deliver(self, 0, &failure, error);
}

/* What follows a self-extractor's archive is the signature of the program. */
static bool
check_trailer(Archive *self, GError **error)
{
    PfsInput *input = &self->decoder.input;
    for (pfs_input_seek(input, self->header.end); self->header.start == 0 && pfs_input_remaining(input) > 0;
         pfs_input_skip(input, input->available)) {
        if (!pfs_input_fill(input, 1, error))
            return false;
        if (!pfs_all_zeros(input->next, input->available))
            return pfs_judge(error, PFS_ODD_TRAILER, "%" PRIu64 " bytes that are not 7z follow byte %" PRIu64,
                             input->source->size - self->header.end, self->header.end);
    }
    return true;
}

static bool
pad(Archive *self, size_t size)
{
    self->decoder.pending = (PfsPending){memset(self->step, 0, size), size};
    return true;
}

static bool
decode(PfsDecoder *decoder, [[maybe_unused]] uint8_t *buffer, [[maybe_unused]] size_t length,
       [[maybe_unused]] size_t *count, GError **error)
{
    Archive *self = (Archive *)decoder;
    if (self->chain != nullptr) {
        g_autoptr(GError) failure = nullptr;
        size_t size;
        /* deliver() takes the failure. */
        pfs_ignore(pfs_7z_chain_read(self->chain, self->step, MIN(STEP, self->block_left), &size, &failure));
        return deliver(self, size, &failure, error);
    }
    if (self->header.directory.blocks_left > 0 && decoder->output - self->block_start >= LONG_BLOCK &&
        decoder->output % CHUNK != 0)
        return pad(self, CHUNK - decoder->output % CHUNK);
    self->block_start = decoder->output;
    Pfs7zBlock block;
    if (pfs_7z_next_block(&self->header.directory, &block))
        return begin_block(self, &block, error);
    /* Secrecy travels with the output. Without any, decrypted names or a wrong password's verdicts would be
     * stored. */
    if (decoder->secret && decoder->output == 0)
        return pad(self, 1);
    decoder->ended = self->members == nullptr ||
                     (pfs_7z_members_finish(self->members, error) && check_trailer(self, error));
    return decoder->ended;
}

/* Settles what must be known before any output, and must not depend on where the decoder starts. */
static void
survey_blocks(Archive *self)
{
    PfsDecoder *decoder = &self->decoder;
    Pfs7zKey estimate = {};
    Pfs7zBlock block;
    decoder->secret = self->header.encrypted;
    for (Pfs7zDirectory walk = self->header.directory; pfs_7z_next_block(&walk, &block);) {
        if (!pfs_7z_check_methods(&block, decoder->options, nullptr))
            continue;
        decoder->secret |= pfs_7z_is_encrypted(&block);
        decoder->declared_size += MIN(pfs_7z_block_size(&block), UINT64_MAX - decoder->declared_size);
        pfs_7z_key_estimate(&estimate, &block);
    }
    self->has_too_many_keys = estimate.rounds > PFS_7Z_ROUNDS_MAX;
}

static void
clear(PfsDecoder *decoder)
{
    Archive *self = (Archive *)decoder;
    g_clear_pointer(&self->chain, pfs_7z_chain_free);
    g_clear_pointer(&self->members, pfs_7z_members_free);
    g_free(self->header.bytes);
}

static PfsDecoder *
open_7z(const PfsDecoderSetup *setup, GError **error)
{
    static const PfsDecoderOps ops = {decode, clear};
    g_autoptr(PfsDecoder) decoder = pfs_decoder_new(sizeof(Archive), &ops, setup);
    Archive *self = (Archive *)decoder;
    if (!pfs_7z_header_load(&self->header, decoder, &self->key, setup->members != nullptr, error))
        return nullptr;
    survey_blocks(self);
    if (setup->members != nullptr)
        self->members = pfs_7z_members_new(&self->header.directory, setup->members);
    self->block_start = decoder->output;
    Pfs7zBlock passed;
    while (setup->from != nullptr && self->block_number < setup->from->context &&
           pfs_7z_next_block(&self->header.directory, &passed))
        self->block_number++;
    return g_steal_pointer(&decoder);
}

const PfsFormat pfs_format_7z = {
    .name = "7z",
    .archive_suffixes = PFS_SUFFIXES("7z"),
    .recognises = recognises,
    .open = open_7z,
    .holds_members = true,
    .slow = true,
};
