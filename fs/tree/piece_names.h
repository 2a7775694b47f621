/* The names of files that are pieces of one larger file or archive:
 *
 *     t.tar.gz.001, t.tar.gz.002      after any suffix that is decoded, and also from .000
 *     t.z01, t.z02, t.zip
 *     t.part1.rar, t.part2.rar
 *     t.rar, t.r00, t.r01
 */
#pragma once
#include "fs/tree/names.h"

typedef enum {
    PFS_NAMING_NUMBERED,
    PFS_NAMING_ZIP,
    PFS_NAMING_RAR_PARTS,
    PFS_NAMING_RAR_LETTERS,
} PfsNaming;

typedef struct {
    const char *name; /* borrowed */
    PfsNaming naming;
    size_t stem;     /* how much of the name all pieces share */
    unsigned number; /* 0 for t.zip and t.rar */
    int digits;
    bool is_whole_name; /* t.zip or t.rar, which is a piece only if others lie beside it */
    bool is_unusual;    /* as .2024 is: it is a piece only if the one before it is there too */
} PfsPieceName;

/* Whether the name could be that of a piece, in a set that is to be decoded. */
bool pfs_piece_name_parse(const PfsViewOptions *options, const char *name, PfsPieceName *piece);

/* Whether the name has a number, as the pieces of a set have. */
bool pfs_name_is_piece(const PfsViewOptions *options, const char *name);

/* The name of the piece with that number in the same set. The caller frees it. */
char *pfs_piece_name_with(const PfsPieceName *self, unsigned number);

/* The name that the set would have if it were one file, such as t.tar.gz or t.rar. The caller frees it. */
char *pfs_piece_name_whole(const PfsPieceName *self);
