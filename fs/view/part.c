#include "fs/view/part.h"

#define FIRST_LOOK ((size_t)4 << 10)
#define MAX_HEADER ((size_t)4 << 20)

static bool
read_exactly(PfsPart *self, void *buffer, size_t length, uint64_t offset, GError **error)
{
    size_t count;
    return pfs_entry_read(self->entry, buffer, length, offset, &count, error) &&
           (count == length || pfs_fault(error, ESTALE, "%s has shrunk", self->name));
}

/* A log may grow under a merged file, but what was there must not change. */
static bool
part_read(PfsSource *source, void *buffer, size_t length, uint64_t offset, GError **error)
{
    PfsPart *self = (PfsPart *)source;
    if (self->checksums == NULL)
        return read_exactly(self, buffer, length, offset, error);
    uint8_t chunk[PFS_CHUNK];
    for (size_t done = 0, count; done < length; done += count) {
        size_t within = (offset + done) % PFS_CHUNK;
        uint64_t start = offset + done - within;
        size_t size = MIN(PFS_CHUNK, source->size - start);
        if (!read_exactly(self, chunk, size, start, error))
            return false;
        if (pfs_chunk_checksum(chunk, size) != self->checksums[start / PFS_CHUNK])
            return pfs_fault(error, ESTALE, "%s has changed", self->name);
        count = MIN(length - done, size - within);
        memcpy((char *)buffer + done, chunk + within, count);
    }
    return true;
}

static void
part_destroy(PfsSource *source)
{
    PfsPart *self = (PfsPart *)source;
    pfs_entry_clear(&self->entry);
    g_free(self->checksums);
    g_free(self->name);
    g_free(self);
}

static bool
find_flags(PfsPart *self, GError **error)
{
    PfsNode *node = self->entry.node;
    if (self->entry.member == 0 && node->ops->text_flags != NULL && node->ops->text_flags(node, &self->flags))
        return true;
    g_autoptr(GByteArray) checksums = g_byte_array_new();
    uint8_t chunk[PFS_CHUNK];
    for (uint64_t offset = 0; offset < self->source.size; offset += PFS_CHUNK) {
        size_t size = MIN(PFS_CHUNK, self->source.size - offset);
        if (!read_exactly(self, chunk, size, offset, error))
            return false;
        self->flags = pfs_text_flags(self->flags, chunk, size, offset);
        if ((self->flags & PFS_INDEX_NOT_TEXT) != 0)
            return true;
        uint32_t checksum = pfs_chunk_checksum(chunk, size);
        if (!self->attr.lasting)
            g_byte_array_append(checksums, (const guint8 *)&checksum, sizeof checksum);
    }
    if (!self->attr.lasting)
        self->checksums = (uint32_t *)g_byte_array_free(g_steal_pointer(&checksums), false);
    return true;
}

/* A quote opens only at the start of a field, or doubled within one. */
size_t
pfs_quoting_find_break(PfsQuoting *self, const char *text, size_t size)
{
    PfsQuoting state = *self;
    size_t i = 0;
    for (; i < size && (state.quoted || (text[i] != '\n' && text[i] != '\r')); i++) {
        bool quote = text[i] == '"' && (state.quoted || !state.in_field);
        state.quoted ^= quote;
        state.in_field = !quote && text[i] != ',' && text[i] != ';' && text[i] != '\t' && text[i] != '|';
    }
    *self = i < size ? (PfsQuoting){0} : state;
    return i;
}

/* The length of the first record, or SIZE_MAX if a quote is left open. */
static size_t
record_length(const char *text, size_t size)
{
    PfsQuoting quoting = {0};
    size_t length = pfs_quoting_find_break(&quoting, text, size);
    return quoting.quoted ? SIZE_MAX : length;
}

static bool
find_header(PfsPart *self, GError **error)
{
    size_t bom = pfs_part_bom_size(self);
    uint64_t whole = self->source.size - bom;
    for (size_t look = FIRST_LOOK; look <= MAX_HEADER; look *= 4) {
        size_t size = MIN(look, whole);
        g_autofree char *text = g_malloc0(size + 2);
        if (!pfs_source_read(&self->source, text, size, bom, error))
            return false;
        size_t length = record_length(text, size);
        if (length < size - 1 || (length != SIZE_MAX && size == whole)) {
            self->header = pfs_key_add((PfsKey){0}, text, length);
            self->header_end = bom + MIN(size, length + (g_str_has_prefix(text + length, "\r\n") ? 2 : 1));
            return true;
        }
    }
    self->flags |= PFS_INDEX_NOT_TEXT;
    return true;
}

PfsPart *
pfs_part_new(const PfsCounted *file, bool with_header, GError **error)
{
    static const PfsSourceOps ops = {part_read, part_destroy};
    g_auto(PfsChild) child = {0};
    if (!pfs_counted_child(file, &child, error) || !pfs_child_settle(&child, PFS_EFFORT_WAIT, error))
        return NULL;
    g_autoptr(PfsPart) self = g_new(PfsPart, 1);
    *self = (PfsPart){.name = g_strdup(child.name),
                      .entry = pfs_entry_copy(child.entry),
                      .attr = child.attr,
                      .version = file->version};
    pfs_source_init(&self->source, &ops, child.attr.stat.st_size);
    PfsVerdictClass grade = pfs_verdict_class(pfs_entry_verdict(self->entry).kind);
    if (grade == PFS_CLASS_ODD || grade == PFS_CLASS_UNREADABLE)
        self->flags = PFS_INDEX_NOT_TEXT;
    else if (!find_flags(self, error))
        return NULL;
    bool unreadable = !pfs_verdict_is_usable(pfs_entry_verdict(self->entry).kind) &&
                      self->entry.node->view->options->on_error == PFS_ON_ERROR_EIO;
    bool has_text =
        !unreadable && (self->flags & PFS_INDEX_NOT_TEXT) == 0 && self->source.size > pfs_part_bom_size(self);
    return !with_header || !has_text || find_header(self, error) ? g_steal_pointer(&self) : NULL;
}

PfsPart *
pfs_part_ref(PfsPart *self)
{
    return (PfsPart *)pfs_source_ref(&self->source);
}

void
pfs_part_unref(PfsPart *self)
{
    if (self != NULL)
        pfs_source_unref(&self->source);
}

uint32_t
pfs_part_bom_size(const PfsPart *self)
{
    return (self->flags & PFS_INDEX_HAS_BOM) != 0 ? PFS_BOM_SIZE : 0;
}
