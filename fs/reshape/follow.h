/* Finds the target of a symbolic link in the tree as it is without `flat`, `merge` and `hide_empty`. Those
 * options rename or hide files, and filtered.h needs the target to mend a link that they would break. */
#pragma once
#include "fs/tree/node.h"

/* Sets the target, which need not be ready. *plain_path says that the way there has no archive in it, and no
 * colon. False if the link leads nowhere, or out of the view, or out of its archive. Under allow_other also
 * if the way passes a source folder, which its reader might not be let into. */
bool pfs_link_follow(PfsEntry link, PfsChild *target, bool *plain_path);
