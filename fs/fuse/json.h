/* Puts names and counts into JSON. */
#pragma once
#include <glib.h>
#include <jansson.h>
#include <stdint.h>

#include "decode/base/verdict.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* A name is bytes, and JSON is Unicode. One that is not UTF-8 is stored with U+FFFD for its bad bytes, and
 * exactly under KEY_base64. A nullptr name is stored as null. Returns the object. */
json_t *pfs_json_set_name(json_t *object, const char *key, const char *name);

/* The exact bytes, for the caller to free, or nullptr if there is no such name. */
char *pfs_json_get_name(const json_t *object, const char *key);

/* {"path": PATH} */
json_t *pfs_json_path(const char *path);

/* The path, with the verdict's "kind", its "reason", and whether it "may_hide_rows". */
json_t *pfs_json_verdict(const char *path, PfsVerdict verdict);

/* The key of a class's list. It is the class's name, except that damaged files are under "corrupt". */
const char *pfs_json_class_key(PfsVerdictClass grade);

/* The number under "corrupt_count" and its like, for one class of verdict. */
uint64_t pfs_json_class_count(const json_t *status, PfsVerdictClass grade);

static inline void
pfs_json_set_count(json_t *object, const char *key, uint64_t count)
{
    json_object_set_new(object, key, json_integer((json_int_t)MIN(count, INT64_MAX)));
}

/* 0 if there is none. */
static inline uint64_t
pfs_json_count(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}
