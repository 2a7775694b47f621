#include "decode/scan/glance.h"

#include "decode/scan/guess.h"

constexpr int USUAL_RATIO = 8;
/* A claim outside these multiples of what the sample suggests is one stream's of several, or damage. */
constexpr double LEAST_CLAIM = 0.6;
constexpr double MOST_CLAIM = 8.0;

/* An estimate is odd, so that no program that reads in blocks stops exactly there by chance. It also errs
 * upward, since a program notices a file that ends early sooner than one that goes on. */
static uint64_t
round_estimate(double size)
{
    return (uint64_t)MIN(size * 1.25, (double)(G_MAXINT64 >> 1)) | 1;
}

uint64_t
pfs_glance_guess_size(uint64_t packed_size)
{
    return round_estimate((double)packed_size * USUAL_RATIO);
}

/* The format that a scan would read the input with. */
static const PfsFormat *
find_format(PfsSource *input, const PfsFormat *named)
{
    bool is_guessed = pfs_format_is_guessed(named);
    uint8_t head[PFS_HEAD_SIZE];
    size_t size = MIN(sizeof head, input->size);
    if ((pfs_format_is_internal(named) && !is_guessed) || !pfs_source_read(input, head, size, 0, nullptr))
        return named;
    bool certain;
    const PfsFormat *found = named == &pfs_format_by_content ? pfs_guess_format(head, size, &certain)
                                                             : pfs_guess_named_format(named, head, size);
    return found != nullptr ? found : named;
}

static bool
is_codec(const PfsFormat *format)
{
    return format->open != nullptr && !format->holds_members;
}

/* Returns how many bytes came out for each that went in, or 0 unless more follow. */
static double
sample(const PfsDecoderSetup *setup, const PfsFormat *format, uint8_t *buffer)
{
    g_autoptr(PfsDecoder) decoder = is_codec(format) ? format->open(setup, nullptr) : nullptr;
    size_t count;
    if (decoder == nullptr || !pfs_decoder_read(decoder, buffer, PFS_GLANCE_SIZE, &count, nullptr) ||
        decoder->ended)
        return 0;
    return (double)(count + decoder->pending.size) / (double)MAX(decoder->input.offset, 1);
}

bool
pfs_glance_read(const PfsDecoderSetup *setup, const PfsFormat *format, uint8_t *buffer)
{
    return sample(setup, find_format(setup->input, format), buffer) > 0;
}

PfsEstimate
pfs_glance_estimate(const PfsDecoderSetup *setup, const PfsFormat *format, bool wants_archive, bool may_read)
{
    bool is_guessed = pfs_format_is_guessed(format);
    bool is_member = format == &pfs_format_zip_member;
    PfsEstimate estimate = {pfs_glance_guess_size(setup->input->size), wants_archive};
    if (!is_guessed && !is_member && (wants_archive || !may_read))
        return estimate;

    const PfsFormat *found = find_format(setup->input, format);
    bool worth_sampling = is_guessed || (!is_member && !found->slow);
    g_autofree uint8_t *head = worth_sampling ? g_malloc(PFS_GLANCE_SIZE) : nullptr;
    double expected = worth_sampling ? sample(setup, found, head) * (double)setup->input->size : 0;
    if (is_guessed && expected > 0)
        estimate.is_archive = pfs_format_tar.recognises(head, PFS_HEAD_SIZE);
    else if (is_guessed)
        estimate.is_archive = found != format && !is_codec(found);

    uint64_t claimed = found->claimed_size != nullptr ? found->claimed_size(setup) : 0;
    double multiple = expected > 0 ? (double)claimed / expected : 1;
    if (claimed > 0 && claimed <= G_MAXINT64 && multiple >= LEAST_CLAIM && multiple <= MOST_CLAIM)
        estimate.size = claimed;
    else if (expected > 0)
        estimate.size = round_estimate(expected);
    return estimate;
}
