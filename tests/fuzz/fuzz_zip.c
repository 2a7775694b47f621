/* The zip directory and its members. */
#include "tests/fuzz/fuzz.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_scan("x.zip", data, size);
    return 0;
}
