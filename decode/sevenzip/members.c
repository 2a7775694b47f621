#include "decode/sevenzip/members.h"

#include "decode/deflate/inflate.h"
#include "decode/sevenzip/chain.h"

struct Pfs7zMembers {
    Pfs7zDirectory *directory;
    PfsMemberSink *sink;
    uint64_t offset;      /* of the next byte in the output */
    bool doubts_password; /* the block is decrypted, and none of its members has proved the key right */

    bool in_member;
    Pfs7zEntry entry;
    uint64_t done; /* of its bytes */
    uint32_t crc;
    GString *path;
    GString *target;
};

Pfs7zMembers *
pfs_7z_members_new(Pfs7zDirectory *directory, PfsMemberSink *sink)
{
    Pfs7zMembers *self = g_new(Pfs7zMembers, 1);
    *self = (Pfs7zMembers){
        .directory = directory, .sink = sink, .path = g_string_new(nullptr), .target = g_string_new(nullptr)};
    return self;
}

void
pfs_7z_members_free(Pfs7zMembers *self)
{
    g_string_free(self->path, true);
    g_string_free(self->target, true);
    g_free(self);
}

void
pfs_7z_members_begin(Pfs7zMembers *self, uint64_t offset, bool decrypted)
{
    self->offset = offset;
    self->doubts_password = decrypted;
}

/* Returns the verdict on the member that has just ended, or nullptr if it is sound. */
static GError *
judge(Pfs7zMembers *self, const GError *block_verdict)
{
    const Pfs7zEntry *entry = &self->entry;
    GError *verdict = nullptr;
    if (entry->size == 0)
        return nullptr;
    if (block_verdict != nullptr && (self->done < entry->size || !entry->has_crc))
        verdict = g_error_copy(block_verdict);
    else if (entry->has_crc && self->crc != entry->crc)
        verdict = g_error_new(PFS_VERDICT, PFS_DAMAGE_CHECKSUM, "the 7z member has a wrong CRC");
    else if (!entry->has_crc && self->doubts_password)
        return g_error_new(PFS_VERDICT, PFS_UNREADABLE_ENCRYPTED,
                           "the 7z member has no CRC that could show whether the password is right");
    /* Noise equals a member of very few bytes too often for that to prove the key. */
    if (verdict == nullptr && entry->size >= sizeof entry->crc)
        self->doubts_password = false;
    if (self->doubts_password)
        pfs_7z_blame_password(verdict);
    return verdict;
}

static bool
report(Pfs7zMembers *self, const GError *block_verdict, GError **error)
{
    g_autoptr(GError) verdict = judge(self, block_verdict);
    PfsMember member = pfs_7z_entry_describe(&self->entry, self->path);
    member.damage = verdict;
    if (verdict == nullptr && pfs_7z_entry_is_link(&self->entry) && strlen(self->target->str) == self->done) {
        member.type = PFS_MEMBER_SYMLINK;
        member.target = self->target->str;
    } else if (self->done > 0) {
        member.offset = self->offset - self->done;
        member.size = self->done;
    }
    self->in_member = false;
    self->done = self->crc = 0;
    bool added = self->entry.is_deletion || self->sink->add(self->sink, &member, error);
    g_string_truncate(self->target, 0);
    return added;
}

bool
pfs_7z_members_take(Pfs7zMembers *self, const uint8_t *data, size_t size, const GError *verdict,
                    GError **error)
{
    while (self->in_member ||
           (self->directory->members_left > 0 && pfs_7z_next_entry(self->directory, &self->entry))) {
        self->in_member = true;
        size_t count = MIN(size, self->entry.size - self->done);
        if (count > 0)
            self->crc = pfs_crc32(self->crc, data, count);
        if (pfs_7z_entry_is_link(&self->entry))
            g_string_append_len(self->target, (const char *)data, (gssize)count);
        data += count;
        size -= count;
        self->done += count;
        self->offset += count;
        if (self->done < self->entry.size && verdict == nullptr)
            return true;
        if (!report(self, verdict, error))
            return false;
    }
    return true;
}

bool
pfs_7z_members_finish(Pfs7zMembers *self, GError **error)
{
    while (pfs_7z_next_entry(self->directory, &self->entry)) {
        if (!report(self, nullptr, error))
            return false;
    }
    return true;
}
