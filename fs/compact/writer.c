#include "fs/compact/writer.h"

#include "cache/work/share.h"
#include "fs/tidy/disk.h"

/* This much is gathered, encoded on all CPUs if need be, and written at once. */
constexpr size_t BATCH_BYTES = 8 << 20;
/* A part that holds no data and is no larger goes into the record, as an empty block ends a file for Hadoop.
 */
constexpr int MAX_EMPTY_PART = 256;

typedef struct {
    GBytes *bytes;
    bool is_text;    /* it is yet to be encoded */
    uint64_t *tally; /* the size in the record that it counts towards, or nullptr */
    bool verified;
} Block;

typedef struct {
    PfsNewFile *file;
    const PfsCompactor *compactor;
    const PfsPartFile *model; /* any of the files, for their codec */
    int fd;
    XXH3_state_t *hash;
    GArray *blocks;
    size_t gathered;

    /* While a part is encoded anew. */
    PfsRecordedPart *recorded;
    uint64_t skip;
    GByteArray *dropped;
} Writer;

PfsNewFile *
pfs_new_file_new(const char *name, PfsNewFileKind kind, const PfsAttributes *attributes)
{
    PfsNewFile *self = g_new(PfsNewFile, 1);
    *self = (PfsNewFile){.name = g_strdup(name),
                         .kind = kind,
                         .pieces = g_ptr_array_new(),
                         .attributes = pfs_attributes_copy(attributes)};
    return self;
}

void
pfs_new_file_free(PfsNewFile *self)
{
    pfs_attributes_clear(&self->attributes);
    g_ptr_array_unref(self->pieces);
    g_free(self->name);
    g_free(self);
}

static bool
compare_text(void *expected, const uint8_t *block, size_t size, [[maybe_unused]] uint64_t offset,
             [[maybe_unused]] GError **error)
{
    PfsPending *rest = expected;
    if (size > rest->size || memcmp(block, rest->data, size) != 0)
        return false;
    *rest = (PfsPending){rest->data + size, rest->size - size};
    return true;
}

/* The result is decoded as a mount would, and compared. */
static GBytes *
encode(const Writer *self, const void *text, size_t size, bool *verified)
{
    GBytes *packed = self->model->codec->encode(text, size);
    g_autoptr(PfsSource) source = pfs_source_from_bytes(g_bytes_ref(packed));
    PfsPending rest = {text, size};
    *verified = pfs_compactor_read_text(self->compactor, self->model->series.format, source, compare_text,
                                        &rest, nullptr, nullptr) &&
                rest.size == 0;
    return packed;
}

static void
encode_block(void *data, unsigned number)
{
    const Writer *self = data;
    Block *block = &g_array_index(self->blocks, Block, number);
    if (!block->is_text)
        return;
    g_autoptr(GBytes) text = block->bytes;
    block->bytes = encode(self, g_bytes_get_data(text, nullptr), g_bytes_get_size(text), &block->verified);
}

static bool
encoding_failed(const Writer *self, GError **error)
{
    return pfs_fault(error, *self->compactor->stop != 0 ? ECANCELED : EIO,
                     "what was encoded decodes differently");
}

static bool
flush(Writer *self, GError **error)
{
    pfs_share(self->compactor->scheduler, self->blocks->len, encode_block, self);
    g_autoptr(GByteArray) batch = g_byte_array_sized_new(self->gathered);
    for (unsigned i = 0; i < self->blocks->len; i++) {
        const Block *block = &g_array_index(self->blocks, Block, i);
        if (block->is_text && !block->verified)
            return encoding_failed(self, error);
        g_byte_array_append(batch, g_bytes_get_data(block->bytes, nullptr), g_bytes_get_size(block->bytes));
        if (block->tally != nullptr)
            *block->tally += g_bytes_get_size(block->bytes);
    }
    g_array_set_size(self->blocks, 0);
    self->gathered = 0;
    if (!pfs_disk_write(self->fd, batch->data, batch->len, self->file->size, error))
        return false;
    /* The disk had better start now than when the file is synced. */
    sync_file_range(self->fd, (off_t)self->file->size, batch->len, SYNC_FILE_RANGE_WRITE);
    XXH3_64bits_update(self->hash, batch->data, batch->len);
    self->file->size += batch->len;
    return *self->compactor->stop == 0 || pfs_fault(error, ECANCELED, "stopping");
}

/* Takes over the bytes. */
static bool
add(Writer *self, GBytes *bytes, bool is_text, uint64_t *tally, GError **error)
{
    Block block = {bytes, is_text, nullptr, false};
    block.tally = tally;
    g_array_append_val(self->blocks, block);
    self->gathered += g_bytes_get_size(bytes);
    return self->gathered < BATCH_BYTES || flush(self, error);
}

static GBytes *
read_bytes(PfsSource *source, uint64_t offset, size_t size, GError **error)
{
    g_autofree void *data = g_malloc(size);
    return pfs_source_read(source, data, size, offset, error) ? g_bytes_new_take(g_steal_pointer(&data), size)
                                                              : nullptr;
}

static bool
copy(Writer *self, PfsSource *source, uint64_t *tally, GError **error)
{
    for (uint64_t offset = 0; offset < source->size; offset += PFS_ENCODE_MAX) {
        GBytes *bytes = read_bytes(source, offset, MIN(PFS_ENCODE_MAX, source->size - offset), error);
        if (bytes == nullptr || !add(self, bytes, false, tally, error))
            return false;
    }
    return true;
}

static bool
split_text(void *data, const uint8_t *block, size_t size, uint64_t offset, GError **error)
{
    Writer *self = data;
    size_t dropped = MIN(size, self->skip - MIN(self->skip, offset));
    bool verified = true;
    g_autoptr(GBytes) packed = dropped > 0 ? encode(self, block, dropped, &verified) : nullptr;
    if (packed != nullptr)
        g_byte_array_append(self->dropped, g_bytes_get_data(packed, nullptr), g_bytes_get_size(packed));
    return (verified || encoding_failed(self, error)) &&
           (dropped == size ||
            add(self, g_bytes_new(block + dropped, size - dropped), true, &self->recorded->span, error));
}

static void
replace(GBytes **field, GBytes *bytes)
{
    g_bytes_unref(*field);
    *field = bytes;
}

/* Undoing gives the same text, but in other bytes, which a sidecar that was kept as it is would not describe.
 */
static bool
add_without_start(Writer *self, const PfsPartPiece *piece, PfsSource *bytes, PfsRecordedPart *recorded,
                  GError **error)
{
    const PfsFormat *format = piece->file->series.format;
    self->recorded = recorded;
    self->skip = piece->seam.skip;
    self->dropped = g_byte_array_new();
    bool added = pfs_compactor_read_text(self->compactor, format, bytes, split_text, self, nullptr, error);
    replace(&recorded->prefix, g_byte_array_free_to_bytes(self->dropped));
    if (format != nullptr && recorded->sidecar == PFS_SIDECAR_KEPT) {
        recorded->sidecar = PFS_SIDECAR_NONE;
        replace(&recorded->sidecar_bytes, g_bytes_new(nullptr, 0));
    }
    return added;
}

PfsRecordedPart
pfs_part_piece_foresee(const PfsPartPiece *self)
{
    PfsRecordedPart recorded = pfs_recorded_part_copy(&self->recorded);
    recorded.gap = strlen(self->seam.line_end);
    if (self->seam.skip > 0) /* parts drop the same header, so only its size counts, and only once */
        replace(&recorded.prefix, g_bytes_new(&self->text.first_row, sizeof self->text.first_row));
    return recorded;
}

/* `must_stay`: an output that holds no data still needs one stream. */
static bool
add_piece(Writer *self, const PfsPartPiece *piece, PfsSource *bytes, PfsRecordedPart *recorded,
          bool must_stay, GError **error)
{
    *recorded = pfs_recorded_part_copy(&piece->recorded);
    recorded->span = recorded->gap = 0;
    if (pfs_text_is_empty(&piece->text) && bytes->size <= MAX_EMPTY_PART && !must_stay) {
        GBytes *whole = read_bytes(bytes, 0, bytes->size, error);
        if (whole != nullptr)
            replace(&recorded->prefix, whole);
        return whole != nullptr;
    }
    replace(&recorded->prefix, g_bytes_new(nullptr, 0));
    const char *line_end = piece->seam.line_end;
    return (piece->seam.skip > 0 && !must_stay ? add_without_start(self, piece, bytes, recorded, error)
                                               : copy(self, bytes, &recorded->span, error)) &&
           (*line_end == '\0' ||
            add(self, g_bytes_new_static(line_end, strlen(line_end)), true, &recorded->gap, error));
}

static bool
add_record(Writer *self, PfsOutputRecord *record, GError **error)
{
    if (!flush(self, error))
        return false;
    record->checksum = XXH3_64bits_digest(self->hash);
    g_autoptr(GBytes) encoded = pfs_record_encode(record);
    const PfsPartCodec *codec = self->model->codec;
    if (encoded == nullptr)
        return self->compactor->exporting ||
               pfs_leave(error, PFS_LEFT_UNSAFE, "the record of its parts is too large; lower --size");
    if (codec->hide != nullptr)
        return add(self, pfs_record_hide(encoded, codec), false, nullptr, error);
    /* The parts of an export stay where they are, so it can do without. */
    if (!self->compactor->exporting || g_bytes_get_size(encoded) <= PFS_XATTR_ROOM)
        g_hash_table_insert(self->file->attributes.xattrs, g_strdup(PFS_RECORD_XATTR),
                            g_steal_pointer(&encoded));
    return true;
}

static bool
add_restored(Writer *self, const PfsPartPiece *piece, PfsSource *bytes, GError **error)
{
    if (self->file->kind == PFS_NEW_PART)
        return copy(self, bytes, nullptr, error);
    const PfsRecordedPart *recorded = &piece->recorded;
    GBytes *sidecar = recorded->sidecar == PFS_SIDECAR_KEPT ? g_bytes_ref(recorded->sidecar_bytes)
                                                            : pfs_hadoop_sidecar(bytes, error);
    return sidecar != nullptr && add(self, sidecar, false, nullptr, error);
}

static bool
add_pieces(Writer *self, int folder, GError **error)
{
    const PfsNewFile *file = self->file;
    g_auto(PfsOutputRecord) record;
    pfs_record_init(&record);
    g_array_set_size(record.parts, file->pieces->len);
    for (unsigned i = 0; i < file->pieces->len;) {
        const PfsPartFile *source = ((PfsPartPiece *)file->pieces->pdata[i])->file;
        g_auto(PfsFd) fd = pfs_part_file_open(source, folder, error);
        bool added = fd >= 0;
        for (const PfsPartPiece *piece;
             added && i < file->pieces->len && (piece = file->pieces->pdata[i])->file == source; i++) {
            g_autoptr(PfsSource) bytes = pfs_part_piece_bytes(piece, fd);
            added = file->kind != PFS_NEW_OUTPUT
                        ? add_restored(self, piece, bytes, error)
                        : add_piece(self, piece, bytes, &g_array_index(record.parts, PfsRecordedPart, i),
                                    i == 0 && file->text_size == 0, error);
        }
        if (!added || !pfs_guard_check(fd, &source->attributes.stamp, PFS_GUARD_ASSUME_CLOSED, error))
            return false;
    }
    return (file->kind != PFS_NEW_OUTPUT || add_record(self, &record, error)) && flush(self, error);
}

static void
block_clear(void *block)
{
    g_bytes_unref(((Block *)block)->bytes);
}

bool
pfs_new_file_write(PfsNewFile *self, const PfsCompactor *compactor, int folder, int fd, GError **error)
{
    g_autoptr(GArray) blocks = g_array_new(false, false, sizeof(Block));
    g_array_set_clear_func(blocks, block_clear);
    Writer writer = {.file = self,
                     .compactor = compactor,
                     .model = ((PfsPartPiece *)self->pieces->pdata[0])->file,
                     .fd = fd,
                     .hash = XXH3_createState(),
                     .blocks = blocks};
    bool written = (XXH3_64bits_reset(writer.hash) == XXH_OK || pfs_fault(error, ENOMEM, "hashing")) &&
                   add_pieces(&writer, folder, error);
    self->checksum = written ? XXH3_64bits_digest(writer.hash) : 0;
    XXH3_freeState(writer.hash);
    return written;
}

bool
pfs_new_file_verify(const PfsNewFile *self, int folder, const char *name, GError **error)
{
    g_auto(PfsFd) fd = pfs_disk_open_file(folder, name, error);
    g_autoptr(PfsSource) bytes = pfs_disk_source(fd, self->size);
    uint64_t checksum;
    return fd >= 0 && pfs_source_checksum(bytes, &checksum, error) &&
           (checksum == self->checksum || pfs_fault(error, EIO, "it reads back differently"));
}
