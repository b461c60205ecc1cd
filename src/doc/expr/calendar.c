#include "doc/expr/calendar.h"

#include <strings.h>

enum { EPOCH_YEAR = 1970, THURSDAY = 4, SHORT_NAME_SIZE = 3 };

static const char *const month_names[] = {"January", "February", "March",     "April",   "May",      "June",
                                          "July",    "August",   "September", "October", "November", "December"};
static const char *const weekday_names[] = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                            "Friday", "Saturday", "Sunday"};

static int64_t leap_years_through(int64_t year) {
    return floor_divide(year, 4) - floor_divide(year, 100) + floor_divide(year, CYCLE_YEARS);
}

int64_t calendar_days(int64_t year, int64_t month, int64_t day) {
    static const int days_before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    year += floor_divide(month - 1, YEAR_MONTHS);
    month = floor_modulo(month - 1, YEAR_MONTHS) + 1;
    int64_t leap_days = leap_years_through(month > 2 ? year : year - 1) - leap_years_through(EPOCH_YEAR - 1);
    return (year - EPOCH_YEAR) * 365 + leap_days + days_before[month - 1] + day - 1;
}

int64_t calendar_month_length(int64_t year, int64_t month) {
    return calendar_days(year, month + 1, 1) - calendar_days(year, month, 1);
}

int32_t calendar_iso_weekday(int64_t days) {
    return (int32_t)floor_modulo(days + THURSDAY - 1, WEEK_DAYS) + 1;
}

int64_t calendar_iso_days(int64_t iso_year, int64_t week, int64_t weekday) {
    int64_t in_first_week = calendar_days(iso_year, 1, 4);
    return in_first_week - calendar_iso_weekday(in_first_week) + (week - 1) * WEEK_DAYS + weekday;
}

static int64_t year_of(int64_t days) {
    /* The estimate is off by a year at most. */
    int64_t year = EPOCH_YEAR + floor_divide(days * CYCLE_YEARS, CYCLE_DAYS);
    return year + (days >= calendar_days(year + 1, 1, 1)) - (days < calendar_days(year, 1, 1));
}

struct date_parts calendar_split(int64_t local_ms) {
    int64_t days = floor_divide(local_ms, DAY_MS);
    int32_t time_ms = (int32_t)floor_modulo(local_ms, DAY_MS);
    int64_t year = year_of(days);
    int32_t days_into_year = (int32_t)(days - calendar_days(year, 1, 1));
    int32_t month = days_into_year / 31 + 1;
    month += days >= calendar_days(year, month + 1, 1);
    int32_t weekday = calendar_iso_weekday(days);
    /* An ISO week belongs to the year of its Thursday. */
    int64_t thursday = days - weekday + THURSDAY;
    int64_t iso_year = year_of(thursday);
    return (struct date_parts){{
        [PART_YEAR] = (int32_t)year,
        [PART_MONTH] = month,
        [PART_DAY] = (int32_t)(days - calendar_days(year, month, 1)) + 1,
        [PART_HOUR] = time_ms / HOUR_MS,
        [PART_MINUTE] = time_ms % HOUR_MS / MINUTE_MS,
        [PART_SECOND] = time_ms % MINUTE_MS / SECOND_MS,
        [PART_MILLISECOND] = time_ms % SECOND_MS,
        [PART_ISO_YEAR] = (int32_t)iso_year,
        [PART_ISO_WEEK] = (int32_t)(thursday - calendar_days(iso_year, 1, 1)) / WEEK_DAYS + 1,
        [PART_ISO_WEEKDAY] = weekday,
        [PART_WEEKDAY] = weekday % WEEK_DAYS + 1,
        [PART_WEEK] = (days_into_year + WEEK_DAYS - weekday % WEEK_DAYS) / WEEK_DAYS,
        [PART_DAY_OF_YEAR] = days_into_year + 1,
    }};
}

const char *calendar_month_name(int32_t month) {
    return month_names[month - 1];
}

static int32_t find_name(const char *const *names, int32_t count, struct slice name) {
    for (int32_t i = 0; i < count; i++) {
        if ((name.size == SHORT_NAME_SIZE || name.size == strlen(names[i])) &&
            strncasecmp(names[i], (const char *)name.data, name.size) == 0) {
            return i + 1;
        }
    }
    return 0;
}

int32_t calendar_find_month(struct slice name) {
    return find_name(month_names, YEAR_MONTHS, name);
}

int32_t calendar_find_iso_weekday(struct slice name) {
    return find_name(weekday_names, WEEK_DAYS, name);
}
