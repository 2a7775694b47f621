#include "tests/unit/harness.h"

GBytes *
keep(GBytes *bytes)
{
    static GSList *kept;
    kept = g_slist_prepend(kept, bytes);
    return kept->data;
}

GBytes *
rows(size_t size)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(size);
    GString *text = g_string_sized_new(size);
    for (unsigned row = 0; text->len < size; row++) {
        unsigned id = g_rand_int(random);
        g_string_append_printf(text, "%u,%x,GET /items/%u,200\n", row, id, id % 97);
    }
    return keep(g_string_free_to_bytes(g_string_truncate(text, size)));
}

GBytes *
noise(size_t size)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(size);
    uint8_t *data = g_malloc(size);
    for (size_t i = 0; i < size; i++)
        data[i] = g_rand_int(random);
    return keep(g_bytes_new_take(data, size));
}

GBytes *
zeros(size_t size)
{
    return keep(g_bytes_new_take(g_malloc0(size), size));
}

GBytes *
part(GBytes *whole, size_t offset, size_t size)
{
    return keep(g_bytes_new_from_bytes(whole, offset, size));
}

GBytes *
without_last(GBytes *whole, size_t count)
{
    return part(whole, 0, g_bytes_get_size(whole) - count);
}

GBytes *
flipped(GBytes *whole, size_t bit)
{
    size_t size;
    uint8_t *data = g_bytes_unref_to_data(g_bytes_ref(whole), &size);
    data[bit / 8] ^= 1 << bit % 8;
    return keep(g_bytes_new_take(data, size));
}

GBytes *
join_all(GBytes *const *parts)
{
    GByteArray *all = g_byte_array_new();
    for (; *parts != nullptr; parts++)
        g_byte_array_append(all, g_bytes_get_data(*parts, nullptr), g_bytes_get_size(*parts));
    return keep(g_byte_array_free_to_bytes(all));
}

GBytes *
repeated(GBytes *bytes, size_t times)
{
    g_autofree GBytes **parts = g_new0(GBytes *, times + 1);
    for (size_t i = 0; i < times; i++)
        parts[i] = bytes;
    return join_all(parts);
}

static void
run_in(const char *folder, const char *script)
{
    const char *command[] = {"/bin/sh", "-ec", script, nullptr};
    int status;
    assert_true(g_spawn_sync(folder, (char **)command, nullptr, 0, nullptr, nullptr, nullptr, nullptr,
                             &status, nullptr));
    if (status != 0)
        fail_msg("this failed: %s", script);
}

GBytes *
shell(const char *script, GBytes *input)
{
    g_autofree char *folder = g_dir_make_tmp("plainfs-XXXXXX", nullptr);
    g_autofree char *in = g_build_filename(folder, "in", nullptr);
    g_autofree char *out = g_build_filename(folder, ".out", nullptr);
    g_autofree char *redirected =
        g_strconcat("export LC_ALL=C.UTF-8 TZ=UTC; exec <in >.out; ", script, nullptr);
    assert_true(g_file_set_contents_full(in, g_bytes_get_data(input, nullptr), g_bytes_get_size(input),
                                         G_FILE_SET_CONTENTS_NONE, 0644, nullptr));
    run_in(folder, redirected);
    char *data;
    size_t size;
    assert_true(g_file_get_contents(out, &data, &size, nullptr));
    run_in(folder, "rm -r \"$PWD\"");
    return keep(g_bytes_new_take(data, size));
}

GBytes *
python(const char *program, GBytes *input)
{
    g_autofree char *script = g_strconcat("python3 -W ignore - <<'END'\n", program, "\nEND\n", nullptr);
    return shell(script, input);
}

size_t
offset_of(GBytes *whole, const char *text)
{
    const char *data = g_bytes_get_data(whole, nullptr);
    const char *found = memmem(data, g_bytes_get_size(whole), text, strlen(text));
    assert_non_null(found);
    return found - data;
}

void
assert_same(GBytes *actual, GBytes *expected)
{
    assert_non_null(actual);
    assert_int_equal(g_bytes_get_size(actual), g_bytes_get_size(expected));
    assert_true(g_bytes_equal(actual, expected));
}

static Scanned *
scan_expecting(const char *name, GBytes *packed, PfsVerdictKind kind)
{
    Scanned *scanned = scan_bytes(name, packed);
    g_assert_no_error(scanned->fault);
    const PfsIndex *index = scanned->index;
    if (index->header.verdict != kind)
        fail_msg("%s of %zu bytes should be %s, but is %s", name, g_bytes_get_size(packed),
                 pfs_verdict_kind_name(kind), pfs_verdict_describe(index->verdict));
    assert_true(spans_match(scanned));
    return scanned;
}

uint64_t
assert_decodes(const char *name, GBytes *packed, GBytes *plain)
{
    g_autoptr(Scanned) scanned = scan_expecting(name, packed, PFS_SOUND);
    g_autoptr(GBytes) output = g_bytes_new_static(scanned->output->data, scanned->output->len);
    assert_same(output, plain);
    return scanned->index->header.point_count;
}

void
assert_damage(const char *name, GBytes *packed, PfsVerdictKind kind)
{
    scanned_free(scan_expecting(name, packed, kind));
}

Scanned *
open_archive(const char *name, GBytes *packed)
{
    return scan_expecting(name, packed, PFS_SOUND);
}

const Listed *
find_member(const Scanned *archive, const char *path)
{
    for (size_t i = archive->members->len; i-- > 0;) {
        const Listed *listed = &g_array_index(archive->members, Listed, i);
        if (strcmp(listed->member.path, path) == 0)
            return listed;
    }
    g_error("no member is named %s", path);
}

void
assert_member(const Scanned *archive, const char *path, GBytes *plain)
{
    PfsVerdictKind damage;
    const Listed *listed = find_member(archive, path);
    assert_int_equal(listed->member.type, PFS_MEMBER_FILE);
    g_autoptr(GBytes) content = read_member(archive, listed, &damage);
    assert_string_equal(pfs_verdict_kind_name(damage), "sound");
    assert_same(content, plain);
}

void
assert_member_damage(const Scanned *archive, const char *path, PfsVerdictKind kind)
{
    PfsVerdictKind damage;
    g_autoptr(GBytes) content = read_member(archive, find_member(archive, path), &damage);
    assert_string_equal(pfs_verdict_kind_name(damage), pfs_verdict_kind_name(kind));
    assert_null(content);
}
