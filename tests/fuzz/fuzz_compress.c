/* The LZW of compress(1). */
#include "tests/fuzz/fuzz.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_scan("x.Z", data, size);
    return 0;
}
