#include "decode/container/tar/pax.h"

#define WHAT "pax header"
constexpr int NANOSECONDS = 1000000000;

/* Room for the longest keyword that is known, with its equals sign. */
constexpr int KEYWORD_MAX = 24;

#define KEYWORD(text) text "=", sizeof(text)

static const struct {
    const char *text;
    size_t size;
    PfsPaxKey key;
} keywords[] = {
    {KEYWORD("mtime"), PFS_PAX_MTIME},
    {KEYWORD("path"), PFS_PAX_PATH},
    {KEYWORD("linkpath"), PFS_PAX_TARGET},
    {KEYWORD("size"), PFS_PAX_SIZE},
    {KEYWORD("GNU.sparse.name"), PFS_PAX_SPARSE_PATH},
    {KEYWORD("GNU.sparse.size"), PFS_PAX_SPARSE_SIZE},
    {KEYWORD("GNU.sparse.realsize"), PFS_PAX_SPARSE_SIZE},
    {KEYWORD("GNU.sparse.major"), PFS_PAX_SPARSE_VERSION},
    {KEYWORD("GNU.sparse.numblocks"), PFS_PAX_SPARSE_COUNT},
    {KEYWORD("GNU.sparse.offset"), PFS_PAX_SPARSE_OFFSET},
    {KEYWORD("GNU.sparse.numbytes"), PFS_PAX_SPARSE_LENGTH},
    {KEYWORD("GNU.sparse.map"), PFS_PAX_SPARSE_MAP},
    {KEYWORD("GNU.volume.label"), PFS_PAX_VOLUME_LABEL},
    {KEYWORD("GNU.volume.filename"), PFS_PAX_VOLUME_PATH},
    {KEYWORD("SCHILY.realsize"), PFS_PAX_STAR_SIZE},
    /* SUN.holesdata is left out on purpose: Solaris stores the holes as zeros, so the data is complete. */
};

void
pfs_pax_init(PfsPax *self)
{
    /* A member that is all holes still needs a pointer to its extents. */
    *self = (PfsPax){.map.extents = g_array_sized_new(false, false, sizeof(PfsExtent), 1)};
    for (size_t i = 0; i < PFS_PAX_TEXTS; i++)
        self->texts[i] = g_string_new(nullptr);
}

void
pfs_pax_clear(PfsPax *self)
{
    g_array_unref(self->map.extents);
    for (size_t i = 0; i < PFS_PAX_TEXTS; i++)
        g_string_free(self->texts[i], true);
}

void
pfs_pax_reset(PfsPax *self)
{
    self->present = 0;
    pfs_tar_map_reset(&self->map);
}

static bool
read_text(PfsPax *self, PfsPaxKey key, PfsTarInput *input, uint64_t end, GError **error)
{
    GString *text = self->texts[key];
    if (!pfs_tar_text(input, end - 1, text, error))
        return false;
    size_t length = strlen(text->str);
    return (pfs_all_zeros(text->str + length, text->len - length) && pfs_tar_byte(input, end) == '\n') ||
           pfs_tar_invalid(input, WHAT, error);
}

static bool
read_number(PfsPax *self, PfsPaxKey key, PfsTarInput *input, uint64_t end, GError **error)
{
    if (pfs_tar_decimal(input, end, &self->numbers[key]) != '\n' || input->offset != end)
        return pfs_tar_invalid(input, WHAT, error);
    if (key != PFS_PAX_SPARSE_LENGTH)
        return true;
    if (!pfs_pax_has(self, PFS_PAX_SPARSE_OFFSET))
        return pfs_tar_invalid(input, WHAT, error);
    self->present &= ~(1u << PFS_PAX_SPARSE_OFFSET);
    return pfs_tar_map_add(&self->map, input, self->numbers[PFS_PAX_SPARSE_OFFSET], self->numbers[key],
                           error);
}

static bool
pass_value(PfsTarInput *input, uint64_t end, GError **error)
{
    pfs_tar_skip(input, end - 1 - input->offset);
    return pfs_tar_byte(input, end) == '\n' || pfs_tar_invalid(input, WHAT, error);
}

static bool
read_value(PfsPax *self, PfsPaxKey key, PfsTarInput *input, uint64_t end, GError **error)
{
    /* An empty value stands for none. */
    if (input->offset + 1 == end) {
        self->present &= ~(1u << key);
        return pass_value(input, end, error);
    }
    self->present |= 1u << key;
    if (key == PFS_PAX_SPARSE_MAP)
        return pfs_tar_map_read_list(&self->map, input, end, error);
    return (key < PFS_PAX_TEXTS ? read_text : read_number)(self, key, input, end, error);
}

/* Counts no further than 2. */
static unsigned
count_wrong_bits(const char *text, const char *expected, size_t size)
{
    unsigned count = 0;
    for (size_t i = 0; i < size && count < 2; i++) {
        unsigned wrong = (uint8_t)(text[i] ^ expected[i]);
        count += (wrong != 0) + ((wrong & (wrong - 1)) != 0);
    }
    return count;
}

/* Reads "KEYWORD=VALUE\n". No checksum covers it, so a keyword that is one bit off a known one is damage.
 * Passing over it would cut a name short, or lose a size. */
static bool
read_record(PfsPax *self, PfsTarInput *input, uint64_t end, GError **error)
{
    char keyword[KEYWORD_MAX] = {};
    int byte = 0;
    for (size_t size = 0; byte != '=' && size < sizeof keyword; size++) {
        if ((byte = pfs_tar_byte(input, end - 1)) < 0)
            return pfs_tar_invalid(input, WHAT, error);
        keyword[size] = (char)byte;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(keywords); i++) {
        unsigned wrong_bits = count_wrong_bits(keyword, keywords[i].text, keywords[i].size);
        if (wrong_bits == 0)
            return read_value(self, keywords[i].key, input, end, error);
        if (wrong_bits == 1)
            return pfs_tar_invalid(input, WHAT, error);
    }
    if (self->ownership != nullptr)
        pfs_tar_ownership_read(self->ownership, keyword, sizeof keyword, input, end - 1);
    return pass_value(input, end, error);
}

bool
pfs_pax_read(PfsPax *self, PfsTarInput *input, uint64_t end, GError **error)
{
    pfs_pax_reset(self);
    while (input->offset < end) {
        uint64_t start = input->offset;
        uint64_t length;
        /* Some writers add empty lines, or count their padding. */
        if (pfs_tar_fill(input) > 0 && (*input->next == '\0' || *input->next == '\n'))
            pfs_tar_skip(input, 1);
        else if (pfs_tar_decimal(input, end, &length) != ' ' || length > end - start ||
                 start + length <= input->offset)
            return pfs_tar_invalid(input, WHAT, error);
        else if (!read_record(self, input, start + length, error))
            return false;
    }
    return true;
}

bool
pfs_pax_is_sparse(const PfsPax *self)
{
    return pfs_pax_has(self, PFS_PAX_SPARSE_SIZE) || pfs_pax_has(self, PFS_PAX_SPARSE_VERSION) ||
           pfs_pax_has(self, PFS_PAX_SPARSE_COUNT) || self->map.entries > 0;
}

struct timespec
pfs_pax_mtime(const PfsPax *self, time_t otherwise)
{
    if (!pfs_pax_has(self, PFS_PAX_MTIME))
        return (struct timespec){otherwise, 0};
    const char *text = self->texts[PFS_PAX_MTIME]->str;
    char *rest;
    struct timespec time = {g_ascii_strtoll(text, &rest, 10), 0};
    if (*rest == '.') {
        for (long weight = NANOSECONDS / 10; weight > 0 && g_ascii_isdigit(*++rest); weight /= 10)
            time.tv_nsec += (*rest - '0') * weight;
    }
    if (*text == '-' && time.tv_nsec > 0 && time.tv_sec > INT64_MIN)
        return (struct timespec){time.tv_sec - 1, NANOSECONDS - time.tv_nsec};
    return time;
}
