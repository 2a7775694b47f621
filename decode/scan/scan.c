#include "decode/scan/scan.h"

#include <inttypes.h>
#include <string.h>

#include "decode/container/pieces.h"
#include "decode/container/tar.h"
#include "decode/container/tar/input.h"
#include "decode/scan/guess.h"
#include "decode/scan/sniff.h"

constexpr int TAR_RECORD = 512;

typedef struct {
    const PfsScan *request;
    const PfsFormat *format;
    PfsDecoderSetup setup;
    PfsDecoder *decoder;
    PfsFeed *feed;
    PfsIndexHeader header;
    GByteArray *checksums;
    bool recognised;    /* the leading bytes are those of the format */
    bool doubtful;      /* only those bytes say so, and they may do so by chance */
    bool ends_in_zeros; /* the output so far ends as a tar does */
} Scan;

/* All that a block's ends tell. */
static uint8_t
add_flags_of_ends(uint8_t flags, const uint8_t *data, size_t size, uint64_t offset)
{
    if (offset == 0 && size >= PFS_BOM_SIZE && memcmp(data, PFS_BOM, PFS_BOM_SIZE) == 0)
        flags |= PFS_INDEX_HAS_BOM;
    if (offset == 0 && size >= 2 && (memcmp(data, "\xff\xfe", 2) == 0 || memcmp(data, "\xfe\xff", 2) == 0))
        flags |= PFS_INDEX_NOT_TEXT;
    return data[size - 1] == '\n' ? flags | PFS_INDEX_ENDS_IN_NEWLINE : flags & ~PFS_INDEX_ENDS_IN_NEWLINE;
}

uint8_t
pfs_text_flags(uint8_t flags, const uint8_t *data, size_t size, uint64_t offset)
{
    if ((flags & PFS_INDEX_NOT_TEXT) == 0 && memchr(data, 0, size) != nullptr)
        flags |= PFS_INDEX_NOT_TEXT;
    return add_flags_of_ends(flags, data, size, offset);
}

static bool
check_size(const Scan *self, uint64_t size, GError **error)
{
    return size <= self->request->max_size ||
           pfs_judge(error, PFS_UNREADABLE_LIMIT,
                     "the decoded data exceeds the %" PRIu64 " bytes that max_size and max_ratio allow",
                     self->request->max_size);
}

static bool
take_block(void *data, const uint8_t *block, size_t size, uint64_t offset, GError **error)
{
    Scan *self = data;
    const PfsScan *request = self->request;
    if (!check_size(self, offset + size, error))
        return false;
    if (offset == 0 && self->decoder->secret)
        self->header.flags |= PFS_INDEX_SECRET;

    size_t known = self->checksums->len;
    const PfsChunkSums *sums = pfs_feed_chunk_sums(self->feed);
    g_byte_array_append(self->checksums, (const guint8 *)sums->values, sums->count * sizeof *sums->values);
    self->header.flags =
        add_flags_of_ends(self->header.flags | (sums->has_nul ? PFS_INDEX_NOT_TEXT : 0), block, size, offset);
    self->header.size = offset + size;
    self->ends_in_zeros = size % TAR_RECORD == 0 && pfs_all_zeros(block + size - TAR_RECORD, TAR_RECORD);

    PfsScanOutput output = {.data = block,
                            .size = size,
                            .offset = offset,
                            .checksums = (const uint32_t *)(self->checksums->data + known),
                            .format = self->format,
                            .seekable = pfs_points_exist(self->setup.points),
                            .secret = (self->header.flags & PFS_INDEX_SECRET) != 0};
    return request->observe == nullptr || request->observe(request->data, &output, error);
}

static bool
is_container(const PfsFormat *format)
{
    return format->open == nullptr || format->holds_members;
}

/* The set whose last piece may be missing, or nullptr. */
static const PfsPieces *
open_ended_set(const Scan *self)
{
    const PfsPieces *pieces =
        pfs_format_is_internal(self->format) ? nullptr : pfs_pieces_of(&self->setup, PFS_PIECES_CUT);
    return pieces != nullptr && pfs_pieces_may_go_on(pieces) ? pieces : nullptr;
}

static void
take_as_stored(Scan *self)
{
    self->format = &pfs_format_stored;
    self->header.content = PFS_CONTENT_FILE;
    self->header.size = self->setup.input->size;
    g_byte_array_set_size(self->checksums, 0);
}

static bool
show_as_stored(Scan *self, const char *what, GError **error)
{
    const char *promised = self->format->name;
    take_as_stored(self);
    return pfs_judge(error, PFS_ODD_NOT_COMPRESSED, "this is %s, not %s data, and it shows as it is stored",
                     what, promised);
}

/* Some formats have no magic number, so only after decoding has failed is the file taken for something else.
 */
static void
reconsider_damage(Scan *self, GError **outcome)
{
    PfsSource *input = self->setup.input;
    uint8_t head[PFS_SNIFF_SIZE];
    uint8_t tail[PFS_SNIFF_TAIL];
    size_t size = MIN(sizeof head, input->size);
    if (self->recognised || pfs_format_is_internal(self->format) || size < sizeof tail)
        return;
    g_autoptr(GError) damage = g_steal_pointer(outcome);
    if (!pfs_source_read(input, head, size, 0, outcome) ||
        !pfs_source_read(input, tail, sizeof tail, input->size - sizeof tail, outcome))
        return;
    const char *what = pfs_sniff(head, size, tail, self->request->web_page);
    pfs_ignore(what != nullptr ? show_as_stored(self, what, outcome) : pfs_pass_on(outcome, &damage));
}

/* A failure may also mean that the file was never packed, or that a piece of it has yet to arrive. The
 * outcome is a verdict, or nullptr. */
static void
review_outcome(Scan *self, GError **outcome)
{
    if (self->doubtful && (*outcome != nullptr || self->header.size == 0)) {
        take_as_stored(self);
        g_clear_error(outcome);
    } else if (*outcome != nullptr && !pfs_verdict_is_usable((*outcome)->code)) {
        reconsider_damage(self, outcome);
    }
    const PfsPieces *pieces = open_ended_set(self);
    if (pieces != nullptr && g_error_matches(*outcome, PFS_VERDICT, PFS_DAMAGE_TRUNCATED)) {
        g_clear_error(outcome);
        pfs_ignore(pfs_piece_missing(pieces->next_name, outcome));
    }
}

static void
guess_format(Scan *self, const uint8_t *head, size_t size)
{
    bool certain;
    self->format = pfs_guess_format(head, size, &certain);
    self->recognised = true;
    self->doubtful = !certain;
    if (self->format == nullptr)
        take_as_stored(self);
}

/* The name says whether a file or an archive is wanted, and the leading bytes say how to read it. */
static bool
choose_format(Scan *self, GError **error)
{
    if (pfs_format_is_internal(self->format) || self->recognised)
        return true;
    PfsSource *input = self->setup.input;
    bool by_content = self->request->format == &pfs_format_by_content;
    if (input->size == 0 && !by_content)
        return pfs_judge(error, PFS_DAMAGE_TRUNCATED, "the file has no bytes");
    uint8_t head[PFS_HEAD_SIZE];
    size_t size = MIN(sizeof head, input->size);
    if (!pfs_source_read(input, head, size, 0, error))
        return false;
    if (by_content) {
        guess_format(self, head, size);
        return true;
    }
    const PfsFormat *found = pfs_guess_named_format(self->format, head, size);
    self->recognised = found != nullptr;
    if (found != nullptr && self->request->catalog == nullptr && is_container(found))
        return show_as_stored(self, found->name, error);
    if (found != nullptr)
        self->format = found;
    return true;
}

static bool
scan_direct(Scan *self, GError **error)
{
    self->header.size = self->setup.input->size;
    if (self->format == &pfs_format_stored)
        return true;
    if (self->format->list != nullptr)
        return self->format->list(&self->setup, error);
    g_autoptr(PfsFeed) feed = pfs_feed_from_source(self->setup.input);
    return pfs_tar_list(feed, self->setup.members, open_ended_set(self) != nullptr, error);
}

/* Whether bytes that came out where a tar was expected can be a file of another kind. Short text is an error
 * page, and "ustar" or zeros remain of a tar whose first header is damaged. */
static bool
may_be_one_file(const uint8_t *head, size_t size, bool *certain)
{
    *certain = pfs_sniff(head, size, nullptr, false) != nullptr;
    return *certain || (size >= PFS_SNIFF_SIZE && !pfs_sniff_is_text(head, PFS_SNIFF_SIZE) &&
                        !pfs_all_zeros(head, TAR_RECORD) && memmem(head, size, "ustar", 5) == nullptr);
}

static bool
scan_one_file(Scan *self, PfsFeed *feed, bool certain, GError **error)
{
    self->header.content = PFS_CONTENT_FILE;
    if (!pfs_feed_finish(feed, error))
        return false;
    if (!certain && self->ends_in_zeros)
        return pfs_judge(error, PFS_DAMAGE_FORMAT, "no tar header at byte 0");
    return pfs_judge(error, PFS_ODD_NOT_AN_ARCHIVE, "the %s data holds one file, and no tar",
                     self->format->name);
}

/* What came out of a codec, where the name promised neither a file nor an archive. */
static PfsContent
guess_content(const Scan *self, const uint8_t *head, size_t size)
{
    bool certain;
    if (pfs_guess_format(head, size, &certain) == &pfs_format_tar)
        return PFS_CONTENT_ARCHIVE;
    bool opens = self->request->format == &pfs_format_any ? pfs_guess_is_beyond_doubt(head, size) : certain;
    return opens ? PFS_CONTENT_WRAPPED : PFS_CONTENT_FILE;
}

/* A flush ends with an empty stored block, which has these bytes. */
static bool
ends_at_flush(const PfsDecoder *decoder)
{
    static const uint8_t mark[] = {0, 0, 0xff, 0xff};
    uint8_t last[sizeof mark];
    PfsSource *input = decoder->input.source;
    return decoder->cut_between_blocks && input->size >= sizeof last &&
           pfs_source_read(input, last, sizeof last, input->size - sizeof last, nullptr) &&
           memcmp(last, mark, sizeof mark) == 0;
}

static bool
scan_file(Scan *self, GError **error)
{
    if (pfs_feed_finish(self->feed, error))
        return true;
    if (ends_at_flush(self->decoder))
        self->header.flags |= PFS_INDEX_ENDS_AT_FLUSH;
    return false;
}

static bool
scan_stream(Scan *self, GError **error)
{
    g_autoptr(PfsDecoder) decoder = self->decoder = self->format->open(&self->setup, error);
    if (decoder == nullptr || !check_size(self, decoder->declared_size, error))
        return false;
    g_autoptr(PfsFeed) feed = self->feed = pfs_feed_from_decoder(decoder, take_block, self);
    if (self->setup.members == nullptr || self->format->holds_members)
        return scan_file(self, error);

    const uint8_t *head;
    size_t size = pfs_feed_peek(feed, 0, &head);
    if (pfs_format_is_guessed(self->request->format) &&
        (self->header.content = guess_content(self, head, size)) != PFS_CONTENT_ARCHIVE)
        return pfs_feed_finish(feed, error);
    const PfsFormat *inner = pfs_format_by_head(head, MIN(size, PFS_HEAD_SIZE));
    bool certain;
    if (inner == nullptr && !pfs_tar_is_header(head, size) && may_be_one_file(head, size, &certain))
        return scan_one_file(self, feed, certain, error);
    if (inner == nullptr || inner == &pfs_format_tar)
        return pfs_tar_list(feed, self->setup.members, open_ended_set(self) != nullptr, error);
    self->header.content = PFS_CONTENT_WRAPPED;
    return pfs_feed_finish(feed, error);
}

PfsSource *
pfs_scan(const PfsScan *scan, GError **error)
{
    g_autoptr(PfsPoints) points = pfs_points_new(scan->setup.input->size);
    g_autoptr(GByteArray) checksums = g_byte_array_new();
    Scan self = {.request = scan,
                 .format = pfs_format_is_guessed(scan->format) ? &pfs_format_tar : scan->format,
                 .setup = scan->setup,
                 .checksums = checksums,
                 .recognised = scan->is_resumed};
    self.setup.points = points;
    self.setup.members = scan->catalog != nullptr ? &scan->catalog->sink : nullptr;
    self.header.identity = scan->identity;
    self.header.content = scan->catalog != nullptr ? PFS_CONTENT_ARCHIVE : PFS_CONTENT_FILE;

    g_autoptr(GError) outcome = nullptr;
    g_autoptr(PfsSource) input = pfs_input_load_if_small(scan->setup.input, &outcome);
    self.setup.input = input;
    if (input != nullptr && pfs_index_edges(input, &self.header.edges, &outcome) &&
        choose_format(&self, &outcome))
        pfs_ignore((self.format->open == nullptr ? scan_direct : scan_stream)(&self, &outcome));
    if (input != nullptr && (outcome == nullptr || pfs_is_verdict(outcome)))
        review_outcome(&self, &outcome);

    g_autoptr(GError) in_catalog = nullptr;
    PfsCatalogReport report = {};
    g_autoptr(PfsSource) catalog =
        scan->catalog ? scan->catalog->finish(scan->catalog, &report, &in_catalog) : nullptr;
    g_autoptr(GError) late = report.verdict;
    if (late != nullptr &&
        (outcome == nullptr ||
         (pfs_is_verdict(outcome) && pfs_verdict_class(late->code) > pfs_verdict_class(outcome->code)))) {
        g_clear_error(&outcome);
        outcome = g_steal_pointer(&late);
    }
    if (in_catalog != nullptr || (outcome != nullptr && !pfs_is_verdict(outcome))) {
        pfs_pass_on(error, in_catalog != nullptr ? &in_catalog : &outcome);
        return nullptr;
    }
    if (report.has_rejected_members || (outcome != nullptr && pfs_verdict_may_be_revised(outcome->code)))
        self.header.decoders = pfs_formats_fingerprint();

    g_strlcpy(self.header.format, self.format->name, sizeof self.header.format);
    PfsIndexParts parts = {.checksums = g_byte_array_free_to_bytes(g_steal_pointer(&checksums)),
                           .catalog = g_steal_pointer(&catalog)};
    pfs_points_finish(points, &parts.points, &parts.states);
    return pfs_index_assemble(self.header, outcome, parts, error);
}
