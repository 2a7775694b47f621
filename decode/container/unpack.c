#include "decode/container/unpack.h"

#include <inttypes.h>

#include "decode/container/entry.h"
#include "decode/deflate/inflate.h"

/* libarchive does not tell its windows. This is a usual size, and only as much as was decoded is in use. */
constexpr uint64_t ASSUMED_WINDOW = 32 << 20;

typedef struct {
    PfsDecoder decoder;
    const PfsUnpacker *unpacker;
    PfsMemberSink *members;
    PfsLibarchive reader;
    PfsInspector inspector;
    struct archive_entry *entry; /* nullptr between members */
    uint64_t start;              /* of its data in the output */
    uint64_t first_output;       /* where this decoder began */
    PfsEntryFacts facts;
    uint32_t crc;
    GError *last_damage; /* the previous member's */
} Unpack;

static bool
end_member(Unpack *self, GError **error)
{
    PfsMember member;
    pfs_member_from_entry(&member, g_steal_pointer(&self->entry));
    if (self->members == nullptr)
        return true;
    member.utf8 = self->unpacker->unicode_names && g_utf8_validate(member.path, -1, nullptr);
    member.offset = self->start;
    member.size = self->decoder.output - self->start;
    member.damage = self->last_damage;
    if (self->facts.copy_of != nullptr) {
        member.type = PFS_MEMBER_HARD_LINK;
        member.target = self->facts.copy_of;
    } else if (member.size > 0 || member.damage != nullptr) {
        member.type = PFS_MEMBER_FILE;
        member.target = nullptr;
    }
    return self->members->add(self->members, &member, error);
}

/* Passes on why libarchive gave up, unless the inspector finds damage. It runs out of memory over a header
 * that claims more than the file holds. */
static bool
explain(Unpack *self, GError **failure, GError **error)
{
    bool (*check_rest)(PfsInspector *, GError **) = self->unpacker->check_rest;
    if (check_rest == nullptr || !(pfs_is_verdict(*failure) || g_error_matches(*failure, PFS_FAULT, ENOMEM)))
        return pfs_pass_on(error, failure);
    if (pfs_is_verdict(*failure) && pfs_verdict_class((*failure)->code) == PFS_CLASS_DAMAGED)
        (*failure)->code = PFS_UNREADABLE_UNSUPPORTED;
    return check_rest(&self->inspector, error) && pfs_pass_on(error, failure);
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
    g_autoptr(GError) failure = nullptr;
    return pfs_libarchive_open(&self->reader, input, self->unpacker->name, self->unpacker->enable, nullptr,
                               &failure) ||
           explain(self, &failure, error);
}

static bool
next_header(Unpack *self, GError **error)
{
    const PfsUnpacker *unpacker = self->unpacker;
    g_autoptr(GError) failure = nullptr;
    if (!pfs_libarchive_next(&self->reader, &self->entry, &failure))
        return explain(self, &failure, error);
    if (self->entry != nullptr)
        return unpacker->check_entry == nullptr ||
               unpacker->check_entry(&self->inspector, &self->facts, error);
    self->decoder.ended = unpacker->check_end == nullptr || unpacker->check_end(&self->inspector, error);
    return self->decoder.ended;
}

/* Data outranks the attributes: a member that was packed from a pipe claims to be a FIFO. */
static bool
has_data(const Unpack *self)
{
    mode_t type = archive_entry_filetype(self->entry);
    return self->facts.copy_of == nullptr && type != AE_IFDIR && type != AE_IFLNK &&
           (type == AE_IFREG || archive_entry_size(self->entry) > 0);
}

static bool
begin_member(Unpack *self, GError **error)
{
    g_autoptr(GError) earlier = g_steal_pointer(&self->last_damage);
    g_autoptr(GError) failure = nullptr;
    const PfsInspector *inspector = &self->inspector;
    if (inspector->preamble > 0 && !inspector->ended) {
        pfs_points_offer(self->decoder.points, &(PfsSeekPoint){.output = self->decoder.output,
                                                               .input_bit = inspector->input.offset * 8});
        /* libarchive carries what it made of a bad member over into the next. */
        if (earlier != nullptr && !start_reader(self, error))
            return false;
    }
    /* If a member keeps libarchive from going on, that member's verdict is the better explanation. */
    if (!next_header(self, &failure)) {
        bool vague = g_error_matches(failure, PFS_VERDICT, PFS_UNREADABLE_UNSUPPORTED);
        return pfs_pass_on(error, earlier != nullptr && vague ? &earlier : &failure);
    }
    self->start = self->decoder.output;
    self->crc = 0;
    return self->entry == nullptr || has_data(self) || end_member(self, error);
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
        return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED,
                         "libarchive gives %" PRIu64 " of the %s member's %" PRIu64 " bytes", size, name,
                         promised);
    if (*finished && self->facts.has_crc && self->crc != self->facts.crc)
        return pfs_judge(error, PFS_DAMAGE_CHECKSUM, "the %s member has a wrong CRC", name);
    return true;
}

/* Holds the verdict on a member against what the inspector knows. That may end in a fault. */
static void
review_verdict(Unpack *self, GError **verdict)
{
    GError *evidence = nullptr;
    if (self->unpacker->check_member != nullptr &&
        !self->unpacker->check_member(&self->inspector, &evidence)) {
        g_error_free(*verdict);
        *verdict = evidence;
    } else if (self->facts.in_doubt && pfs_verdict_class((*verdict)->code) == PFS_CLASS_DAMAGED) {
        (*verdict)->code = PFS_UNREADABLE_UNSUPPORTED;
        g_prefix_error(verdict, "either the member is damaged or libarchive misreads it: ");
    }
}

static bool
decode(PfsDecoder *decoder, [[maybe_unused]] uint8_t *buffer, [[maybe_unused]] size_t length,
       [[maybe_unused]] size_t *count, GError **error)
{
    Unpack *self = (Unpack *)decoder;
    bool finished = false;
    uint64_t history = decoder->output - self->first_output;
    uint64_t window = history <= PFS_FREE_WINDOW ? PFS_FREE_WINDOW : ASSUMED_WINDOW;
    if (self->unpacker->compressed &&
        !pfs_decoder_reserve_window(decoder, MIN(window, decoder->options->max_window), error))
        return false;
    if (self->entry == nullptr)
        return begin_member(self, error);
    if (read_data(self, &finished, &self->last_damage))
        return !finished || end_member(self, error);
    if (pfs_is_verdict(self->last_damage))
        review_verdict(self, &self->last_damage);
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
    g_free(self->inspector.text);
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
    pfs_input_init(&self->inspector.input, setup->input, 0);
    if (unpacker->check_start != nullptr && !unpacker->check_start(&self->inspector, error))
        return nullptr;
    if (setup->from != nullptr)
        pfs_input_seek(&self->inspector.input, setup->from->input_bit / 8);
    return start_reader(self, error) ? g_steal_pointer(&decoder) : nullptr;
}
