#include "fs/cli/output.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "decode/base/lock.h"
#include "fs/tree/names.h"

constexpr int LABEL_WIDTH = 12;
constexpr int BAR_WIDTH = 24;
#define CLEAR_LINE "\r\033[K"

static bool json_chosen;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the terminal, and the next */
static bool bar_drawn;

static bool
is_terminal(int fd)
{
    return isatty(fd) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

static bool
has_colour(void)
{
    const char *refusal = g_getenv("NO_COLOR");
    return (refusal == nullptr || *refusal == '\0') && is_terminal(STDOUT_FILENO);
}

static void
erase_bar(void)
{
    if (bar_drawn)
        fputs(CLEAR_LINE, stderr);
    bar_drawn = false;
}

void
pfs_output_choose_json(void)
{
    json_chosen = true;
}

void
pfs_print(PfsTone tone, const char *label, const char *format, ...)
{
    static const char *const colours[] = {
        [PFS_TONE_PLAIN] = "1", [PFS_TONE_GOOD] = "1;32", [PFS_TONE_NOTE] = "1;33", [PFS_TONE_BAD] = "1;31"};
    if (json_chosen)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = pfs_name_printable(raw);

    PFS_LOCKED(&lock);
    erase_bar();
    if (label != nullptr && has_colour())
        printf("\033[%sm%-*s\033[0m ", colours[tone], LABEL_WIDTH, label);
    else if (label != nullptr)
        printf("%-*s ", LABEL_WIDTH, label);
    puts(line);
    /* What a killed command has done must be on record. */
    fflush(stdout);
}

void
pfs_print_json(const json_t *result)
{
    if (!json_chosen)
        return;
    PFS_LOCKED(&lock);
    erase_bar();
    json_dumpf(result, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    putchar('\n');
}

PfsWords
pfs_size_words(uint64_t bytes)
{
    PfsWords words;
    g_autofree char *size = g_format_size_full(bytes, G_FORMAT_SIZE_IEC_UNITS);
    /* GLib joins number and unit with a no-break space, which an ASCII terminal cannot show. */
    g_autofree char *ascii = g_utf8_normalize(size, -1, G_NORMALIZE_NFKC);
    g_strlcpy(words.text, ascii, sizeof words.text);
    return words;
}

PfsWords
pfs_count_words(uint64_t count, const char *noun)
{
    PfsWords words;
    snprintf(words.text, sizeof words.text, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
    return words;
}

bool
pfs_progress_is_shown(void)
{
    return is_terminal(STDERR_FILENO);
}

void
pfs_progress_show(double fraction, const char *format, ...)
{
    if (!pfs_progress_is_shown())
        return;
    g_autoptr(GString) line = g_string_new(nullptr);
    if (fraction >= 0) {
        fraction = MIN(fraction, 1);
        g_autofree char *filled = g_strnfill((size_t)(fraction * BAR_WIDTH), '#');
        g_string_printf(line, "[%-*s] %3d%%  ", BAR_WIDTH, filled, (int)(fraction * 100));
    }
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(line, format, arguments);
    va_end(arguments);

    /* A line that wraps could not be erased. */
    struct winsize window = {};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    PFS_LOCKED(&lock);
    fprintf(stderr, CLEAR_LINE "%.*s", (window.ws_col > 0 ? window.ws_col : 80) - 1, line->str);
    bar_drawn = true;
}

void
pfs_progress_hide(void)
{
    PFS_LOCKED(&lock);
    erase_bar();
}
