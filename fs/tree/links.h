/* Works out where a symbolic link leads, in the source tree or within an archive. Paths are relative to the
 * *top*, which is the root of that tree or archive. */
#pragma once
#include "fs/tree/names.h"

/* As many as the kernel follows. */
constexpr int PFS_MAX_HOPS = 40;

typedef enum {
    PFS_LINK_NOWHERE, /* or to a device, or round in a loop */
    PFS_LINK_TO_FOLDER,
    PFS_LINK_TO_FILE,
    PFS_LINK_TO_LINK, /* only from PfsLinkTree.inspect */
    PFS_LINK_OUTSIDE,
} PfsLinkEnd;

typedef struct {
    const PfsViewOptions *options;
    const char *top; /* its absolute path without links, or nullptr for an archive */
    bool follows;    /* whether a link with a decodable name is decoded if its target is not */
    /* Says what is at a path that has no link in its folders. For a link it sets *target, to be freed. */
    PfsLinkEnd (*inspect)(void *data, const char *path, char **target);
    void *data;
} PfsLinkTree;

typedef struct {
    PfsLinkEnd end; /* after following every link */
    bool decoded;   /* the target has a decoded view */
    char *named;    /* the path that the link's own text names, if that is in the tree */
    char *reached;  /* the path at which following every link ended */
    char *text;     /* a text that leads to the same place from the mount, but for the last name */
} PfsLink;

void pfs_link_resolve(const PfsLinkTree *tree, const char *folder, const char *text, PfsLink *link);
void pfs_link_clear(PfsLink *link);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PfsLink, pfs_link_clear)

/* The link's text with another last name, or as it is for nullptr. The caller frees it. */
char *pfs_link_text(const PfsLink *link, const char *shown_name);

/* What follows `top` in an absolute path, or nullptr if the path is not within it. */
const char *pfs_path_within(const char *top, const char *path);

/* Joins two parts of a path, of which the first may be empty. */
char *pfs_path_join(const char *folder, const char *name);

/* Splits off the last name. The folder, to be freed, is "" at the top. */
const char *pfs_path_split(const char *path, char **folder);
