/* doc/expr/calendar.h: the Gregorian calendar, extended over the whole range of dates, and time zones.
 *
 * A "local" time is a count of milliseconds that reads as the wall clock does when it is taken for UTC. */
#pragma once

#include "base/slice.h"

enum {
    SECOND_MS = 1000,
    MINUTE_MS = 60 * SECOND_MS,
    HOUR_MS = 60 * MINUTE_MS,
    DAY_MS = 24 * HOUR_MS,
    WEEK_DAYS = 7,
    YEAR_MONTHS = 12,
    CYCLE_YEARS = 400, /* After which the calendar repeats, weekdays included. */
    CYCLE_DAYS = 146097,
};

static inline int64_t floor_divide(int64_t a, int64_t positive) {
    return a / positive - (a % positive < 0);
}

static inline int64_t floor_modulo(int64_t a, int64_t positive) {
    return a % positive + (a % positive < 0 ? positive : 0);
}

enum date_part {
    PART_YEAR,
    PART_MONTH,
    PART_DAY,
    PART_HOUR,
    PART_MINUTE,
    PART_SECOND,
    PART_MILLISECOND,
    PART_ISO_YEAR,
    PART_ISO_WEEK,
    PART_ISO_WEEKDAY, /* Monday is 1. */
    PART_WEEKDAY,     /* Sunday is 1. */
    PART_WEEK,        /* Week 1 starts on the year's first Sunday. */
    PART_DAY_OF_YEAR,
    PART_COUNT,
};

struct date_parts {
    int32_t of[PART_COUNT];
};

struct date_parts calendar_split(int64_t local_ms);
/* Days since 1970. Parts out of their range carry over: month 13 is the next January. */
int64_t calendar_days(int64_t year, int64_t month, int64_t day);
int64_t calendar_iso_days(int64_t iso_year, int64_t week, int64_t weekday);
int64_t calendar_month_length(int64_t year, int64_t month);
int32_t calendar_iso_weekday(int64_t days);

/* English names. A name is found in any case, whole or by its first three letters; the result is 0 if it is not. */
const char *calendar_month_name(int32_t month);
int32_t calendar_find_month(struct slice name);
int32_t calendar_find_iso_weekday(struct slice name);

/* A zeroed zone is UTC. The rules of a named zone are immutable and last as long as the process. */
struct time_zone {
    const struct zone_rules *rules;
    int32_t offset_ms; /* If there are no rules. */
};

/* Finds a name of the tz database, or reads +hh, +hhmm or +hh:mm. Any thread may call it. */
bool time_zone_find(struct slice name, struct time_zone *out);
int32_t time_zone_offset_ms(struct time_zone zone, int64_t utc_ms);
int64_t time_zone_to_local(struct time_zone zone, int64_t utc_ms);
/* Of a local time that a change of offset repeats, the second; one that it skips is moved forward. */
int64_t time_zone_to_utc(struct time_zone zone, int64_t local_ms);
