#include "fs/tree/piece_names.h"

#include <stdlib.h>

constexpr int MAX_DIGITS = 5;
/* After t.r99 comes t.s00. */
constexpr int PER_LETTER = 100;

static int
trailing_digits(const char *name, size_t length)
{
    size_t count = 0;
    while (count < length && g_ascii_isdigit(name[length - count - 1]))
        count++;
    return count <= MAX_DIGITS ? (int)count : 0;
}

static bool
parse_rar(const char *name, size_t length, PfsPieceName *piece)
{
    size_t end = length - strlen(".rar");
    piece->digits = trailing_digits(name, end);
    if (piece->digits > 0 && pfs_has_suffix(name, end - piece->digits, "part")) {
        piece->naming = PFS_NAMING_RAR_PARTS;
        piece->stem = end - piece->digits - strlen(".part");
        piece->number = strtoul(name + end - piece->digits, nullptr, 10);
        return piece->number > 0;
    }
    *piece = (PfsPieceName){name, PFS_NAMING_RAR_LETTERS, end, .is_whole_name = true};
    return true;
}

/* A name that ends in a dot, perhaps a letter, and digits. */
static bool
parse_number(const char *name, size_t length, PfsPieceName *piece)
{
    int digits = piece->digits = trailing_digits(name, length);
    const char *dot = digits > 0 ? strrchr(name, '.') : nullptr;
    const char *number = name + length - digits;
    if (dot == nullptr || number - dot > 2)
        return false;
    char letter = g_ascii_tolower(number[-1]);
    piece->stem = dot - name;
    piece->number = strtoul(number, nullptr, 10);
    piece->naming = letter == '.'   ? PFS_NAMING_NUMBERED
                    : letter == 'z' ? PFS_NAMING_ZIP
                                    : PFS_NAMING_RAR_LETTERS;
    if (piece->naming == PFS_NAMING_RAR_LETTERS) {
        piece->number += 1 + (unsigned)(letter - 'r') * PER_LETTER;
        piece->is_unusual = letter != 'r';
        return digits == 2 && letter >= 'r' && letter < 'z';
    }
    int usual = letter == '.' ? 3 : 2;
    piece->is_unusual = digits > usual;
    piece->digits = usual;
    return (digits == usual || (digits > usual && *number != '0')) && (letter == '.' || piece->number > 0);
}

static bool
parse(const char *name, PfsPieceName *piece)
{
    size_t length = strlen(name);
    *piece = (PfsPieceName){.name = name};
    if (pfs_has_suffix(name, length, "rar"))
        return parse_rar(name, length, piece);
    if (!pfs_has_suffix(name, length, "zip"))
        return parse_number(name, length, piece);
    *piece = (PfsPieceName){name, PFS_NAMING_ZIP, length - strlen(".zip"), .is_whole_name = true};
    return true;
}

bool
pfs_piece_name_parse(const PfsViewOptions *options, const char *name, PfsPieceName *piece)
{
    g_autofree char *whole = parse(name, piece) ? pfs_piece_name_whole(piece) : nullptr;
    return whole != nullptr && pfs_name_is_decodable(options, whole);
}

bool
pfs_name_is_piece(const PfsViewOptions *options, const char *name)
{
    PfsPieceName piece;
    return pfs_piece_name_parse(options, name, &piece) && !piece.is_whole_name;
}

/* The shared part of the name and a suffix, in the letter case of this piece's. */
static char *
with_suffix(const PfsPieceName *self, const char *suffix)
{
    bool capitals = g_ascii_isupper(self->name[self->stem + 1]);
    g_autofree char *cased = capitals ? g_ascii_strup(suffix, -1) : g_strdup(suffix);
    return g_strdup_printf("%.*s%s", (int)self->stem, self->name, cased);
}

char *
pfs_piece_name_with(const PfsPieceName *self, unsigned number)
{
    char suffix[32];
    if (self->naming == PFS_NAMING_NUMBERED)
        g_snprintf(suffix, sizeof suffix, ".%03u", number);
    else if (number == 0)
        return pfs_piece_name_whole(self);
    else if (self->naming == PFS_NAMING_ZIP)
        g_snprintf(suffix, sizeof suffix, ".z%02u", number);
    else if (self->naming == PFS_NAMING_RAR_PARTS)
        g_snprintf(suffix, sizeof suffix, ".part%0*u.rar", self->digits, number);
    else
        g_snprintf(suffix, sizeof suffix, ".%c%02u", 'r' + (number - 1) / PER_LETTER,
                   (number - 1) % PER_LETTER);
    return with_suffix(self, suffix);
}

char *
pfs_piece_name_whole(const PfsPieceName *self)
{
    return with_suffix(self, self->naming == PFS_NAMING_NUMBERED ? ""
                             : self->naming == PFS_NAMING_ZIP    ? ".zip"
                                                                 : ".rar");
}
