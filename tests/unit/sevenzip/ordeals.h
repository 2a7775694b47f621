/* Puts one sound file through cuts, flipped bits and failing reads. PLAINFS_LONG=1 flips many more bits. */
#pragma once
#include "tests/unit/harness.h"

/* The verdict on the file's first `size` bytes. */
PfsVerdictKind verdict_on_cut(const char *name, GBytes *packed, size_t size);

void assert_cuts_are_truncated(const char *name, GBytes *packed);

/* No flip may cause a fault, or make a later read differ from the scan. Unless `plain` is nullptr, whatever
 * is shown, the file or each member, must equal it. */
void assert_flips_are_noticed(const char *name, GBytes *packed, GBytes *plain);

/* Whichever read fails, the scan must end with that fault. */
void assert_faults_are_passed_on(const char *name, GBytes *packed);
