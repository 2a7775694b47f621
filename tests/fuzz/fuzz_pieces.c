/* A split zip or a rar's volumes. The input is the pieces, with a separator between each two. */
#include "decode/container/pieces.h"
#include "tests/fuzz/fuzz.h"

#define SEPARATOR "--next--"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scan_options = (PfsDecodeOptions){.threads = 1, .max_window = 32 << 20};
    scan_max_size = 1 << 20;
    g_autoptr(GArray) sizes = g_array_new(false, false, sizeof(uint64_t));
    PfsJoin *join = pfs_join_new();
    for (size_t start = 0; start <= size; start += strlen(SEPARATOR)) {
        const uint8_t *end = memmem(data + start, size - start, SEPARATOR, strlen(SEPARATOR));
        uint64_t length = end != nullptr ? (size_t)(end - data) - start : size - start;
        pfs_join_add_bytes(join, g_bytes_new(data + start, length));
        g_array_append_val(sizes, length);
        start += length;
    }
    g_autoptr(PfsSource) joined = pfs_join_finish(join);
    bool rar = size > 0 && data[0] == 'R';
    g_autoptr(GBytes) pieces = pfs_pieces_describe(rar ? PFS_PIECES_RAR : PFS_PIECES_ZIP,
                                                   &g_array_index(sizes, uint64_t, 0), sizes->len, "next");
    g_autoptr(Scanned) scanned = scan_source(joined, rar ? &pfs_format_rar : &pfs_format_zip, true, pieces);
    if (g_error_matches(scanned->fault, PFS_FAULT, ENOMEM))
        return 0;
    g_assert_no_error(scanned->fault);
    g_assert_true(spans_match(scanned));
    for (size_t i = 0; !rar && i < scanned->members->len; i++) {
        const PfsMember *member = &g_array_index(scanned->members, Listed, i).member;
        if (scanned->index->format == &pfs_format_zip)
            g_assert_cmpuint(member->offset + member->size, <=, joined->size);
    }
    return 0;
}
