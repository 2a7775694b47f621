/* Tells the kernel safely that a file has grown. The kernel pads a file's last cached page with zeros, and
 * when it hears of a greater size, it sets the size before it drops that page. A reader could get those zeros
 * in between, so this has the pages dropped first. */
#pragma once
#include "fs/fuse/session.h"

/* Call it before sending the attributes of a file that can change. */
void pfs_lengthen_safely(const PfsSession *session, PfsEntry file, const struct stat *stat);

/* Call it before reading any file. */
void pfs_lengthen_note_read(PfsEntry file);
