#include "fs/reshape/part.h"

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
    if (self->checksums == nullptr)
        return read_exactly(self, buffer, length, offset, error);
    uint8_t chunk[PFS_CHUNK];
    for (size_t done = 0, count; done < length; done += count) {
        size_t within = (offset + done) % PFS_CHUNK;
        uint64_t start = offset + done - within;
        size_t size = MIN(PFS_CHUNK, source->size - start);
        if (!read_exactly(self, chunk, size, start, error))
            return false;
        if (pfs_chunk_checksum(chunk, size) != self->checksums[start / PFS_CHUNK]) {
            self->has_changed = true;
            return pfs_fault(error, ESTALE, "%s has changed", self->name);
        }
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

/* Takes over what is known of the whole chunks of an earlier version, and returns their size. Only its first
 * and last chunk are compared here. A change between them fails the first read that meets it, and all of the
 * file is then read again. */
static uint64_t
resume(PfsPart *self, PfsPart *earlier, GByteArray *checksums)
{
    uint8_t byte;
    if (earlier == nullptr || earlier->checksums == nullptr || earlier->source.size < PFS_CHUNK ||
        earlier->source.size >= self->source.size ||
        !pfs_source_read(&earlier->source, &byte, 1, 0, nullptr) ||
        !pfs_source_read(&earlier->source, &byte, 1, earlier->source.size - 1, nullptr))
        return 0;
    uint64_t chunks = earlier->source.size / PFS_CHUNK;
    g_byte_array_append(checksums, (const guint8 *)earlier->checksums, chunks * sizeof *earlier->checksums);
    self->text.flags = earlier->text.flags;
    self->entry.node->view->cache->counters.parts_resumed++;
    return chunks * PFS_CHUNK;
}

static bool
find_flags(PfsPart *self, PfsPart *earlier, GError **error)
{
    PfsNode *node = self->entry.node;
    if (self->entry.member == 0 && node->ops->text_flags != nullptr &&
        node->ops->text_flags(node, &self->text.flags))
        return true;
    g_autoptr(GByteArray) checksums = g_byte_array_new();
    uint8_t chunk[PFS_CHUNK];
    for (uint64_t offset = resume(self, earlier, checksums); offset < self->source.size;
         offset += PFS_CHUNK) {
        size_t size = MIN(PFS_CHUNK, self->source.size - offset);
        if (!read_exactly(self, chunk, size, offset, error))
            return false;
        self->text.flags = pfs_text_flags(self->text.flags, chunk, size, offset);
        if ((self->text.flags & PFS_INDEX_NOT_TEXT) != 0)
            return true;
        uint32_t checksum = pfs_chunk_checksum(chunk, size);
        if (!self->attr.lasting)
            g_byte_array_append(checksums, (const guint8 *)&checksum, sizeof checksum);
    }
    if (!self->attr.lasting)
        self->checksums = (uint32_t *)g_byte_array_free(g_steal_pointer(&checksums), false);
    return true;
}

static bool
examine_text(PfsPart *self, PfsPart *earlier, GError **error)
{
    PfsText *text = &self->text;
    if (!find_flags(self, earlier, error) || !pfs_text_examine(text, &self->source, error))
        return false;
    bool may_end_in_return = text->line_end != PFS_LINE_END_LF && text->size > 0 &&
                             (text->flags & (PFS_INDEX_ENDS_IN_NEWLINE | PFS_INDEX_NOT_TEXT)) == 0;
    return !may_end_in_return || pfs_source_read(&self->source, &text->last_byte, 1, text->size - 1, error);
}

PfsPart *
pfs_part_new(const PfsCounted *file, PfsPart *earlier, GError **error)
{
    static const PfsSourceOps ops = {part_read, part_destroy};
    g_auto(PfsChild) child = {};
    if (!pfs_counted_child(file, &child, error) || !pfs_child_settle(&child, PFS_EFFORT_WAIT, error))
        return nullptr;
    g_autoptr(PfsPart) self = g_new(PfsPart, 1);
    *self = (PfsPart){.name = g_strdup(child.name),
                      .entry = pfs_entry_copy(child.entry),
                      .attr = child.attr,
                      .version = file->version};
    pfs_source_init(&self->source, &ops, child.attr.stat.st_size);
    PfsVerdictKind kind = pfs_entry_verdict(self->entry).kind;
    PfsVerdictClass grade = pfs_verdict_class(kind);
    self->is_unfinished = kind == PFS_UNREADABLE_UNFINISHED;
    self->joinable = grade == PFS_CLASS_SOUND || grade == PFS_CLASS_DAMAGED;
    /* Under on_error=eio a damaged part counts as empty here, and fails the read of the merged file. */
    bool fails = grade == PFS_CLASS_DAMAGED && self->entry.node->view->options->on_error == PFS_ON_ERROR_EIO;
    if (!self->joinable || fails)
        return g_steal_pointer(&self);
    self->text.size = self->source.size;
    return examine_text(self, earlier, error) ? g_steal_pointer(&self) : nullptr;
}

PfsPart *
pfs_part_ref(PfsPart *self)
{
    return (PfsPart *)pfs_source_ref(&self->source);
}

void
pfs_part_unref(PfsPart *self)
{
    if (self != nullptr)
        pfs_source_unref(&self->source);
}

bool
pfs_parts_have_changed(const GPtrArray *parts)
{
    for (unsigned i = 0; i < parts->len; i++) {
        const PfsPart *part = parts->pdata[i];
        if (part != nullptr && part->has_changed)
            return true;
    }
    return false;
}
