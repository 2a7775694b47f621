#include "tests/unit/sevenzip/ordeals.h"

PfsVerdictKind
verdict_on_cut(const char *name, GBytes *packed, size_t size)
{
    g_autoptr(Scanned) scanned = scan_bytes(name, part(packed, 0, size));
    g_assert_no_error(scanned->fault);
    return scanned->index->verdict.kind;
}

void
assert_cuts_are_truncated(const char *name, GBytes *packed)
{
    for (size_t size = 0; size < g_bytes_get_size(packed); size++)
        assert_string_equal(pfs_verdict_kind_name(verdict_on_cut(name, packed, size)), "truncated");
}

static void
assert_shows_only(const Scanned *scanned, GBytes *plain)
{
    if (scanned->index->header.content == PFS_CONTENT_FILE)
        assert_same(keep(g_bytes_new(scanned->output->data, scanned->output->len)), plain);
    else
        assert_true(scanned->members->len > 0);
    for (unsigned i = 0; i < scanned->members->len; i++) {
        const Listed *listed = &g_array_index(scanned->members, Listed, i);
        if (listed->damage == PFS_SOUND)
            assert_member(scanned, listed->member.path, plain);
    }
}

void
assert_flips_are_noticed(const char *name, GBytes *packed, GBytes *plain)
{
    size_t bits = g_bytes_get_size(packed) * 8;
    /* With an odd stride, the flips fall on every bit of a byte in turn. */
    size_t stride = bits / (g_strcmp0(g_getenv("PLAINFS_LONG"), "1") == 0 ? 5000 : 100) | 1;
    for (size_t bit = 0; bit < bits; bit += stride) {
        g_autoptr(Scanned) scanned = scan_bytes(name, flipped(packed, bit));
        g_assert_no_error(scanned->fault);
        if (!spans_match(scanned))
            fail_msg("%s reads differently the second time, with bit %zu flipped", name, bit);
        if (plain != nullptr && pfs_verdict_is_usable(scanned->index->verdict.kind))
            assert_shows_only(scanned, plain);
    }
}

typedef struct {
    PfsSource source;
    PfsSource *bytes;
    unsigned reads;
    unsigned doomed;
} Doomed;

static bool
read_unless_doomed(PfsSource *source, void *buffer, size_t length, uint64_t offset, GError **error)
{
    Doomed *self = (Doomed *)source;
    return ++self->reads == self->doomed ? pfs_fault(error, EIO, "reading")
                                         : pfs_source_read(self->bytes, buffer, length, offset, error);
}

void
assert_faults_are_passed_on(const char *name, GBytes *packed)
{
    static const PfsSourceOps ops = {.read = read_unless_doomed};
    g_autoptr(PfsSource) bytes = pfs_source_from_bytes(g_bytes_ref(packed));
    /* Reading ahead for other threads may ignore a failure, and try again later. */
    unsigned threads = scan_options.threads;
    scan_options.threads = 1;
    for (unsigned doomed = 1, reads = 1; doomed <= reads + 1; doomed++) {
        Doomed input = {.bytes = bytes, .doomed = doomed};
        pfs_source_init(&input.source, &ops, bytes->size);
        g_autoptr(Scanned) scanned = scan_named(name, &input.source);
        reads = input.reads;
        assert_int_equal(g_error_matches(scanned->fault, PFS_FAULT, EIO), doomed <= reads);
    }
    scan_options.threads = threads;
}
