/* One member of a zip, from its local header on. An inner decoder reads the method, and gives the member
 * its points; this one holds the output against the CRC and the size in the directory. */
#include <inttypes.h>

#include "decode/container/libarchive.h"
#include "decode/container/zip_format.h"
#include "decode/deflate/inflate.h"
#include "decode/deflate/raw.h"

enum {
    METHOD_DEFLATE = 8,
    METHOD_DEFLATE64 = 9,
    METHOD_LZMA = 14,
    METHOD_PPMD = 98,
    FLAGS_AT = 6,
    FLAG_LZMA_END_MARK = 0x2,
    NAME_SIZE_AT = 26,
    EXTRA_SIZE_AT = 28,
    LIBARCHIVE_LOOKAHEAD = 64, /* it expects a directory to follow */
};

/* LZMA data begins with a version and the size of the settings. A .lzma file begins with those settings. */
enum {
    LZMA_SETTINGS_AT = 4,
    LZMA_SETTINGS_SIZE = 5,
    LZMA_DATA_AT = 9,
};

constexpr int DEFLATE_MAX_RATIO = 1032;

static bool
decode_stored(PfsDecoder *self, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    PfsInput *input = &self->input;
    size_t size = MIN(length, pfs_input_remaining(input));
    pfs_decoder_offer_point(self, 0);
    if (!pfs_source_read(input->source, buffer, size, input->offset, error))
        return false;
    *count = size;
    pfs_input_skip(input, size);
    self->ended = pfs_input_remaining(input) == 0;
    return true;
}

static PfsDecoder *
open_stored(const PfsDecoderSetup *setup)
{
    static const PfsDecoderOps ops = {decode_stored, nullptr};
    return pfs_decoder_new(sizeof(PfsDecoder), &ops, setup);
}

/* Makes a .lzma file of the data. That gives its size only if it has no end mark. */
static PfsDecoder *
open_lzma(PfsDecoderSetup setup, const PfsZipMember *member, unsigned flags, GError **error)
{
    if (setup.input->size < LZMA_DATA_AT) {
        g_set_error_literal(error, PFS_VERDICT, PFS_DAMAGE_FORMAT, "the zip member has no LZMA header");
        return nullptr;
    }
    uint64_t size = GUINT64_TO_LE((flags & FLAG_LZMA_END_MARK) != 0 ? UINT64_MAX : member->size);
    PfsJoin *join = pfs_join_new();
    pfs_join_add(join, setup.input, LZMA_SETTINGS_AT, LZMA_SETTINGS_SIZE);
    pfs_join_add_bytes(join, g_bytes_new(&size, sizeof size));
    pfs_join_add(join, setup.input, LZMA_DATA_AT, setup.input->size - LZMA_DATA_AT);
    g_autoptr(PfsSource) file = pfs_join_finish(join);
    setup.input = file;
    return pfs_format_by_name("lzma")->open(&setup, error);
}

typedef struct {
    PfsDecoder decoder;
    PfsLibarchive reader;
} Streamed;

static bool
decode_streamed(PfsDecoder *decoder, [[maybe_unused]] uint8_t *buffer, [[maybe_unused]] size_t length,
                [[maybe_unused]] size_t *count, GError **error)
{
    return pfs_libarchive_read(&((Streamed *)decoder)->reader, &decoder->pending, &decoder->ended, error);
}

static void
clear_streamed(PfsDecoder *decoder)
{
    pfs_libarchive_clear(&((Streamed *)decoder)->reader);
}

/* PPMd data begins with the size of the memory that libarchive is about to allocate for it. */
static bool
reserve_window(PfsDecoder *decoder, unsigned method, uint64_t data_start, GError **error)
{
    uint8_t head[2];
    return method != METHOD_PPMD ||
           (pfs_source_read(decoder->input.source, head, sizeof head, data_start, error) &&
            pfs_decoder_reserve_window(decoder, ((pfs_little_endian(head, 2) >> 4 & 0xff) + 1) << 20, error));
}

/* Has libarchive read the member, local header and all. */
static PfsDecoder *
open_streamed(PfsDecoderSetup setup, unsigned method, uint64_t data_start, GError **error)
{
    static const PfsDecoderOps ops = {decode_streamed, clear_streamed};
    PfsJoin *join = pfs_join_new();
    pfs_join_add(join, setup.input, 0, setup.input->size);
    pfs_join_add(join, nullptr, 0, LIBARCHIVE_LOOKAHEAD);
    g_autoptr(PfsSource) padded = pfs_join_finish(join);
    setup.input = padded;
    g_autoptr(PfsDecoder) decoder = pfs_decoder_new(sizeof(Streamed), &ops, &setup);
    PfsLibarchive *reader = &((Streamed *)decoder)->reader;
    struct archive_entry *entry;
    bool found =
        reserve_window(decoder, method, data_start, error) &&
        pfs_libarchive_open(reader, &decoder->input, "zip", archive_read_support_format_zip_streamable,
                            setup.options->password, error) &&
        pfs_libarchive_next(reader, &entry, error) &&
        (entry != nullptr ||
         pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED, "libarchive does not find the zip member"));
    return found ? g_steal_pointer(&decoder) : nullptr;
}

typedef struct {
    unsigned number;
    const char *name;
    enum {
        UNREADABLE,
        BUILT_IN,
        FORMAT_OF_THAT_NAME,
        LIBARCHIVE,
    } reader;
} Method;

static const Method *
find_method(unsigned number)
{
    static const Method unknown = {0, "unknown", UNREADABLE};
    static const Method methods[] = {
        {PFS_ZIP_STORED, "stored", BUILT_IN},
        {METHOD_DEFLATE, "deflate", BUILT_IN},
        {1, "shrink", UNREADABLE},
        {6, "implode", UNREADABLE},
        {METHOD_DEFLATE64, "Deflate64", BUILT_IN},
        {12, "bzip2", FORMAT_OF_THAT_NAME},
        {METHOD_LZMA, "lzma", FORMAT_OF_THAT_NAME},
        {93, "zstd", FORMAT_OF_THAT_NAME},
        {95, "xz", FORMAT_OF_THAT_NAME},
        {96, "JPEG", UNREADABLE},
        {97, "WavPack", UNREADABLE},
        {METHOD_PPMD, "PPMd", LIBARCHIVE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
        if (methods[i].number == number)
            return &methods[i];
    }
    return &unknown;
}

static bool
check_readable(const PfsZipMember *member, const PfsDecodeOptions *options, GError **error)
{
    const Method *method = find_method(member->method);
    bool encrypted = member->encryption != PFS_ZIP_PLAIN;
    if (member->encryption == PFS_ZIP_STRONG)
        return pfs_judge(error, PFS_UNREADABLE_ENCRYPTED, "PKWARE's strong encryption cannot be read");
    if (encrypted && options->password == nullptr)
        return pfs_judge(error, PFS_UNREADABLE_ENCRYPTED, "%s encryption needs the option password_file",
                         member->encryption == PFS_ZIP_ZIPCRYPTO ? "ZipCrypto" : "AES");
    bool decryptable =
        member->method == PFS_ZIP_STORED || member->method == METHOD_DEFLATE; /* by libarchive */
    if (method->reader == UNREADABLE || (encrypted && !decryptable) ||
        (method->reader == FORMAT_OF_THAT_NAME && pfs_format_by_name(method->name) == nullptr))
        return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED, "zip method %u (%s) cannot be read%s",
                         member->method, method->name, encrypted ? " with encryption" : "");
    return true;
}

static bool
find_data(PfsSource *input, uint64_t packed_size, uint64_t *start, unsigned *flags, GError **error)
{
    uint8_t header[PFS_ZIP_LOCAL_HEADER_SIZE];
    if (!pfs_source_read(input, header, sizeof header, 0, error))
        return false;
    *flags = pfs_little_endian(header + FLAGS_AT, 2);
    *start = sizeof header + pfs_little_endian(header + NAME_SIZE_AT, 2) +
             pfs_little_endian(header + EXTRA_SIZE_AT, 2);
    if (memcmp(header, PFS_ZIP_LOCAL_MAGIC, PFS_ZIP_MAGIC_SIZE) != 0 || *start > input->size ||
        packed_size > input->size - *start)
        return pfs_judge(error, PFS_DAMAGE_FORMAT, "invalid zip member header");
    return true;
}

static PfsDecoder *
open_inner(const PfsZipMember *member, PfsDecoderSetup setup, GError **error)
{
    const Method *method = find_method(member->method);
    uint64_t start;
    unsigned flags;
    if (!check_readable(member, setup.options, error))
        return nullptr;
    g_autoptr(PfsSource) input = setup.input = pfs_input_load_if_small(setup.input, error);
    if (input == nullptr || !find_data(setup.input, member->packed_size, &start, &flags, error))
        return nullptr;
    if (member->encryption != PFS_ZIP_PLAIN || method->reader == LIBARCHIVE)
        return open_streamed(setup, member->method, start, error);
    g_autoptr(PfsSource) data = pfs_source_slice(setup.input, start, member->packed_size);
    setup.input = data;
    if (member->method == PFS_ZIP_STORED || member->packed_size == 0)
        return open_stored(&setup);
    if (member->method == METHOD_DEFLATE64)
        return pfs_deflate64_open(&setup, error);
    if (member->method == METHOD_LZMA)
        return open_lzma(setup, member, flags, error);
    return member->method == METHOD_DEFLATE ? pfs_raw_deflate_open(&setup, error)
                                            : pfs_format_by_name(method->name)->open(&setup, error);
}

typedef struct {
    PfsDecoder decoder;
    PfsZipMember member;
    bool verifying;
} Member;

/* Writers without zip64, such as that of macOS, keep only the lowest 32 bits of a size. */
static bool
size_may_have_wrapped(const PfsZipMember *member)
{
    return member->method == METHOD_DEFLATE && member->size <= UINT32_MAX &&
           member->packed_size >= (member->size + UINT32_MAX) / DEFLATE_MAX_RATIO;
}

/* What follows the codec's stream does not matter, as the CRC and the size decide whether all is there. */
static bool
read_inner(PfsDecoder *inner, uint8_t *buffer, size_t length, size_t *count, bool *ended, GError **error)
{
    g_autoptr(GError) failure = nullptr;
    bool sound = pfs_decoder_read(inner, buffer, length, count, &failure);
    *ended = sound ? inner->ended
                   : pfs_is_verdict(failure) &&
                         (pfs_verdict_is_usable(failure->code) || failure->code == PFS_DAMAGE_TRAILING_DATA);
    return sound || *ended || pfs_pass_on(error, &failure);
}

static bool
read_and_verify(Member *self, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    PfsDecoder *decoder = &self->decoder;
    PfsDecoder *inner = decoder->inner;
    bool wraps = size_may_have_wrapped(&self->member);
    uint64_t most = wraps ? UINT64_MAX : self->member.size;
    /* One byte more than is due shows a member that is too long. */
    uint64_t due = most - MIN(decoder->output, most);
    bool ended;
    bool sound = read_inner(inner, buffer, due < length ? due + 1 : length, count, &ended, error);
    *count = MIN(*count, due);
    if (!sound)
        return false;
    if (self->verifying)
        pfs_sum_add(&decoder->sum, buffer, *count);
    if (inner->output > most ||
        (ended && (wraps ? (uint32_t)inner->output : inner->output) != self->member.size))
        return pfs_judge(error, PFS_DAMAGE_CHECKSUM,
                         "the zip member does not have its length of %" PRIu64 " bytes", self->member.size);
    if (ended && self->verifying && pfs_sum_finish(&decoder->sum) != self->member.crc)
        return pfs_judge(error, PFS_DAMAGE_CHECKSUM, "the zip member has a wrong CRC");
    decoder->ended = ended;
    return true;
}

static bool
decode(PfsDecoder *decoder, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    Member *self = (Member *)decoder;
    g_autoptr(GError) failure = nullptr;
    if (read_and_verify(self, buffer, length, count, &failure))
        return true;
    /* One wrong password in 256 passes ZipCrypto's own check, and then looks like damage. */
    if (self->member.encryption == PFS_ZIP_ZIPCRYPTO && pfs_is_verdict(failure))
        return pfs_judge(error, PFS_UNREADABLE_ENCRYPTED,
                         "the password is wrong, or the zip member is damaged");
    return pfs_pass_on(error, &failure);
}

static bool
read_parameters(const PfsDecoderSetup *setup, PfsZipMember *member)
{
    if (setup->parameters == nullptr || g_bytes_get_size(setup->parameters) != sizeof *member)
        return false;
    memcpy(member, g_bytes_get_data(setup->parameters, nullptr), sizeof *member);
    return true;
}

static PfsDecoder *
open_member(const PfsDecoderSetup *setup, GError **error)
{
    static const PfsDecoderOps ops = {decode, nullptr};
    PfsZipMember member;
    if (!read_parameters(setup, &member)) {
        pfs_set_fault(error, PFS_BAD_INDEX, "the index does not describe this zip member");
        return nullptr;
    }
    g_autoptr(PfsDecoder) decoder = pfs_decoder_new(sizeof(Member), &ops, setup);
    Member *self = (Member *)decoder;
    self->member = member;
    self->verifying = setup->from == nullptr && self->member.encryption != PFS_ZIP_AES_WITHOUT_CRC;
    pfs_sum_start(&decoder->sum, pfs_crc32, 0);
    decoder->declared_size = self->member.size;
    decoder->secret = self->member.encryption != PFS_ZIP_PLAIN;
    decoder->inner = open_inner(&self->member, *setup, error);
    return decoder->inner != nullptr ? g_steal_pointer(&decoder) : nullptr;
}

static uint64_t
claimed_size(const PfsDecoderSetup *setup)
{
    PfsZipMember member;
    return read_parameters(setup, &member) ? member.size : 0;
}

const PfsFormat pfs_format_zip_member = {
    .name = "zip member", .open = open_member, .claimed_size = claimed_size};
