#include "decode/sevenzip/chain.h"

#include <inttypes.h>

#include "decode/sevenzip/methods.h"
#include "decode/sevenzip/pipe.h"

/* No method takes more input than twice its output and this much. */
constexpr uint64_t INPUT_SLACK = 1 << 20;

struct Pfs7zChain {
    PfsDecoder *owner;
    /* Without a lender: decoders that each waited for their own window could wait for one another. */
    PfsDecodeOptions options;
    uint64_t offset; /* of the block in the file */
    unsigned count;
    PfsDecoder *decoders[PFS_7Z_CODERS_MAX]; /* each after those that it reads from */
};

bool
pfs_7z_is_encrypted(const Pfs7zBlock *block)
{
    for (unsigned i = 0; i < block->coder_count; i++) {
        if (block->coders[i].method == PFS_7Z_METHOD_AES)
            return true;
    }
    return false;
}

bool
pfs_7z_check_methods(const Pfs7zBlock *block, const PfsDecodeOptions *options, GError **error)
{
    for (unsigned i = 0; i < block->coder_count; i++) {
        if (!pfs_7z_method_check(&block->coders[i], options, error))
            return false;
        /* Limits on size see the block's output alone, and would miss endless work on the way to it. */
        if (block->coders[i].size / 2 > MIN(pfs_7z_block_size(block), UINT64_MAX / 2) + INPUT_SLACK)
            return pfs_judge(error, PFS_UNREADABLE_LIMIT, "a 7z block has a stream far larger than its data");
    }
    return true;
}

static PfsDecoder *open_coder(Pfs7zChain *self, const Pfs7zBlock *block, unsigned index, Pfs7zKey *key,
                              GError **error);

/* Short streams come through the file's buffer, so that one read serves many small blocks. */
static PfsSource *
open_packed(PfsInput *file, uint64_t offset, uint64_t size, GError **error)
{
    if (size > PFS_INPUT_CAPACITY / 4)
        return pfs_source_slice(file->source, offset, size);
    pfs_input_seek(file, offset);
    return pfs_input_fill(file, size, error) ? pfs_source_from_bytes(g_bytes_new(file->next, size)) : nullptr;
}

static PfsSource *
open_input(Pfs7zChain *self, const Pfs7zBlock *block, Pfs7zInput input, Pfs7zKey *key, GError **error)
{
    if (input.packed) {
        const uint64_t *bounds = &block->bounds[input.index];
        return open_packed(&self->owner->input, bounds[0], bounds[1] - bounds[0], error);
    }
    PfsDecoder *decoder = open_coder(self, block, input.index, key, error);
    return decoder != nullptr ? pfs_7z_pipe_new(decoder, block->coders[input.index].size) : nullptr;
}

/* The decoder belongs to the chain. */
static PfsDecoder *
open_coder(Pfs7zChain *self, const Pfs7zBlock *block, unsigned index, Pfs7zKey *key, GError **error)
{
    const Pfs7zCoder *coder = &block->coders[index];
    g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func((GDestroyNotify)pfs_source_unref);
    for (unsigned i = 0; i < coder->input_count; i++) {
        PfsSource *input = open_input(self, block, block->inputs[coder->first_input + i], key, error);
        if (input == nullptr)
            return nullptr;
        g_ptr_array_add(inputs, input);
    }
    Pfs7zCoderSetup setup = {
        .setup = {.input = inputs->pdata[0], .options = &self->options, .depth = self->owner->depth},
        .inputs = (PfsSource *const *)inputs->pdata,
        .coder = coder,
        .key = key,
    };
    PfsDecoder *decoder = pfs_7z_method_open(&setup, error);
    if (decoder != nullptr)
        self->decoders[self->count++] = decoder;
    return decoder;
}

static bool
reserve_windows(Pfs7zChain *self, GError **error)
{
    uint64_t total = 0;
    for (unsigned i = 0; i < self->count; i++)
        total += self->decoders[i]->window;
    return pfs_decoder_reserve_window(self->owner, total, error);
}

Pfs7zChain *
pfs_7z_chain_open(PfsDecoder *owner, const Pfs7zBlock *block, Pfs7zKey *key, GError **error)
{
    if (!pfs_7z_check_methods(block, owner->options, error))
        return nullptr;
    if (block->bounds[block->packed_count] > owner->input.source->size) {
        pfs_ignore(pfs_input_truncated(&owner->input, "7z data", error)); /* it only sets the error */
        return nullptr;
    }
    g_autoptr(Pfs7zChain) self = g_new0(Pfs7zChain, 1);
    self->owner = owner;
    self->options = *owner->options;
    self->options.lender = nullptr;
    self->options.threads = 1;
    self->offset = block->bounds[0];
    bool opened = open_coder(self, block, block->root, key, error) != nullptr && reserve_windows(self, error);
    return opened ? g_steal_pointer(&self) : nullptr;
}

void
pfs_7z_chain_free(Pfs7zChain *self)
{
    while (self->count > 0)
        pfs_decoder_free(self->decoders[--self->count]);
    g_free(self);
}

bool
pfs_7z_chain_read(Pfs7zChain *self, void *buffer, size_t length, size_t *count, GError **error)
{
    /* zstd and lz4 learn their windows only from their data. */
    if (pfs_7z_read_exactly(self->decoders[self->count - 1], buffer, length, count, error))
        return reserve_windows(self, error);
    g_prefix_error(error, "in the 7z block at byte %" PRIu64 ", ", self->offset);
    return false;
}

void
pfs_7z_blame_password(GError *failure)
{
    if (!pfs_is_verdict(failure))
        return;
    failure->code = PFS_UNREADABLE_ENCRYPTED;
    g_free(failure->message);
    failure->message = g_strdup("the password is wrong, or the encrypted 7z data is damaged");
}
