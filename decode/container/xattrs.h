/* The xattrs of one member, as a string of bytes. Each is its name, a NUL, the size of its value in 32 bits,
 * and the value. Catalogs store them so. */
#pragma once
#include <glib.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const char *name;
    const char *value;
    uint32_t size;
} PfsXattr;

static inline void
pfs_xattrs_append(GString *xattrs, PfsXattr xattr)
{
    g_string_append_len(xattrs, xattr.name, (gssize)strlen(xattr.name) + 1);
    g_string_append_len(xattrs, (const char *)&xattr.size, sizeof xattr.size);
    g_string_append_len(xattrs, xattr.value, xattr.size);
}

/* Takes the xattr at *at, which starts at 0. False at the end, and also where the bytes make no sense. */
static inline bool
pfs_xattrs_next(GBytes *xattrs, size_t *at, PfsXattr *xattr)
{
    size_t size;
    const char *bytes = g_bytes_get_data(xattrs, &size);
    if (*at >= size)
        return false;
    size_t value_at = *at + strnlen(bytes + *at, size - *at) + 1 + sizeof xattr->size;
    if (value_at > size)
        return false;
    *xattr = (PfsXattr){.name = bytes + *at, .value = bytes + value_at};
    memcpy(&xattr->size, xattr->value - sizeof xattr->size, sizeof xattr->size);
    *at = value_at + xattr->size;
    return xattr->size <= size - value_at;
}
