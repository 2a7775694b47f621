/* Which texts may be joined, and what the joined text is. */
#include "fs/reshape/joining.h"
#include "tests/unit/harness.h"

#define BOM "\xef\xbb\xbf"
#define PARTS(...) ((const char *[]){__VA_ARGS__, nullptr})

static PfsText
examined(const char *string)
{
    size_t size = strlen(string);
    PfsText text = {.size = size, .last_byte = string[size - (size > 0)]};
    text.flags = (text.last_byte == '\n' ? PFS_INDEX_ENDS_IN_NEWLINE : 0) |
                 (g_str_has_prefix(string, BOM) ? PFS_INDEX_HAS_BOM : 0);
    g_autoptr(PfsSource) source = pfs_source_from_bytes(g_bytes_new_static(string, size));
    assert_true(pfs_text_examine(&text, source, nullptr));
    return text;
}

/* `last` is what becomes of the last part. */
static void
assert_joined(PfsRowFormat format, PfsHeader header, const char **parts, const char *wanted, PfsApart last)
{
    PfsText texts[4];
    PfsCandidate candidates[4] = {};
    size_t count = 0;
    for (; parts[count] != nullptr; count++) {
        texts[count] = examined(parts[count]);
        candidates[count].text = &texts[count];
    }
    PfsJoining joining = pfs_joining_decide(candidates, count, format, header);
    g_autoptr(GString) joined = g_string_new(nullptr);
    for (size_t i = 0; i < count; i++) {
        PfsSeam seam = pfs_joining_seam(&joining, &texts[i], joined->len);
        if (candidates[i].apart == PFS_JOINED)
            g_string_append_printf(joined, "%s%s", parts[i] + seam.skip, seam.line_end);
        assert_true(i + 1 < count || candidates[i].apart == last);
    }
    assert_string_equal(joined->str, wanted);
}

TEST(the_start_of_a_text_tells_its_shape)
{
    assert_int_equal(examined("{\"a\": \"}\"}\n{}\n").json, PFS_JSON_LINES);
    assert_int_equal(examined("{\n\"a\": 1\n}\n").json, PFS_JSON_DOCUMENT);
    assert_int_equal(examined("[main] started\n").json, PFS_JSON_NONE);
    assert_int_equal(examined("\"a\nb\",c\r\n1,2\r\n").first_row_end, 9);
    assert_true(examined("a,b\n1,2\n").header_like);
    assert_false(examined("sep=,\na,b\n").header_like || examined("Title,,\na,b,c\n").header_like);
}

TEST(lines_keep_their_ends)
{
    assert_joined(PFS_ROWS_LINES, PFS_HEADER_UNKNOWN, PARTS("a\nb", "", BOM "c\n"), "a\nb\nc\n", PFS_JOINED);
    assert_joined(PFS_ROWS_LINES, PFS_HEADER_UNKNOWN, PARTS("a\r\n", "b"), "a\r\nb\r\n", PFS_JOINED);
    assert_joined(PFS_ROWS_LINES, PFS_HEADER_UNKNOWN, PARTS("a\n", "b\r\n"), "a\n",
                  PFS_APART_OTHER_LINE_ENDS);
    assert_joined(PFS_ROWS_LINES, PFS_HEADER_UNKNOWN, PARTS("a", "b"), "", PFS_APART_NO_LINE_ENDS);
    assert_joined(PFS_ROWS_JSON, PFS_HEADER_UNKNOWN, PARTS("{}\n", "[{},\n{}]\n"), "{}\n",
                  PFS_APART_NOT_JSON_LINES);
}

TEST(a_header_is_dropped_only_if_the_user_says_that_it_is_one)
{
    const char **tables = PARTS("a,b\n1,2\n", "a,b\n3,4\n");
    assert_joined(PFS_ROWS_TABLE, PFS_HEADER_YES, tables, "a,b\n1,2\n3,4\n", PFS_JOINED);
    assert_joined(PFS_ROWS_TABLE, PFS_HEADER_NO, tables, "a,b\n1,2\na,b\n3,4\n", PFS_JOINED);
    assert_joined(PFS_ROWS_LINES_OR_TABLE, PFS_HEADER_UNKNOWN, tables, "", PFS_APART_HEADER_UNKNOWN);
    assert_joined(PFS_ROWS_TABLE, PFS_HEADER_YES, PARTS("a,b\n1,2\n", "b,a\n3,4\n"), "a,b\n1,2\n",
                  PFS_APART_OTHER_HEADER);
}

TEST(some_names_rule_out_joining)
{
    assert_int_equal(pfs_joining_judge_name("part-0-x_00003.c000.json", PFS_ROWS_JSON, PFS_HEADER_NO),
                     PFS_APART_BUCKET);
    assert_int_equal(pfs_joining_judge_name("v1.metadata.json", PFS_ROWS_JSON, PFS_HEADER_NO),
                     PFS_APART_METADATA);
    assert_int_equal(pfs_joining_judge_name("log_00003.json", PFS_ROWS_JSON, PFS_HEADER_NO), PFS_JOINED);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_start_of_a_text_tells_its_shape),
        cmocka_unit_test(lines_keep_their_ends),
        cmocka_unit_test(a_header_is_dropped_only_if_the_user_says_that_it_is_one),
        cmocka_unit_test(some_names_rule_out_joining),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
