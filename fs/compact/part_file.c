#include "fs/compact/part_file.h"

#include "cache/origin/files.h"
#include "decode/deflate/inflate.h"
#include "decode/scan/scan.h"
#include "fs/tidy/disk.h"
#include "fs/tree/links.h"
#include "fs/tree/names.h"

/* Hadoop keeps a CRC for each so many bytes. */
constexpr int SIDECAR_CHUNK = 512;
/* A record takes a sidecar that Hadoop did not make only up to this size. */
constexpr size_t MAX_KEPT_SIDECAR = 1 << 20;
constexpr size_t READ_STEP = 256 << 10;

static void
piece_clear(void *piece)
{
    pfs_recorded_part_clear(&((PfsPartPiece *)piece)->recorded);
}

PfsPartFile *
pfs_part_file_new(const PfsCompactor *compactor, const char *folder_path, const char *name)
{
    PfsPartFile *self = g_new0(PfsPartFile, 1);
    self->path = pfs_path_join(folder_path, name);
    self->name = self->path + strlen(self->path) - strlen(name);
    self->pieces = g_array_new(false, false, sizeof(PfsPartPiece));
    g_array_set_clear_func(self->pieces, piece_clear);
    pfs_series_of(&self->series, self->path, compactor->options, compactor->globs);
    return self;
}

void
pfs_part_file_free(PfsPartFile *self)
{
    pfs_series_clear(&self->series);
    pfs_attributes_clear(&self->attributes);
    g_array_unref(self->pieces);
    g_free(self->reason);
    g_free(self->path);
    g_free(self);
}

bool
pfs_part_file_pass_over(PfsPartFile *self, const char *reason, const char *flag)
{
    if (self->reason == nullptr) {
        self->reason = g_strdup(reason);
        self->flag = flag;
    }
    return true;
}

static bool
keep_in_use(PfsPartFile *self, const char *reason)
{
    self->in_use = true;
    return pfs_part_file_pass_over(self, reason, nullptr);
}

int
pfs_part_file_open(const PfsPartFile *self, int folder, GError **error)
{
    return pfs_guard_open(folder, self->name, &self->attributes.stamp, PFS_GUARD_ASSUME_CLOSED, error);
}

static uint64_t
nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static GBytes *
user_xattrs(const PfsAttributes *attributes)
{
    GVariantBuilder builder = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(ayay)"));
    GHashTableIter xattrs;
    g_hash_table_iter_init(&xattrs, attributes->xattrs);
    for (void *name, *value; g_hash_table_iter_next(&xattrs, &name, &value);) {
        if (g_str_has_prefix(name, "user."))
            g_variant_builder_add(&builder, "(^ay@ay)", name,
                                  g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, value, true));
    }
    g_autoptr(GVariant) all = g_variant_ref_sink(g_variant_builder_end(&builder));
    return g_variant_get_data_as_bytes(all);
}

static void
add_own_piece(PfsPartFile *self)
{
    const PfsAttributes *attributes = &self->attributes;
    uint64_t mtime = nanoseconds(attributes->stamp.mtime);
    PfsPartPiece piece = {.recorded = {.name = g_bytes_new(self->name, strlen(self->name) + 1),
                                       .prefix = g_bytes_new(nullptr, 0),
                                       .sidecar_bytes = g_bytes_new(nullptr, 0),
                                       .xattrs = user_xattrs(attributes),
                                       .span = attributes->stamp.size,
                                       .mtime = mtime,
                                       .atime = nanoseconds(attributes->atime),
                                       .sidecar_mtime = mtime},
                          .file = self};
    g_array_append_val(self->pieces, piece);
}

static bool
find_pieces(PfsPartFile *self, PfsSource *bytes, GError **error)
{
    g_auto(PfsOutputRecord) record = {};
    GBytes *xattr = g_hash_table_lookup(self->attributes.xattrs, PFS_RECORD_XATTR);
    if (g_str_has_prefix(self->name, PFS_COMPACTED_PREFIX) &&
        !pfs_record_read(&record, bytes, self->codec, xattr, error))
        return false;
    unsigned count = record.parts != nullptr ? record.parts->len : 0;
    self->has_record = count > 0;
    self->checksum = record.checksum;
    if (!self->has_record)
        add_own_piece(self);
    uint64_t offset = 0;
    for (unsigned i = 0; i < count; i++) {
        PfsPartPiece piece = {.recorded =
                                  pfs_recorded_part_copy(&g_array_index(record.parts, PfsRecordedPart, i)),
                              .file = self,
                              .offset = offset};
        offset += piece.recorded.span + piece.recorded.gap;
        g_array_append_val(self->pieces, piece);
    }
    g_hash_table_remove(self->attributes.xattrs, PFS_RECORD_XATTR);
    return true;
}

bool
pfs_part_file_examine(PfsPartFile *self, const PfsCompactor *compactor, int folder, GError **error)
{
    PfsStamp stamp;
    if (!pfs_stamp_at(folder, self->name, &stamp, error))
        return false;
    if (S_ISLNK(stamp.mode))
        return keep_in_use(self, "it is a symbolic link");
    g_autofree char *absolute = g_build_filename(compactor->source, self->path, nullptr);
    if (g_hash_table_contains(compactor->link_targets, absolute))
        return keep_in_use(self, "a symbolic link leads to it");

    pfs_stamp_wait_until_settled(&stamp);
    g_autoptr(GError) cause = nullptr;
    g_auto(PfsFd) fd = pfs_guard_open(folder, self->name, &stamp, compactor->flags, &cause);
    if (fd < 0)
        return g_error_matches(cause, PFS_LEFT_ALONE, PFS_LEFT_BUSY) ? keep_in_use(self, cause->message)
                                                                     : pfs_pass_on(error, &cause);
    g_autoptr(PfsSource) bytes = pfs_disk_source(fd, stamp.size);
    uint8_t head[PFS_HEAD_SIZE];
    size_t size = MIN(sizeof head, stamp.size);
    if (!pfs_attributes_read(&self->attributes, fd, error) || !pfs_source_read(bytes, head, size, 0, error))
        return false;
    self->attributes.stamp = stamp;
    self->codec = pfs_part_codec_find(self->series.format, head, size);
    if (self->codec == nullptr)
        return pfs_part_file_pass_over(self, "not a codec that every reader reads whole once it is joined",
                                       nullptr);
    return find_pieces(self, bytes, error);
}

PfsSource *
pfs_part_piece_bytes(const PfsPartPiece *self, int fd)
{
    g_autoptr(PfsSource) file = pfs_disk_source(fd, self->file->attributes.stamp.size);
    PfsJoin *join = pfs_join_new();
    pfs_join_add_bytes(join, g_bytes_ref(self->recorded.prefix));
    pfs_join_add(join, file, self->offset, self->recorded.span);
    return pfs_join_finish(join);
}

bool
pfs_source_checksum(PfsSource *source, uint64_t *checksum, GError **error)
{
    XXH3_state_t *state = XXH3_createState();
    g_autofree void *block = g_malloc(MIN(READ_STEP, source->size));
    bool read = XXH3_64bits_reset(state) == XXH_OK || pfs_fault(error, ENOMEM, "hashing");
    for (uint64_t offset = 0; read && offset < source->size; offset += READ_STEP) {
        size_t size = MIN(READ_STEP, source->size - offset);
        read = pfs_source_read(source, block, size, offset, error) &&
               XXH3_64bits_update(state, block, size) == XXH_OK;
    }
    *checksum = read ? XXH3_64bits_digest(state) : 0;
    XXH3_freeState(state);
    return read;
}

bool
pfs_part_file_verify(PfsPartFile *self, int folder, GError **error)
{
    const PfsPartPiece *last = &g_array_index(self->pieces, PfsPartPiece, self->pieces->len - 1);
    g_auto(PfsFd) fd = pfs_part_file_open(self, folder, error);
    g_autoptr(PfsSource) body = pfs_disk_source(fd, last->offset + last->recorded.span + last->recorded.gap);
    uint64_t checksum;
    return fd >= 0 && pfs_source_checksum(body, &checksum, error) &&
           (checksum == self->checksum ||
            pfs_part_file_pass_over(self, "it has changed since compact wrote it", nullptr));
}

GBytes *
pfs_hadoop_sidecar(PfsSource *bytes, GError **error)
{
    static const uint8_t head[] = {'c', 'r', 'c', 0, 0, 0, SIDECAR_CHUNK >> 8, 0};
    g_autoptr(GString) sums = g_string_new_len((const char *)head, sizeof head);
    g_autofree uint8_t *block = g_malloc(MIN(READ_STEP, bytes->size));
    for (uint64_t offset = 0; offset < bytes->size; offset += READ_STEP) {
        size_t size = MIN(READ_STEP, bytes->size - offset);
        if (!pfs_source_read(bytes, block, size, offset, error))
            return nullptr;
        for (size_t at = 0; at < size; at += SIDECAR_CHUNK) {
            uint32_t sum = GUINT32_TO_BE(pfs_crc32(0, block + at, MIN(SIDECAR_CHUNK, size - at)));
            g_string_append_len(sums, (const char *)&sum, sizeof sum);
        }
    }
    return g_string_free_to_bytes(g_steal_pointer(&sums));
}

static bool
record_sidecar(PfsPartPiece *piece, int folder, PfsSource *bytes, GError **error)
{
    g_autofree char *name = pfs_sidecar_name(piece->file->name);
    PfsStamp stamp = {};
    if (strlen(name) <= NAME_MAX && !pfs_disk_probe(folder, name, &stamp, error))
        return false;
    if (!S_ISREG(stamp.mode))
        return true;
    g_autoptr(GBytes) computed = pfs_hadoop_sidecar(bytes, error);
    g_auto(PfsFd) fd = computed != nullptr ? pfs_disk_open_file(folder, name, error) : -1;
    if (fd < 0)
        return false;
    size_t size = MIN(stamp.size, MAX(g_bytes_get_size(computed), MAX_KEPT_SIDECAR) + 1);
    g_autofree void *data = g_malloc(size);
    if (!pfs_read_fully(fd, data, size, 0, &size, error))
        return false;
    g_autoptr(GBytes) found = g_bytes_new_take(g_steal_pointer(&data), size);
    PfsRecordedPart *recorded = &piece->recorded;
    recorded->sidecar_mtime = nanoseconds(stamp.mtime);
    recorded->sidecar = g_bytes_equal(found, computed) ? PFS_SIDECAR_COMPUTED : PFS_SIDECAR_KEPT;
    if (recorded->sidecar == PFS_SIDECAR_COMPUTED)
        return true;
    g_bytes_unref(recorded->sidecar_bytes);
    recorded->sidecar_bytes = g_steal_pointer(&found);
    return size <= MAX_KEPT_SIDECAR ||
           pfs_part_file_pass_over(piece->file, "its .crc file is too large to record", nullptr);
}

bool
pfs_compactor_read_text(const PfsCompactor *self, const PfsFormat *format, PfsSource *bytes, PfsTextSink sink,
                        void *data, bool *padded, GError **error)
{
    if (format != nullptr && bytes->size == 0)
        return pfs_judge(error, PFS_DAMAGE_TRUNCATED, "the file has no bytes");
    g_autoptr(PfsDecoder) decoder =
        format != nullptr ? format->open(&(PfsDecoderSetup){.input = bytes, .options = &self->decode}, error)
                          : nullptr;
    if (format != nullptr && decoder == nullptr)
        return false;
    uint64_t limit = pfs_options_size_limit(self->options, bytes->size);
    g_autofree uint8_t *block = g_malloc(PFS_ENCODE_MAX);
    for (uint64_t offset = 0; decoder != nullptr ? !decoder->ended : offset < bytes->size;) {
        size_t size = MIN(PFS_ENCODE_MAX, bytes->size - MIN(bytes->size, offset));
        if (*self->stop != 0)
            return pfs_fault(error, ECANCELED, "stopping");
        if (!(decoder != nullptr ? pfs_decoder_read(decoder, block, PFS_ENCODE_MAX, &size, error)
                                 : pfs_source_read(bytes, block, size, offset, error)) ||
            (size > 0 && !sink(data, block, size, offset, error)))
            return false;
        offset += size;
        if (decoder != nullptr && offset > limit)
            return pfs_judge(error, PFS_UNREADABLE_LIMIT,
                             "it decodes to more than max_size and max_ratio allow");
    }
    if (padded != nullptr)
        *padded = decoder != nullptr && decoder->padded;
    return true;
}

typedef struct {
    const PfsCompactor *compactor;
    PfsText *text;
    GByteArray *head; /* nullptr once the text has been examined */
} Reading;

static bool
examine_head(Reading *self, const uint8_t *head, size_t size, GError **error)
{
    g_autoptr(PfsSource) source = pfs_source_from_bytes(g_bytes_new_static(head, size));
    bool examined = pfs_text_examine(self->text, source, error);
    g_clear_pointer(&self->head, g_byte_array_unref);
    return examined;
}

static bool
take_block(void *data, const uint8_t *block, size_t size, uint64_t offset, GError **error)
{
    Reading *self = data;
    PfsText *text = self->text;
    *self->compactor->decoded += size;
    text->flags = pfs_text_flags(text->flags, block, size, offset);
    text->last_byte = (char)block[size - 1];
    text->size = offset + size;
    if (offset == 0 && size < PFS_ENCODE_MAX) /* that is all of it, so it needs no copy */
        return examine_head(self, block, size, error);
    if (offset < PFS_TEXT_MAX_HEAD)
        g_byte_array_append(self->head, block, size);
    return true;
}

/* The decoder gives no verdict on a file that is not compressed at all, so a scan is asked what it is. */
static bool
explain_verdict(PfsPartFile *self, const PfsCompactor *compactor, PfsSource *bytes, GError **error)
{
    PfsScan scan = {.setup = {.input = bytes, .options = &compactor->decode},
                    .format = self->series.format,
                    .max_size = pfs_options_size_limit(compactor->options, bytes->size)};
    g_autoptr(PfsSource) stored = pfs_scan(&scan, error);
    g_autoptr(PfsIndex) index = stored != nullptr ? pfs_index_open(stored, error) : nullptr;
    if (index == nullptr)
        return false;
    if (index->verdict.kind == PFS_SOUND)
        return pfs_leave(error, PFS_LEFT_CHANGED, "it changed during the run");
    g_autofree char *reason = pfs_verdict_describe(index->verdict);
    return pfs_verdict_class(index->verdict.kind) != PFS_CLASS_DAMAGED
               ? pfs_part_file_pass_over(self, reason, nullptr)
               : pfs_leave(error, PFS_LEFT_UNSAFE, "it is damaged: %s", reason);
}

static bool
decode_piece(PfsPartPiece *piece, const PfsCompactor *compactor, int folder, int fd, GError **error)
{
    PfsPartFile *file = piece->file;
    g_autoptr(PfsSource) bytes = pfs_part_piece_bytes(piece, fd);
    Reading reading = {compactor, &piece->text, g_byte_array_new()};
    g_autoptr(GError) cause = nullptr;
    bool padded;
    bool read =
        pfs_compactor_read_text(compactor, file->series.format, bytes, take_block, &reading, &padded,
                                &cause) &&
        (reading.head == nullptr || examine_head(&reading, reading.head->data, reading.head->len, &cause));
    g_clear_pointer(&reading.head, g_byte_array_unref);
    if (!read)
        return pfs_is_verdict(cause) ? explain_verdict(file, compactor, bytes, error)
                                     : pfs_pass_on(error, &cause);
    piece->recorded.text_size = piece->text.size;
    if (padded && piece->text.size > 0)
        return pfs_part_file_pass_over(file, "zeros follow a stream in it, and some readers would stop there",
                                       nullptr);
    return file->has_record || record_sidecar(piece, folder, bytes, error);
}

bool
pfs_part_file_decode(PfsPartFile *self, const PfsCompactor *compactor, int folder, GError **error)
{
    g_auto(PfsFd) fd = !self->has_record || pfs_part_file_verify(self, folder, error)
                           ? pfs_part_file_open(self, folder, error)
                           : -1;
    for (unsigned i = 0; fd >= 0 && i < self->pieces->len && self->reason == nullptr; i++) {
        if (!decode_piece(&g_array_index(self->pieces, PfsPartPiece, i), compactor, folder, fd, error))
            return false;
    }
    return fd >= 0;
}
