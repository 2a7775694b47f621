/* Loading and using a damaged index. The input is a gzip, lz4 or other file, followed by edits to its index:
 * two bytes of offset and one to exclusive-or there. Its last byte counts the edits. */
#include "tests/fuzz/fuzz.h"

constexpr int EDIT_SIZE = 3;
constexpr int SPANS_READ = 8;

static PfsSource *
edited(PfsSource *index, const uint8_t *edits, size_t count)
{
    uint8_t *bytes = g_malloc(index->size);
    g_assert_true(pfs_source_read(index, bytes, index->size, 0, nullptr));
    for (size_t i = 0; i < count; i++)
        bytes[pfs_little_endian(edits + i * EDIT_SIZE, 2) % index->size] ^= edits[i * EDIT_SIZE + 2];
    return pfs_source_from_bytes(g_bytes_new_take(bytes, index->size));
}

/* A chunk that passes the index's check must be the true one. */
static void
read_first_chunk(const Scanned *truth, PfsIndex *index, const PfsSpan *span)
{
    static uint8_t chunk[PFS_CHUNK];
    g_autoptr(PfsDecoder) decoder = pfs_index_open_span(index, span, truth->setup, nullptr);
    size_t count;
    if (decoder == nullptr || !pfs_decoder_read(decoder, chunk, -span->start % PFS_CHUNK, &count, nullptr))
        return;
    uint64_t offset = decoder->output;
    if (offset % PFS_CHUNK != 0 || offset + PFS_CHUNK > truth->output->len)
        return;
    if (pfs_decoder_read(decoder, chunk, PFS_CHUNK, &count, nullptr) && count == PFS_CHUNK &&
        pfs_index_verify(index, chunk, count, offset, nullptr))
        g_assert_true(memcmp(chunk, truth->output->data + offset, count) == 0);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t edits = size > 0 ? data[size - 1] % 16 : 0;
    if (size < edits * EDIT_SIZE + 1)
        return 0;
    size -= edits * EDIT_SIZE + 1;
    scan_options.max_window = 32 << 20;
    scan_max_size = 1 << 20;
    g_autoptr(GBytes) input = g_bytes_new_static(data, size);
    g_autoptr(Scanned) truth = scan_bytes("x.lz4", input);
    g_assert_no_error(truth->fault);

    g_autoptr(PfsSource) bytes = edited(truth->index->bytes, data + size, edits);
    g_autoptr(PfsIndex) index = pfs_index_open(bytes, nullptr);
    if (index == nullptr || pfs_index_is_direct(index))
        return 0;
    uint8_t catalog[16];
    pfs_ignore(pfs_index_read_catalog(index, catalog, sizeof catalog, 0, nullptr));
    for (uint64_t i = 0; i < SPANS_READ; i++) {
        PfsSpan span;
        if (pfs_index_find_span(index, index->header.size / SPANS_READ * i, &span, nullptr))
            read_first_chunk(truth, index, &span);
    }
    return 0;
}
