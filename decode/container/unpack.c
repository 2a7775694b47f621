#include "decode/container/unpack.h"

#include <inttypes.h>

#include "decode/container/entry.h"
#include "decode/deflate/inflate.h"

/* libarchive does not tell its windows. This is a usual size, and only as much as was decoded is in use. */
#define ASSUMED_WINDOW ((uint64_t)32 << 20)

typedef struct {
    PfsDecoder decoder;
    const PfsUnpacker *unpacker;
    PfsMemberSink *members;
    PfsLibarchive reader;
    PfsInspector inspector;
    struct archive_entry *entry; /* NULL between members */
    uint64_t start;              /* of its data in the output */
    uint64_t first_output;       /* where this decoder began */
    PfsEntryFacts facts;
    uint32_t crc;
    GError *last_damage;     /* the previous member's */
    GHashTable *early_links; /* from a path to a GPtrArray of the paths that link to it */
} Unpack;

static bool
add(Unpack *self, const PfsMember *member, GError **error)
{
    return self->members->add(self->members, member, error);
}

/* A cpio stores the data of linked files with the last of their names, so the others are linked anew. */
static bool
add_hard_link(Unpack *self, PfsMember member, GError **error)
{
    GPtrArray *names = g_hash_table_lookup(self->early_links, member.target);
    if (names == NULL) {
        names = g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(names, g_strdup(member.target));
        g_hash_table_insert(self->early_links, names->pdata[0], names);
    }
    if (member.size == 0 && member.damage == NULL) {
        g_ptr_array_add(names, g_strdup(member.path));
        return add(self, &member, error);
    }
    PfsMember link = {.type = PFS_MEMBER_HARD_LINK,
                      .target = member.path,
                      .mode = member.mode,
                      .mtime = member.mtime,
                      .utf8 = member.utf8};
    member.type = PFS_MEMBER_FILE;
    member.target = NULL;
    bool added = add(self, &member, error);
    for (size_t i = 0; added && i < names->len; i++) {
        link.path = names->pdata[i];
        added = add(self, &link, error);
    }
    g_hash_table_remove(self->early_links, names->pdata[0]);
    return added;
}

static bool
end_member(Unpack *self, GError **error)
{
    const PfsUnpacker *unpacker = self->unpacker;
    PfsMember member;
    pfs_member_from_entry(&member, g_steal_pointer(&self->entry));
    if (self->members == NULL || (unpacker->hidden != NULL && g_strv_contains(unpacker->hidden, member.path)))
        return true;
    member.utf8 = unpacker->unicode_names && g_utf8_validate(member.path, -1, NULL);
    member.offset = self->start;
    member.size = self->decoder.output - self->start;
    member.damage = self->last_damage;
    return member.type == PFS_MEMBER_HARD_LINK ? add_hard_link(self, member, error)
                                               : add(self, &member, error);
}

/* Starts libarchive afresh. If members stand alone, it sees none that the inspector has passed. */
static bool
start_reader(Unpack *self, GError **error)
{
    const PfsInspector *inspector = &self->inspector;
    PfsSource *archive = inspector->input.source;
    uint64_t start = inspector->preamble > 0 ? MAX(inspector->input.offset, inspector->preamble) : 0;
    PfsJoin *join = pfs_join_new();
    pfs_join_add(join, archive, 0, inspector->preamble);
    pfs_join_add(join, archive, start, archive->size - start);
    g_autoptr(PfsSource) rest = pfs_join_finish(join);

    PfsInput *input = &self->decoder.input;
    pfs_libarchive_clear(&self->reader);
    pfs_input_clear(input);
    pfs_input_init(input, rest, 0);
    self->reader = (PfsLibarchive){.omitted = archive->size - rest->size};
    return pfs_libarchive_open(&self->reader, input, self->unpacker->name, self->unpacker->enable, NULL,
                               error);
}

static bool
next_header(Unpack *self, GError **error)
{
    const PfsUnpacker *unpacker = self->unpacker;
    g_autoptr(GError) failure = NULL;
    if (!pfs_libarchive_next(&self->reader, &self->entry, &failure)) {
        /* libarchive runs out of memory over a header that claims more than the file holds. */
        bool suspect = g_error_matches(failure, PFS_FAULT, ENOMEM) && unpacker->check_entry != NULL;
        return (!suspect || unpacker->check_entry(&self->inspector, &self->facts, error)) &&
               pfs_pass_on(error, &failure);
    }
    if (self->entry != NULL)
        return unpacker->check_entry == NULL || unpacker->check_entry(&self->inspector, &self->facts, error);
    uint64_t offset = archive_filter_bytes(self->reader.archive, 0);
    self->decoder.ended = unpacker->check_end == NULL || unpacker->check_end(&self->inspector, offset, error);
    return self->decoder.ended;
}

static bool
begin_member(Unpack *self, GError **error)
{
    g_autoptr(GError) earlier = g_steal_pointer(&self->last_damage);
    g_autoptr(GError) failure = NULL;
    const PfsInspector *inspector = &self->inspector;
    if (inspector->preamble > 0 && !inspector->ended) {
        pfs_points_offer(self->decoder.points, &(PfsSeekPoint){.output = self->decoder.output,
                                                               .input_bit = inspector->input.offset * 8});
        /* libarchive carries what it made of a bad member over into the next. */
        if (earlier != NULL && !start_reader(self, error))
            return false;
    }
    /* If a member's damage keeps libarchive from going on, that damage is the better explanation. */
    if (!next_header(self, &failure))
        return pfs_pass_on(error, earlier != NULL && pfs_is_verdict(failure) ? &earlier : &failure);
    self->start = self->decoder.output;
    self->crc = 0;
    if (self->entry == NULL)
        return true;
    if (archive_entry_filetype(self->entry) == 0) /* as ar writes it */
        archive_entry_set_filetype(self->entry, AE_IFREG);
    return archive_entry_filetype(self->entry) == AE_IFREG || end_member(self, error);
}

static bool
read_data(Unpack *self, bool *finished, GError **error)
{
    const char *name = self->unpacker->name;
    if (self->facts.encrypted || archive_entry_is_data_encrypted(self->entry))
        return pfs_judge(error, PFS_UNREADABLE_ENCRYPTED, "%s encryption cannot be read", name);
    if (!pfs_libarchive_read(&self->reader, &self->decoder.pending, finished, error))
        return false;
    if (self->facts.has_crc && self->decoder.pending.size > 0)
        self->crc = pfs_crc32(self->crc, self->decoder.pending.data, self->decoder.pending.size);
    uint64_t size = self->decoder.output - self->start;
    uint64_t promised = archive_entry_size(self->entry);
    if (*finished && archive_entry_size_is_set(self->entry) && size != promised)
        return pfs_judge(error, self->reader.ran_out ? PFS_DAMAGE_TRUNCATED : PFS_DAMAGE_CHECKSUM,
                         "the %s member has %" PRIu64 " of its %" PRIu64 " bytes", name, size, promised);
    if (*finished && self->facts.has_crc && self->crc != self->facts.crc)
        return pfs_judge(error, PFS_DAMAGE_CHECKSUM, "the %s member has a wrong CRC", name);
    return true;
}

static bool
decode(PfsDecoder *decoder, G_GNUC_UNUSED uint8_t *buffer, G_GNUC_UNUSED size_t length,
       G_GNUC_UNUSED size_t *count, GError **error)
{
    Unpack *self = (Unpack *)decoder;
    bool finished = false;
    uint64_t history = decoder->output - self->first_output;
    uint64_t window = history <= PFS_FREE_WINDOW ? history : ASSUMED_WINDOW;
    if (self->unpacker->compressed &&
        !pfs_decoder_reserve_window(decoder, MIN(window, decoder->options->max_window), error))
        return false;
    if (self->entry == NULL)
        return begin_member(self, error);
    if (read_data(self, &finished, &self->last_damage))
        return !finished || end_member(self, error);
    return pfs_is_verdict(self->last_damage) ? end_member(self, error)
                                             : pfs_pass_on(error, &self->last_damage);
}

static void
clear(PfsDecoder *decoder)
{
    Unpack *self = (Unpack *)decoder;
    pfs_libarchive_clear(&self->reader);
    pfs_input_clear(&self->inspector.input);
    g_clear_error(&self->last_damage);
    g_hash_table_unref(self->early_links);
}

PfsDecoder *
pfs_unpack_open(const PfsUnpacker *unpacker, const PfsDecoderSetup *setup, GError **error)
{
    static const PfsDecoderOps ops = {decode, clear};
    g_autoptr(PfsDecoder) decoder = pfs_decoder_new(sizeof(Unpack), &ops, setup);
    Unpack *self = (Unpack *)decoder;
    self->unpacker = unpacker;
    self->members = setup->members;
    self->first_output = decoder->output;
    self->early_links =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    pfs_input_init(&self->inspector.input, setup->input, 0);
    if (unpacker->check_start != NULL && !unpacker->check_start(&self->inspector, error))
        return NULL;
    if (setup->from != NULL)
        pfs_input_seek(&self->inspector.input, setup->from->input_bit / 8);
    return start_reader(self, error) ? g_steal_pointer(&decoder) : NULL;
}
