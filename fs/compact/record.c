#include "fs/compact/record.h"

#include <limits.h>
#include <stdckdint.h>
#include <zstd.h>

constexpr int VERSION = 1;
constexpr int LEVEL = 12;

typedef struct {
    char magic[8];
    uint64_t size;
} Footer;

#define AT(field) offsetof(PfsRecordedPart, field)
constexpr size_t NO_BASE = SIZE_MAX;

/* A number is stored as its difference from a like one, which leaves little to store. */
static const struct {
    size_t field, base;
    bool base_is_in_previous;
} numbers[] = {
    {AT(span), NO_BASE, false},
    {AT(gap), NO_BASE, false},
    {AT(text_size), AT(span), false},
    {AT(sidecar), NO_BASE, false},
    {AT(mtime), AT(mtime), true},
    {AT(atime), AT(mtime), false},
    {AT(sidecar_mtime), AT(mtime), false},
};

static const size_t strings[] = {AT(name), AT(prefix), AT(sidecar_bytes), AT(xattrs)};

static uint64_t *
number_at(const PfsRecordedPart *part, size_t field)
{
    return (uint64_t *)((char *)part + field);
}

static GBytes **
string_at(const PfsRecordedPart *part, size_t field)
{
    return (GBytes **)((char *)part + field);
}

static PfsRecordedPart *
part_at(const PfsOutputRecord *self, size_t index)
{
    return &g_array_index(self->parts, PfsRecordedPart, index);
}

static uint64_t
base_of(const PfsOutputRecord *self, size_t column, size_t index)
{
    bool previous = numbers[column].base_is_in_previous;
    return numbers[column].base == NO_BASE || (previous && index == 0)
               ? 0
               : *number_at(part_at(self, index - previous), numbers[column].base);
}

PfsRecordedPart
pfs_recorded_part_copy(const PfsRecordedPart *self)
{
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        g_bytes_ref(*string_at(self, strings[i]));
    return *self;
}

void
pfs_recorded_part_clear(PfsRecordedPart *self)
{
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        g_clear_pointer(string_at(self, strings[i]), g_bytes_unref);
}

void
pfs_record_init(PfsOutputRecord *self)
{
    *self = (PfsOutputRecord){g_array_new(false, true, sizeof(PfsRecordedPart)), 0};
    g_array_set_clear_func(self->parts, (GDestroyNotify)pfs_recorded_part_clear);
}

void
pfs_record_clear(PfsOutputRecord *self)
{
    g_clear_pointer(&self->parts, g_array_unref);
}

uint64_t
pfs_record_body_size(const PfsOutputRecord *self)
{
    uint64_t size = 0;
    for (size_t i = 0; i < self->parts->len; i++) {
        if (ckd_add(&size, size, part_at(self, i)->span) || ckd_add(&size, size, part_at(self, i)->gap))
            return UINT64_MAX;
    }
    return size;
}

static void
put_varint(GString *bytes, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(bytes, (char)(value | 0x80));
    g_string_append_c(bytes, (char)value);
}

GBytes *
pfs_record_encode(const PfsOutputRecord *self)
{
    g_autoptr(GString) plain = g_string_new(nullptr);
    put_varint(plain, self->parts->len);
    put_varint(plain, self->checksum);
    for (size_t column = 0; column < G_N_ELEMENTS(numbers); column++) {
        for (size_t i = 0; i < self->parts->len; i++) {
            uint64_t difference =
                *number_at(part_at(self, i), numbers[column].field) - base_of(self, column, i);
            put_varint(plain, difference << 1 ^ -(difference >> 63)); /* the sign goes into the lowest bit */
        }
    }
    for (size_t column = 0; column < G_N_ELEMENTS(strings); column++) {
        for (size_t i = 0; i < self->parts->len && plain->len <= PFS_RECORD_MAX; i++) {
            GBytes *string = *string_at(part_at(self, i), strings[column]);
            put_varint(plain, g_bytes_get_size(string));
            g_string_append_len(plain, g_bytes_get_data(string, nullptr), (gssize)g_bytes_get_size(string));
        }
    }
    if (plain->len > PFS_RECORD_MAX)
        return nullptr;
    size_t room = ZSTD_compressBound(plain->len);
    uint8_t *packed = g_malloc(1 + room);
    packed[0] = VERSION;
    ZSTD_CCtx *context = ZSTD_createCCtx();
    if (context == nullptr)
        g_error("out of memory");
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t size = ZSTD_compress2(context, packed + 1, room, plain->str, plain->len);
    ZSTD_freeCCtx(context);
    if (ZSTD_isError(size))
        g_error("out of memory");
    return g_bytes_new_take(packed, 1 + size);
}

static GBytes *
hidden_footer(uint64_t size, const PfsPartCodec *codec)
{
    Footer footer = {"plainfs", GUINT64_TO_LE(size)};
    return codec->hide(&footer, sizeof footer);
}

GBytes *
pfs_record_hide(GBytes *encoded, const PfsPartCodec *codec)
{
    size_t size;
    const uint8_t *data = g_bytes_get_data(encoded, &size);
    GByteArray *streams = g_byte_array_new();
    for (size_t done = 0; done < size + PFS_HIDE_MAX; done += PFS_HIDE_MAX) {
        g_autoptr(GBytes) stream = done < size ? codec->hide(data + done, MIN(PFS_HIDE_MAX, size - done))
                                               : hidden_footer(size, codec);
        g_byte_array_append(streams, g_bytes_get_data(stream, nullptr), g_bytes_get_size(stream));
    }
    return g_byte_array_free_to_bytes(streams);
}

/* Sets *encoded unless the file ends in something else, and takes the streams off *body_size. */
static bool
read_hidden(PfsSource *file, const PfsPartCodec *codec, GBytes **encoded, uint64_t *body_size, GError **error)
{
    g_autoptr(GBytes) model = hidden_footer(0, codec);
    size_t overhead = g_bytes_get_size(model) - sizeof(Footer);
    if (file->size < g_bytes_get_size(model))
        return true;
    uint64_t end = file->size - g_bytes_get_size(model);
    Footer footer;
    if (!pfs_source_read(file, &footer, sizeof footer, end + codec->hidden_at, error))
        return false;
    uint64_t size = GUINT64_FROM_LE(footer.size);
    uint64_t stored = size + (size + PFS_HIDE_MAX - 1) / PFS_HIDE_MAX * overhead;
    if (memcmp(footer.magic, "plainfs", sizeof footer.magic) != 0 || size > 2 * PFS_RECORD_MAX ||
        stored > end)
        return true;
    *body_size = end - stored;
    g_autofree uint8_t *data = g_malloc(size);
    for (uint64_t done = 0, at = *body_size; done < size;
         done += PFS_HIDE_MAX, at += PFS_HIDE_MAX + overhead) {
        if (!pfs_source_read(file, data + done, MIN(PFS_HIDE_MAX, size - done), at + codec->hidden_at, error))
            return false;
    }
    *encoded = g_bytes_new_take(g_steal_pointer(&data), size);
    return true;
}

/* A record may come from anyone who can write in the folder, and must name nothing outside it. */
static bool
is_file_name(GBytes *name)
{
    size_t size;
    const char *text = g_bytes_get_data(name, &size);
    return size > 1 && size <= NAME_MAX + 1 && strnlen(text, size) == size - 1 &&
           strchr(text, '/') == nullptr && *text != '.';
}

static bool
parse(PfsOutputRecord *self, GBytes *plain)
{
    g_autoptr(PfsSource) source = pfs_source_from_bytes(g_bytes_ref(plain));
    g_auto(PfsInput) input;
    pfs_input_init(&input, source, 0);
    uint64_t count, value;
    if (!pfs_input_varint(&input, &count, "", nullptr) ||
        !pfs_input_varint(&input, &self->checksum, "", nullptr) ||
        count > source->size / (G_N_ELEMENTS(numbers) + G_N_ELEMENTS(strings)))
        return false;
    g_array_set_size(self->parts, count);
    for (size_t cell = 0; cell < G_N_ELEMENTS(numbers) * count; cell++) {
        size_t column = cell / count, i = cell % count;
        if (!pfs_input_varint(&input, &value, "", nullptr))
            return false;
        *number_at(part_at(self, i), numbers[column].field) =
            base_of(self, column, i) + (value >> 1 ^ -(value & 1));
    }
    for (size_t cell = 0; cell < G_N_ELEMENTS(strings) * count; cell++) {
        if (!pfs_input_varint(&input, &value, "", nullptr) || !pfs_input_pass(&input, value, "", nullptr))
            return false;
        *string_at(part_at(self, cell % count), strings[cell / count]) =
            g_bytes_new_from_bytes(plain, input.offset - value, value);
    }
    for (size_t i = 0; i < count; i++) {
        if (!is_file_name(part_at(self, i)->name))
            return false;
    }
    return true;
}

static bool
decode(PfsOutputRecord *self, GBytes *encoded)
{
    size_t size;
    const uint8_t *data = g_bytes_get_data(encoded, &size);
    uint64_t length =
        size > 1 && data[0] == VERSION ? ZSTD_getFrameContentSize(data + 1, size - 1) : UINT64_MAX;
    if (length > PFS_RECORD_MAX)
        return false;
    void *text = g_malloc(length);
    g_autoptr(GBytes) plain = g_bytes_new_take(text, length);
    return ZSTD_decompress(text, length, data + 1, size - 1) == length && parse(self, plain);
}

bool
pfs_record_read(PfsOutputRecord *self, PfsSource *file, const PfsPartCodec *codec, GBytes *xattr,
                GError **error)
{
    pfs_record_init(self);
    uint64_t body_size = file->size;
    g_autoptr(GBytes) encoded = xattr != nullptr && codec->hide == nullptr ? g_bytes_ref(xattr) : nullptr;
    if (codec->hide != nullptr && !read_hidden(file, codec, &encoded, &body_size, error))
        return false;
    if (encoded != nullptr && (!decode(self, encoded) || pfs_record_body_size(self) != body_size))
        g_array_set_size(self->parts, 0);
    return true;
}
