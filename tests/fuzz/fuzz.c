#include "tests/fuzz/fuzz.h"

constexpr int MEMBERS_READ = 16;

void
fuzz_scan(const char *name, const uint8_t *data, size_t size)
{
    scan_options = (PfsDecodeOptions){.threads = 2, .max_window = 32 << 20, .password = "secret"};
    scan_max_size = 1 << 20;
    g_autoptr(GBytes) bytes = g_bytes_new_static(data, size);
    g_autoptr(Scanned) scanned = scan_bytes(name, bytes);
    /* Memory never fails to be read, but an archive may ask libarchive for more than there is. */
    if (g_error_matches(scanned->fault, PFS_FAULT, ENOMEM))
        return;
    g_assert_no_error(scanned->fault);
    g_assert_true(spans_match(scanned));

    for (size_t i = 0;
         scanned->index->verdict.kind == PFS_SOUND && i < MIN(scanned->members->len, MEMBERS_READ); i++) {
        const Listed *listed = &g_array_index(scanned->members, Listed, i);
        const PfsMember *member = &listed->member;
        if (member->type == PFS_MEMBER_FILE && member->extent_count == 0)
            g_assert_cmpuint(member->offset + member->size, <=, scanned->index->header.size);
        if (member->encoding != nullptr) {
            g_autoptr(Scanned) inner = scan_member(scanned, listed);
            g_assert_true(inner->fault != nullptr ? inner->fault->code == ENOMEM : spans_match(inner));
        }
    }
}
