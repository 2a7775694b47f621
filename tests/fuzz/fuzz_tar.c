/* Tar headers. The checksums of records that claim to be headers are mended, so that changes get past them.
 */
#include <stdio.h>

#include "decode/container/tar.h"
#include "tests/fuzz/fuzz.h"

constexpr int RECORD = 512;
constexpr int CHECKSUM_AT = 148;
constexpr int CHECKSUM_SIZE = 8;
constexpr int MAGIC_AT = 257;

static uint64_t input_size;

static bool
check_member([[maybe_unused]] PfsMemberSink *sink, const PfsMember *member, [[maybe_unused]] GError **error)
{
    uint64_t stored = member->extents == nullptr ? member->size : 0;
    uint64_t end = 0;
    for (size_t i = 0; member->extents != nullptr && i < member->extent_count; i++) {
        g_assert_cmpuint(member->extents[i].offset, >=, end);
        end = member->extents[i].offset + member->extents[i].length;
        stored += member->extents[i].length;
    }
    g_assert_cmpuint(end, <=, member->size);
    g_assert_cmpuint(member->size, <=, INT64_MAX);
    g_assert_cmpuint(member->offset + stored, <=, input_size);
    g_assert_true((member->target != nullptr) ==
                  (member->type == PFS_MEMBER_SYMLINK || member->type == PFS_MEMBER_HARD_LINK));
    return true;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t *copy = g_memdup2(data, size);
    for (size_t at = 0; at + RECORD <= size; at += RECORD) {
        uint8_t *record = copy + at;
        if (record[MAGIC_AT] != 'u')
            continue;
        unsigned sum = 0;
        memset(record + CHECKSUM_AT, ' ', CHECKSUM_SIZE);
        for (size_t i = 0; i < RECORD; i++)
            sum += record[i];
        snprintf((char *)record + CHECKSUM_AT, CHECKSUM_SIZE, "%06o", sum % 01000000);
    }
    input_size = size;
    g_autoptr(PfsSource) source = pfs_source_from_bytes(g_bytes_new_take(copy, size));
    g_autoptr(PfsFeed) feed = pfs_feed_from_source(source);
    g_autoptr(GError) outcome = nullptr;
    PfsMemberSink sink = {.add = check_member, .wants_owners = true};
    g_assert_true(pfs_tar_list(feed, &sink, false, &outcome) || pfs_is_verdict(outcome));
    return 0;
}
