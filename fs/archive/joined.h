/* Reads the pieces of a split file, such as t.tar.gz.001 and t.tar.gz.002, as one PfsSource. It stands for
 * one version of each piece, and checks on each read that the pieces it touches have not changed. */
#pragma once
#include "fs/tree/piece_sets.h"

/* Constant once it is made, but for the last field. */
typedef struct {
    PfsSource source;      /* a read fails with ESTALE once the piece that it touches has changed */
    GPtrArray *files;      /* of PfsFile; there is at least one */
    PfsKey key;            /* stands for the names and versions of the pieces, on every host */
    PfsKey identity;       /* also stands for which files they are on this one */
    struct timespec mtime; /* of the newest piece */
    GBytes *layout;        /* a PfsPieces */
    char *missing;         /* the name of a piece that is known to be missing, or nullptr */
    char *next_path;       /* where a further piece would lie */
    /* Set once an index vouches for what is read. A piece may then get a new ctime, as from chmod. */
    _Atomic bool has_checksums;
} PfsJoined;

/* Examines each piece of a set in the source folder at `path`. */
PfsJoined *pfs_joined_new(PfsView *view, const char *path, const PfsPieceSet *set, GError **error);

PfsJoined *pfs_joined_ref(PfsJoined *self);
void pfs_joined_unref(PfsJoined *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsJoined, pfs_joined_unref)

/* Gives a verdict if the pieces must not be read as one. */
[[nodiscard]] bool pfs_joined_check(const PfsJoined *self, const PfsViewOptions *options, GError **error);

/* Whether no piece has changed, gone or arrived. */
bool pfs_joined_is_current(const PfsJoined *self);
