/* $dateToString and $dateFromString. */
#include <stdlib.h>

#include "doc/expr/date.h"

enum {
    ERROR_TO_STRING_FORMAT_TYPE = 18533,
    ERROR_TO_STRING_UNKNOWN = 18534,
    ERROR_FORMAT_ENDS_IN_PERCENT = 18535,
    ERROR_UNKNOWN_DIRECTIVE = 18536,
    ERROR_YEAR_NOT_PRINTABLE = 18537,
    ERROR_TO_STRING_NO_DATE = 18628,
    ERROR_TO_STRING_NOT_DOCUMENT = 18629,
    ERROR_FROM_STRING_NOT_DOCUMENT = 40540,
    ERROR_FROM_STRING_UNKNOWN = 40541,
    ERROR_FROM_STRING_NO_STRING = 40542,
    ERROR_FROM_STRING_FORMAT_TYPE = 40684,
};

#define FORMAT_DIRECTIVES DATE_PARSE_DIRECTIVES "wU"
#define ISO_LOCAL_FORMAT "%Y-%m-%dT%H:%M:%S.%L"

static const struct {
    uint8_t letter;
    enum date_part part;
    int digits;
} numeric_directives[] = {
    {'Y', PART_YEAR, 4},        {'m', PART_MONTH, 2},       {'d', PART_DAY, 2},         {'H', PART_HOUR, 2},
    {'M', PART_MINUTE, 2},      {'S', PART_SECOND, 2},      {'L', PART_MILLISECOND, 3}, {'G', PART_ISO_YEAR, 4},
    {'V', PART_ISO_WEEK, 2},    {'u', PART_ISO_WEEKDAY, 1}, {'w', PART_WEEKDAY, 1},     {'U', PART_WEEK, 2},
    {'j', PART_DAY_OF_YEAR, 3},
};

static bool check_format(const struct call *call, struct value format, int type_code, const char *directives) {
    if (value_is_nullish(format)) {
        return true;
    }
    if (!call_expect(call, format, BSON_TYPE_UTF8, "format", type_code)) {
        return false;
    }
    for (size_t i = 0; i < format.bytes.size; i++) {
        if (format.bytes.data[i] != '%') {
            continue;
        }
        if (++i == format.bytes.size) {
            return call_refuse(call, ERROR_FORMAT_ENDS_IN_PERCENT, "a format that does not end in a lone %", format);
        }
        if (format.bytes.data[i] == '\0' || strchr(directives, format.bytes.data[i]) == NULL) {
            return call_fail(call, ERROR_UNKNOWN_DIRECTIVE,
                             "needs one of the characters %s after each %% of its format", directives);
        }
    }
    return true;
}

static bool add_number(const struct call *call, struct buffer *text, int32_t number, int digits) {
    enum { YEAR_MAX = 9999 };
    if (number < 0 || number > YEAR_MAX) {
        return call_fail(call, ERROR_YEAR_NOT_PRINTABLE, "can write the years 0 to %d, not %d", YEAR_MAX, number);
    }
    uint8_t *to = buffer_extend(text, (size_t)digits);
    for (int i = digits - 1; i >= 0; i--, number /= 10) {
        to[i] = (uint8_t)('0' + number % 10);
    }
    return true;
}

static bool add_directive(const struct call *call, struct buffer *text, uint8_t letter, const struct date_parts *parts,
                          int32_t offset_ms) {
    for (size_t i = 0; i < COUNT_OF(numeric_directives); i++) {
        if (numeric_directives[i].letter == letter) {
            return add_number(call, text, parts->of[numeric_directives[i].part], numeric_directives[i].digits);
        }
    }
    int minutes = offset_ms / MINUTE_MS;
    if (letter == 'b' || letter == 'B') {
        buffer_format(text, letter == 'b' ? "%.3s" : "%s", calendar_month_name(parts->of[PART_MONTH]));
    } else if (letter == 'z') {
        buffer_format(text, "%c%02d%02d", offset_ms < 0 ? '-' : '+', abs(minutes) / 60, abs(minutes) % 60);
    } else if (letter == 'Z') {
        buffer_format(text, "%d", minutes);
    } else {
        buffer_add_byte(text, '%');
    }
    return true;
}

static bool format_date(const struct call *call, struct slice format, int64_t ms, struct time_zone zone,
                        struct slice *out) {
    int32_t offset_ms = time_zone_offset_ms(zone, ms);
    struct date_parts parts = calendar_split(add_saturating(ms, offset_ms));
    struct buffer text = {.arena = call->arena};
    buffer_reserve(&text, format.size + 1);
    for (size_t i = 0; i < format.size; i++) {
        if (format.data[i] != '%') {
            buffer_add_byte(&text, format.data[i]);
        } else if (!add_directive(call, &text, format.data[++i], &parts, offset_ms) ||
                   !call_check_size(call, text.size + (format.size - i))) {
            return false;
        }
    }
    *out = buffer_slice(&text);
    return true;
}

bool call_format_iso_date(const struct call *call, int64_t ms, struct slice *out) {
    return format_date(call, slice_from_text(ISO_LOCAL_FORMAT "Z"), ms, (struct time_zone){0}, out);
}

/* The positions of $dateFromString's operands. $dateToString has no onError, and has onNull before format. */
enum { SUBJECT, ZONE, FORMAT, ON_NULL, ON_ERROR, WRITING_ON_NULL = FORMAT, WRITING_FORMAT = ON_NULL };

struct request {
    struct value subject, format, zone_name;
    struct time_zone zone;
    bool is_null; /* The format or the zone is. */
};

static bool read_request(const struct call *call, size_t format, int format_type_code, const char *directives,
                         struct request *out) {
    *out = (struct request){0};
    if (!call_evaluate(call, SUBJECT, &out->subject) || !call_evaluate(call, format, &out->format) ||
        !check_format(call, out->format, format_type_code, directives) || !call_evaluate(call, ZONE, &out->zone_name)) {
        return false;
    }
    out->is_null = (call_has(call, format) && value_is_nullish(out->format)) ||
                   (call_has(call, ZONE) && value_is_nullish(out->zone_name));
    return call_read_zone(call, out->zone_name, &out->zone);
}

static bool prepare_zone(struct parser *parser, struct expr *node) {
    return parser_prepare_zone(parser, node, ZONE);
}

static bool return_on_null(const struct call *call, size_t on_null) {
    return call_has(call, on_null) ? call_evaluate(call, on_null, call->out) : call_return(call, value_null());
}

static bool apply_to_string(const struct call *call) {
    struct request request;
    if (!read_request(call, WRITING_FORMAT, ERROR_TO_STRING_FORMAT_TYPE, FORMAT_DIRECTIVES, &request)) {
        return false;
    }
    if (value_is_nullish(request.subject)) {
        return return_on_null(call, WRITING_ON_NULL);
    }
    if (request.is_null) {
        return call_return(call, value_null());
    }
    bool is_utc = request.zone.rules == NULL && request.zone.offset_ms == 0;
    struct slice format = call_has(call, WRITING_FORMAT)
                              ? request.format.bytes
                              : slice_from_text(is_utc ? ISO_LOCAL_FORMAT "Z" : ISO_LOCAL_FORMAT);
    int64_t ms = 0;
    struct slice text;
    return call_read_date(call, request.subject, ERROR_NOT_A_DATE, &ms) &&
           format_date(call, format, ms, request.zone, &text) && call_return(call, value_string(text));
}

static bool fail_to_read(const struct call *call, const char *wanted, struct value text) {
    return call_has(call, ON_ERROR) ? call_evaluate(call, ON_ERROR, call->out)
                                    : call_refuse(call, ERROR_CONVERSION_FAILURE, wanted, text);
}

static bool apply_from_string(const struct call *call) {
    struct request request;
    if (!read_request(call, FORMAT, ERROR_FROM_STRING_FORMAT_TYPE, DATE_PARSE_DIRECTIVES, &request)) {
        return false;
    }
    struct value text = request.subject;
    if (value_is_nullish(text)) {
        return return_on_null(call, ON_NULL);
    }
    if (text.type != BSON_TYPE_UTF8) {
        return fail_to_read(call, "a string", text);
    }
    if (request.is_null) {
        return call_return(call, value_null());
    }
    struct parsed_date date;
    if (call_has(call, FORMAT) && !date_parse_format(text.bytes, request.format.bytes, &date)) {
        return fail_to_read(call, "a whole, valid date in its format", text);
    }
    if (!call_has(call, FORMAT) && !date_parse(text.bytes, &date)) {
        return fail_to_read(call, "a valid date such as \"2020-01-31T12:00:00Z\", or a format", text);
    }
    if (date.has_offset && (request.zone.rules != NULL || request.zone.offset_ms != 0)) {
        return fail_to_read(call, "a date without a time zone of its own when it is given a timezone", text);
    }
    return call_return(call, value_date(time_zone_to_utc(request.zone, date.local_ms) - date.offset_ms));
}

static const struct named_form to_string_form = {
    ERROR_TO_STRING_NOT_DOCUMENT,
    ERROR_TO_STRING_UNKNOWN,
    {{"date", ERROR_TO_STRING_NO_DATE}, {"timezone"}, {"onNull"}, {"format"}}};
static const struct named_form from_string_form = {
    ERROR_FROM_STRING_NOT_DOCUMENT,
    ERROR_FROM_STRING_UNKNOWN,
    {{"dateString", ERROR_FROM_STRING_NO_STRING}, {"timezone"}, {"format"}, {"onNull"}, {"onError"}}};

const struct expr_operator expr_date_text_operators[] = {
    {"$dateToString", apply_to_string, .flags = OPERATOR_LAZY, .named = &to_string_form, .prepare = prepare_zone},
    {"$dateFromString", apply_from_string, .flags = OPERATOR_LAZY, .named = &from_string_form, .prepare = prepare_zone},
    {0},
};
