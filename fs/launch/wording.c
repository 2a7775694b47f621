#include "fs/launch/wording.h"

#include <string.h>

#include "fs/tree/links.h"

constexpr int LONGEST_WORD = 32;
/* A word up to this long may have one slip, and a longer one two. */
constexpr int SHORT_WORD = 4;

/* How many letters must be added, dropped, changed or swapped with their neighbour. */
static unsigned
distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    unsigned cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {};
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            unsigned changed = cost[i - 1][j - 1] + (g_ascii_tolower(a[i - 1]) != b[j - 1]);
            cost[i][j] = MIN(changed, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_length][b_length];
}

const char *
pfs_nearest_word(const char *word, const char *const *choices)
{
    size_t length = strlen(word);
    const char *nearest = nullptr;
    unsigned to_beat = length <= SHORT_WORD ? 2 : 3;
    for (; *choices != nullptr && length <= LONGEST_WORD; choices++) {
        unsigned slips = distance(word, length, *choices, MIN(strlen(*choices), LONGEST_WORD));
        if (length > SHORT_WORD && g_str_has_prefix(*choices, word))
            slips = MIN(slips, 2);
        if (slips < to_beat) {
            nearest = *choices;
            to_beat = slips;
        }
    }
    return nearest;
}

char *
pfs_shell_word(const char *text)
{
    if (*text != '\0' && text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/._-+,:@%=~")] == '\0' &&
        *text != '~')
        return g_strdup(text);
    /* g_shell_quote() would write a backslash, which messages show escaped. */
    GString *word = g_string_new(text);
    g_string_replace(word, "'", "'\"'\"'", 0);
    return g_string_free(g_string_append_c(g_string_prepend_c(word, '\''), '\''), false);
}

char *
pfs_short_path(const char *absolute)
{
    g_autofree char *here = g_get_current_dir();
    const char *below = strcmp(here, "/") != 0 ? pfs_path_within(here, absolute) : nullptr;
    return g_strdup(below != nullptr && *below != '\0' && *below != '-' ? below : absolute);
}
