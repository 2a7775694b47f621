/* Member names, from a container to the catalog. The first byte chooses options. Each line after it is a
 * member: a digit for its type, its path, and after a tab a link's target. */
#include "tests/fuzz/fuzz.h"

#include "decode/scan/catalog_format.h"
#include "fs/archive/catalog_builder.h"

static PfsSource *
build(const PfsViewOptions *options, const uint8_t *data, size_t size)
{
    PfsCatalogBuilder *builder = pfs_catalog_builder_new(options, false, (PfsKey){1, 2}, -1);
    g_autofree char *text = g_strndup((const char *)data, size);
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) != nullptr && *line != '\0';) {
        PfsMember member = {.type = (uint8_t)*line++ % 8 % (PFS_MEMBER_OTHER + 1), .size = 1};
        member.path = strsep(&line, "\t");
        member.target = line != nullptr ? line : "";
        if (!builder->sink.add(&builder->sink, &member, nullptr))
            break;
    }
    return builder->finish(builder, &(PfsCatalogReport){}, nullptr);
}

/* Every name shown is one that a folder can hold, and no folder shows one twice. */
static void
check(const uint8_t *catalog, size_t size)
{
    const PfsCatalogHeader *header = (const PfsCatalogHeader *)catalog;
    const PfsRecord *records = (const PfsRecord *)(header + 1);
    const uint32_t *children = (const uint32_t *)(records + header->record_count);
    const char *heap = (const char *)(children + header->child_count + header->slot_count);
    g_assert_true(heap <= (const char *)catalog + size);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (const PfsRecord *record = records + 1; record < records + header->record_count; record++) {
        if ((record->flags & PFS_RECORD_GONE) != 0)
            continue;
        const char *name = heap + record->name;
        g_assert_true(*name != '\0' && strlen(name) <= NAME_MAX && strchr(name, '/') == nullptr);
        g_assert_true(strcmp(name, ".") != 0 && strcmp(name, "..") != 0);
        g_assert_true(records[record->parent].type == PFS_MEMBER_FOLDER);
        g_assert_true(g_hash_table_add(seen, g_strdup_printf("%u/%s", record->parent, name)));
    }
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    PfsViewOptions options = {
        .keep_suffix = (data[0] & 1) != 0,
        .name_charset = (data[0] & 2) != 0 ? "GBK" : nullptr,
        .max_depth = 8,
        .max_members = 1000,
    };
    g_autoptr(PfsSource) catalog = build(&options, data + 1, size - 1);
    g_assert_nonnull(catalog);
    g_autofree uint8_t *bytes = g_malloc(catalog->size);
    g_assert_true(pfs_source_read(catalog, bytes, catalog->size, 0, nullptr));
    check(bytes, catalog->size);
    return 0;
}
