#include "decode/container/rar/volumes.h"

#include <inttypes.h>

#include "decode/container/rar/headers.h"

typedef struct {
    PfsSource *joined;
    PfsJoin *result;
    unsigned version;
    uint64_t run_start, run_end; /* whole members that follow each other, and are yet to be added */
    GArray *parts;               /* of PfsExtent: the data so far of a member that is split */
    bool goes_on;                /* the latest volume says that another follows */
    bool closed;                 /* or it says that none does */
    bool has_end;                /* the latest volume has an end block */
} Union;

static void
add_run(Union *self)
{
    pfs_join_add(self->result, self->joined, self->run_start, self->run_end - self->run_start);
    self->run_start = self->run_end = 0;
}

/* The header of a member's last part has the checksum of the whole, so it stands for all of them. */
static bool
add_split_member(Union *self, const PfsRarBlock *last, PfsSource *volume, GError **error)
{
    const PfsExtent *parts = &g_array_index(self->parts, PfsExtent, 0);
    uint64_t size = 0;
    for (unsigned i = 0; i < self->parts->len; i++)
        size += parts[i].length;
    GBytes *header = pfs_rar_block_unsplit(last, volume, self->version, size, error);
    if (header == nullptr)
        return false;
    add_run(self);
    pfs_join_add_bytes(self->result, header);
    for (unsigned i = 0; i < self->parts->len; i++)
        pfs_join_add(self->result, self->joined, parts[i].offset, parts[i].length);
    g_array_set_size(self->parts, 0);
    return true;
}

static bool
out_of_place(GError **error)
{
    return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED, "it does not belong at this place in the set");
}

/* `base` is where the volume starts among the joined ones. */
static bool
add_file(Union *self, const PfsRarBlock *block, PfsSource *volume, uint64_t base, GError **error)
{
    if (block->began_earlier != (self->parts->len > 0))
        return out_of_place(error);
    if (block->began_earlier || block->goes_on) {
        PfsExtent part = {base + block->header_end, block->data_size};
        g_array_append_val(self->parts, part);
        return block->goes_on || add_split_member(self, block, volume, error);
    }
    if (base + block->start != self->run_end) {
        add_run(self);
        self->run_start = base + block->start;
    }
    self->run_end = base + block->header_end + block->data_size;
    return true;
}

static bool
add_volume(Union *self, const PfsPieces *pieces, uint32_t number, GError **error)
{
    uint64_t base = pieces->starts[number];
    g_autoptr(PfsSource) volume = pfs_source_slice(self->joined, base, pieces->starts[number + 1] - base);
    g_auto(PfsInput) input;
    unsigned version;
    pfs_input_init(&input, volume, 0);
    PfsRarBlock block;
    if (!pfs_rar_begin(&input, &version, &block, error))
        return false;
    if (number == 0) {
        self->version = version;
        pfs_join_add_bytes(self->result, pfs_rar_make_start(self->version, !block.begins_loose_members));
    }
    if (!block.is_volume || version != self->version || (self->version == 5 && block.volume_number != number))
        return out_of_place(error);
    for (bool split = false; !block.is_last; split = block.goes_on) {
        if (!pfs_rar_block_pass(&block, &input, self->version, error))
            return false;
        /* Blocks that are no files are left out, and this one may be a file whose type is damaged. */
        if (block.is_unverified)
            return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED,
                             "the rar header at byte %" PRIu64 " cannot be verified", block.start);
        if (block.is_file && split)
            return pfs_rar_invalid(block.start, error);
        if (block.is_file && !add_file(self, &block, volume, base, error))
            return false;
    }
    /* Old writers put no end block in any volume. Otherwise a volume without one was cut after a member. */
    if (number > 0 && block.is_end != self->has_end)
        return pfs_judge(error, PFS_DAMAGE_TRUNCATED, "%s has no end block",
                         block.is_end ? "the volume before it" : "it");
    self->has_end = block.is_end;
    self->goes_on = block.goes_on || self->parts->len > 0;
    self->closed = !self->goes_on && block.is_end;
    return true;
}

static bool
add_volumes(Union *self, const PfsPieces *pieces, GError **error)
{
    for (uint32_t number = 0; number < pieces->count && !self->closed; number++) {
        if (!add_volume(self, pieces, number, error)) {
            g_prefix_error(error, "volume %u: ", number + 1);
            return false;
        }
    }
    add_run(self);
    pfs_join_add_bytes(self->result, pfs_rar_make_end(self->version));
    return !self->goes_on || pfs_piece_missing(pieces->next_name, error);
}

PfsSource *
pfs_rar_volumes_unite(PfsSource *joined, const PfsPieces *pieces, GError **error)
{
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(PfsExtent));
    Union self = {.joined = joined, .result = pfs_join_new(), .parts = parts};
    bool whole = add_volumes(&self, pieces, error);
    g_autoptr(PfsSource) result = pfs_join_finish(self.result);
    return whole ? g_steal_pointer(&result) : nullptr;
}

bool
pfs_rar_is_volume(PfsSource *file, bool *is_volume, GError **error)
{
    g_auto(PfsInput) input;
    unsigned version;
    pfs_input_init(&input, file, 0);
    PfsRarBlock first = {};
    bool begins = pfs_rar_begin(&input, &version, &first, error);
    *is_volume = first.is_volume;
    return begins;
}
