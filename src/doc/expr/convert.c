/* Types, and conversions between them. */
#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "doc/expr/date.h"

enum {
    ERROR_SHORTHAND_OPERANDS = 50723,
    ERROR_BINARY_WITHOUT_FORMAT = 4341115,
    ERROR_TS_SECOND_TYPE = 5687301,
    ERROR_TS_INCREMENT_TYPE = 5687302,
};

enum { OID_SIZE = 12, BSON_TYPE_MINKEY_NUMBER = -1 };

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

/* Little-endian: a signed integer of 1, 2, 4 or 8 bytes, or a float of 4 or 8. Missing for any other size. */
static struct value read_binary_number(struct slice bytes, bson_type_t target) {
    size_t least = target == BSON_TYPE_DOUBLE ? sizeof(float) : 1;
    size_t most = target == BSON_TYPE_INT32 ? sizeof(int32_t) : sizeof(int64_t);
    if (target == BSON_TYPE_DECIMAL128 || bytes.size < least || bytes.size > most ||
        (bytes.size & (bytes.size - 1)) != 0) {
        return value_missing();
    }
    uint8_t word[sizeof(uint64_t)];
    memset(word, bytes.data[bytes.size - 1] > INT8_MAX ? UINT8_MAX : 0, sizeof word);
    memcpy(word, bytes.data, bytes.size);
    union {
        uint32_t bits;
        float number;
    } narrow = {load_le32(word)};
    union {
        uint64_t bits;
        double number;
    } wide = {load_le64(word)};
    if (target != BSON_TYPE_DOUBLE) {
        return value_int64((int64_t)wide.bits);
    }
    return value_double(bytes.size == sizeof(float) ? narrow.number : wide.number);
}

static bool to_number(const struct call *call, struct value input, bson_type_t target, struct value *out) {
    if (input.type == BSON_TYPE_BOOL) {
        input = value_int32(input.boolean);
    } else if (input.type == BSON_TYPE_BINARY) {
        input = read_binary_number(value_binary_bytes(input), target);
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

static bool to_other_than_string(const struct call *call, struct value input, bson_type_t target, struct value *out) {
    switch (target) {
    case BSON_TYPE_BOOL:
        *out = value_bool(value_is_true(input));
        return true;
    case BSON_TYPE_INT32:
    case BSON_TYPE_INT64:
    case BSON_TYPE_DOUBLE:
    case BSON_TYPE_DECIMAL128:
        return to_number(call, input, target, out);
    case BSON_TYPE_OID:
        return to_oid(call, input, out);
    case BSON_TYPE_DATE_TIME:
        return to_date(input, out);
    default:
        return false;
    }
}

/* Only a ConversionFailure gives way to onError. */
static bool convert(const struct call *call, struct value input, bson_type_t target, struct value *out) {
    if (input.type == target) {
        *out = input;
        return true;
    }
    if (target == BSON_TYPE_UTF8) {
        out->type = target;
        return call_value_to_text(call, input, &out->bytes);
    }
    bool reads_json = input.type == BSON_TYPE_UTF8 && (target == BSON_TYPE_ARRAY || target == BSON_TYPE_DOCUMENT);
    if (reads_json || target == BSON_TYPE_BINARY || (input.type == BSON_TYPE_BINARY && target == BSON_TYPE_ARRAY)) {
        return call_fail(call, ERROR_NOT_IMPLEMENTED, "from %s to %s is not supported", value_type_name(input.type),
                         value_type_name(target));
    }
    return to_other_than_string(call, input, target, out) || fail_conversion(call, input, target);
}

static bool check_shorthand(struct parser *parser, const struct expr *node) {
    return node->count == 1 || error_set(parser->err, ERROR_SHORTHAND_OPERANDS, "%s takes 1 operand, not %zu",
                                         expr_name(node), node->count);
}

static bool apply_shorthand(const struct call *call) {
    return convert(call, call->args[0], call_variant(call), call->out);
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
    if (input.type == BSON_TYPE_BINARY && target == BSON_TYPE_UTF8) {
        return error_unsupported(call->err, ERROR_BINARY_WITHOUT_FORMAT,
                                 "$convert does not write binary data as text; use $toString");
    }
    return convert(call, input, target, call->out) ||
           (call->err->code == ERROR_CONVERSION_FAILURE && call_has(call, ON_ERROR) &&
            call_evaluate(call, ON_ERROR, call->out));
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
    {name, apply_shorthand, .flags = OPERATOR_NULL_IF_ANY, .check = check_shorthand, .variant = (type)}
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
