#include "decode/sevenzip/header.h"

#include <inttypes.h>

#include "decode/deflate/inflate.h"

/* The start header, which says where the directory lies. */
enum {
    VERSION_AT = 6,
    CRC_AT = 8,
    DIRECTORY_OFFSET_AT = 12,
    DIRECTORY_SIZE_AT = 20,
    DIRECTORY_CRC_AT = 28,
    START_SIZE = 32,
};

/* How far into a file 7-Zip looks for an archive, and how far before its end for a lost directory. */
constexpr uint64_t PROGRAM_MAX = 8 << 20;
constexpr int LOST_DIRECTORY_MAX = 512;

constexpr uint64_t DIRECTORY_MAX = 1 << 30;
constexpr uint64_t FIRST_PART = 64 << 10;
constexpr int PACKINGS_MAX = 4;

static bool
has_right_crc(const uint8_t *start)
{
    return pfs_little_endian(start + CRC_AT, 4) ==
           pfs_crc32(0, start + DIRECTORY_OFFSET_AT, START_SIZE - DIRECTORY_OFFSET_AT);
}

/* Leaves the input at the archive, or at byte 0 if there is none. A program that unpacks 7z holds the magic
 * number too, but not the CRC. */
static bool
skip_program(PfsInput *input, GError **error)
{
    if (!pfs_input_fill(input, START_SIZE, error))
        return false;
    /* An archive whose magic number is damaged must not pass for another that it holds. */
    if (input->available < START_SIZE || has_right_crc(input->next) ||
        pfs_starts_with(input->next, input->available, PFS_7Z_MAGIC, PFS_7Z_MAGIC_SIZE))
        return true;
    while (input->available >= START_SIZE && input->offset <= PROGRAM_MAX) {
        size_t places = input->available - START_SIZE + 1;
        const uint8_t *found =
            memmem(input->next, places + PFS_7Z_MAGIC_SIZE - 1, PFS_7Z_MAGIC, PFS_7Z_MAGIC_SIZE);
        bool is_archive = found != nullptr && has_right_crc(found);
        pfs_input_skip(input, found != nullptr ? (size_t)(found - input->next) + !is_archive : places);
        if (is_archive)
            return true;
        if (!pfs_input_fill(input, START_SIZE, error))
            return false;
    }
    pfs_input_seek(input, 0);
    return true;
}

/* Describes a directory in the file as a stored block, so that it loads as a packed one does. */
static Pfs7zBlock
stored_at(uint64_t offset, uint64_t size)
{
    return (Pfs7zBlock){.coder_count = 1,
                        .input_count = 1,
                        .packed_count = 1,
                        .coders = {{.input_count = 1, .size = size}},
                        .inputs = {{.packed = true}},
                        .bounds = {offset, offset + size}};
}

/* A writer fills in the start header last. If it could not, a short directory may still end the file. */
static bool
find_lost_directory(PfsInput *input, Pfs7zBlock *block, GError **error)
{
    pfs_input_skip(input, pfs_input_remaining(input) - MIN(pfs_input_remaining(input), LOST_DIRECTORY_MAX));
    if (!pfs_input_fill(input, LOST_DIRECTORY_MAX, error))
        return false;
    for (size_t at = input->available; at-- > 0;) {
        Pfs7zCursor rest = {input->next + at, input->available - at, false};
        Pfs7zDirectory directory;
        if (pfs_7z_directory_parse(&directory, rest, 0, true, nullptr) && directory.blocks_left > 0) {
            *block = stored_at(input->offset + at, rest.left);
            return true;
        }
    }
    return pfs_input_truncated(input, "the unfinished 7z", error);
}

static bool
find_directory(Pfs7zHeader *self, PfsInput *input, Pfs7zBlock *block, GError **error)
{
    uint8_t start[START_SIZE];
    pfs_input_seek(input, 0);
    if (!skip_program(input, error) ||
        !pfs_input_expect(input, PFS_7Z_MAGIC, PFS_7Z_MAGIC_SIZE, "7z header", error) ||
        !pfs_input_need(input, START_SIZE, "7z header", error))
        return false;
    self->start = input->offset;
    memcpy(start, input->next, START_SIZE);
    pfs_input_skip(input, START_SIZE);
    if (start[VERSION_AT] != 0)
        return pfs_7z_unsupported(error, "a later version of the format");
    if (pfs_all_zeros(start + CRC_AT, START_SIZE - CRC_AT))
        return find_lost_directory(input, block, error);
    if (!has_right_crc(start))
        return pfs_judge(error, PFS_DAMAGE_CHECKSUM, "wrong 7z header CRC at byte %" PRIu64,
                         self->start + CRC_AT);
    uint64_t size = pfs_little_endian(start + DIRECTORY_SIZE_AT, 8);
    if (!pfs_input_pass(input, pfs_little_endian(start + DIRECTORY_OFFSET_AT, 8), "7z data", error))
        return false;
    *block = stored_at(input->offset, size);
    block->has_crc = true;
    block->crc = pfs_little_endian(start + DIRECTORY_CRC_AT, 4);
    return pfs_input_pass(input, size, "7z directory", error);
}

/* Memory grows with what is decoded, and not with what the block claims. */
static bool
unpack_and_parse(Pfs7zHeader *self, PfsDecoder *owner, Pfs7zChain *chain, const Pfs7zBlock *block,
                 bool with_entries, GError **error)
{
    uint64_t size = pfs_7z_block_size(block);
    uint64_t base = self->start + START_SIZE;
    Pfs7zCursor loaded = {};
    while (loaded.left < size) {
        size_t wanted = MIN(size, MAX(FIRST_PART, 2 * loaded.left));
        size_t count;
        if (wanted > PFS_FREE_WINDOW && !pfs_decoder_reserve_window(owner, wanted, error))
            return false;
        uint8_t *larger = g_try_realloc(self->bytes, wanted);
        if (larger == nullptr)
            return pfs_fault(error, ENOMEM, "loading a 7z directory");
        self->bytes = larger;
        if (!pfs_7z_chain_read(chain, larger + loaded.left, wanted - loaded.left, &count, error))
            return false;
        loaded = (Pfs7zCursor){larger, wanted, false};
        if (!with_entries && pfs_7z_directory_parse(&self->directory, loaded, base, false, nullptr))
            return true;
    }
    if (block->has_crc && pfs_crc32(0, self->bytes, size) != block->crc)
        return pfs_judge(error, PFS_DAMAGE_CHECKSUM, "the 7z directory at byte %" PRIu64 " has a wrong CRC",
                         block->bounds[0]);
    return pfs_7z_directory_parse(&self->directory, loaded, base, with_entries, error);
}

static bool
load_block(Pfs7zHeader *self, PfsDecoder *owner, const Pfs7zBlock *block, Pfs7zKey *key, bool with_entries,
           GError **error)
{
    Pfs7zKey estimate = *key;
    pfs_7z_key_estimate(&estimate, block);
    if (pfs_7z_block_size(block) > DIRECTORY_MAX || estimate.rounds > PFS_7Z_ROUNDS_MAX)
        return pfs_judge(error, PFS_UNREADABLE_LIMIT, "the 7z directory is too large, or has too many keys");
    g_autoptr(Pfs7zChain) chain = pfs_7z_chain_open(owner, block, key, error);
    g_autoptr(GError) failure = nullptr;
    if (chain == nullptr)
        return false;
    self->encrypted |= pfs_7z_is_encrypted(block);
    if (unpack_and_parse(self, owner, chain, block, with_entries, &failure))
        return true;
    if (self->encrypted)
        pfs_7z_blame_password(failure);
    return pfs_pass_on(error, &failure);
}

bool
pfs_7z_header_load(Pfs7zHeader *self, PfsDecoder *owner, Pfs7zKey *key, bool with_entries, GError **error)
{
    Pfs7zBlock block = {};
    if (!find_directory(self, &owner->input, &block, error))
        return false;
    self->end = block.bounds[1];
    if (pfs_7z_block_size(&block) == 0)
        return true;
    for (unsigned packings = 0; packings <= PACKINGS_MAX; packings++) {
        if (!load_block(self, owner, &block, key, with_entries, error))
            return false;
        if (self->bytes[0] != PFS_7Z_PACKED_DIRECTORY || !pfs_7z_next_block(&self->directory, &block))
            return true;
    }
    return pfs_7z_unsupported(error, "a directory that is packed so many times");
}
