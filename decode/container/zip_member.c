/* One member of a zip, from its local header on. An inner decoder reads the method, and gives the member
 * its points; this one holds the output against the CRC and the size in the directory. */
#include <inttypes.h>

#include "decode/container/libarchive.h"
#include "decode/container/zip.h"
#include "decode/deflate/inflate.h"

enum {
    METHOD_STORED = 0,
    METHOD_DEFLATE = 8,
    METHOD_LZMA = 14,
    METHOD_PPMD = 98,
    NAME_SIZE_AT = 26,
    EXTRA_SIZE_AT = 28,
    LIBARCHIVE_LOOKAHEAD = 64, /* it expects a directory to follow */
};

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
    static const PfsDecoderOps ops = {decode_stored, NULL};
    return pfs_decoder_new(sizeof(PfsDecoder), &ops, setup);
}

static bool
decode_deflated(PfsDecoder *decoder, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    PfsInflating *self = (PfsInflating *)decoder;
    if (!self->in_stream && !pfs_inflater_start(self->inflater, error))
        return false;
    self->in_stream = true;
    return pfs_inflater_step(self->inflater, buffer, length, count, &decoder->ended, error);
}

static PfsDecoder *
open_deflated(const PfsDecoderSetup *setup, GError **error)
{
    static const PfsDecoderOps ops = {decode_deflated, pfs_inflating_clear};
    return pfs_inflating_new(sizeof(PfsInflating), &ops, setup, error);
}

typedef struct {
    PfsDecoder decoder;
    PfsLibarchive reader;
} Streamed;

static bool
decode_streamed(PfsDecoder *decoder, G_GNUC_UNUSED uint8_t *buffer, G_GNUC_UNUSED size_t length,
                G_GNUC_UNUSED size_t *count, GError **error)
{
    return pfs_libarchive_read(&((Streamed *)decoder)->reader, &decoder->pending, &decoder->ended, error);
}

static void
clear_streamed(PfsDecoder *decoder)
{
    pfs_libarchive_clear(&((Streamed *)decoder)->reader);
}

/* LZMA and PPMd data begin with the size of the memory that libarchive is about to allocate for them. */
static bool
reserve_window(PfsDecoder *decoder, unsigned method, uint64_t data_start, GError **error)
{
    uint8_t head[9];
    if (method != METHOD_LZMA && method != METHOD_PPMD)
        return true;
    if (!pfs_source_read(decoder->input.source, head, sizeof head, data_start, error))
        return false;
    uint64_t size = method == METHOD_LZMA ? pfs_little_endian(head + 5, 4)
                                          : ((pfs_little_endian(head, 2) >> 4 & 0xff) + 1) << 20;
    return pfs_decoder_reserve_window(decoder, size, error);
}

/* Has libarchive read the member, local header and all. */
static PfsDecoder *
open_streamed(PfsDecoderSetup setup, unsigned method, uint64_t data_start, GError **error)
{
    static const PfsDecoderOps ops = {decode_streamed, clear_streamed};
    PfsJoin *join = pfs_join_new();
    pfs_join_add(join, setup.input, 0, setup.input->size);
    pfs_join_add(join, NULL, 0, LIBARCHIVE_LOOKAHEAD);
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
        (entry != NULL || pfs_judge(error, PFS_DAMAGE_FORMAT, "invalid zip member header"));
    return found ? g_steal_pointer(&decoder) : NULL;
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
        {METHOD_STORED, "stored", BUILT_IN}, {METHOD_DEFLATE, "deflate", BUILT_IN},
        {1, "shrink", UNREADABLE},           {6, "implode", UNREADABLE},
        {9, "Deflate64", UNREADABLE},        {12, "bzip2", FORMAT_OF_THAT_NAME},
        {METHOD_LZMA, "LZMA", LIBARCHIVE},   {93, "zstd", FORMAT_OF_THAT_NAME},
        {95, "xz", FORMAT_OF_THAT_NAME},     {96, "JPEG", UNREADABLE},
        {97, "WavPack", UNREADABLE},         {METHOD_PPMD, "PPMd", LIBARCHIVE},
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
    if (encrypted && options->password == NULL)
        return pfs_judge(error, PFS_UNREADABLE_ENCRYPTED, "%s encryption needs the option password_file",
                         member->encryption == PFS_ZIP_ZIPCRYPTO ? "ZipCrypto" : "AES");
    if (method->reader == UNREADABLE || (encrypted && method->reader != BUILT_IN) ||
        (method->reader == FORMAT_OF_THAT_NAME && pfs_format_by_name(method->name) == NULL))
        return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED, "zip method %u (%s) cannot be read%s",
                         member->method, method->name, encrypted ? " with encryption" : "");
    return true;
}

static bool
find_data(PfsSource *input, uint64_t packed_size, uint64_t *start, GError **error)
{
    uint8_t header[PFS_ZIP_LOCAL_HEADER_SIZE];
    if (!pfs_source_read(input, header, sizeof header, 0, error))
        return false;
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
    if (!check_readable(member, setup.options, error))
        return NULL;
    g_autoptr(PfsSource) input = setup.input = pfs_input_load_if_small(setup.input, error);
    if (input == NULL || !find_data(setup.input, member->packed_size, &start, error))
        return NULL;
    if (member->encryption != PFS_ZIP_PLAIN || method->reader == LIBARCHIVE)
        return open_streamed(setup, member->method, start, error);
    g_autoptr(PfsSource) data = pfs_source_slice(setup.input, start, member->packed_size);
    setup.input = data;
    if (member->method == METHOD_STORED || member->packed_size == 0)
        return open_stored(&setup);
    return member->method == METHOD_DEFLATE ? open_deflated(&setup, error)
                                            : pfs_format_by_name(method->name)->open(&setup, error);
}

typedef struct {
    PfsDecoder decoder;
    PfsZipMember member;
    bool verifying;
} Member;

static bool
read_and_verify(Member *self, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    PfsDecoder *decoder = &self->decoder;
    PfsDecoder *inner = decoder->inner;
    /* One byte more than is due shows a member that is too long. */
    uint64_t due = self->member.size - MIN(decoder->output, self->member.size);
    bool sound = pfs_decoder_read(inner, buffer, due < length ? due + 1 : length, count, error);
    *count = MIN(*count, due);
    if (!sound)
        return false;
    if (self->verifying)
        pfs_sum_add(&decoder->sum, buffer, *count);
    if (inner->output > self->member.size || (inner->ended && inner->output < self->member.size))
        return pfs_judge(error, PFS_DAMAGE_CHECKSUM,
                         "the zip member does not have its length of %" PRIu64 " bytes", self->member.size);
    if (inner->ended && self->verifying && pfs_sum_finish(&decoder->sum) != self->member.crc)
        return pfs_judge(error, PFS_DAMAGE_CHECKSUM, "the zip member has a wrong CRC");
    decoder->ended = inner->ended;
    return true;
}

static bool
decode(PfsDecoder *decoder, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    Member *self = (Member *)decoder;
    g_autoptr(GError) failure = NULL;
    if (read_and_verify(self, buffer, length, count, &failure))
        return true;
    /* One wrong password in 256 passes ZipCrypto's own check, and then looks like damage. */
    if (self->member.encryption == PFS_ZIP_ZIPCRYPTO && pfs_is_verdict(failure))
        return pfs_judge(error, PFS_UNREADABLE_ENCRYPTED,
                         "the password is wrong, or the zip member is damaged");
    return pfs_pass_on(error, &failure);
}

static PfsDecoder *
open_member(const PfsDecoderSetup *setup, GError **error)
{
    static const PfsDecoderOps ops = {decode, NULL};
    if (setup->parameters == NULL || g_bytes_get_size(setup->parameters) != sizeof(PfsZipMember)) {
        pfs_set_fault(error, PFS_BAD_INDEX, "the index does not describe this zip member");
        return NULL;
    }
    g_autoptr(PfsDecoder) decoder = pfs_decoder_new(sizeof(Member), &ops, setup);
    Member *self = (Member *)decoder;
    memcpy(&self->member, g_bytes_get_data(setup->parameters, NULL), sizeof self->member);
    self->verifying = setup->from == NULL && self->member.encryption != PFS_ZIP_AES_WITHOUT_CRC;
    pfs_sum_start(&decoder->sum, pfs_crc32, 0);
    decoder->declared_size = self->member.size;
    decoder->secret = self->member.encryption != PFS_ZIP_PLAIN;
    decoder->inner = open_inner(&self->member, *setup, error);
    return decoder->inner != NULL ? g_steal_pointer(&decoder) : NULL;
}

const PfsFormat pfs_format_zip_member = {.name = "zip member", .open = open_member};
