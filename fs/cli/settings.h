/* The -o options, which the mount and the commands share. */
#pragma once
#include "fs/fuse/mount.h"

typedef struct {
    PfsViewOptions view;
    PfsCacheOptions cache;
    PfsMountOptions mount; /* its fuse_options are all that plainfs does not know itself */

    uint64_t threads;
    bool nonempty;    /* the mount point is meant, whatever it holds */
    GPtrArray *owned; /* the memory behind the pointers above */
} PfsSettings;

/* `lists` holds the argument of each -o, or is nullptr. `flags` are the command's own, which an unknown
 * option may have been meant as, or nullptr. Clear the settings even if this fails. */
[[nodiscard]] bool pfs_settings_parse(PfsSettings *self, char **lists, const GOptionEntry *flags,
                                      GError **error);
void pfs_settings_clear(PfsSettings *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PfsSettings, pfs_settings_clear)

/* Frees the memory with the settings, and returns it. */
void *pfs_settings_own(PfsSettings *self, void *memory);

/* How to write the option that `name` is, or is a slip for, or nullptr. `value` is empty or begins with "=".
 * The caller frees it. */
char *pfs_settings_suggest(const char *name, const char *value);

/* Whether an unknown option or flag of this name was meant to give a password. No message may then repeat any
 * of it, as messages end up in logs. */
bool pfs_means_password(const char *name);
#define PFS_PASSWORD_ADVICE                                                                                  \
    "a password cannot be given on the command line, where other users can see it; put it on the first "     \
    "line of a file, and write -o password_file=PATH"

/* Refuses a path whose "~" no shell has expanded, unless there is a folder of that very name. `path` may be
 * nullptr. */
[[nodiscard]] bool pfs_check_tilde(const char *what, const char *path, GError **error);

/* Reads "512M", "1.5GiB" and the like. Units are powers of 1024. */
bool pfs_parse_size(const char *text, uint64_t *size);

/* Appends a line on each option. */
void pfs_settings_describe(GString *help);

/* Sets an error about the command line, and yields false. */
#define pfs_refuse(error, ...)                                                                               \
    (g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, __VA_ARGS__), false)
