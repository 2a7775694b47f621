/* The interface that a format implements to decode its input, and what all decoders share. A decoder only
 * goes forward, from the start of its input or from a seek point. */
#pragma once
#include "decode/base/chunks.h"
#include "decode/base/crew.h"
#include "decode/base/input.h"
#include "decode/base/lender.h"
#include "decode/base/member.h"
#include "decode/base/points.h"
#include "decode/base/sum.h"

/* The usual compressors make windows up to this size by default. */
constexpr uint64_t PFS_FREE_WINDOW = 16 << 20;

constexpr int PFS_DEPTH_MAX = 64;

/* The same for every decoder of a mount or command, and outlives them. */
typedef struct {
    unsigned threads;    /* the most that one decoder may keep busy, its own included */
    PfsHelpers *helpers; /* may be nullptr if that is 1 */
    uint64_t max_window;
    const char *password; /* or nullptr */
    const char *charset;  /* of file contents, or nullptr */
    PfsLender *lender;    /* or nullptr */
    /* Counts the pieces that were decoded ahead of a scan and then used. May be nullptr. */
    _Atomic uint64_t *pieces_used;
} PfsDecodeOptions;

typedef struct {
    PfsSource *input;
    const PfsDecodeOptions *options;
    unsigned depth;     /* how many decoders lie below this one; under PFS_DEPTH_MAX */
    GBytes *parameters; /* PfsMember.parameters, or nullptr */

    /* Where to resume, valid only while the decoder opens; nullptr to start at the beginning. A resumed
     * decoder may skip the format's checksums, because the index has one for each chunk. */
    const PfsSeekPoint *from;

    /* Set during a scan alone. A scan reads to the end, so it may decode ahead on several threads. */
    PfsPoints *points;
    PfsMemberSink *members; /* for a format that holds members; may be nullptr */
} PfsDecoderSetup;

typedef struct PfsDecoder PfsDecoder;

typedef struct {
    /* Decodes up to `length` bytes and sets *count, which starts at 0, even if it then fails. It sets
     * `ended` once the input is used up and verified. A call may yield nothing if it makes progress. */
    bool (*decode)(PfsDecoder *self, uint8_t *buffer, size_t length, size_t *count, GError **error);
    /* Releases what the format added to the struct. May be nullptr. */
    void (*clear)(PfsDecoder *self);
} PfsDecoderOps;

/* Output that a decoder holds in memory of its own. */
typedef struct {
    const uint8_t *data;
    size_t size;
} PfsPending;

static inline const uint8_t *
pfs_pending_take(PfsPending *self, size_t count)
{
    const uint8_t *data = self->data;
    *self = (PfsPending){data + count, self->size - count};
    return data;
}

/* Embed as the first member of each decoder. One thread at a time may use it. */
struct PfsDecoder {
    const PfsDecoderOps *ops;
    const PfsDecodeOptions *options;
    PfsPoints *points;
    PfsInput input;
    PfsSum sum;             /* of what it wrote to the buffers of its caller */
    uint64_t output;        /* decoded bytes before the current call */
    uint64_t declared_size; /* of the whole output, if the format tells it first; else 0 */
    uint64_t window;        /* the most bytes that it has reserved */
    PfsLoan loan;           /* for that window */
    PfsDecoder *inner;      /* one that it owns and reads from, or nullptr */
    uint64_t borrowed;      /* bytes for decoding ahead */
    PfsCrew *crew;          /* of the scan that reads it, or nullptr */
    bool owns_crew;
    /* These belong to parallel.c, which sets both at once. */
    struct PfsParallel *parallel;
    void (*free_parallel)(struct PfsParallel *parallel);
    uint64_t parts_end;    /* helpers have parts of its input to decode, up to this byte */
    bool has_pieces_ahead; /* they have pieces of its deflate stream */
    /* A format that decodes whole blocks sets this instead of filling the buffer. `decode` is not called
     * again until all of it has been read, so the end and any damage must wait for that next call. */
    PfsPending pending;
    const PfsChunkSums *pending_sums; /* or nullptr; they count if `pending` is one whole block */
    unsigned depth;
    bool ended;
    bool cut_between_blocks; /* it failed because its deflate data ends exactly where a block does */
    bool padded;             /* it has passed over zeros after a stream */
    bool secret;             /* set by a decoder that decrypts: its output must stay off the disk */
};

/* Allocates a zeroed decoder of `size` bytes, whose input stands at the byte that holds setup->from. */
void *pfs_decoder_new(size_t size, const PfsDecoderOps *ops, const PfsDecoderSetup *setup);
void pfs_decoder_free(PfsDecoder *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsDecoder, pfs_decoder_free)

/* Fills the buffer unless the stream ends. On failure, *count bytes precede the damage or fault, and the
 * decoder can only be freed. */
[[nodiscard]] bool pfs_decoder_read(PfsDecoder *self, void *buffer, size_t length, size_t *count,
                                    GError **error);

/* Like pfs_decoder_read(), but it leaves the buffer alone if the decoder holds all `length` bytes in its own
 * memory. It points *data at the bytes, which are valid until the next read. */
[[nodiscard]] bool pfs_decoder_read_in_place(PfsDecoder *self, void *buffer, size_t length,
                                             const uint8_t **data, size_t *count, GError **error);

/* Lets the decoder and those inside it use helpers, if the options allow any. Call it once, during a scan. */
void pfs_decoder_form_crew(PfsDecoder *self);

/* Whether helpers have work ahead of this decoder or of one inside it. */
bool pfs_decoder_is_split(const PfsDecoder *self);

/* Adds one to options->pieces_used. */
void pfs_decoder_count_piece(const PfsDecoder *self);

/* Call before allocating a window. One over max_window is unreadable, and another may wait for memory. */
[[nodiscard]] bool pfs_decoder_reserve_window(PfsDecoder *self, uint64_t size, GError **error);

/* Whether it or its inner decoder has reserved one. */
static inline bool
pfs_decoder_has_window(const PfsDecoder *self)
{
    return self->window > 0 || (self->inner != nullptr && pfs_decoder_has_window(self->inner));
}

/* Like malloc(), for memory that the decoder is about to fill. Where its input is long enough to do so, it
 * gets huge pages: faulting in small ones would cost a tenth as much as decoding into them. */
void *pfs_decoder_allocate(const PfsDecoder *self, size_t size);

/* Takes memory for decoding ahead until the decoder is freed, without waiting. Returns how many units of
 * that size it got: from `least` to `most`, or 0. */
unsigned pfs_decoder_borrow(PfsDecoder *self, uint64_t unit, unsigned least, unsigned most);

/* Offers a point without state where the input stands. Call it before any output in a call to `decode`. */
void pfs_decoder_offer_point(PfsDecoder *self, uint64_t context);

/* For formats whose streams can be concatenated: call after each stream. Sets `ended` if only padding
 * remains, leaves the input at the next stream if `magic` (or a part of it, cut off) follows, and
 * otherwise gives the verdict of pfs_trailer_judge(). */
[[nodiscard]] bool pfs_decoder_next_stream(PfsDecoder *self, const char *name, const void *magic,
                                           size_t magic_size, GError **error);
