/* Prepares the files and folders of a listing, on as many cores as are free. The kernel takes a listing in
 * several replies, each of which is called a *page* here.
 *
 * Each file that a listing gives unscanned costs a lookup later, which takes longer than scanning a tiny
 * file. So while some program is reading small files one after another, the listing scans the tiny ones, and
 * pushes their bytes into the kernel's cache. That also slows the listing to its reader's pace, so that the
 * names have not expired when the reader gets to them. */
#pragma once
#include "fs/tree/tree.h"

/* The tiny files of the pages that were sent last. Safe from any thread. */
typedef struct PfsListed PfsListed;

PfsListed *pfs_listed_new(void);
void pfs_listed_free(PfsListed *self);

typedef struct {
    PfsChild child; /* as ready as it can be made without a wait */
    GError *error;  /* of pfs_listing_get() */
    bool is_wanted; /* its bytes are to be pushed */
} PfsListedChild;

/* One page in the making. */
typedef struct PfsPage PfsPage;

/* The client has taken in the folder's previous page by now, so this first pushes that page's files. */
PfsPage *pfs_page_begin(PfsListed *listed, PfsEntry folder, PfsListing *listing, uint32_t first);

/* The next child, borrowed until the next call, or nullptr after the last. `expected` guesses how many more
 * the page will take. */
PfsListedChild *pfs_page_peek(PfsPage *self, unsigned expected);

/* Moves on from that child, which is now in the page unless it had an error. */
void pfs_page_advance(PfsPage *self);

/* Whether files of the previous page were pushed. */
bool pfs_page_has_pushed(const PfsPage *self);

/* Call it before answering. */
void pfs_page_end(PfsPage *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsPage, pfs_page_end)
