/* Inputs and assertions for the unit tests. Every GBytes returned here lives until the program ends. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "tests/unit/scanned.h"

#define TEST(name) static void name([[maybe_unused]] void **state)
constexpr size_t KIB = 1 << 10;
constexpr size_t MIB = 1 << 20;

/* Takes over the reference. */
GBytes *keep(GBytes *bytes);
#define LITERAL(string) keep(g_bytes_new_static(string, sizeof(string) - 1))

/* The same size gives the same bytes. */
GBytes *rows(size_t size);
GBytes *noise(size_t size);
GBytes *zeros(size_t size);

GBytes *part(GBytes *whole, size_t offset, size_t size);
GBytes *without_last(GBytes *whole, size_t count);
GBytes *flipped(GBytes *whole, size_t bit);
GBytes *repeated(GBytes *bytes, size_t times);
GBytes *join_all(GBytes *const *parts);
#define JOIN(...) join_all((GBytes *const[]){__VA_ARGS__, nullptr})

/* The output of a shell script, run in an empty folder but for the file `in`, which is also its input. */
GBytes *shell(const char *script, GBytes *input);

/* Likewise for a Python program. */
GBytes *python(const char *program, GBytes *input);

/* Where the text first occurs. */
size_t offset_of(GBytes *whole, const char *text);

void assert_same(GBytes *actual, GBytes *expected);

/* Checks the scan and every span. Returns the number of seek points. */
uint64_t assert_decodes(const char *name, GBytes *packed, GBytes *plain);
void assert_damage(const char *name, GBytes *packed, PfsVerdictKind kind);

/* Scans an archive that must be sound. */
Scanned *open_archive(const char *name, GBytes *packed);
/* The last member of that path. */
const Listed *find_member(const Scanned *archive, const char *path);
void assert_member(const Scanned *archive, const char *path, GBytes *plain);
void assert_member_damage(const Scanned *archive, const char *path, PfsVerdictKind kind);
