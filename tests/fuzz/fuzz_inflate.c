/* The inflater and its pieces against zlib, and Deflate64 against itself. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/against_zlib.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) packed = g_bytes_new_static(data, size);
    uint32_t seed = g_bytes_hash(packed);
    check_against_zlib(packed, seed);

    PfsVerdictKind verdicts[2];
    g_autoptr(GBytes) first = inflate_unevenly(pfs_deflate64_open, packed, seed, &verdicts[0]);
    g_autoptr(GBytes) second = inflate_unevenly(pfs_deflate64_open, packed, ~seed, &verdicts[1]);
    g_assert_true(g_bytes_equal(first, second));
    g_assert_cmpint(verdicts[0], ==, verdicts[1]);
    return 0;
}
