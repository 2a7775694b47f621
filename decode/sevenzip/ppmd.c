/* PPMd, which no packaged library offers by itself. libarchive is given a made-up 7z whose one member is the
 * coder's output. */
#include <archive.h>
#include <stdio.h>

#include "decode/container/entry.h"
#include "decode/deflate/inflate.h"
#include "decode/sevenzip/coder.h"

constexpr int PROPERTIES_SIZE = 5;
constexpr int START_SIZE = 32;

/* libarchive 3.6 decodes past the end if a symbol spans two reads shortly before it. So the last read is
 * longer than all that its final 64 KiB of output can take. */
constexpr size_t LAST_READ = 512 << 10;

typedef struct {
    PfsDecoder decoder;
    PfsSource *wrapped;
    uint64_t offset;
    PfsBuffer block;
    struct archive *archive;
    GError *failure; /* of the input */
} Ppmd;

static void
append_fixed(GByteArray *bytes, uint64_t value, size_t width)
{
    g_byte_array_append(bytes, (const uint8_t *)&(uint64_t){GUINT64_TO_LE(value)}, width);
}

#define APPEND(bytes, text) g_byte_array_append(bytes, (const uint8_t *)(text), sizeof(text) - 1)

static PfsSource *
wrap(PfsSource *packed, const Pfs7zCoder *coder)
{
    GByteArray *directory = g_byte_array_new();
    APPEND(directory, "\x01\x04\x06\x00\x01\x09\xff"); /* one packed stream, of this size */
    append_fixed(directory, packed->size, 8);
    APPEND(directory, "\x00\x07\x0b\x01\x00\x01\x23\x03\x04\x01\x05"); /* one block, with one PPMd coder */
    g_byte_array_append(directory, coder->properties.next, PROPERTIES_SIZE);
    APPEND(directory, "\x0c\xff"); /* of this size */
    append_fixed(directory, coder->size, 8);
    APPEND(directory, "\x00\x08\x00\x00\x05\x01\x11\x05\x00\x61\x00\x00\x00\x00\x00"); /* one member, "a" */

    g_autoptr(GByteArray) place = g_byte_array_new();
    append_fixed(place, packed->size, 8);
    append_fixed(place, directory->len, 8);
    append_fixed(place, pfs_crc32(0, directory->data, directory->len), 4);
    GByteArray *start = APPEND(g_byte_array_new(), "7z\xbc\xaf\x27\x1c\x00\x04");
    append_fixed(start, pfs_crc32(0, place->data, place->len), 4);
    g_byte_array_append(start, place->data, place->len);

    PfsJoin *join = pfs_join_new();
    pfs_join_add_bytes(join, g_byte_array_free_to_bytes(start));
    pfs_join_add(join, packed, 0, packed->size);
    pfs_join_add_bytes(join, g_byte_array_free_to_bytes(directory));
    return pfs_join_finish(join);
}

/* The first read stops before the packed data, which can be read only once. */
static la_ssize_t
give_block([[maybe_unused]] struct archive *archive, void *data, const void **block)
{
    Ppmd *self = data;
    uint64_t left = self->wrapped->size - self->offset;
    size_t size = self->offset == 0 ? START_SIZE : left < 2 * LAST_READ ? left : LAST_READ;
    if (self->failure != nullptr || !pfs_buffer_reserve(&self->block, size, &self->failure) ||
        !pfs_source_read(self->wrapped, self->block.data, size, self->offset, &self->failure))
        return ARCHIVE_FATAL;
    self->offset += size;
    *block = self->block.data;
    return (la_ssize_t)size;
}

static la_int64_t
seek([[maybe_unused]] struct archive *archive, void *data, la_int64_t offset, int whence)
{
    Ppmd *self = data;
    uint64_t origin = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? self->offset : self->wrapped->size;
    self->offset = MIN(origin + offset, self->wrapped->size);
    return (la_int64_t)self->offset;
}

static bool
check(Ppmd *self, bool succeeded, GError **error)
{
    if (self->failure != nullptr)
        return pfs_pass_on(error, &self->failure);
    if (!succeeded && (self->archive == nullptr || archive_errno(self->archive) == ENOMEM))
        return pfs_fault(error, ENOMEM, "decoding PPMd");
    return succeeded || pfs_judge(error, PFS_DAMAGE_FORMAT, "invalid PPMd data");
}

static bool
start(Ppmd *self)
{
    struct archive *archive = self->archive = archive_read_new();
    struct archive_entry *entry;
    pfs_forget_errno();
    return archive != nullptr && archive_read_support_format_7zip(archive) == ARCHIVE_OK &&
           archive_read_set_seek_callback(archive, seek) == ARCHIVE_OK &&
           archive_read_open(archive, self, nullptr, give_block, nullptr) == ARCHIVE_OK &&
           archive_read_next_header(archive, &entry) >= ARCHIVE_WARN;
}

static bool
decode(PfsDecoder *decoder, [[maybe_unused]] uint8_t *buffer, [[maybe_unused]] size_t length,
       [[maybe_unused]] size_t *count, GError **error)
{
    Ppmd *self = (Ppmd *)decoder;
    if (self->archive == nullptr)
        return check(self, start(self), error);
    const void *data = nullptr;
    size_t size = 0;
    la_int64_t offset;
    int status = archive_read_data_block(self->archive, &data, &size, &offset);
    if (!check(self, status == ARCHIVE_OK && size > 0, error))
        return false;
    decoder->pending = (PfsPending){data, size};
    return true;
}

static void
clear(PfsDecoder *decoder)
{
    Ppmd *self = (Ppmd *)decoder;
    archive_read_free(self->archive);
    g_clear_pointer(&self->wrapped, pfs_source_unref);
    g_clear_error(&self->failure);
    g_free(self->block.data);
}

/* The model starts over when its memory is full, so unlike a dictionary, that cannot be cut to fit. */
static bool
reserve_model(PfsDecoder *decoder, Pfs7zCursor properties, GError **error)
{
    unsigned order = pfs_7z_fixed(&properties, 1);
    uint64_t memory = pfs_7z_fixed(&properties, 4);
    if (properties.overrun || order < 2 || order > 64 || memory < 2048 || memory > UINT32_MAX - 36)
        return pfs_7z_unsupported(error, "these settings for PPMd");
    return pfs_decoder_reserve_window(decoder, memory, error);
}

PfsDecoder *
pfs_7z_open_ppmd(const Pfs7zCoderSetup *setup, GError **error)
{
    static const PfsDecoderOps ops = {decode, clear};
    g_autoptr(PfsDecoder) decoder = pfs_decoder_new(sizeof(Ppmd), &ops, &setup->setup);
    if (!reserve_model(decoder, setup->coder->properties, error))
        return nullptr;
    ((Ppmd *)decoder)->wrapped = wrap(setup->setup.input, setup->coder);
    return g_steal_pointer(&decoder);
}
