/* Hadoop's block framing, with both of its codecs. */
#include "tests/fuzz/fuzz.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_scan("x.snappy", data, size);
    fuzz_scan("x.lz4", data, size);
    return 0;
}
