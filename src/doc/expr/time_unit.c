#include "doc/expr/time_unit.h"

#include <inttypes.h>

enum { DATE_RANGE_YEARS = 584942417 };

static const struct time_unit units[] = {
    {"year", .months = YEAR_MONTHS}, {"quarter", .months = 3},    {"month", .months = 1},
    {"week", .days = WEEK_DAYS},     {"day", .days = 1},          {"hour", .ms = HOUR_MS},
    {"minute", .ms = MINUTE_MS},     {"second", .ms = SECOND_MS}, {"millisecond", .ms = 1},
};

const struct time_unit *time_unit_find(struct slice name) {
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (slice_is(name, units[i].name)) {
            return &units[i];
        }
    }
    return NULL;
}

bool time_unit_exceeds_all_dates(const struct time_unit *unit, int64_t amount) {
    __int128 size = amount < 0 ? -(__int128)amount : amount;
    return size * unit->months > (int64_t)DATE_RANGE_YEARS * YEAR_MONTHS || size * time_unit_ms(unit) > UINT64_MAX;
}

__int128 time_unit_add_local(const struct time_unit *unit, int64_t local_ms, int64_t amount) {
    if (unit->months == 0) {
        return local_ms + (__int128)amount * time_unit_ms(unit);
    }
    struct date_parts parts = calendar_split(local_ms);
    int64_t year = parts.of[PART_YEAR];
    int64_t month = parts.of[PART_MONTH] + amount * unit->months;
    int64_t days = calendar_days(year, month, min_int64(parts.of[PART_DAY], calendar_month_length(year, month)));
    return (__int128)days * DAY_MS + floor_modulo(local_ms, DAY_MS);
}

bool time_unit_add(const struct time_unit *unit, int64_t ms, int64_t amount, int64_t *out, struct error *err) {
    if (time_unit_exceeds_all_dates(unit, amount)) {
        return error_set(err, ERROR_DATE_AMOUNT_RANGE, "%" PRId64 " %ss are more than the whole range of dates", amount,
                         unit->name);
    }
    __int128 moved_ms = time_unit_add_local(unit, ms, amount);
    *out = (int64_t)moved_ms;
    return moved_ms == *out || error_set(err, ERROR_DATE_OVERFLOW,
                                         "a step of %" PRId64 " %ss gives a date out of range", amount, unit->name);
}
