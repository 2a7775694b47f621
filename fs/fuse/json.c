#include "fs/fuse/json.h"

#include <string.h>

#define EXACT_SUFFIX "_base64"

json_t *
pfs_json_set_name(json_t *object, const char *key, const char *name)
{
    g_autofree char *text = name != nullptr ? g_utf8_make_valid(name, -1) : nullptr;
    json_object_set_new(object, key, text != nullptr ? json_string(text) : json_null());
    if (name != nullptr && !g_utf8_validate(name, -1, nullptr)) {
        g_autofree char *exact_key = g_strconcat(key, EXACT_SUFFIX, nullptr);
        g_autofree char *exact = g_base64_encode((const guchar *)name, strlen(name));
        json_object_set_new(object, exact_key, json_string(exact));
    }
    return object;
}

char *
pfs_json_get_name(const json_t *object, const char *key)
{
    g_autofree char *exact_key = g_strconcat(key, EXACT_SUFFIX, nullptr);
    const char *exact = json_string_value(json_object_get(object, exact_key));
    if (exact == nullptr)
        return g_strdup(json_string_value(json_object_get(object, key)));
    size_t size;
    g_autofree char *bytes = (char *)g_base64_decode(exact, &size);
    return g_strndup(bytes, size);
}

json_t *
pfs_json_path(const char *path)
{
    return pfs_json_set_name(json_object(), "path", path);
}

json_t *
pfs_json_verdict(const char *path, PfsVerdict verdict)
{
    json_t *item = pfs_json_set_name(pfs_json_path(path), "kind", pfs_verdict_kind_name(verdict.kind));
    pfs_json_set_name(item, "reason", verdict.reason);
    json_object_set_new(item, "may_hide_rows", json_boolean(pfs_verdict_may_hide_rows(verdict.kind)));
    return item;
}

const char *
pfs_json_class_key(PfsVerdictClass grade)
{
    return grade == PFS_CLASS_DAMAGED ? "corrupt" : pfs_verdict_class_name(grade);
}

uint64_t
pfs_json_class_count(const json_t *status, PfsVerdictClass grade)
{
    g_autofree char *key = g_strconcat(pfs_json_class_key(grade), "_count", nullptr);
    return pfs_json_count(status, key);
}
