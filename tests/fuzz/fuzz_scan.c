/* The scan over every format. The first byte chooses the name, and the leading bytes after it the codec. */
#include "tests/fuzz/fuzz.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"x.gz",      "x.tar",  "x.lzma", "x.deflate",
                                        "x.tar.lz4", "x.cpio", "x.iso"};
    if (size > 0)
        fuzz_scan(names[data[0] % G_N_ELEMENTS(names)], data + 1, size - 1);
    return 0;
}
