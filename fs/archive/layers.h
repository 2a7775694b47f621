/* Works out the layers of compression in one file. `x.gz.xz` has two, and so has a member `x.gz` that a zip
 * has deflated. Each layer is a stream that reads the one below. Layers are added, as the suffixes and the
 * content ask and the limits allow, until a plain file or an archive remains. */
#pragma once
#include "fs/archive/joined.h"

/* The state between two layers. */
typedef struct {
    PfsKey key;                 /* stands for `bytes` in the index store */
    PfsSource *bytes;           /* what the layers so far yield */
    PfsStream *layer;           /* the next one, or the last once `done`; nullptr if there never was one */
    PfsVerdict verdict;         /* the first of the worst class met */
    PfsJoined *joined;          /* the set of pieces in which all this lies, or nullptr if that is one file */
    const PfsFormat *unwrapper; /* what to ask for if the last layer yields another compressed stream */
    uint64_t budget;            /* how many more bytes may be decoded */
    uint64_t edges;             /* pfs_index_edges() of the first layer's input */
    uint16_t stem;              /* how much of the name still has suffixes to decode; 0 if none may be */
    uint8_t levels;             /* of nesting, as max_depth counts them */
    uint8_t depth;              /* decoders below */
    bool secret;
    bool has_acl;    /* the source file has one; it is known only where `owners` needs it */
    bool by_content; /* the leading bytes are yet to be asked, as the name says nothing */
    bool converted;  /* no charset layer is to be added any more */
    bool has_no_end; /* as the first layer's format has it */
    bool is_archive;
    bool done;
} PfsLayers;

/* Adds the first layer, or finds that there is none. `encoding` and `parameters` are as in PfsMember. */
void pfs_layers_start(PfsLayers *self, PfsNode *node, const char *name, const PfsFormat *encoding,
                      GBytes *parameters);

/* Adds the first layer of a file whose name does not say how to open it. */
void pfs_layers_start_as(PfsLayers *self, PfsNode *node, const char *name, const PfsSuffix *content);

/* Moves on, given the index of self->layer. */
void pfs_layers_advance(PfsLayers *self, PfsNode *node, const char *name, const PfsIndex *index);

PfsLayers pfs_layers_copy(const PfsLayers *self);
void pfs_layers_clear(PfsLayers *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PfsLayers, pfs_layers_clear)

/* Whether `bytes` are shown: all of a usable file, or under `salvage` what precedes the damage. */
bool pfs_layers_are_shown(const PfsLayers *self, const PfsViewOptions *options);

/* Whether the source file, or each piece of the set, is still the version that these layers read. */
bool pfs_layers_are_current(const PfsLayers *self, PfsFile *origin);
