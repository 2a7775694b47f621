/* The names that entries show, the cookies that they keep, and where links lead. */
#include "fs/tree/links.h"
#include "fs/tree/name_table.h"
#include "tests/unit/harness.h"

static const PfsViewOptions options = {.max_depth = 8};

/* Takes and gives names with spaces between them. A folder's ends in a slash, and a hidden one shows as "-".
 */
static void
assert_shown(const char *sources, const char *wanted)
{
    g_auto(GStrv) names = g_strsplit(sources, " ", -1);
    PfsNameClaim claims[8];
    size_t count = 0;
    for (char **name = names; *name != nullptr; name++) {
        bool folder = g_str_has_suffix(*name, "/");
        (*name)[strlen(*name) - folder] = '\0';
        claims[count++] = (PfsNameClaim){
            .source = *name, .folder = folder, .decoded = !folder && pfs_name_is_decodable(&options, *name)};
    }
    pfs_names_assign(&options, claims, count, false);
    g_autoptr(GString) shown = g_string_new(nullptr);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *name = claims[i].shown != nullptr ? claims[i].shown : g_strdup(claims[i].source);
        g_string_append_printf(shown, " %s", claims[i].hidden ? "-" : name);
    }
    assert_string_equal(shown->str + 1, wanted);
}

TEST(suffixes_are_dropped)
{
    assert_shown("a.log.gz b.tar.gz c.gz.gz d.txt ._e.gz ..gz f.gz/", "a.log b c d.txt ._e.gz ..gz f.gz");
    assert_shown("a.gz .a.gz.crc b .b.crc", "a - b .b.crc");
}

TEST(a_clash_has_the_same_winner_in_any_order)
{
    assert_shown("x.log.gz x.log", "x~gz.log x.log");
    assert_shown("x.log x.log.gz x~gz.log", "x.log x~gz-2.log x~gz.log");
    assert_shown("x.zip x.gz x.1.tar.gz x.1/", "x~zip x x.1~tar-gz x.1");
    assert_shown("x x/", "x~file x");
}

TEST(long_and_unprintable_names)
{
    g_autofree char *name = g_strdup_printf("%0300d.json", 1);
    g_autofree char *shortened = pfs_name_shortened(name);
    assert_true(strlen(shortened) == NAME_MAX && g_str_has_suffix(shortened, ".json"));
    g_autofree char *printable = pfs_name_printable("é\n\\\xff");
    assert_string_equal(printable, "é\\x0a\\x5c\\xff");
}

/* Each letter is a name. */
static PfsNameTable *
table_of(const char *letters, const PfsNameTable *earlier)
{
    PfsNameTable *table = pfs_name_table_new(sizeof(PfsNameTableItem), nullptr);
    for (; *letters != '\0'; letters++)
        pfs_name_table_add(table, (char[]){*letters, '\0'});
    pfs_name_table_seal(table, earlier);
    return table;
}

TEST(a_listing_resumes_where_it_was_while_names_come_and_go)
{
    g_autoptr(PfsNameTable) before = table_of("fdbh", nullptr);
    g_autoptr(PfsNameTable) after = table_of("ahfeb", before);
    uint64_t cookie = ((PfsNameTableItem *)pfs_name_table_find(before, "d"))->cookie;
    g_autoptr(GString) rest = g_string_new(nullptr);
    for (uint32_t i = pfs_name_table_position_after(after, cookie); i < after->items->len; i++) {
        const PfsNameTableItem *item = pfs_name_table_at(after, i);
        assert_ptr_equal(pfs_name_table_find(after, item->name), item);
        g_string_append(rest, item->name);
    }
    assert_string_equal(rest->str, "fhae");
    assert_null(pfs_name_table_find(after, "d"));
}

static PfsLinkEnd
inspect([[maybe_unused]] void *data, const char *path, char **target)
{
    if (strcmp(path, "loop") == 0 || strcmp(path, "way") == 0) {
        *target = g_strdup(*path == 'l' ? "loop" : "d");
        return PFS_LINK_TO_LINK;
    }
    return strcmp(path, "d") == 0        ? PFS_LINK_TO_FOLDER
           : strcmp(path, "d/a.gz") == 0 ? PFS_LINK_TO_FILE
                                         : PFS_LINK_NOWHERE;
}

TEST(links_are_resolved_as_the_kernel_would)
{
    static const struct {
        const char *text;
        PfsLinkEnd end;
        const char *from_mount;
    } cases[] = {
        {"a.gz", PFS_LINK_TO_FILE, "a.gz"},
        {"../way/./a.gz", PFS_LINK_TO_FILE, "../way/./a.gz"},
        {"/top/d/a.gz", PFS_LINK_TO_FILE, "../d/a.gz"},
        {"../../top/d", PFS_LINK_TO_FOLDER, "../d"},
        {"../../other", PFS_LINK_OUTSIDE, "/other"},
        {"/topmost", PFS_LINK_OUTSIDE, "/topmost"},
        {"a.gz/", PFS_LINK_NOWHERE, "a.gz/"},
        {"../loop", PFS_LINK_NOWHERE, "../loop"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(PfsLink) link = {};
        pfs_link_resolve(&(PfsLinkTree){.options = &options, .top = "/top", .inspect = inspect}, "d",
                         cases[i].text, &link);
        assert_string_equal(link.text, cases[i].from_mount);
        assert_int_equal(link.end, cases[i].end);
        assert_int_equal(link.decoded, cases[i].end == PFS_LINK_TO_FILE);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(suffixes_are_dropped),
        cmocka_unit_test(a_clash_has_the_same_winner_in_any_order),
        cmocka_unit_test(long_and_unprintable_names),
        cmocka_unit_test(a_listing_resumes_where_it_was_while_names_come_and_go),
        cmocka_unit_test(links_are_resolved_as_the_kernel_would),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
