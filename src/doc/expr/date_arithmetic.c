/* $dateAdd, $dateSubtract, $dateDiff and $dateTrunc. Days and longer units follow the zone's wall clock; shorter ones
 * are fixed lengths of time. */
#include "doc/expr/date.h"
#include "doc/expr/time_unit.h"

enum {
    ERROR_DIFF_NOT_DOCUMENT = 5166301,
    ERROR_DIFF_UNKNOWN = 5166302,
    ERROR_DIFF_NO_START = 5166303,
    ERROR_DIFF_NO_END = 5166304,
    ERROR_DIFF_NO_UNIT = 5166305,
    ERROR_DATE_TYPE = 5166307,
    ERROR_DIFF_OVERFLOW = 5166308,
    ERROR_ADD_NOT_DOCUMENT = 5166400,
    ERROR_ADD_UNKNOWN = 5166401,
    ERROR_ADD_INCOMPLETE = 5166402,
    ERROR_ADD_DATE_TYPE = 5166403,
    ERROR_ADD_AMOUNT_TYPE = 5166405,
    ERROR_BIN_TOO_LONG = 5439002,
    ERROR_TRUNC_OVERFLOW = 5439004,
    ERROR_BIN_TOO_LARGE = 5439006,
    ERROR_TRUNC_NOT_DOCUMENT = 5439007,
    ERROR_TRUNC_UNKNOWN = 5439008,
    ERROR_TRUNC_NO_DATE = 5439009,
    ERROR_TRUNC_NO_UNIT = 5439010,
    ERROR_UNIT_TYPE = 5439013,
    ERROR_WEEK_START_TYPE = 5439015,
    ERROR_WEEK_START_UNKNOWN = 5439016,
    ERROR_BIN_TYPE = 5439017,
    ERROR_BIN_NOT_POSITIVE = 5439018,
    ERROR_SUBTRACT_AMOUNT_RANGE = 6045000,
};

enum { SUNDAY = 7, BIN_ORIGIN_YEAR = 2000 };
#define CALENDAR_BIN_SIZE_MAX INT64_C(100000000000)

/* How a call cuts time into units. */
struct scale {
    const struct time_unit *unit;
    int32_t week_start; /* An ISO weekday. */
    struct time_zone zone;
};

/* The operands. $dateDiff has its END where the others have their unit, and then its unit. */
enum { DATE, UNIT, AMOUNT, ZONE, WEEK_START, BIN_SIZE = AMOUNT, END = UNIT, DIFF_UNIT = AMOUNT };

static bool read_unit(const struct call *call, struct value name, const struct time_unit **out) {
    if (!call_expect(call, name, BSON_TYPE_UTF8, "unit", ERROR_UNIT_TYPE)) {
        return false;
    }
    *out = time_unit_find(name.bytes);
    return *out != NULL || call_refuse(call, ERROR_FAILED_TO_PARSE, "a unit (" TIME_UNIT_NAMES ")", name);
}

static bool read_week_start(const struct call *call, struct value name, int32_t *out) {
    if (!call_expect(call, name, BSON_TYPE_UTF8, "startOfWeek", ERROR_WEEK_START_TYPE)) {
        return false;
    }
    *out = calendar_find_iso_weekday(name.bytes);
    return *out != 0 || call_refuse(call, ERROR_WEEK_START_UNKNOWN, "a day of the week as its startOfWeek", name);
}

static bool require_unit(const struct call *call, size_t position, struct scale *scale) {
    struct value name;
    return call_require(call, position, &name) && read_unit(call, name, &scale->unit);
}

/* startOfWeek is read only if the unit is a week. */
static bool require_week_start(const struct call *call, struct scale *scale) {
    struct value name;
    scale->week_start = SUNDAY;
    return scale->unit->days != WEEK_DAYS || !call_has(call, WEEK_START) ||
           (call_require(call, WEEK_START, &name) && read_week_start(call, name, &scale->week_start));
}

static bool read_bin_size(const struct call *call, struct value value, int64_t *out) {
    if (!number_to_exact_int64(value, out)) {
        return call_refuse(call, ERROR_BIN_TYPE, "a whole number as its binSize", value);
    }
    return *out > 0 || call_refuse(call, ERROR_BIN_NOT_POSITIVE, "a positive binSize", value);
}

/* These check an operand if it is a constant, unless an earlier one has made the whole node a null. */

static bool is_constant_to_check(struct expr *node, size_t position, struct value *out) {
    return node->kind == EXPR_OPERATOR && !expr_absorb_null(node, position) && expr_has_constant(node, position, out);
}

static bool prepare_unit(struct parser *parser, struct expr *node, size_t position) {
    struct value name;
    const struct time_unit *unit = NULL;
    struct call call = parser_call(parser, node);
    return !is_constant_to_check(node, position, &name) || read_unit(&call, name, &unit);
}

static bool prepare_week_start(struct parser *parser, struct expr *node) {
    struct value name;
    int32_t weekday = 0;
    struct call call = parser_call(parser, node);
    return !is_constant_to_check(node, WEEK_START, &name) || read_week_start(&call, name, &weekday);
}

static bool prepare_bin_size(struct parser *parser, struct expr *node) {
    struct value value;
    int64_t size = 0;
    struct call call = parser_call(parser, node);
    return !is_constant_to_check(node, BIN_SIZE, &value) || read_bin_size(&call, value, &size);
}

static bool prepare_zone(struct parser *parser, struct expr *node) {
    struct value name;
    return !is_constant_to_check(node, ZONE, &name) || parser_prepare_zone(parser, node, ZONE);
}

static bool prepare_add(struct parser *parser, struct expr *node) {
    return prepare_unit(parser, node, UNIT) && prepare_zone(parser, node);
}

static bool prepare_diff(struct parser *parser, struct expr *node) {
    return prepare_unit(parser, node, DIFF_UNIT) && prepare_week_start(parser, node) && prepare_zone(parser, node);
}

static bool prepare_trunc(struct parser *parser, struct expr *node) {
    return prepare_unit(parser, node, UNIT) && prepare_week_start(parser, node) && prepare_zone(parser, node) &&
           prepare_bin_size(parser, node);
}

static bool return_date(const struct call *call, __int128 ms, struct time_zone zone, int overflow_code) {
    if (ms != (int64_t)ms) {
        return call_fail(call, overflow_code, "gives a date out of range");
    }
    return call_return(call, value_date(time_zone_to_utc(zone, (int64_t)ms)));
}

static bool add_units(const struct call *call, const struct scale *scale, int64_t ms, int64_t amount) {
    if (scale->unit->ms > 0 || amount == 0) {
        return return_date(call, ms + (__int128)amount * scale->unit->ms, (struct time_zone){0}, ERROR_DATE_OVERFLOW);
    }
    __int128 moved_ms = time_unit_add_local(scale->unit, time_zone_to_local(scale->zone, ms), amount);
    /* If the new local time occurs twice, as when summer time ends, the one with the start's offset is taken. */
    struct time_zone same = {.offset_ms = time_zone_offset_ms(scale->zone, ms)};
    bool keeps_offset = time_zone_offset_ms(scale->zone, (int64_t)(moved_ms - same.offset_ms)) == same.offset_ms;
    return return_date(call, moved_ms, keeps_offset ? same : scale->zone, ERROR_DATE_OVERFLOW);
}

/* The variant is the sign of the amount. */
static bool apply_add(const struct call *call) {
    struct scale scale = {0};
    struct value start;
    struct value given;
    int64_t ms = 0;
    int64_t amount = 0;
    if (!call_require(call, DATE, &start) || !require_unit(call, UNIT, &scale) || !call_require(call, AMOUNT, &given) ||
        !call_require_zone(call, ZONE, &scale.zone) || !call_read_date(call, start, ERROR_ADD_DATE_TYPE, &ms)) {
        return false;
    }
    if (!number_to_exact_int64(given, &amount)) {
        return call_refuse(call, ERROR_ADD_AMOUNT_TYPE, "a whole number as its amount", given);
    }
    if (__builtin_mul_overflow(amount, call_variant(call), &amount)) {
        return call_refuse(call, ERROR_SUBTRACT_AMOUNT_RANGE, "a smaller amount", given);
    }
    if (time_unit_exceeds_all_dates(scale.unit, amount)) {
        return call_refuse(call, ERROR_DATE_AMOUNT_RANGE, "a smaller amount", given);
    }
    return add_units(call, &scale, ms, amount);
}

/* The day on which unit number 0 starts. */
static int64_t origin_day(const struct scale *scale) {
    int64_t day = calendar_days(BIN_ORIGIN_YEAR, 1, 1);
    return day + (scale->unit->days == WEEK_DAYS
                      ? floor_modulo(scale->week_start - calendar_iso_weekday(day), WEEK_DAYS)
                      : 0);
}

/* The number of the day, week, month, quarter or year that the instant lies in. */
static int64_t calendar_unit_number(const struct scale *scale, int64_t ms) {
    int64_t local_ms = time_zone_to_local(scale->zone, ms);
    if (scale->unit->days > 0) {
        return floor_divide(floor_divide(local_ms, DAY_MS) - origin_day(scale), scale->unit->days);
    }
    struct date_parts parts = calendar_split(local_ms);
    int64_t months = ((int64_t)parts.of[PART_YEAR] - BIN_ORIGIN_YEAR) * YEAR_MONTHS + parts.of[PART_MONTH] - 1;
    return floor_divide(months, scale->unit->months);
}

static bool count_units(const struct call *call, const struct scale *scale, int64_t start, int64_t end) {
    int64_t unit_ms = scale->unit->ms;
    if (unit_ms == 0) {
        return call_return(call, value_int64(calendar_unit_number(scale, end) - calendar_unit_number(scale, start)));
    }
    /* Boundaries crossed on the wall clock, less those that a change of offset skipped. */
    int64_t start_offset = time_zone_offset_ms(scale->zone, start);
    int64_t end_offset = time_zone_offset_ms(scale->zone, end);
    __int128 count = (__int128)floor_divide(add_saturating(end, end_offset), unit_ms) -
                     floor_divide(add_saturating(start, start_offset), unit_ms) + (start_offset - end_offset) / unit_ms;
    return count == (int64_t)count ? call_return(call, value_int64((int64_t)count))
                                   : call_fail(call, ERROR_DIFF_OVERFLOW, "gives a number that does not fit a long");
}

static bool apply_diff(const struct call *call) {
    struct scale scale = {0};
    struct value start;
    struct value end;
    int64_t start_ms = 0;
    int64_t end_ms = 0;
    return call_require(call, DATE, &start) && call_require(call, END, &end) && require_unit(call, DIFF_UNIT, &scale) &&
           require_week_start(call, &scale) && call_require_zone(call, ZONE, &scale.zone) &&
           call_read_date(call, start, ERROR_DATE_TYPE, &start_ms) &&
           call_read_date(call, end, ERROR_DATE_TYPE, &end_ms) && count_units(call, &scale, start_ms, end_ms);
}

static bool truncate_date(const struct call *call, const struct scale *scale, int64_t ms, int64_t bin_size) {
    const struct time_unit *unit = scale->unit;
    __int128 bin_ms = (__int128)bin_size * unit->ms;
    if (unit->ms > 0 ? bin_ms > INT64_MAX : bin_size > CALENDAR_BIN_SIZE_MAX) {
        return call_fail(call, unit->ms > 0 ? ERROR_BIN_TOO_LONG : ERROR_BIN_TOO_LARGE, "needs a smaller binSize");
    }
    if (unit->ms > 0) {
        __int128 into_bin = ((__int128)ms - time_zone_to_utc(scale->zone, origin_day(scale) * DAY_MS)) % bin_ms;
        return return_date(call, ms - (into_bin < 0 ? into_bin + bin_ms : into_bin), (struct time_zone){0},
                           ERROR_TRUNC_OVERFLOW);
    }
    int64_t first = floor_divide(calendar_unit_number(scale, ms), bin_size) * bin_size;
    if (time_unit_exceeds_all_dates(unit, first)) {
        return call_fail(call, ERROR_DATE_AMOUNT_RANGE, "gives a date out of range");
    }
    int64_t day = unit->days > 0 ? origin_day(scale) + first * unit->days
                                 : calendar_days(BIN_ORIGIN_YEAR, first * unit->months + 1, 1);
    return return_date(call, (__int128)day * DAY_MS, scale->zone, ERROR_TRUNC_OVERFLOW);
}

static bool apply_trunc(const struct call *call) {
    struct scale scale = {0};
    struct value date;
    struct value size;
    int64_t ms = 0;
    int64_t bin_size = 1;
    return call_require(call, DATE, &date) && call_require(call, BIN_SIZE, &size) &&
           (!call_has(call, BIN_SIZE) || read_bin_size(call, size, &bin_size)) && require_unit(call, UNIT, &scale) &&
           require_week_start(call, &scale) && call_require_zone(call, ZONE, &scale.zone) &&
           call_read_date(call, date, ERROR_DATE_TYPE, &ms) && truncate_date(call, &scale, ms, bin_size);
}

static const struct named_form add_form = {ERROR_ADD_NOT_DOCUMENT,
                                           ERROR_ADD_UNKNOWN,
                                           {{"startDate", ERROR_ADD_INCOMPLETE},
                                            {"unit", ERROR_ADD_INCOMPLETE},
                                            {"amount", ERROR_ADD_INCOMPLETE},
                                            {"timezone"}}};
static const struct named_form diff_form = {ERROR_DIFF_NOT_DOCUMENT,
                                            ERROR_DIFF_UNKNOWN,
                                            {{"startDate", ERROR_DIFF_NO_START},
                                             {"endDate", ERROR_DIFF_NO_END},
                                             {"unit", ERROR_DIFF_NO_UNIT},
                                             {"timezone"},
                                             {"startOfWeek"}}};
static const struct named_form trunc_form = {
    ERROR_TRUNC_NOT_DOCUMENT,
    ERROR_TRUNC_UNKNOWN,
    {{"date", ERROR_TRUNC_NO_DATE}, {"unit", ERROR_TRUNC_NO_UNIT}, {"binSize"}, {"timezone"}, {"startOfWeek"}}};

const struct expr_operator expr_date_arithmetic_operators[] = {
    {"$dateAdd", apply_add, .flags = OPERATOR_LAZY, .variant = 1, .named = &add_form, .prepare = prepare_add},
    {"$dateSubtract", apply_add, .flags = OPERATOR_LAZY, .variant = -1, .named = &add_form, .prepare = prepare_add},
    {"$dateDiff", apply_diff, .flags = OPERATOR_LAZY, .named = &diff_form, .prepare = prepare_diff},
    {"$dateTrunc", apply_trunc, .flags = OPERATOR_LAZY, .named = &trunc_form, .prepare = prepare_trunc},
    {0},
};
