/* Tells the kernel that a file has grown, in an order that never shows its readers zeros. */
#pragma once
#include "fs/fuse/session.h"

/* Call it before sending the attributes of a file that can change. */
void pfs_lengthen_safely(const PfsSession *session, PfsEntry file, const struct stat *stat);

/* Call it before reading any file. */
void pfs_lengthen_note_read(PfsEntry file);
