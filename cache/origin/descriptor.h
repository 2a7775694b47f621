/* A descriptor that g_auto() closes. */
#pragma once
#include <fcntl.h>
#include <glib.h>
#include <unistd.h>

typedef int PfsFd;
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(PfsFd, close, -1)
