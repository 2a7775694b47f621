/* Archives without a suffix of their own, which open only where the option `also` names one. */
#include "decode/base/format.h"
#include "decode/container/unpack.h"

static const char *const no_suffixes[] = {NULL};

/* libarchive says only that it does not recognise a file that was cut inside its magic number. */
static bool
check_length(PfsInspector *inspector, GError **error)
{
    return pfs_input_need(&inspector->input, 8, "the archive", error);
}

static bool
recognises_ar(const uint8_t *head, size_t size)
{
    return pfs_starts_with(head, size, "!<arch>\n", 8);
}

/* libarchive takes a part of a header for the end. */
static bool
check_ar_end(PfsInspector *inspector, uint64_t offset, GError **error)
{
    return offset >= inspector->input.source->size ||
           pfs_input_truncated(&inspector->input, "ar header", error);
}

static PfsDecoder *
open_ar(const PfsDecoderSetup *setup, GError **error)
{
    static const char *const tables[] = {"/", "//", "/SYM64/", "__.SYMDEF", "__.SYMDEF SORTED", NULL};
    static const PfsUnpacker unpacker = {.name = "ar",
                                         .enable = archive_read_support_format_ar,
                                         .check_start = check_length,
                                         .check_end = check_ar_end,
                                         .hidden = tables};
    return pfs_unpack_open(&unpacker, setup, error);
}

const PfsFormat pfs_format_ar = {
    .name = "ar",
    .archive_suffixes = no_suffixes,
    .recognises = recognises_ar,
    .open = open_ar,
    .holds_members = true,
};

/* The binary kind has too short a magic number, and needs the suffix .cpio. */
static bool
recognises_cpio(const uint8_t *head, size_t size)
{
    return pfs_starts_with(head, size, "070701", 6) || pfs_starts_with(head, size, "070702", 6) ||
           pfs_starts_with(head, size, "070707", 6);
}

static PfsDecoder *
open_cpio(const PfsDecoderSetup *setup, GError **error)
{
    static const PfsUnpacker unpacker = {
        .name = "cpio", .enable = archive_read_support_format_cpio, .check_start = check_length};
    return pfs_unpack_open(&unpacker, setup, error);
}

const PfsFormat pfs_format_cpio = {
    .name = "cpio",
    .archive_suffixes = no_suffixes,
    .recognises = recognises_cpio,
    .open = open_cpio,
    .holds_members = true,
};

static PfsDecoder *
open_iso(const PfsDecoderSetup *setup, GError **error)
{
    static const PfsUnpacker unpacker = {
        .name = "iso", .enable = archive_read_support_format_iso9660, .unicode_names = true};
    return pfs_unpack_open(&unpacker, setup, error);
}

const PfsFormat pfs_format_iso = {
    .name = "iso",
    .archive_suffixes = no_suffixes,
    .open = open_iso,
    .holds_members = true,
};
