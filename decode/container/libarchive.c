#include "decode/container/libarchive.h"

#include <inttypes.h>
#include <stdio.h>

#include "decode/container/entry.h"

static la_ssize_t
give_block([[maybe_unused]] struct archive *archive, void *data, const void **block)
{
    PfsLibarchive *self = data;
    PfsInput *input = self->input;
    if (self->fault != nullptr || !pfs_input_fill(input, 1, &self->fault))
        return ARCHIVE_FATAL;
    size_t size = input->available;
    *block = input->next;
    pfs_input_skip(input, size);
    return (la_ssize_t)size;
}

static la_int64_t
seek([[maybe_unused]] struct archive *archive, void *data, la_int64_t offset, int whence)
{
    PfsLibarchive *self = data;
    PfsInput *input = self->input;
    uint64_t target = (whence == SEEK_SET   ? 0
                       : whence == SEEK_CUR ? input->offset
                                            : input->source->size) +
                      offset;
    pfs_input_seek(input, target);
    return (la_int64_t)input->offset;
}

/* Never skips past the end, which would hide a truncation. */
static la_int64_t
skip([[maybe_unused]] struct archive *archive, void *data, la_int64_t wanted)
{
    PfsInput *input = ((PfsLibarchive *)data)->input;
    uint64_t count = MIN((uint64_t)MAX(wanted, 0), pfs_input_remaining(input));
    pfs_input_skip(input, count);
    return (la_int64_t)count;
}

/* libarchive has one error number for nearly everything, so its words decide. It calls sound archives invalid
 * where it has a limit or a gap, so only a checksum or the word of zlib counts as damage. */
static PfsVerdictKind
kind_of(const char *message)
{
    static const struct {
        const char *words;
        PfsVerdictKind kind;
    } clues[] = {
        {"passphrase", PFS_UNREADABLE_ENCRYPTED},
        {"crypt", PFS_UNREADABLE_ENCRYPTED},
        {"crc", PFS_DAMAGE_CHECKSUM},
        {"checksum", PFS_DAMAGE_CHECKSUM},
        {"authentication", PFS_DAMAGE_CHECKSUM},
        {"zip decompression failed", PFS_DAMAGE_FORMAT},
    };
    g_autofree char *lower = g_ascii_strdown(message, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(clues); i++) {
        if (strstr(lower, clues[i].words) != nullptr)
            return clues[i].kind;
    }
    return PFS_UNREADABLE_UNSUPPORTED;
}

/* libarchive passes over some failures of its input, so a fault outranks any status. */
static bool
check(PfsLibarchive *self, bool succeeded, GError **error)
{
    if (self->fault != nullptr)
        return pfs_pass_on(error, &self->fault);
    if (succeeded)
        return true;
    if (archive_errno(self->archive) == ENOMEM)
        return pfs_fault(error, ENOMEM, "reading %s data", self->name);
    const char *message = archive_error_string(self->archive);
    if (message == nullptr)
        message = "invalid data";
    return pfs_judge(error, kind_of(message), "%s data near byte %" PRIu64 ": libarchive says: %.*s",
                     self->name, self->omitted + MAX(archive_filter_bytes(self->archive, 0), 0),
                     (int)strcspn(message, "\n"), message);
}

bool
pfs_libarchive_open(PfsLibarchive *self, PfsInput *input, const char *name, int (*enable)(struct archive *),
                    const char *password, GError **error)
{
    self->input = input;
    self->name = name;
    self->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (self->utf8 == (locale_t)0)
        return pfs_fault(error, errno, "loading the locale C.UTF-8");
    struct archive *archive = self->archive = archive_read_new();
    if (archive == nullptr || enable(archive) != ARCHIVE_OK)
        return pfs_fault(error, ENOMEM, "reading %s data", name);
    if (password != nullptr)
        archive_read_add_passphrase(archive, password);
    archive_read_set_seek_callback(archive, seek);
    return check(self, archive_read_open2(archive, self, nullptr, give_block, skip, nullptr) == ARCHIVE_OK,
                 error);
}

void
pfs_libarchive_clear(PfsLibarchive *self)
{
    archive_read_free(self->archive);
    g_clear_pointer(&self->utf8, freelocale);
    g_clear_error(&self->fault);
}

bool
pfs_libarchive_next(PfsLibarchive *self, struct archive_entry **entry, GError **error)
{
    locale_t usual = uselocale(self->utf8);
    pfs_forget_errno();
    archive_clear_error(self->archive);
    int status = archive_read_next_header(self->archive, entry);
    /* A name that cannot be converted does no harm. Any other warning may mean that something was skipped. */
    const char *warning = status == ARCHIVE_WARN ? archive_error_string(self->archive) : nullptr;
    bool found = status == ARCHIVE_OK || (warning != nullptr && strstr(warning, "be converted") != nullptr);
    if (found) {
        /* An entry converts a name when first asked, and then remembers it. */
        archive_entry_pathname(*entry);
        archive_entry_symlink(*entry);
        archive_entry_hardlink(*entry);
    } else {
        *entry = nullptr;
    }
    uselocale(usual);
    return check(self, found || status == ARCHIVE_EOF, error);
}

bool
pfs_libarchive_read(PfsLibarchive *self, PfsPending *data, bool *finished, GError **error)
{
    const void *block = nullptr;
    size_t size = 0;
    la_int64_t offset;
    archive_clear_error(self->archive);
    int status = archive_read_data_block(self->archive, &block, &size, &offset);
    *finished = status == ARCHIVE_EOF;
    /* A wrong CRC is only a warning to some of its readers. */
    if (!check(self, status == ARCHIVE_OK || *finished, error))
        return false;
    *data = (PfsPending){block, *finished || block == nullptr ? 0 : size};
    return true;
}
