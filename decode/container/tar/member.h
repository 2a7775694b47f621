/* Turns a tar's headers into members: v7, ustar, pax, and the extensions of GNU tar, star and Solaris. */
#pragma once
#include "decode/container/tar/pax.h"

typedef struct {
    PfsTarInput input;
    PfsMemberSink *members;

    /* What earlier headers have said about the next member. A name is empty if they gave none. */
    PfsPax pax;
    GString *path;
    GString *target;
    PfsTarOwnership ownership;
    bool member_due;

    PfsPax global;
    bool is_pax;    /* there has been an extended header */
    bool is_volume; /* of a set that `tar -M` wrote */
    bool has_whole_member;
} PfsTarReader;

/* Borrows both arguments. */
void pfs_tar_reader_init(PfsTarReader *self, PfsFeed *feed, PfsMemberSink *members);
void pfs_tar_reader_clear(PfsTarReader *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PfsTarReader, pfs_tar_reader_clear)

/* Whether bytes that could be anything begin a tar. A checksum alone is too weak for that: one compressed
 * file in some millions has a right one by chance. */
bool pfs_tar_recognises(const uint8_t *head, size_t size);

/* Reads the header at which the input stands, which pfs_tar_is_header() has passed, and all that belongs to
 * it. If it is a member's own header, the member is reported. */
[[nodiscard]] bool pfs_tar_read_header(PfsTarReader *self, GError **error);
