/* Helps error messages to say what the user should type. It finds the word that a typo was meant to be,
 * quotes text for a shell, and shortens paths. */
#pragma once
#include <glib.h>

/* The choice that the word is most likely a slip for, or nullptr if none is near. `choices` ends with
 * nullptr. */
const char *pfs_nearest_word(const char *word, const char *const *choices);

/* The text as one word of a shell command, in quotes only if it needs them. The caller frees it. */
char *pfs_shell_word(const char *text);

/* The path from the working folder if it lies below that, or else as it is. The caller frees it. */
char *pfs_short_path(const char *absolute);
