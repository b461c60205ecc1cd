/* Taking dates apart and putting them together. */
#include "base/bytes.h"
#include "doc/expr/date.h"

enum {
    ERROR_PART_OUT_OF_RANGE = 31034,
    ERROR_ISO_YEAR_RANGE = 31095,
    ERROR_UNKNOWN_ZONE = 40485,
    ERROR_FROM_PARTS_MIXED = 40489,
    ERROR_PART_TYPE = 40515,
    ERROR_FROM_PARTS_NO_YEAR = 40516,
    ERROR_ZONE_TYPE = 40517,
    ERROR_FROM_PARTS_UNKNOWN = 40518,
    ERROR_FROM_PARTS_NOT_DOCUMENT = 40519,
    ERROR_TO_PARTS_UNKNOWN = 40520,
    ERROR_ISO8601_TYPE = 40521,
    ERROR_TO_PARTS_NO_DATE = 40522,
    ERROR_YEAR_RANGE = 40523,
    ERROR_TO_PARTS_NOT_DOCUMENT = 40524,
    ERROR_FROM_PARTS_ISO_MIXED = 40525,
    ERROR_PART_UNKNOWN = 40535,
    ERROR_PART_OPERANDS = 40536,
    ERROR_PART_NO_DATE = 40539,
};

bool date_of_value(struct value value, int64_t *ms) {
    if (value.type == BSON_TYPE_DATE_TIME) {
        *ms = value.int64;
    } else if (value.type == BSON_TYPE_TIMESTAMP) {
        *ms = (int64_t)(value.timestamp >> 32) * SECOND_MS;
    } else if (value.type == BSON_TYPE_OID) {
        *ms = (int64_t)load_be32(value.bytes.data) * SECOND_MS;
    } else {
        return false;
    }
    return true;
}

bool call_read_date(const struct call *call, struct value value, int type_code, int64_t *ms) {
    return date_of_value(value, ms) || call_refuse(call, type_code, "a date, a timestamp or an ObjectId", value);
}

bool parser_prepare_zone(struct parser *parser, struct expr *node, size_t position) {
    struct value name;
    if (!expr_has_constant(node, position, &name)) {
        return true;
    }
    struct call call = parser_call(parser, node);
    struct time_zone *zone = ARENA_NEW(call.arena, struct time_zone);
    if (!call_read_zone(&call, name, zone)) {
        return false; /* Left unprepared, so that it fails again if the failure is deferred. */
    }
    node->prepared = zone;
    return true;
}

bool call_read_zone(const struct call *call, struct value name, struct time_zone *out) {
    const struct time_zone *prepared = call->node->prepared;
    *out = prepared != NULL ? *prepared : (struct time_zone){0};
    if (prepared != NULL || value_is_nullish(name)) {
        return true;
    }
    return call_expect(call, name, BSON_TYPE_UTF8, "timezone", ERROR_ZONE_TYPE) &&
           (time_zone_find(name.bytes, out) ||
            call_refuse(call, ERROR_UNKNOWN_ZONE, "a time zone such as \"Europe/Paris\" or \"+01:00\"", name));
}

bool call_require_zone(const struct call *call, size_t position, struct time_zone *out) {
    struct value name;
    return call_require(call, position, &name) && call_read_zone(call, name, out);
}

/* The operands of the operators that take a date apart. Only $dateToParts has the last. */
enum { DATE, ZONE, ISO8601 };

static bool parse_part(struct parser *parser, struct value spec, struct expr *node) {
    static const struct named_form form = {.unknown_code = ERROR_PART_UNKNOWN,
                                           .operands = {{"date", ERROR_PART_NO_DATE}, {"timezone"}}};
    if (spec.type == BSON_TYPE_DOCUMENT && !value_is_operator(spec)) {
        return parser_parse_named(parser, &form, spec, node);
    }
    if (spec.type == BSON_TYPE_ARRAY && document_count(spec.bytes) != 1) {
        return error_set(parser->err, ERROR_PART_OPERANDS, "%s takes 1 operand, not %zu", expr_name(node),
                         document_count(spec.bytes));
    }
    parser_set_operand_count(parser, node, 2);
    return parser_parse(parser, spec.type == BSON_TYPE_ARRAY ? document_at(spec.bytes, 0) : spec, &node->operands[0]);
}

static bool prepare_part(struct parser *parser, struct expr *node) {
    return parser_prepare_zone(parser, node, ZONE);
}

static bool apply_part(const struct call *call) {
    struct value date;
    int64_t ms = 0;
    struct time_zone zone;
    if (!call_require(call, DATE, &date) || !call_read_date(call, date, ERROR_NOT_A_DATE, &ms) ||
        !call_require_zone(call, ZONE, &zone)) {
        return false;
    }
    int32_t part = calendar_split(time_zone_to_local(zone, ms)).of[call_variant(call)];
    return call_return(call, call_variant(call) == PART_ISO_YEAR ? value_int64(part) : value_int32(part));
}

/* The operands are in the order of enum date_part. */
static const struct named_form from_parts_form = {ERROR_FROM_PARTS_NOT_DOCUMENT,
                                                  ERROR_FROM_PARTS_UNKNOWN,
                                                  {{"year"},
                                                   {"month"},
                                                   {"day"},
                                                   {"hour"},
                                                   {"minute"},
                                                   {"second"},
                                                   {"millisecond"},
                                                   {"isoWeekYear"},
                                                   {"isoWeek"},
                                                   {"isoDayOfWeek"},
                                                   {"timezone"}}};

enum { DAY_PARTS = 3, ALL_PARTS = 7, FROM_PARTS_ZONE = PART_ISO_WEEKDAY + 1 };

/* The i-th of the parts that name an instant. */
static enum date_part nth_part(size_t i, bool is_iso) {
    return is_iso && i < DAY_PARTS ? PART_ISO_YEAR + i : i;
}

static bool prepare_to_parts(struct parser *parser, struct expr *node) {
    return expr_absorb_null(node, ZONE) || parser_prepare_zone(parser, node, ZONE);
}

static bool apply_to_parts(const struct call *call) {
    struct value date;
    struct value is_iso;
    struct time_zone zone;
    int64_t ms = 0;
    if (!call_evaluate(call, DATE, &date) || !call_require_zone(call, ZONE, &zone) ||
        !call_require(call, ISO8601, &is_iso) ||
        (call_has(call, ISO8601) && !call_expect(call, is_iso, BSON_TYPE_BOOL, "iso8601", ERROR_ISO8601_TYPE)) ||
        !call_stop_at_null(call, DATE, date) || !call_read_date(call, date, ERROR_NOT_A_DATE, &ms)) {
        return false;
    }
    struct date_parts parts = calendar_split(time_zone_to_local(zone, ms));
    struct builder document = builder_document(call->arena);
    for (size_t i = 0; i < ALL_PARTS; i++) {
        enum date_part part = nth_part(i, value_is_true(is_iso));
        builder_add(&document, from_parts_form.operands[part].name, value_int32(parts.of[part]));
    }
    return call_return(call, builder_finish_value(&document));
}

static bool check_from_parts(struct parser *parser, const struct expr *node) {
    struct expr *const *has = node->operands;
    if (has[PART_YEAR] == NULL && has[PART_ISO_YEAR] == NULL) {
        return error_set(parser->err, ERROR_FROM_PARTS_NO_YEAR, "$dateFromParts needs a year or an isoWeekYear");
    }
    bool is_iso = has[PART_YEAR] == NULL;
    for (size_t i = 0; i < DAY_PARTS; i++) {
        if (has[nth_part(i, !is_iso)] != NULL) {
            return error_set(parser->err, is_iso ? ERROR_FROM_PARTS_ISO_MIXED : ERROR_FROM_PARTS_MIXED,
                             "$dateFromParts takes the parts of a calendar date or of an ISO week date, not both");
        }
    }
    return true;
}

static bool prepare_from_parts(struct parser *parser, struct expr *node) {
    return expr_absorb_null(node, FROM_PARTS_ZONE) || parser_prepare_zone(parser, node, FROM_PARTS_ZONE);
}

static bool read_part(const struct call *call, enum date_part part, int64_t *out) {
    enum { YEAR_MAX = 9999 };
    const char *name = from_parts_form.operands[part].name;
    struct value value;
    if (!call_require(call, part, &value)) {
        return false;
    }
    if (!number_to_exact_int64(value, out)) {
        return call_fail(call, ERROR_PART_TYPE, "needs a whole number as its %s, not %s", name,
                         call_describe(call, value));
    }
    if (part == PART_YEAR || part == PART_ISO_YEAR) {
        return (*out >= 1 && *out <= YEAR_MAX) ||
               call_fail(call, part == PART_YEAR ? ERROR_YEAR_RANGE : ERROR_ISO_YEAR_RANGE,
                         "needs its %s to be from 1 to %d", name, YEAR_MAX);
    }
    return part == PART_SECOND || part == PART_MILLISECOND || (*out >= INT16_MIN && *out <= INT16_MAX) ||
           call_fail(call, ERROR_PART_OUT_OF_RANGE, "needs its %s to be from %d to %d", name, INT16_MIN, INT16_MAX);
}

static bool apply_from_parts(const struct call *call) {
    bool is_iso = call_has(call, PART_ISO_YEAR);
    int64_t parts[ALL_PARTS] = {1, 1, 1};
    /* The time of day is checked first, then the zone, then the day. */
    struct time_zone zone = {0};
    for (size_t turn = 0; turn < ALL_PARTS; turn++) {
        size_t i = (turn + DAY_PARTS) % ALL_PARTS;
        enum date_part part = nth_part(i, is_iso);
        if ((i == 0 && !call_require_zone(call, FROM_PARTS_ZONE, &zone)) ||
            (call_has(call, part) && !read_part(call, part, &parts[i]))) {
            return false;
        }
    }
    int64_t days = (is_iso ? calendar_iso_days : calendar_days)(parts[PART_YEAR], parts[PART_MONTH], parts[PART_DAY]);
    __int128 local_ms = days * DAY_MS + parts[PART_HOUR] * HOUR_MS + parts[PART_MINUTE] * MINUTE_MS +
                        (__int128)parts[PART_SECOND] * SECOND_MS + parts[PART_MILLISECOND];
    int64_t microseconds = 0; /* MongoDB keeps the milliseconds as these. */
    if (local_ms != (int64_t)local_ms || __builtin_mul_overflow(parts[PART_MILLISECOND], 1000, &microseconds)) {
        return call_fail(call, ERROR_DURATION_OVERFLOW, "gives a date out of range");
    }
    return call_return(call, value_date(time_zone_to_utc(zone, (int64_t)local_ms)));
}

static const struct named_form to_parts_form = {
    ERROR_TO_PARTS_NOT_DOCUMENT, ERROR_TO_PARTS_UNKNOWN, {{"date", ERROR_TO_PARTS_NO_DATE}, {"timezone"}, {"iso8601"}}};

// clang-format off
#define PART(name, part) \
    {name, apply_part, .flags = OPERATOR_LAZY, .parse = parse_part, .prepare = prepare_part, .variant = (part)}
// clang-format on

const struct expr_operator expr_date_part_operators[] = {
    PART("$year", PART_YEAR),
    PART("$month", PART_MONTH),
    PART("$dayOfMonth", PART_DAY),
    PART("$hour", PART_HOUR),
    PART("$minute", PART_MINUTE),
    PART("$second", PART_SECOND),
    PART("$millisecond", PART_MILLISECOND),
    PART("$isoWeekYear", PART_ISO_YEAR),
    PART("$isoWeek", PART_ISO_WEEK),
    PART("$isoDayOfWeek", PART_ISO_WEEKDAY),
    PART("$dayOfWeek", PART_WEEKDAY),
    PART("$week", PART_WEEK),
    PART("$dayOfYear", PART_DAY_OF_YEAR),
    {"$dateToParts", apply_to_parts, .flags = OPERATOR_LAZY, .named = &to_parts_form, .prepare = prepare_to_parts},
    {"$dateFromParts", apply_from_parts, .flags = OPERATOR_LAZY, .named = &from_parts_form, .check = check_from_parts,
     .prepare = prepare_from_parts},
    {0},
};
