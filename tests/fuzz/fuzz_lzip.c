/* The members of lzip. */
#include "tests/fuzz/fuzz.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_scan("x.lz", data, size);
    return 0;
}
