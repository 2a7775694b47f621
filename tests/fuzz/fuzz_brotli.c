/* What tells Brotli from other files of its name. */
#include "tests/fuzz/fuzz.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_scan("x.br", data, size);
    return 0;
}
