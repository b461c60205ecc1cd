#include "bin/ebb/backup/moments.h"

#include <ctype.h>
#include <strings.h>
#include <time.h>

#include "bin/ebb/remote.h"

#define EXAMPLE "2030-01-31T12:00:00Z"

enum { MINUTE_S = 60, HOUR_S = 3600, DAY_S = 86400, DURATION_DAYS_MAX = 36500 };

static bool skip_one_of(const char **at, const char *characters) {
    bool is_there = **at != '\0' && strchr(characters, **at) != NULL;
    *at += is_there;
    return is_there;
}

static void skip_spaces(const char **at) {
    *at += strspn(*at, " \t\r\n");
}

static bool is_digit(const char *at) {
    return isdigit((unsigned char)*at) != 0;
}

/* Exactly so many digits, which one of `separators` may lead. */
static bool read_field(const char **at, const char *separators, int digits, int *out) {
    const char *next = *at;
    skip_one_of(&next, separators);
    int number = 0;
    for (int i = 0; i < digits; i++, next++) {
        if (!is_digit(next)) {
            return false;
        }
        number = number * 10 + (*next - '0');
    }
    *out = number;
    *at = next;
    return true;
}

static struct moment read_fraction(const char **at) {
    int64_t fraction_us = 0;
    int digits = 0;
    if (**at != '\0' && is_digit(*at + 1) && skip_one_of(at, ".,")) {
        for (int64_t worth_us = SECOND_US / 10; is_digit(*at); ++*at, worth_us /= 10, digits++) {
            fraction_us += (**at - '0') * worth_us;
        }
    }
    return (struct moment){fraction_us, fraction_us + (digits <= 3 ? 999 : 0)};
}

/* False if what is left is no zone. */
static bool read_zone(const char *at, int *offset_s) {
    if (strncasecmp(at, "UTC", 3) == 0 || strncasecmp(at, "GMT", 3) == 0) {
        at += 3;
    } else {
        skip_one_of(&at, "Zz");
    }
    int sign = *at == '-' ? -1 : 1;
    int hours = 0;
    int minutes = 0;
    if (skip_one_of(&at, "+-")) {
        if (!read_field(&at, "", 2, &hours)) {
            return false;
        }
        read_field(&at, ":", 2, &minutes);
    }
    skip_spaces(&at);
    *offset_s = sign * (hours * HOUR_S + minutes * MINUTE_S);
    return *at == '\0' && hours < 24 && minutes < 60;
}

static bool shows_same(const struct tm *a, const struct tm *b) {
    return a->tm_year == b->tm_year && a->tm_mon == b->tm_mon && a->tm_mday == b->tm_mday && a->tm_hour == b->tm_hour &&
           a->tm_min == b->tm_min && a->tm_sec == b->tm_sec;
}

/* Where the clocks change, a local time happens twice or never. */
static bool find_local(const char *text, const struct tm *typed, time_t *out, struct error *err) {
    int found = 0;
    for (int is_summer = 0; is_summer <= 1; is_summer++) {
        struct tm tried = *typed;
        tried.tm_isdst = is_summer;
        time_t seconds = mktime(&tried);
        if (shows_same(&tried, typed) && (found == 0 || seconds != *out)) {
            *out = seconds;
            found++;
        }
    }
    return found == 1 || error_set(err, ERROR_USAGE, "the local clock %s \"%s\"; add the zone, such as +01:00 or Z",
                                   found == 0 ? "skips" : "passes twice through", text);
}

bool moment_parse(const char *text, struct moment *out, struct error *err) {
    const char *at = text;
    struct tm typed = {0};
    skip_spaces(&at);
    bool has_date = read_field(&at, "", 4, &typed.tm_year) && read_field(&at, "-", 2, &typed.tm_mon) &&
                    read_field(&at, "-", 2, &typed.tm_mday);
    skip_spaces(&at);
    if (has_date && *at == '\0') {
        return error_set(err, ERROR_USAGE, "\"%s\" needs a time of day too, as in " EXAMPLE, text);
    }
    if (!has_date || !read_field(&at, "Tt", 2, &typed.tm_hour) || !read_field(&at, ":", 2, &typed.tm_min)) {
        return error_set(err, ERROR_USAGE, "\"%s\" is no time in ISO 8601, such as " EXAMPLE, text);
    }
    struct moment fraction = read_field(&at, ":", 2, &typed.tm_sec) ? read_fraction(&at) : (struct moment){0, 999};
    skip_spaces(&at);
    int offset_s = 0;
    if (!read_zone(at, &offset_s)) {
        return error_set(err, ERROR_USAGE, "\"%s\" must end in Z, an offset such as +01:00, or nothing for local time",
                         text);
    }
    typed.tm_year -= 1900;
    typed.tm_mon -= 1;
    struct tm real = typed;
    time_t seconds = timegm(&real) - offset_s;
    if (!shows_same(&real, &typed)) {
        return error_set(err, ERROR_USAGE, "there is no such day or time as \"%s\"", text);
    }
    if (*at == '\0' && !find_local(text, &typed, &seconds, err)) {
        return false;
    }
    *out = (struct moment){seconds * SECOND_US + fraction.first_us, seconds * SECOND_US + fraction.last_us};
    return true;
}

/* In seconds; 0 if it is none. */
static int64_t read_unit(const char **at) {
    static const struct {
        const char *names[5];
        int64_t seconds;
    } units[] = {
        {{"s", "sec", "secs", "second", "seconds"}, 1}, {{"m", "min", "mins", "minute", "minutes"}, MINUTE_S},
        {{"h", "hr", "hrs", "hour", "hours"}, HOUR_S},  {{"d", "day", "days"}, DAY_S},
        {{"w", "week", "weeks"}, (int64_t)7 * DAY_S},
    };
    /* Only small letters, since an M may be meant as months. */
    struct slice word = slice_of(*at, strspn(*at, "abcdefghijklmnopqrstuvwxyz"));
    *at += word.size;
    for (size_t u = 0; u < COUNT_OF(units); u++) {
        for (size_t n = 0; n < COUNT_OF(units[u].names) && units[u].names[n] != NULL; n++) {
            if (slice_is(word, units[u].names[n])) {
                return units[u].seconds;
            }
        }
    }
    return 0;
}

bool duration_parse(const char *text, int64_t *out_us, struct error *err) {
    const int64_t max_s = (int64_t)DURATION_DAYS_MAX * DAY_S;
    const char *at = text;
    int64_t total_s = 0;
    for (skip_spaces(&at); *at != '\0'; skip_spaces(&at)) {
        char *end = NULL;
        int64_t count = is_digit(at) ? min_int64(strtoll(at, &end, 10), max_s + 1) : 0;
        at = end != NULL ? end : at;
        skip_spaces(&at);
        int64_t unit_s = read_unit(&at);
        if (end == NULL || unit_s == 0) {
            return error_set(
                err, ERROR_USAGE,
                "\"%s\" is no duration; give whole numbers with the units s, m, h, d or w, as in 7d or 1h30m", text);
        }
        total_s = min_int64(total_s + count * unit_s, max_s + 1);
    }
    *out_us = total_s * SECOND_US;
    return (total_s > 0 && total_s <= max_s) ||
           error_set(err, ERROR_USAGE, "a duration must be from 1s to %dd", DURATION_DAYS_MAX);
}

const char *moment_show(struct arena *arena, int64_t time_us) {
    int64_t fraction_us = (time_us % SECOND_US + SECOND_US) % SECOND_US;
    char text[64] = "";
    struct tm parts;
    if (gmtime_r(&(time_t){time_us / SECOND_US - (time_us % SECOND_US < 0)}, &parts) != NULL) {
        strftime(text, sizeof text, "%FT%T", &parts);
    }
    return arena_format(arena, "%s.%06dZ", text, (int)fraction_us);
}
