#include "fs/cli/settings.h"

#include <fuse_opt.h>
#include <sched.h>

#include "fs/launch/wording.h"

typedef struct Option Option;

struct Option {
    const char *name;
    const char *value; /* how the help shows it; nullptr for a flag */
    bool (*set)(PfsSettings *self, const Option *option, const char *text, GError **error);
    size_t field;
    uint64_t least, most;
    const char *help;
};

static void *
field_of(PfsSettings *self, const Option *option)
{
    return (char *)self + option->field;
}

void *
pfs_settings_own(PfsSettings *self, void *memory)
{
    g_ptr_array_add(self->owned, memory);
    return memory;
}

static bool
set_flag(PfsSettings *self, const Option *option, [[maybe_unused]] const char *text,
         [[maybe_unused]] GError **error)
{
    *(bool *)field_of(self, option) = true;
    return true;
}

static bool
set_text(PfsSettings *self, const Option *option, const char *text, [[maybe_unused]] GError **error)
{
    *(char **)field_of(self, option) = pfs_settings_own(self, g_strdup(text));
    return true;
}

static bool
set_number(PfsSettings *self, const Option *option, const char *text, GError **error)
{
    unsigned base = strcmp(option->value, "OCTAL") == 0 ? 8 : 10;
    return g_ascii_string_to_unsigned(text, base, option->least, option->most, field_of(self, option),
                                      nullptr) ||
           pfs_refuse(error, "expected a whole number from %" G_GUINT64_FORMAT " to %" G_GUINT64_FORMAT,
                      option->least, option->most);
}

bool
pfs_parse_size(const char *text, uint64_t *size)
{
    static const char units[] = "KMGTP";
    char *rest;
    double number = g_ascii_strtod(text, &rest);
    const char *unit = *rest != '\0' ? strchr(units, g_ascii_toupper(*rest)) : nullptr;
    if (unit != nullptr) {
        number *= (double)((uint64_t)1 << 10 * (unit - units + 1));
        rest += rest[1] == 'i' ? 2 : 1;
    }
    bool valid =
        g_ascii_isdigit(*text) && number < 0x1p63 && (*rest == '\0' || g_ascii_strcasecmp(rest, "B") == 0);
    *size = valid ? (uint64_t)number : 0;
    return valid;
}

static bool
set_size(PfsSettings *self, const Option *option, const char *text, GError **error)
{
    uint64_t *size = field_of(self, option);
    return pfs_parse_size(text, size) || pfs_refuse(error, "expected a size such as 512M or 8G");
}

/* The choices are those of the help, and count from option->least. */
static bool
set_choice(PfsSettings *self, const Option *option, const char *text, GError **error)
{
    g_auto(GStrv) choices = g_strsplit(option->value, "|", -1);
    for (unsigned i = 0; choices[i] != nullptr; i++) {
        if (strcmp(choices[i], text) == 0) {
            *(unsigned *)field_of(self, option) = option->least + i;
            return true;
        }
    }
    return pfs_refuse(error, "expected %s", option->value);
}

static bool
set_header(PfsSettings *self, const Option *option, const char *text, GError **error)
{
    return set_choice(self, option, text, nullptr) ||
           pfs_refuse(error, "expected yes|no: yes if each part begins with a header, and no if none does");
}

static bool
set_suffixes(PfsSettings *self, const Option *option, const char *text, GError **error)
{
    char **suffixes = *(char ***)field_of(self, option) = pfs_settings_own(self, g_strsplit(text, ":", -1));
    for (char **suffix = suffixes; *suffix != nullptr; suffix++)
        *suffix = (char *)pfs_settings_own(self, *suffix) + (**suffix == '.');
    return !g_strv_contains((const char *const *)suffixes, "") ||
           pfs_refuse(error, "expected suffixes such as jar:iso");
}

static bool
set_charset(PfsSettings *self, const Option *option, const char *text, GError **error)
{
    g_autofree char *nothing = g_convert("", 0, "UTF-8", text, nullptr, nullptr, nullptr);
    if (nothing == nullptr || strstr(text, "//") != nullptr)
        return pfs_refuse(error, "unknown character set; 'iconv -l' lists them");
    return set_text(self, option, text, error);
}

static bool
set_folder(PfsSettings *self, const Option *option, const char *text, GError **error)
{
    if (!g_file_test(text, G_FILE_TEST_IS_DIR))
        return pfs_refuse(error, "there is no such folder");
    return set_text(self, option, text, error);
}

static bool
set_password(PfsSettings *self, const Option *option, const char *text, GError **error)
{
    char *password;
    g_autoptr(GError) cause = nullptr;
    /* GLib's message has the path, which may be the password itself, put there by mistake. */
    if (!g_file_get_contents(text, &password, nullptr, &cause))
        return pfs_refuse(error, "%s; expected the path of a file whose first line is the password",
                          cause->code == G_FILE_ERROR_NOENT   ? "there is no such file"
                          : cause->code == G_FILE_ERROR_ACCES ? "you may not read that file"
                                                              : "that is no readable file");
    /* Editors add a line end, and some a byte-order mark. */
    password[strcspn(pfs_settings_own(self, password), "\r\n")] = '\0';
    *(char **)field_of(self, option) = password + (g_str_has_prefix(password, PFS_BOM) ? PFS_BOM_SIZE : 0);
    return true;
}

#define AT(field) offsetof(PfsSettings, field)

static const Option options[] = {
    {"on_error", "empty|salvage|eio", set_choice, AT(view.on_error), PFS_ON_ERROR_EMPTY, 0,
     "what a damaged file shows (empty)"},
    {"hide_empty", nullptr, set_flag, AT(view.hide_empty), 0, 0,
     "leave out empty files, but not markers such as _SUCCESS"},
    {"lazy", nullptr, set_flag, AT(view.lazy), 0, 0,
     "list and read without waiting for scans; sizes may be estimates"},
    {"by_content", nullptr, set_flag, AT(view.by_content), 0, 0,
     "also decode files whose names do not say that they are compressed"},
    {"owners", nullptr, set_flag, AT(view.owners), 0, 0, "show the owners and xattrs that an archive stores"},
    {"union", nullptr, set_flag, AT(view.as_union), 0, 0, "lay the archives over each other, as one tree"},
    {"flat", nullptr, set_flag, AT(view.flat), 0, 0, "show members beside their archive, with no folders"},
    {"merge", nullptr, set_flag, AT(view.merge), 0, 0, "show each folder's text files as one"},
    {"header", "yes|no", set_header, AT(view.header), PFS_HEADER_YES, 0,
     "merge .csv and .tsv too: do parts have a header?"},
    {"keep_suffix", nullptr, set_flag, AT(view.keep_suffix), 0, 0, "keep .gz, .zip and the like in names"},
    {"prescan", nullptr, set_flag, AT(mount.prescan), 0, 0, "scan the whole tree in the background"},
    {"charset", "NAME", set_charset, AT(cache.decode.charset), 0, 0,
     "convert file contents from NAME to UTF-8"},
    {"name_charset", "NAME", set_charset, AT(view.name_charset), 0, 0,
     "convert member names from NAME to UTF-8"},
    {"raw", "SUFFIX:...", set_suffixes, AT(view.raw), 0, 0, "leave these undecoded"},
    {"also", "SUFFIX:...", set_suffixes, AT(view.also), 0, 0, "open these too, as in jar:iso:deb:svgz"},
    {"password_file", "PATH", set_password, AT(cache.decode.password), 0, 0,
     "its first line opens encrypted zip and 7z archives"},
    {"index", "DIR|none", set_text, AT(cache.index), 0, 0, "where indexes are kept (~/.cache/plainfs)"},
    {"shared_index", "DIR", set_folder, AT(cache.shared_index), 0, 0,
     "a further store of indexes, only read"},
    {"index_size", "SIZE", set_size, AT(cache.index_size), 0, 0, "disk for indexes (1G)"},
    {"memory", "SIZE", set_size, AT(cache.memory), 0, 0, "memory for decoded data (128M)"},
    {"spill", "SIZE", set_size, AT(cache.spill), 0, 0,
     "disk for decoded data (8G, at most a tenth of what is free)"},
    {"spill_dir", "DIR", set_text, AT(cache.spill_dir), 0, 0, "where that goes (beside the indexes)"},
    {"threads", "N", set_number, AT(threads), 1, 1024, "threads that decode ahead (one for each CPU)"},
    {"max_depth", "N", set_number, AT(view.max_depth), 1, PFS_MAX_LEVELS, "levels of nesting (8)"},
    {"max_members", "N", set_number, AT(view.max_members), 1, (1 << PFS_MEMBER_BITS) - 2,
     "members in one archive (20000000)"},
    {"max_size", "SIZE", set_size, AT(view.max_size), 0, 0, "one file may decode to this much (4G)"},
    {"max_ratio", "N", set_number, AT(view.max_ratio), 0, UINT32_MAX,
     "or to this many times its size (10000)"},
    {"max_window", "SIZE", set_size, AT(cache.decode.max_window), 0, 0, "memory of one decoder (2G)"},
    {"allow_other", nullptr, set_flag, AT(view.allow_other), 0, 0,
     "let other users read what they can read in SOURCE"},
    {"nonempty", nullptr, set_flag, AT(nonempty), 0, 0, "mount even if the arguments look swapped"},
    {"uid", "N", set_number, AT(mount.uid), 0, UINT32_MAX - 1, "show this owner"},
    {"gid", "N", set_number, AT(mount.gid), 0, UINT32_MAX - 1, "show this group"},
    {"umask", "OCTAL", set_number, AT(mount.umask), 0, 0777, "take these bits out of every mode"},
};

/* These are for mount(8), which passes them on all the same, say what always holds, or tune the
 * access times that a read-only mount never writes. */
static const char *const ignored[] = {"defaults",     "auto",       "noauto",  "nofail",   "_netdev",
                                      "user",         "users",      "nouser",  "owner",    "group",
                                      "kernel_cache", "auto_cache", "use_ino", "relatime", "strictatime",
                                      "nodiratime",   "lazytime",   "silent",  nullptr};

typedef struct {
    PfsSettings *settings;
    const GOptionEntry *flags; /* or nullptr */
    GPtrArray *for_fuse;
    GError **error;
} Parser;

bool
pfs_check_tilde(const char *what, const char *path, GError **error)
{
    if (path == nullptr || (strcmp(path, "~") != 0 && !g_str_has_prefix(path, "~/")) ||
        access("~", F_OK) == 0)
        return true;
    g_set_error(error, PFS_FAULT, EINVAL,
                "%s: the shell has not expanded the ~ here; write $HOME or the full path in its place", what);
    return false;
}

static bool
takes_path(const Option *option)
{
    return option->value != nullptr &&
           (g_str_has_prefix(option->value, "DIR") || strcmp(option->value, "PATH") == 0);
}

static bool
looks_like_switch(const char *value)
{
    g_autofree char *word = g_ascii_strdown(value, -1);
    return g_strv_contains((const char *[]){"yes", "no", "true", "false", "on", "off", "0", "1", nullptr},
                           word);
}

/* Such a word is a valid name for a folder or a suffix, so it is not refused. */
static void
warn_of_switch(const Option *option, const char *value)
{
    bool is_folder = option->set == set_text;
    if ((is_folder || option->set == set_suffixes) && looks_like_switch(value) &&
        !(is_folder && g_file_test(value, G_FILE_TEST_IS_DIR)))
        g_warning("-o %s=%s switches nothing on or off, but names the %s \"%s\"; the form is %s=%s",
                  option->name, value, is_folder ? "folder" : "suffix", value, option->name, option->value);
}

static bool
apply(PfsSettings *self, const Option *option, const char *value, GError **error)
{
    if (option->value == nullptr && value != nullptr)
        return pfs_refuse(error, "this option takes no value; write %s to turn it on, or leave it out",
                          option->name);
    if (option->value != nullptr && (value == nullptr || *value == '\0'))
        return pfs_refuse(error, "expected %s=%s", option->name, option->value);
    warn_of_switch(option, value);
    return option->set(self, option, value, error);
}

bool
pfs_means_password(const char *name)
{
    static const char *const words[] = {"password",      "passwd", "passphrase",
                                        "password_file", "secret", nullptr};
    g_autofree char *lower = g_ascii_strdown(name, -1);
    return g_str_has_prefix(lower, "pass") || g_str_has_prefix(lower, "pw") ||
           strstr(lower, "passw") != nullptr || strcmp(lower, "key") == 0 ||
           pfs_nearest_word(lower, words) != nullptr;
}

char *
pfs_settings_suggest(const char *name, const char *value)
{
    const char *names[G_N_ELEMENTS(options) + 1] = {nullptr};
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        names[i] = options[i].name;
    const char *nearest = pfs_nearest_word(name, names);
    for (const Option *option = options; option < options + G_N_ELEMENTS(options); option++) {
        if (option->name == nearest)
            return g_strjoin("=", nearest,
                             option->value != nullptr && *value != '\0' ? value + 1 : option->value, nullptr);
    }
    return nullptr;
}

static const GOptionEntry *
find_flag(const GOptionEntry *flags, const char *name)
{
    g_autofree char *dashed = g_strdelimit(g_strdup(name), "_", '-');
    for (; flags != nullptr && flags->long_name != nullptr; flags++) {
        if (strcmp(flags->long_name, dashed) == 0)
            return flags;
    }
    return nullptr;
}

static char *
advise_on_option(const GOptionEntry *flags, const char *text, const char *name)
{
    const GOptionEntry *flag = find_flag(flags, name);
    if (flag != nullptr) {
        g_autofree char *form = g_strjoin(" ", flag->long_name, flag->arg_description, nullptr);
        return g_strconcat("write --", form, nullptr);
    }
    g_autofree char *meant = pfs_settings_suggest(name, text + strlen(name));
    GString *advice = g_string_new("plainfs --help lists them");
    if (meant != nullptr)
        g_string_printf(advice, "did you mean -o %s?", meant);
    /* In many programs -o is short for --output. */
    if (find_flag(flags, "output") != nullptr && strcmp(text, name) == 0) {
        g_autofree char *word = pfs_shell_word(text);
        g_string_append_printf(advice, "%s To write into that folder, use --output %s",
                               meant != nullptr ? "" : ".", word);
    }
    return g_string_free(advice, false);
}

static void
refuse_option(const Parser *parser, const char *text, const char *name)
{
    if (pfs_means_password(name)) {
        g_set_error_literal(parser->error, PFS_FAULT, EINVAL,
                            "there is no such option: " PFS_PASSWORD_ADVICE);
        return;
    }
    g_autofree char *advice = advise_on_option(parser->flags, text, name);
    g_set_error(parser->error, PFS_FAULT, EINVAL, "there is no option %s; %s", name, advice);
}

static int
take_option(void *data, const char *text, [[maybe_unused]] int key, [[maybe_unused]] struct fuse_args *rest)
{
    Parser *parser = data;
    PfsSettings *self = parser->settings;
    g_autofree char *name = g_strndup(text, strcspn(text, "="));
    const char *value = text[strlen(name)] == '=' ? text + strlen(name) + 1 : nullptr;
    const Option *option = options;
    while (option < options + G_N_ELEMENTS(options) && strcmp(option->name, name) != 0)
        option++;
    bool known = option < options + G_N_ELEMENTS(options);
    g_autofree char *written =
        g_strconcat("-o ", known && option->set == set_password ? name : text, nullptr);
    if (known && takes_path(option) && !pfs_check_tilde(written, value, parser->error))
        return -1;
    if (known && !apply(self, option, value, parser->error)) {
        g_prefix_error(parser->error, "%s: ", written);
        return -1;
    }

    bool admits_others = strcmp(name, "allow_other") == 0 || strcmp(name, "allow_root") == 0;
    self->view.allow_other |= admits_others;
    self->mount.allow_root |= strcmp(name, "allow_root") == 0;
    if (strcmp(name, "max_read") == 0 && value != nullptr)
        self->mount.max_read = g_ascii_strtoull(value, nullptr, 10);
    /* mount(8) passes one of the first two, and the systemd unit the third. Nobody is there to be asked. */
    self->nonempty |= g_strv_contains((const char *[]){"ro", "rw", "defaults", nullptr}, name);
    bool ours = known || *name == '\0' || g_strv_contains(ignored, name) || g_str_has_prefix(name, "x-");
    if (!ours && !pfs_mount_accepts(text)) {
        refuse_option(parser, text, name);
        return -1;
    }
    if (admits_others || !ours)
        g_ptr_array_add(parser->for_fuse, pfs_settings_own(self, g_strdup(text)));
    return 0;
}

/* g_get_num_processors() would count those that taskset or a cpuset rules out. */
static unsigned
allowed_cpus(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed)
                                                               : g_get_num_processors();
}

static void
set_defaults(PfsSettings *self)
{
    *self = (PfsSettings){
        .view = {.max_depth = PFS_DEFAULT_LEVELS,
                 .max_members = 20000000,
                 .max_size = (uint64_t)4 << 30,
                 .max_ratio = 10000},
        .cache = {.memory = 128 << 20,
                  .spill = PFS_SPILL_DEFAULT,
                  .index_size = 1 << 30,
                  .decode.max_window = (uint64_t)2 << 30},
        .mount = {.uid = PFS_UNSET, .gid = PFS_UNSET, .umask = PFS_UNSET, .max_read = PFS_UNSET},
        .threads = allowed_cpus(),
        .owned = g_ptr_array_new_with_free_func(g_free),
    };
    self->cache.index = pfs_settings_own(self, g_build_filename(g_get_user_cache_dir(), "plainfs", nullptr));
}

bool
pfs_settings_parse(PfsSettings *self, char **lists, const GOptionEntry *flags, GError **error)
{
    set_defaults(self);
    Parser parser = {self, flags, g_ptr_array_new(), error};
    bool parsed = true;
    for (; parsed && lists != nullptr && *lists != nullptr; lists++) {
        struct fuse_args arguments = FUSE_ARGS_INIT(3, ((char *[]){"plainfs", "-o", *lists, nullptr}));
        parsed = fuse_opt_parse(&arguments, &parser, nullptr, take_option) == 0;
        fuse_opt_free_args(&arguments);
    }
    g_ptr_array_add(parser.for_fuse, nullptr);
    self->mount.fuse_options = pfs_settings_own(self, g_ptr_array_free(parser.for_fuse, false));
    self->mount.allow_other = self->view.allow_other;
    self->cache.decode.threads = self->threads;
    if (strcmp(self->cache.index, "none") == 0)
        self->cache.index = nullptr;
    return parsed;
}

void
pfs_settings_clear(PfsSettings *self)
{
    g_clear_pointer(&self->owned, g_ptr_array_unref);
}

void
pfs_settings_describe(GString *help)
{
    for (const Option *option = options; option < options + G_N_ELEMENTS(options); option++) {
        g_autofree char *form = g_strjoin("=", option->name, option->value, nullptr);
        g_string_append_printf(help, "  %-28s%s\n", form, option->help);
    }
}
