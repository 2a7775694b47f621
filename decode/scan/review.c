#include "decode/scan/review.h"

#include "decode/scan/catalog_format.h"

/* Beyond this, decoding the last span costs about as much as a scan, and a listing must not wait for it. */
constexpr uint64_t MAX_LAST_SPAN = 8 << 20;

/* Version 1 misread some sparse members, and called members damaged that are only unreadable. */
static bool
has_only_ordinary_members(PfsIndex *index)
{
    PfsCatalogHeader header;
    if (!pfs_index_read_catalog(index, &header, sizeof header, 0, nullptr))
        return false;
    for (uint64_t id = 0; id < header.record_count; id++) {
        PfsRecord record;
        if (!pfs_index_read_catalog(index, &record, sizeof record, sizeof header + id * sizeof record,
                                    nullptr) ||
            (record.flags & (PFS_RECORD_SPARSE | PFS_RECORD_REJECTED)) != 0)
            return false;
    }
    return true;
}

/* Version 1 passed over a short trailer, and over a missing end marker. */
static bool
ends_cleanly(PfsIndex *index, PfsDecoderSetup setup)
{
    uint64_t size = index->header.size;
    PfsSpan span;
    if (!pfs_index_find_span(index, size, &span, nullptr) || size - span.start > MAX_LAST_SPAN)
        return false;
    g_autoptr(PfsDecoder) decoder = pfs_index_open_span(index, &span, setup, nullptr);
    g_autofree void *unused = g_malloc(PFS_CHUNK);
    for (size_t count; decoder != nullptr && !decoder->ended && decoder->output <= size;) {
        if (!pfs_decoder_read(decoder, unused, PFS_CHUNK, &count, nullptr))
            return false;
    }
    return decoder != nullptr && decoder->output == size;
}

bool
pfs_index_is_trusted(PfsIndex *index, PfsDecoderSetup setup)
{
    if (index->header.version == PFS_INDEX_VERSION)
        return index->header.decoders == 0 ? !pfs_verdict_may_be_revised(index->verdict.kind)
                                           : index->header.decoders == pfs_formats_fingerprint();
    /* Of archives, only a tar that a codec has verified is safe from the misreadings of libarchive. */
    if (index->verdict.kind != PFS_SOUND || pfs_index_is_direct(index) || index->format->holds_members)
        return false;
    return pfs_index_matches_digest(index) &&
           (index->header.content != PFS_CONTENT_ARCHIVE || has_only_ordinary_members(index)) &&
           (pfs_format_is_internal(index->format) || ends_cleanly(index, setup));
}
