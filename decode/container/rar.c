/* RAR 4 and 5, through libarchive. It skips the CRC of stored members and takes a file that was cut inside
 * a header for a whole one, so the chain of blocks is walked here as well. Only what is found that way, and
 * a wrong CRC of a stored member, counts as damage. */
#include <inttypes.h>

#include "decode/base/format.h"
#include "decode/container/rar/block.h"
#include "decode/container/rar/volumes.h"

/* How far into a self-extractor the archive may start. */
constexpr size_t PROGRAM_MAX = 8 << 20;
constexpr int CANDIDATES_MAX = 16;

static bool
recognises(const uint8_t *head, size_t size)
{
    return pfs_starts_with(head, size, PFS_RAR_MAGIC, PFS_RAR_MAGIC_SIZE);
}

static bool
pass_block(PfsInspector *inspector, PfsRarBlock *block, GError **error)
{
    if (!pfs_rar_block_pass(block, &inspector->input, inspector->version, error))
        return false;
    inspector->ended = block->is_last;
    return true;
}

static bool
check_start(PfsInspector *inspector, GError **error)
{
    PfsInput *input = &inspector->input;
    PfsRarBlock first;
    if (!pfs_rar_begin(input, &inspector->version, &first, error))
        return false;
    inspector->preamble = first.begins_loose_members ? input->offset : 0;
    return !first.is_volume || pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED,
                                         "this is one volume of a split rar, and the others were not found");
}

/* Moves past the next file, if there is one. */
static bool
find_file(PfsInspector *inspector, PfsRarBlock *block, GError **error)
{
    *block = (PfsRarBlock){};
    while (!inspector->ended && !block->is_file) {
        if (!pass_block(inspector, block, error))
            return false;
    }
    return true;
}

static bool
check_rest(PfsInspector *inspector, GError **error)
{
    for (PfsRarBlock block; !inspector->ended;) {
        if (!find_file(inspector, &block, error))
            return false;
    }
    return true;
}

static bool
out_of_step(PfsInspector *inspector, GError **error)
{
    uint64_t offset = inspector->input.offset;
    return check_rest(inspector, error) &&
           pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED,
                     "libarchive loses its way among the rar headers before byte %" PRIu64, offset);
}

/* libarchive composes the characters of each name, so a path that is to match one must be composed too. */
static bool
read_target(PfsInspector *inspector, const PfsRarBlock *block, GError **error)
{
    PfsSource *source = inspector->input.source;
    if (block->target_at > block->header_end ||
        block->target_size > MIN(block->header_end - block->target_at, PFS_INPUT_CAPACITY))
        return pfs_rar_invalid(block->target_at, error);
    g_autofree char *stored = g_malloc0(block->target_size + 1);
    if (!pfs_source_read(source, stored, block->target_size, block->target_at, error))
        return false;
    g_free(inspector->text);
    inspector->text = g_utf8_validate(stored, -1, nullptr) ? g_utf8_normalize(stored, -1, G_NORMALIZE_NFC)
                                                           : g_strdup(stored);
    return true;
}

static bool
check_entry(PfsInspector *inspector, PfsEntryFacts *facts, GError **error)
{
    PfsRarBlock block;
    if (!find_file(inspector, &block, error) ||
        (block.target_at != 0 && !read_target(inspector, &block, error)))
        return false;
    *facts = block.facts;
    facts->copy_of = block.target_at != 0 ? inspector->text : nullptr;
    return block.is_file || out_of_step(inspector, error);
}

static bool
check_end(PfsInspector *inspector, GError **error)
{
    PfsRarBlock block;
    return find_file(inspector, &block, error) && (!block.is_file || out_of_step(inspector, error));
}

/* The program of a self-extractor holds the magic number too, but no valid header follows it there. */
static PfsSource *
without_program(PfsSource *file, GError **error)
{
    uint8_t head[PFS_RAR_MAGIC_SIZE];
    if (!pfs_source_read(file, head, MIN(sizeof head, file->size), 0, error))
        return nullptr;
    if (file->size < sizeof head || recognises(head, sizeof head))
        return pfs_source_ref(file);
    size_t size = MIN(PROGRAM_MAX, file->size);
    g_autofree uint8_t *start = g_malloc(size);
    if (!pfs_source_read(file, start, size, 0, error))
        return nullptr;
    /* Behind anything else, it is a rar that is stored in what is left of a damaged one. */
    bool program = memcmp(head, "MZ", 2) == 0 || memcmp(head, "\177ELF", 4) == 0 ||
                   memcmp(head, "#!", 2) == 0 || memcmp(head + 1, "\xfa\xed\xfe", 3) == 0;
    const uint8_t *found = start;
    for (unsigned tries = 0; program && tries < CANDIDATES_MAX; tries++) {
        if ((found = memmem(found + 1, start + size - found - 1, PFS_RAR_MAGIC, PFS_RAR_MAGIC_SIZE)) ==
            nullptr)
            break;
        g_autoptr(PfsSource) rest = pfs_source_slice(file, found - start, file->size - (found - start));
        g_autoptr(GError) failure = nullptr;
        PfsInspector inspector = {};
        pfs_input_init(&inspector.input, rest, 0);
        bool begins = check_start(&inspector, &failure);
        pfs_input_clear(&inspector.input);
        if (!begins && !pfs_is_verdict(failure)) {
            pfs_pass_on(error, &failure);
            return nullptr;
        }
        if (begins || pfs_verdict_class(failure->code) == PFS_CLASS_UNREADABLE)
            return g_steal_pointer(&rest);
    }
    return pfs_source_ref(file);
}

static int
enable(struct archive *archive)
{
    int status = archive_read_support_format_rar(archive);
    return status != ARCHIVE_OK ? status : archive_read_support_format_rar5(archive);
}

static PfsDecoder *
open_rar(const PfsDecoderSetup *setup, GError **error)
{
    static const PfsUnpacker unpacker = {.name = "rar",
                                         .enable = enable,
                                         .compressed = true,
                                         .unicode_names = true,
                                         .check_start = check_start,
                                         .check_entry = check_entry,
                                         .check_end = check_end,
                                         .check_rest = check_rest};
    PfsDecoderSetup bare = *setup;
    const PfsPieces *volumes = pfs_pieces_of(setup, PFS_PIECES_RAR);
    g_autoptr(PfsSource) archive = bare.input = volumes != nullptr
                                                    ? pfs_rar_volumes_unite(setup->input, volumes, error)
                                                    : without_program(setup->input, error);
    return archive != nullptr ? pfs_unpack_open(&unpacker, &bare, error) : nullptr;
}

const PfsFormat pfs_format_rar = {
    .name = "rar",
    .archive_suffixes = PFS_SUFFIXES("rar"),
    .recognises = recognises,
    .open = open_rar,
    .holds_members = true,
    .slow = true,
};
