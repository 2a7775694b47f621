#include "tests/unit/scanned.h"

#include <string.h>

PfsDecodeOptions scan_options = {
    .threads = 2, .helpers = &pfs_unshared_helpers, .max_window = (uint64_t)2 << 30};
uint64_t scan_max_size = 256 << 20;

typedef struct {
    PfsCatalogBuilder builder;
    GArray *members;
} Collector;

static bool
collect(PfsMemberSink *sink, const PfsMember *member, [[maybe_unused]] GError **error)
{
    Listed listed = {*member, g_bytes_new(member->parameters, member->parameters_size),
                     member->damage != nullptr ? (PfsVerdictKind)member->damage->code : PFS_SOUND};
    listed.member.path = g_strdup(member->path);
    listed.member.target = g_strdup(member->target);
    g_array_append_val(((Collector *)sink)->members, listed);
    return true;
}

static PfsSource *
no_catalog([[maybe_unused]] PfsCatalogBuilder *builder, [[maybe_unused]] PfsCatalogReport *report,
           [[maybe_unused]] GError **error)
{
    return pfs_source_from_bytes(g_bytes_new(nullptr, 0));
}

static void
listed_clear(void *data)
{
    Listed *listed = data;
    g_free((char *)listed->member.path);
    g_free((char *)listed->member.target);
    g_bytes_unref(listed->parameters);
}

static bool
keep_output(void *data, const PfsScanOutput *output, [[maybe_unused]] GError **error)
{
    g_byte_array_append(data, output->data, output->size);
    return true;
}

Scanned *
scan_source(PfsSource *input, const PfsFormat *format, bool archive, GBytes *parameters)
{
    Scanned *self = g_new(Scanned, 1);
    *self = (Scanned){
        .setup = {.input = pfs_source_ref(input), .options = &scan_options, .parameters = parameters},
        .output = g_byte_array_sized_new(1),
        .members = g_array_new(false, false, sizeof(Listed)),
    };
    g_array_set_clear_func(self->members, listed_clear);
    Collector collector = {{.sink.add = collect, .finish = no_catalog}, self->members};
    PfsScan scan = {.setup = self->setup,
                    .format = format,
                    .catalog = archive ? &collector.builder : nullptr,
                    .max_size = scan_max_size,
                    .observe = keep_output,
                    .data = self->output};
    g_autoptr(PfsSource) index = pfs_scan(&scan, &self->fault);
    if (index != nullptr)
        self->index = pfs_index_open(index, &self->fault);
    return self;
}

Scanned *
scan_named(const char *name, PfsSource *input)
{
    PfsSuffix suffix;
    if (!pfs_format_by_suffix(name, strlen(name), &suffix))
        suffix = (PfsSuffix){.format = pfs_format_for_also(strrchr(name, '.') + 1), .archive = true};
    return scan_source(input, suffix.format, suffix.archive, nullptr);
}

Scanned *
scan_bytes(const char *name, GBytes *input)
{
    g_autoptr(PfsSource) source = pfs_source_from_bytes(g_bytes_ref(input));
    return scan_named(name, source);
}

void
scanned_free(Scanned *self)
{
    pfs_source_unref(self->setup.input);
    g_clear_pointer(&self->index, pfs_index_unref);
    g_clear_error(&self->fault);
    g_byte_array_unref(self->output);
    g_array_unref(self->members);
    g_free(self);
}

Scanned *
scan_member(const Scanned *archive, const Listed *listed)
{
    const PfsMember *member = &listed->member;
    g_autoptr(PfsSource) slice = pfs_source_slice(archive->setup.input, member->offset, member->size);
    return scan_source(slice, member->encoding, false, listed->parameters);
}

GBytes *
read_member(const Scanned *archive, const Listed *listed, PfsVerdictKind *damage)
{
    const PfsMember *member = &listed->member;
    *damage = listed->damage;
    if (*damage != PFS_SOUND)
        return nullptr;
    if (member->encoding != nullptr) {
        g_autoptr(Scanned) scanned = scan_member(archive, listed);
        g_assert_no_error(scanned->fault);
        g_assert_true(spans_match(scanned));
        *damage = scanned->index->header.verdict;
        return *damage == PFS_SOUND ? g_bytes_new(scanned->output->data, scanned->output->len) : nullptr;
    }
    g_assert_cmpuint(member->offset + member->size, <=, archive->index->header.size);
    if (!pfs_index_is_direct(archive->index))
        return g_bytes_new(archive->output->data + member->offset, member->size);
    void *data = g_malloc(member->size);
    g_assert_true(pfs_source_read(archive->setup.input, data, member->size, member->offset, nullptr));
    return g_bytes_new_take(data, member->size);
}

static bool
span_matches(const Scanned *self, const PfsSpan *span)
{
    size_t wanted = MIN(span->end + PFS_CHUNK, self->output->len) - span->start;
    g_autofree uint8_t *buffer = g_malloc(wanted);
    g_autoptr(PfsDecoder) decoder = pfs_index_open_span(self->index, span, self->setup, nullptr);
    if (decoder == nullptr)
        return false;
    /* After a tar's end marker, trailing data is not damage to the archive. */
    bool may_end_badly =
        self->index->verdict.kind != PFS_SOUND || self->index->header.content == PFS_CONTENT_ARCHIVE;
    /* Uneven reads show up a decoder that depends on how it is read. */
    for (size_t done = 0, count, step = 1; done < wanted; done += count, step = step * 7 % 100003) {
        size_t length = MIN(step, wanted - done);
        bool sound = pfs_decoder_read(decoder, buffer + done, length, &count, nullptr);
        if (count < length || (!sound && (!may_end_badly || done + count < wanted)))
            return false;
    }
    return memcmp(buffer, self->output->data + span->start, wanted) == 0;
}

bool
spans_match(const Scanned *self)
{
    /* Output from before a file proved not to be compressed is never read. */
    if (pfs_index_is_direct(self->index))
        return true;
    PfsSpan span;
    for (uint64_t offset = 0; offset < self->output->len; offset = span.end) {
        if (!pfs_index_find_span(self->index, offset, &span, nullptr) || !span_matches(self, &span))
            return false;
    }
    return pfs_index_verify(self->index, self->output->data, self->output->len, 0, nullptr);
}
