/* Read-ahead across a folder. A walk is a program that takes the files of a folder in their order, or its
 * reverse, as `grep -r` does. The next files are then scanned, decoded and pushed into the kernel's page
 * cache before it asks. */
#pragma once
#include "fs/tree/tree.h"

typedef struct PfsWalks PfsWalks;

PfsWalks *pfs_walks_new(uint64_t memory);
void pfs_walks_free(PfsWalks *self);

/* Whether somebody is taking small files one after another at this moment. */
bool pfs_walk_takes_small_files(PfsView *view);

/* Notes that the children of a folder before position `end` need no read-ahead. */
void pfs_walk_note_pushed(PfsEntry folder, uint32_t end);

/* Notes a lookup that needs a scan, or needed none only because of an earlier note. */
void pfs_walk_note_lookup(PfsEntry file);

/* Notes a read from the start of a file, which got `count` of `length` bytes. Call it after answering: it
 * does some of the work on the calling thread, and PfsViewClient.push may wait for reads that are unanswered.
 */
void pfs_walk_note_read(PfsEntry file, size_t length, size_t count);

/* Notes a read that does not start at 0. */
void pfs_walk_note_further_read(PfsEntry file, uint64_t offset);

/* Notes that a listing was read to its end, by one who may be reading every file of a tree. Call it after
 * answering, so that the pushes and the reader run side by side, unless the next function says otherwise. */
void pfs_walk_note_listed(PfsEntry folder, PfsListing *listing);

/* Whether to note that before answering. A walk that takes each folder from its last file is ripgrep's, which
 * has a thread on each core and would only race the pushes. No listing waits for a remote source, though. */
bool pfs_walk_pushes_first(PfsEntry folder);
