#include "decode/sevenzip/methods.h"

#include <inttypes.h>

#include "decode/base/format.h"
#include "decode/deflate/raw.h"

#ifdef PFS_HAVE_XZ
#define LIBLZMA(open, number) .open_in_liblzma = (open), .filter = (number)
#else
#define LIBLZMA(open, number) .filter = (number)
#endif

constexpr int METHOD_SWAP2 = 0x020302;
constexpr uint32_t METHOD_BCJ2 = 0x0303011b;
constexpr int BCJ2_INPUTS = 4;

/* A method that has no way to open cannot be read. */
typedef struct {
    uint64_t number;
    const char *name;
    Pfs7zOpen *open;
    bool is_format; /* the data is that of the format of this name */
    PfsDecoder *(*open_in_liblzma)(const Pfs7zCoderSetup *setup, uint64_t filter, GError **error);
    uint64_t filter;
} Method;

/* Stored data is the case of words of one byte. */
typedef struct {
    PfsDecoder decoder;
    unsigned last_in_word;
} Words;

static bool
decode_words(PfsDecoder *decoder, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    PfsInput *input = &decoder->input;
    size_t last = ((Words *)decoder)->last_in_word;
    if (!pfs_input_fill(input, last + 1, error))
        return false;
    /* The bytes after the last whole word keep their order. */
    size_t swap = input->available > last ? last : 0;
    size_t size = input->available & ~swap;
    size_t done = decoder->output - input->offset;
    *count = MIN(length, size - done);
    if (swap == 0)
        memcpy(buffer, input->next + done, *count);
    for (size_t i = 0; swap > 0 && i < *count; i++)
        buffer[i] = input->next[(done + i) ^ swap];
    pfs_input_skip(input, (done + *count) & ~swap);
    decoder->ended = pfs_input_remaining(input) == 0;
    return true;
}

static PfsDecoder *
open_words(const Pfs7zCoderSetup *setup, [[maybe_unused]] GError **error)
{
    static const PfsDecoderOps ops = {decode_words, nullptr};
    Words *self = pfs_decoder_new(sizeof(Words), &ops, &setup->setup);
    uint64_t method = setup->coder->method;
    self->last_in_word = method == 0 ? 0 : method == METHOD_SWAP2 ? 1 : 3;
    return &self->decoder;
}

static PfsDecoder *
open_deflate(const Pfs7zCoderSetup *setup, GError **error)
{
    return pfs_raw_deflate_open(&setup->setup, error);
}

static PfsDecoder *
open_deflate64(const Pfs7zCoderSetup *setup, GError **error)
{
    return pfs_deflate64_open(&setup->setup, error);
}

/* The filters' numbers are those of the xz format, as an older liblzma has no names for the newer ones. */
static const Method methods[] = {
    {0x00, "Copy", .open = open_words},
    {0x21, "LZMA2", LIBLZMA(pfs_7z_open_lzma, 0x21)},
    {0x030101, "LZMA", LIBLZMA(pfs_7z_open_lzma, UINT64_C(0x4000000000000001))},
    {0x030401, "PPMd", .open = pfs_7z_open_ppmd},
    {0x040108, "Deflate", .open = open_deflate},
    {0x040109, "Deflate64", .open = open_deflate64},
    {0x040202, "bzip2", .is_format = true},
    {0x04f71101, "zstd", .is_format = true},
    {0x04f71102, "Brotli", .open = nullptr},
    {0x04f71104, "lz4", .is_format = true},
    {0x03, "Delta", LIBLZMA(pfs_7z_open_filter, 0x03)},
    {0x03030103, "BCJ", LIBLZMA(pfs_7z_open_filter, 0x04)},
    {0x03030205, "PPC", LIBLZMA(pfs_7z_open_filter, 0x05)},
    {0x03030401, "IA64", LIBLZMA(pfs_7z_open_filter, 0x06)},
    {0x03030501, "ARM", LIBLZMA(pfs_7z_open_filter, 0x07)},
    {0x03030701, "ARMT", LIBLZMA(pfs_7z_open_filter, 0x08)},
    {0x03030805, "SPARC", LIBLZMA(pfs_7z_open_filter, 0x09)},
    {0x0a, "ARM64", LIBLZMA(pfs_7z_open_filter, 0x0a)},
    {0x0b, "RISCV", LIBLZMA(pfs_7z_open_filter, 0x0b)},
    {METHOD_BCJ2, "BCJ2", .open = pfs_7z_open_bcj2},
    {METHOD_SWAP2, "Swap2", .open = open_words},
    {0x020304, "Swap4", .open = open_words},
    {PFS_7Z_METHOD_AES, "AES", .open = pfs_7z_open_aes},
};

static const Method *
find_method(uint64_t number)
{
    static const Method unknown = {.name = "unknown"};
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
        if (methods[i].number == number)
            return &methods[i];
    }
    return &unknown;
}

bool
pfs_7z_method_check(const Pfs7zCoder *coder, const PfsDecodeOptions *options, GError **error)
{
    const Method *method = find_method(coder->method);
    if (coder->method == PFS_7Z_METHOD_AES && options->password == nullptr)
        return pfs_judge(error, PFS_UNREADABLE_ENCRYPTED, "7z encryption needs the option password_file");
    bool built = method->is_format ? pfs_format_by_name(method->name) != nullptr
                                   : method->open != nullptr || method->open_in_liblzma != nullptr;
    if (!built || coder->input_count != (coder->method == METHOD_BCJ2 ? BCJ2_INPUTS : 1))
        return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED, "7z method %" PRIX64 " (%s) cannot be read",
                         coder->method, method->name);
    return true;
}

PfsDecoder *
pfs_7z_method_open(const Pfs7zCoderSetup *setup, GError **error)
{
    const Method *method = find_method(setup->coder->method);
    if (method->open != nullptr)
        return method->open(setup, error);
    if (method->open_in_liblzma != nullptr)
        return method->open_in_liblzma(setup, method->filter, error);
    return pfs_format_by_name(method->name)->open(&setup->setup, error);
}
