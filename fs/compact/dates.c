#include "fs/compact/dates.h"

#include <glib.h>

enum {
    YEAR,
    MONTH,
    DAY,
    HOUR,
    FIELDS
};

static bool
is_valid(const PfsPeriod *self)
{
    const unsigned *field = self->fields;
    return field[YEAR] >= 1900 && field[YEAR] < 2200 && field[HOUR] < 24 &&
           g_date_valid_dmy(self->known > DAY ? field[DAY] : 1, self->known > MONTH ? field[MONTH] : 1,
                            field[YEAR]);
}

/* Reads as many fields as there are. Minutes may follow the hour. */
static bool
parse_fields(PfsPeriod *self, const char *text)
{
    *self = (PfsPeriod){};
    for (; *text != '\0' && self->known < FIELDS; self->known++) {
        text += self->known > YEAR && strchr(self->known == HOUR ? "-/_T " : "-/_", *text) != nullptr;
        for (unsigned digits = self->known == YEAR ? 4 : 2; digits > 0; digits--, text++) {
            if (!g_ascii_isdigit(*text))
                return false;
            self->fields[self->known] = self->fields[self->known] * 10 + g_ascii_digit_value(*text);
        }
    }
    return (*text == '\0' || strchr(":-%", *text) != nullptr) && is_valid(self);
}

bool
pfs_period_parse(PfsPeriod *self, const char *text)
{
    return parse_fields(self, text) && self->known > DAY;
}

/* Which field a key names, or FIELDS. */
static unsigned
field_of_key(const char *key)
{
    static const char *const keys[FIELDS][5] = {{"year", "yr", "y", "yyyy"},
                                                {"month", "mon", "m", "mm"},
                                                {"day", "dy", "d", "dd"},
                                                {"hour", "hr", "h", "hh"}};
    /* As in "event_year". */
    g_autofree char *word = g_ascii_strdown(strrchr(key, '_') != nullptr ? strrchr(key, '_') + 1 : key, -1);
    unsigned field = YEAR;
    while (field < FIELDS && !g_strv_contains(keys[field], word))
        field++;
    return field;
}

PfsPeriod
pfs_period_of_folder(PfsPeriod above, const char *name)
{
    const char *equals = strchr(name, '=');
    const char *value = equals != nullptr ? equals + 1 : name;
    g_autofree char *key = g_strndup(name, equals != nullptr ? equals - name : 0);
    unsigned field = equals != nullptr ? field_of_key(key) : FIELDS;
    PfsPeriod period;
    if (parse_fields(&period, value) && (period.known > DAY || period.known == field + 1))
        return period;
    if (equals == nullptr && parse_fields(&period, value) && period.known == 1)
        return (PfsPeriod){{period.fields[YEAR]}, 1, true};

    guint64 number;
    if (above.known == 0 || above.known == FIELDS || (equals != nullptr && field != above.known) ||
        strlen(value) > 2 || !g_ascii_string_to_unsigned(value, 10, 0, 99, &number, nullptr))
        return above;
    period = above;
    period.fields[period.known++] = number;
    period.doubtful = false;
    return is_valid(&period) ? period : above;
}

static uint64_t
hour_number(const PfsPeriod *self, const unsigned *defaults)
{
    uint64_t number = 0;
    for (unsigned i = YEAR; i < FIELDS; i++)
        number = number * 100 + (i < self->known ? self->fields[i] : defaults[i]);
    return number;
}

uint64_t
pfs_period_start(const PfsPeriod *self)
{
    return hour_number(self, (unsigned[]){0, 1, 1, 0});
}

uint64_t
pfs_period_end(const PfsPeriod *self)
{
    unsigned days =
        self->known > MONTH ? g_date_get_days_in_month(self->fields[MONTH], self->fields[YEAR]) : 31;
    return hour_number(self, (unsigned[]){9999, 12, days, 23});
}
