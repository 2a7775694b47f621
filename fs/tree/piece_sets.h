/* Finds the files in a source folder that are pieces of one split file or archive, such as t.z01, t.z02 and
 * t.zip. Together they are a *set*, which shows as one file or folder. */
#pragma once
#include "decode/container/pieces.h"
#include "fs/tree/node.h"
#include "fs/tree/piece_names.h"

struct PfsPieceSet {
    PfsPiecesKind kind;
    char *whole;      /* see pfs_piece_name_whole() */
    GPtrArray *names; /* of the pieces that are there, in the order of their bytes */
    char *missing;    /* the first piece that the names show to be missing, or nullptr */
    char *next;       /* the piece that would have the next number */
};

void pfs_piece_set_free(PfsPieceSet *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsPieceSet, pfs_piece_set_free)
bool pfs_piece_set_has(const PfsPieceSet *self, const char *name);

/* Returns an array that owns the sets among the PfsDiskEntry items of the folder at `path`. It sets
 * *volatile_names if the answer may change although the folder does not. */
GPtrArray *pfs_piece_sets_find(PfsView *view, const char *path, const GPtrArray *entries,
                               bool *volatile_names);

/* The set that the file at `path` belongs to, or nullptr. */
PfsPieceSet *pfs_piece_set_around(PfsView *view, const char *path, bool *volatile_names);
