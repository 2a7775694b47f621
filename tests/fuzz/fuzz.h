/* What the fuzz targets share. */
#pragma once
#include "tests/unit/scanned.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Scans the bytes under that name, reads every span and member again, and aborts if anything disagrees. */
void fuzz_scan(const char *name, const uint8_t *data, size_t size);
