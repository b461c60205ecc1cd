/* Types, and conversions between them. */
#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "doc/expr/date.h"

enum {
    ERROR_SHORTHAND_OPERANDS = 50723,
    ERROR_TS_SECOND_TYPE = 5687301,
    ERROR_TS_INCREMENT_TYPE = 5687302,
};

enum { OID_SIZE = 12, BSON_TYPE_MINKEY_NUMBER = -1 };

/* The fewest digits that read back as the same double. */
static const char *double_to_text(double number, struct arena *arena) {
    enum { PLAIN_EXPONENT_MIN = -4, PLAIN_EXPONENT_MAX = 15 };
    if (!isfinite(number)) {
        return isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
    }
    char text[32];
    int decimals = 0;
    while (snprintf(text, sizeof text, "%.*e", decimals, number) > 0 && strtod(text, NULL) != number) {
        decimals++;
    }
    int exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10);
    if (exponent < PLAIN_EXPONENT_MIN || exponent > PLAIN_EXPONENT_MAX) {
        return arena_format(arena, "%s", text);
    }
    return arena_format(arena, "%.*f", (int)max_int64(0, decimals - exponent), number);
}

struct slice number_to_text(struct value number, struct arena *arena) {
    if (number.type == BSON_TYPE_DOUBLE) {
        return slice_from_text(double_to_text(number.real, arena));
    }
    if (number.type != BSON_TYPE_DECIMAL128) {
        return slice_from_text(arena_format(arena, "%" PRId64, number_to_saturated_int64(number)));
    }
    char *text = arena_alloc(arena, BSON_DECIMAL128_STRING);
    bson_decimal128_to_string(&number.decimal, text);
    return slice_from_text(text);
}

static bool fail_conversion(const struct call *call, struct value input, bson_type_t target) {
    return call_fail(call, ERROR_CONVERSION_FAILURE,
                     "cannot turn %s into a value of type %s; $convert takes an onError", call_describe(call, input),
                     value_type_name(target));
}

static bool parse_number(const char *text, bson_type_t target, struct value *out) {
    /* The C library would skip white space and read hexadecimal. */
    if (text[0] == '\0' || isspace((unsigned char)text[0]) || strpbrk(text, "xX") != NULL) {
        return false;
    }
    if (target == BSON_TYPE_DECIMAL128) {
        out->type = target;
        return decimal_from_text(text, &out->decimal);
    }
    char *end = NULL;
    errno = 0;
    *out = target == BSON_TYPE_DOUBLE ? value_double(strtod(text, &end)) : value_int64(strtoll(text, &end, 10));
    bool is_subnormal = target == BSON_TYPE_DOUBLE && fpclassify(out->real) == FP_SUBNORMAL;
    return (errno == 0 || is_subnormal) && *end == '\0';
}

static bool to_number(const struct call *call, struct value input, bson_type_t target, struct value *out) {
    if (input.type == BSON_TYPE_BOOL) {
        input = value_int32(input.boolean);
    } else if (input.type == BSON_TYPE_DATE_TIME && target != BSON_TYPE_INT32) {
        input = value_int64(input.int64);
    } else if (input.type == BSON_TYPE_UTF8 &&
               (text_has_nul(input.bytes) ||
                !parse_number(arena_copy_text(call->arena, input.bytes), target, &input))) {
        return false;
    }
    if (!value_is_number(input)) {
        return false;
    }
    if (target == BSON_TYPE_DECIMAL128) {
        *out = value_decimal(number_to_decimal(input));
        return true;
    }
    if (target == BSON_TYPE_DOUBLE) {
        *out = value_double(number_to_double(input));
        bool overflows = isinf(out->real) && !number_is_infinite(input);
        bool underflows = input.type == BSON_TYPE_DECIMAL128 && fabs(out->real) < DBL_MIN && value_is_true(input);
        return !overflows && !underflows;
    }
    int64_t whole = 0;
    bool fits = number_truncate_to_int64(input, &whole);
    *out = number_of_integer_type(target, whole);
    return fits && out->type == target;
}

static bool to_string(const struct call *call, struct value input, struct value *out) {
    *out = value_string(input.bytes);
    if (value_is_number(input)) {
        out->bytes = number_to_text(input, call->arena);
    } else if (input.type == BSON_TYPE_BOOL) {
        *out = value_text(input.boolean ? "true" : "false");
    } else if (input.type == BSON_TYPE_OID) {
        bson_oid_t oid;
        char *text = arena_alloc(call->arena, 2 * OID_SIZE + 1);
        bson_oid_init_from_data(&oid, input.bytes.data);
        bson_oid_to_string(&oid, text);
        *out = value_text(text);
    } else if (input.type == BSON_TYPE_DATE_TIME) {
        return call_format_iso_date(call, input.int64, &out->bytes);
    } else {
        return input.type == BSON_TYPE_UTF8 || input.type == BSON_TYPE_SYMBOL || input.type == BSON_TYPE_CODE;
    }
    return true;
}

static bool to_oid(const struct call *call, struct value input, struct value *out) {
    if (input.type != BSON_TYPE_UTF8 || input.bytes.size != (size_t)2 * OID_SIZE ||
        !bson_oid_is_valid((const char *)input.bytes.data, input.bytes.size)) {
        return false;
    }
    bson_oid_t *oid = ARENA_NEW(call->arena, bson_oid_t);
    bson_oid_init_from_string(oid, arena_copy_text(call->arena, input.bytes));
    *out = (struct value){.type = BSON_TYPE_OID, .bytes = slice_of(oid->bytes, OID_SIZE)};
    return true;
}

static bool to_date(struct value input, struct value *out) {
    *out = value_date(0);
    if (input.type == BSON_TYPE_UTF8) {
        struct parsed_date parsed;
        if (!date_parse(input.bytes, &parsed)) {
            return false;
        }
        out->int64 = parsed.local_ms - parsed.offset_ms;
        return true;
    }
    if (value_is_number(input)) {
        return input.type != BSON_TYPE_INT32 && number_truncate_to_int64(input, &out->int64);
    }
    return date_of_value(input, &out->int64);
}

static bool convert(const struct call *call, struct value input, bson_type_t target, struct value *out) {
    if (input.type == target) {
        *out = input;
        return true;
    }
    switch (target) {
    case BSON_TYPE_BOOL:
        *out = value_bool(value_is_true(input));
        return true;
    case BSON_TYPE_INT32:
    case BSON_TYPE_INT64:
    case BSON_TYPE_DOUBLE:
    case BSON_TYPE_DECIMAL128:
        return to_number(call, input, target, out);
    case BSON_TYPE_UTF8:
        return to_string(call, input, out);
    case BSON_TYPE_OID:
        return to_oid(call, input, out);
    case BSON_TYPE_DATE_TIME:
        return to_date(input, out);
    default:
        return false;
    }
}

static bool prepare_shorthand(struct parser *parser, struct expr *node) {
    return node->count == 1 || error_set(parser->err, ERROR_SHORTHAND_OPERANDS, "%s takes 1 operand, not %zu",
                                         expr_name(node), node->count);
}

static bool apply_shorthand(const struct call *call) {
    return convert(call, call->args[0], call_variant(call), call->out) ||
           fail_conversion(call, call->args[0], call_variant(call));
}

static bool read_target(const struct call *call, struct value to, bson_type_t *out) {
    if (to.type == BSON_TYPE_UTF8) {
        *out = VALUE_MISSING;
        return slice_is(to.bytes, "missing") || value_type_from_name(to.bytes, out) ||
               call_refuse(call, ERROR_BAD_VALUE, "the name of a type", to);
    }
    int32_t number = 0;
    if (!number_to_exact_int32(to, &number) || number < BSON_TYPE_MINKEY_NUMBER ||
        (number > BSON_TYPE_DECIMAL128 && number != BSON_TYPE_MAXKEY)) {
        return call_refuse(call, ERROR_FAILED_TO_PARSE, "the name or number of a type", to);
    }
    *out = number == BSON_TYPE_MINKEY_NUMBER ? BSON_TYPE_MINKEY : (bson_type_t)number;
    return true;
}

static bool apply_convert(const struct call *call) {
    enum { INPUT, TO, ON_ERROR, ON_NULL };
    struct value input;
    struct value to;
    bson_type_t target = VALUE_MISSING;
    if (!call_evaluate(call, TO, &to) || !call_evaluate(call, INPUT, &input) ||
        (!value_is_nullish(to) && !read_target(call, to, &target))) {
        return false;
    }
    if (value_is_nullish(input) && call_has(call, ON_NULL)) {
        return call_evaluate(call, ON_NULL, call->out);
    }
    if (value_is_nullish(input) || value_is_nullish(to)) {
        return call_return(call, value_null());
    }
    if (convert(call, input, target, call->out)) {
        return true;
    }
    return call_has(call, ON_ERROR) ? call_evaluate(call, ON_ERROR, call->out) : fail_conversion(call, input, target);
}

static bool apply_type(const struct call *call) {
    return call_return(call, value_text(value_type_name(call->args[0].type)));
}

static bool apply_is_number(const struct call *call) {
    return call_return(call, value_bool(value_is_number(call->args[0])));
}

/* The variant is where the half starts, in bits. */
static bool apply_timestamp_half(const struct call *call) {
    int shift = call_variant(call);
    return call_expect(call, call->args[0], BSON_TYPE_TIMESTAMP, "operand",
                       shift > 0 ? ERROR_TS_SECOND_TYPE : ERROR_TS_INCREMENT_TYPE) &&
           call_return(call, value_int64((uint32_t)(call->args[0].timestamp >> shift)));
}

static const struct named_form convert_form = {
    ERROR_FAILED_TO_PARSE,
    ERROR_FAILED_TO_PARSE,
    {{"input", ERROR_FAILED_TO_PARSE}, {"to", ERROR_FAILED_TO_PARSE}, {"onError"}, {"onNull"}}};

// clang-format off
#define SHORTHAND(name, type) \
    {name, apply_shorthand, .flags = OPERATOR_NULL_IF_ANY, .prepare = prepare_shorthand, .variant = (type)}
// clang-format on

const struct expr_operator expr_convert_operators[] = {
    {"$convert", apply_convert, .flags = OPERATOR_LAZY, .named = &convert_form},
    SHORTHAND("$toBool", BSON_TYPE_BOOL),
    SHORTHAND("$toInt", BSON_TYPE_INT32),
    SHORTHAND("$toLong", BSON_TYPE_INT64),
    SHORTHAND("$toDouble", BSON_TYPE_DOUBLE),
    SHORTHAND("$toDecimal", BSON_TYPE_DECIMAL128),
    SHORTHAND("$toString", BSON_TYPE_UTF8),
    SHORTHAND("$toObjectId", BSON_TYPE_OID),
    SHORTHAND("$toDate", BSON_TYPE_DATE_TIME),
    {"$type", apply_type, 1, 1},
    {"$isNumber", apply_is_number, 1, 1},
    {"$tsSecond", apply_timestamp_half, 1, 1, OPERATOR_NULL_IF_ANY, .variant = 32},
    {"$tsIncrement", apply_timestamp_half, 1, 1, OPERATOR_NULL_IF_ANY, .variant = 0},
    {0},
};
