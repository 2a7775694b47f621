#include "decode/container/tar.h"

#include <inttypes.h>

#include "decode/base/format.h"
#include "decode/container/tar/member.h"

/* Whether the input stands at the last record of an end marker whose last byte became a newline. */
static bool
ends_in_newline(PfsTarInput *input, size_t size)
{
    if (!pfs_all_zeros(input->next, size - 1) || input->next[size - 1] != '\n')
        return false;
    pfs_tar_skip(input, size);
    return pfs_tar_fill(input) == 0;
}

/* Sets *closed if the last tar has an end marker. */
static bool
read_all_tars(PfsTarReader *reader, bool *closed, GError **error)
{
    PfsTarInput *input = &reader->input;
    bool begun = false;
    for (uint64_t zero_records = 0;;) {
        size_t size = pfs_tar_fill(input);
        size = MIN(size, PFS_TAR_RECORD);
        input->header = input->offset;
        bool zeros = pfs_all_zeros(input->next, size);
        if (!zeros && pfs_tar_is_header(input->next, size)) {
            zero_records = 0;
            begun = true;
            *closed = false;
            if (!pfs_tar_read_header(reader, error))
                return false;
        } else if (reader->member_due || (!zeros && begun && zero_records == 0)) {
            input->ran_out = size < PFS_TAR_RECORD;
            return pfs_tar_invalid(input, "tar header", error);
        } else if (size == 0 || (!zeros && zero_records == 1 && ends_in_newline(input, size))) {
            return true;
        } else if (zeros) {
            *closed |= ++zero_records == 2;
            pfs_tar_skip(input, size);
        } else if (input->offset == 0 && size < PFS_TAR_RECORD && memchr(input->next, 0, size) != nullptr) {
            return pfs_judge(error, PFS_DAMAGE_TRUNCATED, "tar data ends at byte %zu, inside a header", size);
        } else {
            /* Junk may follow an end marker. After one zero record, it is a member that lost its header. */
            return (*closed && begun) ||
                   pfs_judge(error, PFS_DAMAGE_FORMAT, "no tar header at byte %" PRIu64, input->header);
        }
    }
}

/* A volume may end at any record, in the middle of a member's headers too. GNU tar then begins the next with
 * a size that does not lead to a header. */
static bool
read_volume(PfsTarReader *reader, bool *closed, GError **error)
{
    g_autoptr(GError) failure = nullptr;
    if (read_all_tars(reader, closed, &failure))
        return true;
    bool ends_in_headers = g_error_matches(failure, PFS_VERDICT, PFS_DAMAGE_TRUNCATED) &&
                           pfs_feed_reach(reader->input.feed) % PFS_TAR_RECORD == 0;
    bool begins_in_headers =
        g_error_matches(failure, PFS_VERDICT, PFS_DAMAGE_FORMAT) && !reader->has_whole_member;
    if (reader->is_volume && (ends_in_headers || begins_in_headers))
        return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED, "this is one volume of a split tar");
    return pfs_pass_on(error, &failure);
}

bool
pfs_tar_list(PfsFeed *feed, PfsMemberSink *members, bool needs_marker, GError **error)
{
    g_auto(PfsTarReader) reader;
    pfs_tar_reader_init(&reader, feed, members);
    bool closed = false;
    g_autoptr(GError) in_tar = nullptr;
    g_autoptr(GError) in_stream = nullptr;
    if (!read_volume(&reader, &closed, &in_tar) &&
        (!pfs_is_verdict(in_tar) || in_tar->code == PFS_UNREADABLE_LIMIT))
        return pfs_pass_on(error, &in_tar);
    if (in_tar == nullptr && needs_marker && !closed)
        g_set_error_literal(&in_tar, PFS_VERDICT, PFS_DAMAGE_TRUNCATED, "the tar has no end marker");
    if (pfs_feed_finish(feed, &in_stream))
        return in_tar == nullptr || pfs_pass_on(error, &in_tar);
    /* After the end marker, no member can have lost a byte to what follows the stream. */
    if (closed && g_error_matches(in_stream, PFS_VERDICT, PFS_DAMAGE_TRAILING_DATA))
        in_stream->code = PFS_ODD_TRAILER;
    bool whole = pfs_is_verdict(in_stream) && pfs_verdict_is_usable(in_stream->code);
    return pfs_pass_on(error, whole && in_tar != nullptr ? &in_tar : &in_stream);
}

const PfsFormat pfs_format_tar = {
    .name = "tar",
    .archive_suffixes = PFS_SUFFIXES("tar"),
    .recognises = pfs_tar_recognises,
};
