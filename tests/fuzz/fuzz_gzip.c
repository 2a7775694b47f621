/* Gzip framing and the inflater. */
#include "tests/fuzz/fuzz.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_scan("x.gz", data, size);
    return 0;
}
