/* Reads dates from text. A text without a format is read as a series of pieces, each of which fits a built-in one. */
#include <ctype.h>
#include <strings.h>

#include "doc/expr/date.h"

enum { UNSET = INT32_MIN, NOON = 12, ISO_WEEKS_MAX = 53 };

struct reading {
    struct slice rest;
    int32_t parts[PART_COUNT];
    int32_t offset_ms;
    int32_t named_weekday; /* An ISO weekday, or 0. */
};

static bool take_byte(struct reading *reading, int byte) {
    bool found = reading->rest.size > 0 && reading->rest.data[0] == byte;
    reading->rest = slice_after(reading->rest, found);
    return found;
}

static struct slice take_while(struct reading *reading, int (*wanted)(int), size_t most) {
    size_t size = 0;
    while (size < min_size(most, reading->rest.size) && wanted(reading->rest.data[size])) {
        size++;
    }
    struct slice taken = slice_of(reading->rest.data, size);
    reading->rest = slice_after(reading->rest, size);
    return taken;
}

static bool take_number(struct reading *reading, size_t least, size_t most, int32_t *out) {
    struct slice digits = take_while(reading, isdigit, most);
    *out = 0;
    for (size_t i = 0; i < digits.size; i++) {
        *out = *out * 10 + (digits.data[i] - '0');
    }
    return digits.size >= least;
}

static bool take_fraction(struct reading *reading, size_t most, int32_t *ms) {
    struct slice digits = take_while(reading, isdigit, most);
    *ms = 0;
    for (size_t i = 0; i < 3; i++) {
        *ms = *ms * 10 + (i < digits.size ? digits.data[i] - '0' : 0);
    }
    return digits.size > 0;
}

/* -1, 1, or 0 if there is no sign. */
static int take_sign(struct reading *reading) {
    return take_byte(reading, '-') ? -1 : take_byte(reading, '+');
}

static bool word_is(struct slice word, const char *text) {
    return word.size == strlen(text) && strncasecmp(text, (const char *)word.data, word.size) == 0;
}

static bool find_zone_abbreviation(struct slice word, int32_t *offset_ms) {
    static const struct {
        const char *name;
        int minutes;
    } abbreviations[] = {
        {"UTC", 0},    {"GMT", 0},    {"Z", 0},      {"WET", 0},    {"WEST", 60},  {"BST", 60},    {"CET", 60},
        {"CEST", 120}, {"EET", 120},  {"EEST", 180}, {"MSK", 180},  {"SAST", 120}, {"HKT", 480},   {"JST", 540},
        {"KST", 540},  {"AWST", 480}, {"ACST", 570}, {"ACDT", 630}, {"AEST", 600}, {"AEDT", 660},  {"NZST", 720},
        {"NZDT", 780}, {"AST", -240}, {"ADT", -180}, {"EST", -300}, {"EDT", -240}, {"CST", -360},  {"CDT", -300},
        {"MST", -420}, {"MDT", -360}, {"PST", -480}, {"PDT", -420}, {"HST", -600}, {"AKST", -540}, {"AKDT", -480},
    };
    for (size_t i = 0; i < COUNT_OF(abbreviations); i++) {
        if (word_is(word, abbreviations[i].name)) {
            *offset_ms = abbreviations[i].minutes * MINUTE_MS;
            return true;
        }
    }
    /* The military zones, one for each hour east and then west. */
    static const char letters[] = "ABCDEFGHIKLMNOPQRSTUVWXY";
    const char *letter = word.size == 1 ? strchr(letters, toupper(word.data[0])) : NULL;
    if (letter == NULL) {
        return false;
    }
    int hours = (int)(letter - letters) + 1;
    *offset_ms = (hours <= NOON ? hours : NOON - hours) * HOUR_MS;
    return true;
}

static bool take_format(struct reading *reading, struct slice format);

/* Takes hh:mm:ss or hhmmss if it comes next, as in the local mean times that came before time zones. */
static bool take_offset_with_seconds(struct reading *reading, int sign) {
    static const char *const formats[] = {"%K:%M:%S", "%K%M%S"};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        struct reading ahead = *reading;
        if (take_format(&ahead, slice_from_text(formats[i])) &&
            (ahead.rest.size == 0 || !isdigit(ahead.rest.data[0]))) {
            reading->rest = ahead.rest;
            reading->offset_ms = sign * (ahead.parts[PART_HOUR] * HOUR_MS + ahead.parts[PART_MINUTE] * MINUTE_MS +
                                         ahead.parts[PART_SECOND] * SECOND_MS);
            return true;
        }
    }
    return false;
}

/* An abbreviation, or +h, +hh, +hmm, +hhmm, +h:mm or one with seconds, with "GMT" before it or not. */
static bool take_zone(struct reading *reading) {
    struct slice word = take_while(reading, isalpha, SIZE_MAX);
    int sign = word.size == 0 || word_is(word, "GMT") ? take_sign(reading) : 0;
    if (sign == 0) {
        return find_zone_abbreviation(word, &reading->offset_ms);
    }
    if (take_offset_with_seconds(reading, sign)) {
        return true;
    }
    size_t size_before = reading->rest.size;
    int32_t hours = 0;
    int32_t minutes = 0;
    if (!take_number(reading, 1, 4, &hours)) {
        return false;
    }
    if (size_before - reading->rest.size > 2) {
        minutes = hours % 100;
        hours /= 100;
    } else if (take_byte(reading, ':') && !take_number(reading, 1, 2, &minutes)) {
        return false;
    }
    reading->offset_ms = sign * (hours * HOUR_MS + minutes * MINUTE_MS);
    return true;
}

/* "am" or "pm", in any case, with dots or without. */
static bool take_meridian(struct reading *reading) {
    int32_t *hour = &reading->parts[PART_HOUR];
    struct slice half = take_while(reading, isalpha, 1);
    take_byte(reading, '.');
    struct slice rest = take_while(reading, isalpha, SIZE_MAX);
    take_byte(reading, '.');
    if (*hour < 1 || *hour > NOON) {
        return false;
    }
    *hour = *hour % NOON + (word_is(half, "p") ? NOON : 0);
    return (word_is(half, "a") || word_is(half, "p")) && word_is(rest, "m");
}

static bool take_day_of_year(struct reading *reading) {
    int32_t days = 0;
    int32_t year = reading->parts[PART_YEAR];
    if (year == UNSET || !take_number(reading, 1, 3, &days)) {
        return false;
    }
    /* As in MongoDB, reading counts from 0 though writing counts from 1. */
    struct date_parts date = calendar_split(calendar_days(year, 1, days + 1) * DAY_MS);
    memcpy(reading->parts, date.of, (PART_DAY + 1) * sizeof date.of[0]);
    return true;
}

/* A year of two digits is in 1970 to 2069. */
static bool take_short_year(struct reading *reading) {
    int32_t *year = &reading->parts[PART_YEAR];
    bool found = take_number(reading, 2, 2, year);
    *year += *year < 70 ? 2000 : 1900;
    return found;
}

/* How ISO 8601 and JavaScript write a year before 0 or after 9999. */
static bool take_signed_year(struct reading *reading) {
    int sign = take_sign(reading);
    bool found = sign != 0 && take_number(reading, 4, 6, &reading->parts[PART_YEAR]);
    reading->parts[PART_YEAR] *= found ? sign : 1;
    return found;
}

static bool take_ordinal_day(struct reading *reading) {
    if (!take_number(reading, 1, 2, &reading->parts[PART_DAY])) {
        return false;
    }
    struct reading ahead = *reading;
    struct slice suffix = take_while(&ahead, isalpha, SIZE_MAX);
    if (word_is(suffix, "st") || word_is(suffix, "nd") || word_is(suffix, "rd") || word_is(suffix, "th")) {
        reading->rest = ahead.rest;
    }
    return true;
}

static bool take_text(struct reading *reading, const char *text) {
    bool found = slice_starts_with(reading->rest, slice_from_text(text));
    reading->rest = slice_after(reading->rest, found ? strlen(text) : 0);
    return found;
}

static int is_separator(int byte) {
    return isspace(byte) || byte == ',' || byte == '\0';
}

/* Also the two no-break spaces, which browsers and spreadsheets put into dates. */
static void skip_separators(struct reading *reading) {
    do {
        take_while(reading, is_separator, SIZE_MAX);
    } while (take_text(reading, "\u00a0") || take_text(reading, "\u202f"));
}

/* The directives that only built-in formats have. */
static bool take_private_directive(struct reading *reading, uint8_t letter) {
    switch (letter) {
    case 'y':
        return take_short_year(reading);
    case 'E':
        return take_signed_year(reading);
    case 'e':
        return take_ordinal_day(reading);
    case 'f':
        return take_fraction(reading, SIZE_MAX, &reading->parts[PART_MILLISECOND]);
    case 'p':
        return take_meridian(reading);
    case 'a':
        reading->named_weekday = calendar_find_iso_weekday(take_while(reading, isalpha, SIZE_MAX));
        return reading->named_weekday != 0;
    default: /* '_', any number of spaces and commas */
        skip_separators(reading);
        return true;
    }
}

static bool take_directive(struct reading *reading, uint8_t letter) {
    static const struct {
        uint8_t letter;
        enum date_part part;
        size_t least, most;
    } numbers[] = {
        {'Y', PART_YEAR, 1, 4},
        {'m', PART_MONTH, 1, 2},
        {'d', PART_DAY, 1, 2},
        {'H', PART_HOUR, 1, 2},
        {'M', PART_MINUTE, 2, 2},
        {'S', PART_SECOND, 2, 2},
        {'G', PART_ISO_YEAR, 1, 4},
        {'V', PART_ISO_WEEK, 1, 2},
        {'u', PART_ISO_WEEKDAY, 1, 1},
        /* Only in built-in formats. */
        {'C', PART_YEAR, 4, 4},
        {'N', PART_MONTH, 2, 2},
        {'D', PART_DAY, 2, 2},
        {'K', PART_HOUR, 2, 2},
        {'I', PART_MINUTE, 1, 2},
        {'J', PART_SECOND, 1, 2},
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (numbers[i].letter == letter) {
            return take_number(reading, numbers[i].least, numbers[i].most, &reading->parts[numbers[i].part]);
        }
    }
    if (letter == 'Z') {
        int sign = take_sign(reading);
        bool found = sign != 0 && take_number(reading, 1, 4, &reading->offset_ms);
        reading->offset_ms *= sign * MINUTE_MS;
        return found;
    }
    if (letter == 'b' || letter == 'B') {
        struct slice word = take_while(reading, isalpha, SIZE_MAX);
        reading->parts[PART_MONTH] = calendar_find_month(word_is(word, "sept") ? slice_of(word.data, 3) : word);
        return reading->parts[PART_MONTH] != 0;
    }
    return letter == 'L'   ? take_fraction(reading, 3, &reading->parts[PART_MILLISECOND])
           : letter == 'j' ? take_day_of_year(reading)
           : letter == 'z' ? take_zone(reading)
           : letter == '%' ? take_byte(reading, '%')
                           : take_private_directive(reading, letter);
}

static bool take_format(struct reading *reading, struct slice format) {
    for (size_t i = 0; i < format.size; i++) {
        if (!(format.data[i] == '%' ? take_directive(reading, format.data[++i]) : take_byte(reading, format.data[i]))) {
            return false;
        }
    }
    return true;
}

static struct reading start_reading(struct slice text) {
    struct reading reading = {.rest = text, .offset_ms = UNSET};
    for (size_t i = 0; i < PART_COUNT; i++) {
        reading.parts[i] = UNSET;
    }
    return reading;
}

/* Gives the part, or `least` if it was not read. Clears *valid if it is out of range. */
static int64_t part_in(const struct reading *reading, enum date_part part, int64_t least, int64_t most, bool *valid) {
    int64_t value = reading->parts[part] == UNSET ? least : reading->parts[part];
    *valid &= value >= least && value <= most;
    return value;
}

static bool finish_reading(const struct reading *reading, struct parsed_date *out) {
    const int32_t *parts = reading->parts;
    int calendar_parts = (parts[PART_YEAR] != UNSET) + (parts[PART_MONTH] != UNSET) + (parts[PART_DAY] != UNSET);
    bool valid = reading->rest.size == 0;
    int64_t days = 0;
    if (parts[PART_ISO_YEAR] != UNSET) {
        days = calendar_iso_days(parts[PART_ISO_YEAR], part_in(reading, PART_ISO_WEEK, 1, ISO_WEEKS_MAX, &valid),
                                 part_in(reading, PART_ISO_WEEKDAY, 1, WEEK_DAYS, &valid));
        valid &= calendar_parts == 0;
    } else {
        int64_t month = part_in(reading, PART_MONTH, 1, YEAR_MONTHS, &valid);
        int64_t day = part_in(reading, PART_DAY, 1, calendar_month_length(parts[PART_YEAR], month), &valid);
        days = calendar_days(parts[PART_YEAR], month, day);
        valid &= calendar_parts == 3 && parts[PART_ISO_WEEK] == UNSET && parts[PART_ISO_WEEKDAY] == UNSET;
    }
    /* As in MongoDB, a weekday that disagrees with the date moves it forward. */
    if (reading->named_weekday != 0) {
        days += floor_modulo(reading->named_weekday - calendar_iso_weekday(days), WEEK_DAYS);
    }
    int64_t time_ms = part_in(reading, PART_HOUR, 0, 23, &valid) * HOUR_MS +
                      part_in(reading, PART_MINUTE, 0, 59, &valid) * MINUTE_MS +
                      part_in(reading, PART_SECOND, 0, 59, &valid) * SECOND_MS +
                      part_in(reading, PART_MILLISECOND, 0, SECOND_MS - 1, &valid);
    bool has_offset = reading->offset_ms != UNSET;
    *out = (struct parsed_date){valid ? days * DAY_MS + time_ms : 0, has_offset ? reading->offset_ms : 0, has_offset};
    return valid;
}

bool date_parse_format(struct slice text, struct slice format, struct parsed_date *out) {
    struct reading reading = start_reading(text);
    return take_format(&reading, format) && finish_reading(&reading, out);
}

enum piece {
    PIECE_DAY = 1 << 0,
    PIECE_YEAR = 1 << 1,
    PIECE_TIME = 1 << 2,
    PIECE_ZONE = 1 << 3,
    PIECE_WEEKDAY = 1 << 4
};
enum { PIECE_DATE = PIECE_DAY | PIECE_YEAR };

/* The first that fits is taken, and a text has each kind of piece once. */
static const struct {
    const char *format;
    unsigned pieces;
} built_in_formats[] = {
    {"%C-%m-%d", PIECE_DATE},
    {"%H:%I:%J.%f%_%p", PIECE_TIME},
    {"%H:%I:%J%_%p", PIECE_TIME},
    {"%H:%I%_%p", PIECE_TIME},
    {"%H%_%p", PIECE_TIME},
    {"%H:%I:%J.%f", PIECE_TIME},
    {"%H:%I:%J", PIECE_TIME},
    {"%H:%I.%J.%f", PIECE_TIME},
    {"%H:%I.%J", PIECE_TIME},
    {"%H:%I", PIECE_TIME},
    {"%C/%m/%d", PIECE_DATE},
    {"%C-%b-%d", PIECE_DATE},
    {"%G-W%V-%u", PIECE_DATE},
    {"%GW%V%u", PIECE_DATE},
    {"%G-W%V", PIECE_DATE},
    {"%C%N%D%H%M%S", PIECE_DATE | PIECE_TIME},
    {"%C%N%D", PIECE_DATE},
    {"%m/%d/%C", PIECE_DATE},
    {"%m/%d/%y", PIECE_DATE},
    {"%d-%m-%C", PIECE_DATE},
    {"%d.%m.%C", PIECE_DATE},
    {"%H.%I.%J.%f", PIECE_TIME},
    {"%H.%I.%J", PIECE_TIME},
    {"%H.%I", PIECE_TIME},
    {"%y-%m-%d", PIECE_DATE},
    {"%d-%b-%C", PIECE_DATE},
    {"%d-%b-%y", PIECE_DATE},
    {"%b-%d-%C", PIECE_DATE},
    {"%d/%b/%C:%H:%M:%S", PIECE_DATE | PIECE_TIME},
    {"%C-%m", PIECE_DATE},
    {"%b%_%e", PIECE_DAY},
    {"%b.%_%e", PIECE_DAY},
    {"%e%_%b", PIECE_DAY},
    {"%b%_%C", PIECE_DATE},
    {"%C", PIECE_YEAR},
    {"%y", PIECE_YEAR},
    {"%C:%N:%D", PIECE_DATE},
    {"%E-%N-%D", PIECE_DATE},
    {"%a", PIECE_WEEKDAY},
    {"%z", PIECE_ZONE},
};

/* What may follow the "T" between a date and its time, besides the times above. */
static const char *const compact_time_formats[] = {"%H%M%S.%f", "%H%M%S", "%H%M", "%H"};

/* Takes the format if it fits and does not end in the middle of a number. */
static bool try_format(struct reading *reading, const char *format) {
    struct reading attempt = *reading;
    if (!take_format(&attempt, slice_from_text(format)) ||
        (attempt.rest.size > 0 && (isdigit(attempt.rest.data[0]) || attempt.rest.data[0] == ':'))) {
        return false;
    }
    *reading = attempt;
    return true;
}

/* Gives the kinds of the piece that it took, or 0. */
static unsigned take_piece(struct reading *reading, unsigned seen) {
    struct slice rest = reading->rest;
    bool is_time = rest.size > 1 && toupper(rest.data[0]) == 'T' && isdigit(rest.data[1]) && !(seen & PIECE_TIME);
    reading->rest = slice_after(rest, is_time);
    for (size_t i = 0; i < COUNT_OF(built_in_formats); i++) {
        unsigned pieces = built_in_formats[i].pieces;
        if (!(pieces & seen) && (!is_time || pieces == PIECE_TIME) && try_format(reading, built_in_formats[i].format)) {
            return pieces;
        }
    }
    for (size_t i = 0; is_time && i < COUNT_OF(compact_time_formats); i++) {
        if (try_format(reading, compact_time_formats[i])) {
            return PIECE_TIME;
        }
    }
    return 0;
}

/* What follows an "@": the seconds since 1970, with a fraction or not, and then nothing. */
static bool finish_unix_time(struct reading *reading, struct parsed_date *out) {
    enum { SECONDS_DIGITS_MAX = 13, FRACTION_DIGITS_MAX = 6 };
    int sign = take_byte(reading, '-') ? -1 : 1;
    struct slice digits = take_while(reading, isdigit, SECONDS_DIGITS_MAX);
    int64_t seconds = 0;
    for (size_t i = 0; i < digits.size; i++) {
        seconds = seconds * 10 + (digits.data[i] - '0');
    }
    int32_t ms = 0;
    bool valid = digits.size > 0 && (!take_byte(reading, '.') || take_fraction(reading, FRACTION_DIGITS_MAX, &ms));
    skip_separators(reading);
    *out = (struct parsed_date){.local_ms = sign * (seconds * SECOND_MS + ms), .has_offset = true};
    return valid && reading->rest.size == 0;
}

bool date_parse(struct slice text, struct parsed_date *out) {
    struct reading reading = start_reading(text);
    unsigned seen = 0;
    skip_separators(&reading);
    if (take_byte(&reading, '@')) {
        return finish_unix_time(&reading, out);
    }
    while (reading.rest.size > 0) {
        unsigned pieces = take_piece(&reading, seen);
        if (pieces == 0) {
            return false;
        }
        seen |= pieces;
        skip_separators(&reading);
    }
    if (reading.parts[PART_MONTH] != UNSET && reading.parts[PART_DAY] == UNSET) {
        reading.parts[PART_DAY] = 1;
    }
    return finish_reading(&reading, out);
}
