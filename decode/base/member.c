#include "decode/base/member.h"

PfsMember *
pfs_member_copy(const PfsMember *member)
{
    PfsMember *copy = g_memdup2(member, sizeof *member);
    copy->path = g_strdup(member->path);
    copy->target = g_strdup(member->target);
    /* A sparse member with no extent is all holes, and still needs its pointer. */
    if (member->extents != nullptr) {
        PfsExtent *extents = g_new(PfsExtent, member->extent_count + 1);
        copy->extents = memcpy(extents, member->extents, member->extent_count * sizeof *extents);
    }
    copy->parameters = g_memdup2(member->parameters, member->parameters_size);
    copy->xattrs = member->xattrs != nullptr ? g_bytes_ref(member->xattrs) : nullptr;
    copy->damage = member->damage != nullptr ? g_error_copy(member->damage) : nullptr;
    return copy;
}

void
pfs_member_free(PfsMember *copy)
{
    g_free((void *)copy->path);
    g_free((void *)copy->target);
    g_free((void *)copy->extents);
    g_free((void *)copy->parameters);
    g_clear_pointer(&copy->xattrs, g_bytes_unref);
    if (copy->damage != nullptr)
        g_error_free((GError *)copy->damage);
    g_free(copy);
}
