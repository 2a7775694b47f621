#include "decode/scan.h"

#include <inttypes.h>
#include <string.h>

#include "decode/tar.h"

typedef struct {
    const PfsScan *request;
    const PfsFormat *format;
    PfsDecoderSetup setup;
    PfsDecoder *decoder;
    PfsIndexHeader header;
    GByteArray *checksums;
} Scan;

uint8_t
pfs_text_flags(uint8_t flags, const uint8_t *data, size_t size, uint64_t offset)
{
    if (offset == 0 && size >= PFS_BOM_SIZE && memcmp(data, PFS_BOM, PFS_BOM_SIZE) == 0)
        flags |= PFS_INDEX_HAS_BOM;
    bool utf16 =
        offset == 0 && size >= 2 && (memcmp(data, "\xff\xfe", 2) == 0 || memcmp(data, "\xfe\xff", 2) == 0);
    if ((flags & PFS_INDEX_NOT_TEXT) == 0 && (utf16 || memchr(data, 0, size) != NULL))
        flags |= PFS_INDEX_NOT_TEXT;
    return data[size - 1] == '\n' ? flags | PFS_INDEX_ENDS_IN_NEWLINE : flags & ~PFS_INDEX_ENDS_IN_NEWLINE;
}

static bool
check_size(const Scan *self, uint64_t size, GError **error)
{
    return size <= self->request->max_size ||
           pfs_damage(error, PFS_DAMAGE_LIMIT,
                      "the decoded data exceeds the %" PRIu64 " bytes that max_size and max_ratio allow",
                      self->request->max_size);
}

static bool
take_block(void *data, const uint8_t *block, size_t size, uint64_t offset, GError **error)
{
    Scan *self = data;
    const PfsScan *request = self->request;
    if (!check_size(self, offset + size, error))
        return false;
    if (offset == 0 && self->decoder->secret)
        self->header.flags |= PFS_INDEX_SECRET;

    size_t known = self->checksums->len;
    for (size_t done = 0; done < size; done += PFS_CHUNK) {
        uint32_t checksum = pfs_chunk_checksum(block + done, MIN(PFS_CHUNK, size - done));
        g_byte_array_append(self->checksums, (const guint8 *)&checksum, sizeof checksum);
    }
    self->header.flags = pfs_text_flags(self->header.flags, block, size, offset);
    self->header.size = offset + size;

    PfsScanOutput output = {.data = block,
                            .size = size,
                            .offset = offset,
                            .checksums = (const uint32_t *)(self->checksums->data + known),
                            .format = self->format,
                            .seekable = pfs_points_exist(self->setup.points),
                            .secret = (self->header.flags & PFS_INDEX_SECRET) != 0};
    return request->observe == NULL || request->observe(request->data, &output, error);
}

static bool
is_container(const PfsFormat *format)
{
    return format->open == NULL || format->holds_members;
}

/* The name says whether a file or an archive is wanted, and the leading bytes say how to read it. */
static bool
choose_format(Scan *self, GError **error)
{
    if (pfs_format_is_internal(self->format))
        return true;
    PfsSource *input = self->setup.input;
    if (input->size == 0)
        return pfs_damage(error, PFS_DAMAGE_TRUNCATED, "the file has no bytes");
    uint8_t head[PFS_HEAD_SIZE];
    size_t size = MIN(sizeof head, input->size);
    if (!pfs_source_read(input, head, size, 0, error))
        return false;
    const PfsFormat *found = pfs_format_by_head(head, size);
    if (found != NULL && (self->request->catalog != NULL || !is_container(found)))
        self->format = found;
    return true;
}

static bool
scan_direct(Scan *self, GError **error)
{
    self->header.size = self->setup.input->size;
    if (self->format->list != NULL)
        return self->format->list(&self->setup, error);
    g_autoptr(PfsFeed) feed = pfs_feed_from_source(self->setup.input);
    return pfs_tar_list(feed, self->setup.members, error);
}

static bool
scan_stream(Scan *self, GError **error)
{
    g_autoptr(PfsDecoder) decoder = self->decoder = self->format->open(&self->setup, error);
    if (decoder == NULL || !check_size(self, decoder->declared_size, error))
        return false;
    g_autoptr(PfsFeed) feed = pfs_feed_from_decoder(decoder, take_block, self);
    if (self->setup.members != NULL && !self->format->holds_members) {
        const uint8_t *head;
        size_t size = pfs_feed_peek(feed, 0, &head);
        const PfsFormat *inner = pfs_format_by_head(head, MIN(size, PFS_HEAD_SIZE));
        if (inner == NULL || inner == &pfs_format_tar)
            return pfs_tar_list(feed, self->setup.members, error);
        self->header.content = PFS_CONTENT_WRAPPED;
    }
    return pfs_feed_finish(feed, error);
}

PfsSource *
pfs_scan(const PfsScan *scan, GError **error)
{
    g_autoptr(PfsPoints) points = pfs_points_new(scan->setup.input->size);
    g_autoptr(GByteArray) checksums = g_byte_array_new();
    Scan self = {.request = scan, .format = scan->format, .setup = scan->setup, .checksums = checksums};
    self.setup.points = points;
    self.setup.members = scan->catalog != NULL ? &scan->catalog->sink : NULL;
    self.header.identity = scan->identity;
    self.header.content = scan->catalog != NULL ? PFS_CONTENT_ARCHIVE : PFS_CONTENT_FILE;

    g_autoptr(GError) outcome = NULL;
    g_autoptr(PfsSource) input = pfs_input_load_if_small(scan->setup.input, &outcome);
    self.setup.input = input;
    if (input != NULL && pfs_index_edges(input, &self.header.edges, &outcome) &&
        choose_format(&self, &outcome))
        (self.format->open == NULL ? scan_direct : scan_stream)(&self, &outcome);

    g_autoptr(GError) in_catalog = NULL;
    g_autoptr(PfsSource) catalog = scan->catalog ? scan->catalog->finish(scan->catalog, &in_catalog) : NULL;
    if (in_catalog != NULL || (outcome != NULL && !pfs_is_damage(outcome))) {
        pfs_pass_on(error, in_catalog != NULL ? &in_catalog : &outcome);
        return NULL;
    }

    g_strlcpy(self.header.format, self.format->name, sizeof self.header.format);
    PfsIndexParts parts = {.checksums = g_byte_array_free_to_bytes(g_steal_pointer(&checksums)),
                           .catalog = g_steal_pointer(&catalog)};
    pfs_points_finish(points, &parts.points, &parts.states);
    return pfs_index_assemble(self.header, outcome, parts);
}
