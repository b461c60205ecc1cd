#include "query/series/grain.h"

#include "doc/expr/time_unit.h"
#include "doc/number.h"

/* Since 2012 every named zone has been whole quarters of an hour from UTC, and has changed its offset on such. */
#define ZONES_EVEN_SINCE_MS INT64_C(1325376000000)

enum { QUARTER_HOUR_MS = 15 * MINUTE_MS };
/* The operands of $dateTrunc, and of the others. */
enum { DATE, TRUNC_UNIT, TRUNC_BIN_SIZE, TRUNC_ZONE, ZONE = 1, FORMAT = 3 };

static const struct {
    const char *name;
    int64_t ms;
} parts[] = {{"$second", SECOND_MS}, {"$minute", MINUTE_MS},   {"$hour", HOUR_MS},        {"$dayOfMonth", DAY_MS},
             {"$dayOfWeek", DAY_MS}, {"$dayOfYear", DAY_MS},   {"$isoDayOfWeek", DAY_MS}, {"$week", DAY_MS},
             {"$isoWeek", DAY_MS},   {"$isoWeekYear", DAY_MS}, {"$month", DAY_MS},        {"$year", DAY_MS}};

static int64_t common_divisor(int64_t a, int64_t b) {
    return b == 0 ? a : common_divisor(b, a % b);
}

static struct value constant_at(const struct expr *expr, size_t position) {
    struct value value = value_missing();
    return position < expr_operand_count(expr) && expr_as_constant(expr_operand(expr, position), &value)
               ? value
               : value_missing();
}

/* Bins begin at a midnight, so only their common divisor with a day counts. */
static int64_t truncation_ms(const struct expr *expr) {
    struct value name = constant_at(expr, TRUNC_UNIT);
    struct value size = constant_at(expr, TRUNC_BIN_SIZE);
    const struct time_unit *unit = name.type == BSON_TYPE_UTF8 ? time_unit_find(name.bytes) : NULL;
    int64_t bins = value_is_number(size) ? max_int64(number_to_saturated_int64(size), 1) : 1;
    return unit == NULL ? 1 : common_divisor(unit->ms * (bins % DAY_MS), DAY_MS);
}

static int64_t format_ms(struct value format) {
    int64_t ms = format.type == BSON_TYPE_UTF8 ? DAY_MS : 1;
    for (size_t i = 0; ms > 1 && i + 1 < format.bytes.size; i++) {
        if (format.bytes.data[i] == '%') {
            uint8_t letter = format.bytes.data[++i];
            bool is_daily = strchr("bBdGjmuUVwYzZ%", letter) != NULL;
            ms = min_int64(ms, is_daily        ? DAY_MS
                               : letter == 'H' ? HOUR_MS
                               : letter == 'M' ? MINUTE_MS
                               : letter == 'S' ? SECOND_MS
                                               : 1);
        }
    }
    return ms;
}

/* For an operator on the time alone: its grain in UTC, or 0 if it is no such. *zone is then its time zone. */
static int64_t operator_ms(const struct timeseries *series, const struct expr *expr, struct value *zone) {
    const char *name = expr_operator_name(expr);
    const struct path *date =
        name != NULL && expr_operand_count(expr) > 0 ? expr_as_path(expr_operand(expr, DATE)) : NULL;
    bool is_on_time = date != NULL && slice_equal(date->text, series->time_field);
    for (size_t i = 1; is_on_time && i < expr_operand_count(expr); i++) {
        is_on_time = expr_as_constant(expr_operand(expr, i), zone);
    }
    if (!is_on_time) {
        return 0;
    }
    bool truncates = strcmp(name, "$dateTrunc") == 0;
    *zone = constant_at(expr, truncates ? TRUNC_ZONE : ZONE);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (strcmp(name, parts[i].name) == 0) {
            return parts[i].ms;
        }
    }
    return truncates                            ? truncation_ms(expr)
           : strcmp(name, "$dateToString") == 0 ? format_ms(constant_at(expr, FORMAT))
                                                : 0;
}

static void add_operator(int64_t ms, struct value zone, struct grain *grain) {
    if (zone.type == BSON_TYPE_UTF8 && !slice_is(zone.bytes, "UTC")) {
        bool is_offset = zone.bytes.size > 0 && (zone.bytes.data[0] == '+' || zone.bytes.data[0] == '-');
        ms = common_divisor(ms, is_offset ? MINUTE_MS : QUARTER_HOUR_MS);
        grain->from_ms = is_offset ? grain->from_ms : ZONES_EVEN_SINCE_MS;
    }
    grain->ms = common_divisor(grain->ms, ms);
}

static bool add_tree(const struct timeseries *series, const struct expr *expr, struct buffer *names,
                     struct grain *grain) {
    struct value zone;
    int64_t ms = operator_ms(series, expr, &zone);
    if (ms > 0) {
        add_operator(ms, zone, grain);
        return true;
    }
    names->size = 0;
    bool fits = expr_operand_count(expr) > 0 ||
                (expr_add_fields_read(expr, names) &&
                 (names->size == 0 || timeseries_is_meta(series, *BUFFER_ITEMS(names, struct slice))));
    for (size_t i = 0; fits && i < expr_operand_count(expr); i++) {
        fits = add_tree(series, expr_operand(expr, i), names, grain);
    }
    return fits;
}

bool grain_add(const struct timeseries *series, const struct expr *expr, struct arena *arena, struct grain *grain) {
    struct buffer names = {.arena = arena};
    struct grain wider = *grain;
    bool fits = !expr_is_volatile(expr) && expr_add_fields_read(expr, &names) && add_tree(series, expr, &names, &wider);
    *grain = fits ? wider : *grain;
    return fits;
}
