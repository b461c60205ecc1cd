/* doc/expr/time_unit.h: the units of time that operators and stages name, from "year" to "millisecond". */
#pragma once

#include "base/error.h"
#include "doc/expr/calendar.h"

enum { ERROR_DATE_OVERFLOW = 5166406, ERROR_DATE_AMOUNT_RANGE = 5976500 };

/* One of the three lengths is set. */
struct time_unit {
    const char *name;
    int64_t months, days, ms;
};

#define TIME_UNIT_NAMES "year, quarter, month, week, day, hour, minute, second or millisecond"

/* NULL if there is none of that name. */
const struct time_unit *time_unit_find(struct slice name);

/* 0 for a month or longer. */
static inline int64_t time_unit_ms(const struct time_unit *unit) {
    return unit->days * DAY_MS + unit->ms;
}

/* Whether that many units are longer than the whole range of dates. */
bool time_unit_exceeds_all_dates(const struct time_unit *unit, int64_t amount);
/* Moves a local time by an amount that does not exceed all dates. A day that the new month lacks becomes its last. */
__int128 time_unit_add_local(const struct time_unit *unit, int64_t local_ms, int64_t amount);
/* The same for a date in UTC and any amount. Fails if the result is no date. */
MUST_USE bool time_unit_add(const struct time_unit *unit, int64_t ms, int64_t amount, int64_t *out, struct error *err);
