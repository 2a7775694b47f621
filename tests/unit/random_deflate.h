/* Writes valid deflate streams that no packer would: any mix of blocks, codes of any shape, and matches of
 * any length and distance. */
#pragma once
#include <glib.h>

/* Matches may reach into made_up_window(). The caller frees both the result and *plain. */
GBytes *random_deflate(GRand *random, bool is_deflate64, GBytes **plain);
