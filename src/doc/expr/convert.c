/* Types, and conversions between them. */
#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "doc/expr/binary.h"
#include "doc/expr/date.h"
#include "doc/layout.h"

enum {
    ERROR_SHORTHAND_OPERANDS = 50723,
    ERROR_BASE_TYPE = 3501300,
    ERROR_BASE = 3501301,
    ERROR_SUBTYPE_FRACTION = 4341106,
    ERROR_SUBTYPE = 4341107,
    ERROR_SUBTYPE_TYPE = 4341108,
    ERROR_FORMAT_TYPE = 4341114,
    ERROR_BINARY_WITHOUT_FORMAT = 4341115,
    ERROR_FORMAT = 4341125,
    ERROR_TS_SECOND_TYPE = 5687301,
    ERROR_TS_INCREMENT_TYPE = 5687302,
    ERROR_BYTE_ORDER_TYPE = 9130001,
    ERROR_BYTE_ORDER = 9130002,
    ERROR_SUBTYPE_COLUMN = 12910300,
};

enum { BSON_TYPE_MINKEY_NUMBER = -1 };

struct conversion {
    bson_type_t target;
    enum binary_format format;
    uint8_t subtype;
    bool is_big_endian;
    int base; /* Of whole numbers in text. 0 allows fractions. */
};

static bool fail_conversion(const struct call *call, struct value input, bson_type_t target) {
    return call_fail(call, ERROR_CONVERSION_FAILURE,
                     "cannot turn %s into a value of type %s; $convert takes an onError", call_describe(call, input),
                     value_type_name(target));
}

static bool parse_number(const char *text, const struct conversion *how, struct value *out) {
    bson_type_t target = how->base != 0 ? BSON_TYPE_INT64 : how->target;
    /* The C library would skip white space and read hexadecimal, which mongod allows only in a double with a sign. */
    bool may_be_hex = target == BSON_TYPE_DOUBLE && (text[0] == '+' || text[0] == '-');
    if (text[0] == '\0' || isspace((unsigned char)text[0]) || (!may_be_hex && strpbrk(text, "xX") != NULL)) {
        return false;
    }
    if (target == BSON_TYPE_DECIMAL128) {
        out->type = target;
        return decimal_from_text(text, &out->decimal);
    }
    char *end = NULL;
    errno = 0;
    *out = target == BSON_TYPE_DOUBLE ? value_double(strtod(text, &end))
                                      : value_int64(strtoll(text, &end, how->base != 0 ? how->base : 10));
    bool is_subnormal = target == BSON_TYPE_DOUBLE && fpclassify(out->real) == FP_SUBNORMAL;
    return (errno == 0 || is_subnormal) && *end == '\0';
}

static bool to_number(const struct call *call, struct value input, const struct conversion *how, struct value *out) {
    bson_type_t target = how->target;
    if (input.type == BSON_TYPE_BOOL) {
        input = value_int32(input.boolean);
    } else if (input.type == BSON_TYPE_BINARY) {
        binary_to_number(value_binary_bytes(input), target, how->is_big_endian, &input);
    } else if (input.type == BSON_TYPE_DATE_TIME && target != BSON_TYPE_INT32) {
        input = value_int64(input.int64);
    } else if (input.type == BSON_TYPE_UTF8 &&
               (text_has_nul(input.bytes) || !parse_number(arena_copy_text(call->arena, input.bytes), how, &input))) {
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

static bool to_binary(const struct call *call, struct value input, const struct conversion *how, struct value *out) {
    struct slice bytes;
    if (input.type == BSON_TYPE_BINARY) {
        *out = input;
        return value_binary_subtype(input) == how->subtype;
    }
    /* With these subtypes, most bytes would make a document that drivers cannot read. */
    bool is_well_formed =
        (how->subtype == BSON_SUBTYPE_UUID) == (input.type == BSON_TYPE_UTF8 && how->format == FORMAT_UUID) &&
        how->subtype != BSON_SUBTYPE_BINARY_DEPRECATED;
    if (!is_well_formed ||
        !(input.type == BSON_TYPE_UTF8 ? binary_from_text(input.bytes, how->format, call->arena, &bytes)
                                       : binary_from_number(input, how->is_big_endian, call->arena, &bytes))) {
        return false;
    }
    *out = value_binary(call->arena, how->subtype, bytes);
    return true;
}

/* Writes a long, or any other number that is whole and fits an int, in that base. */
static bool to_digits(const struct call *call, struct value number, unsigned base, struct value *out) {
    enum { SIZE_MAX_WITH_SIGN = 65 };
    int32_t small = 0;
    if (number.type != BSON_TYPE_INT64 && !number_to_exact_int32(number, &small)) {
        return false;
    }
    int64_t whole = number.type == BSON_TYPE_INT64 ? number.int64 : small;
    char *end = (char *)arena_alloc(call->arena, SIZE_MAX_WITH_SIGN) + SIZE_MAX_WITH_SIGN;
    char *first = end;
    for (uint64_t left = whole < 0 ? -(uint64_t)whole : (uint64_t)whole; left > 0 || first == end; left /= base) {
        *--first = "0123456789ABCDEF"[left % base];
    }
    if (whole < 0) {
        *--first = '-';
    }
    *out = value_string(slice_of(first, (size_t)(end - first)));
    return true;
}

/* False, with no error filled, if the input cannot be converted. */
static bool convert_plainly(const struct call *call, struct value input, const struct conversion *how,
                            struct value *out) {
    switch (how->target) {
    case BSON_TYPE_BOOL:
        *out = value_bool(value_is_true(input));
        return true;
    case BSON_TYPE_INT32:
    case BSON_TYPE_INT64:
    case BSON_TYPE_DOUBLE:
    case BSON_TYPE_DECIMAL128:
        *out = input;
        return input.type == how->target || to_number(call, input, how, out);
    case BSON_TYPE_OID:
        *out = input;
        return input.type == how->target || to_oid(call, input, out);
    case BSON_TYPE_DATE_TIME:
        return to_date(input, out);
    case BSON_TYPE_BINARY:
        return to_binary(call, input, how, out);
    case BSON_TYPE_UTF8:
        out->type = BSON_TYPE_UTF8;
        return value_is_number(input) ? to_digits(call, input, (unsigned)how->base, out)
                                      : binary_to_text(input, how->format, call->arena, &out->bytes);
    default:
        return false;
    }
}

bool value_from_text(const struct call *call, struct slice text, bson_type_t target, struct value *out) {
    return convert_plainly(call, value_string(text), &(struct conversion){target, FORMAT_UUID, BSON_SUBTYPE_UUID}, out);
}

static bool convert(const struct call *call, struct value input, const struct conversion *how, struct value *out) {
    bson_type_t target = how->target;
    bool is_text = input.type == BSON_TYPE_UTF8;
    if ((is_text && target == BSON_TYPE_BINARY) || (input.type == BSON_TYPE_BINARY && target == BSON_TYPE_UTF8)) {
        if (how->format == FORMAT_NONE) {
            return call_fail(call, ERROR_BINARY_WITHOUT_FORMAT, "needs a format to go between text and binary data");
        }
        if (!call_check_size(call, 2 * input.bytes.size) || !call_check_memory(call, 3 * input.bytes.size)) {
            return false;
        }
    } else if (target == BSON_TYPE_UTF8 && !(value_is_number(input) && how->base != 0)) {
        out->type = target;
        return call_value_to_text(call, input, &out->bytes);
    } else if (is_text && (target == BSON_TYPE_ARRAY || target == BSON_TYPE_DOCUMENT)) {
        return call_read_json(call, input.bytes, target, out);
    } else if (value_is_vector(input) && target == BSON_TYPE_ARRAY) {
        return call_vector_to_array(call, input, how->is_big_endian, out);
    } else if (input.type == BSON_TYPE_ARRAY && target == BSON_TYPE_BINARY) {
        return call_array_to_vector(call, input.bytes, how->is_big_endian, out);
    }
    return convert_plainly(call, input, how, out) || fail_conversion(call, input, target);
}

static bool check_shorthand(struct parser *parser, const struct expr *node) {
    return node->count == 1 || error_set(parser->err, ERROR_SHORTHAND_OPERANDS, "%s takes 1 operand, not %zu",
                                         expr_name(node), node->count);
}

static bool apply_shorthand(const struct call *call) {
    return convert(call, call->args[0], call_detail(call), call->out);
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

static bool read_subtype(const struct call *call, struct value given, uint8_t *out) {
    int32_t number = 0;
    if (!value_is_missing(given) && !number_to_exact_int32(given, &number)) {
        return call_refuse(call, value_is_number(given) ? ERROR_SUBTYPE_FRACTION : ERROR_SUBTYPE_TYPE,
                           "a whole number as its subtype", given);
    }
    if (number == BSON_SUBTYPE_COLUMN) {
        return call_fail(call, ERROR_SUBTYPE_COLUMN, "cannot make a compressed column");
    }
    *out = (uint8_t)number;
    return (number == *out && (number <= SUBTYPE_VECTOR || number >= BSON_SUBTYPE_USER)) ||
           call_refuse(call, ERROR_SUBTYPE, "a subtype from 0 to 9 or from 128 to 255", given);
}

enum { INPUT, TO, ON_ERROR, ON_NULL, FORMAT, BYTE_ORDER_NAME, BASE };

/* Evaluates an operand that must be one of `words`, and gives its index there. Index 0 stands for null or missing. */
static bool read_word(const struct call *call, size_t position, const char *const *words, int type_code, int word_code,
                      size_t *out) {
    const char *role = call->node->row->named->operands[position].name;
    struct value given;
    *out = 0;
    if (!call_evaluate(call, position, &given)) {
        return false;
    }
    if (value_is_nullish(given)) {
        return true;
    }
    if (!call_expect(call, given, BSON_TYPE_UTF8, role, type_code)) {
        return false;
    }
    for (*out = 1; words[*out] != NULL; ++*out) {
        if (slice_is(given.bytes, words[*out])) {
            return true;
        }
    }
    return call_fail(call, word_code, "does not know %s as a %s", call_describe(call, given), role);
}

static bool read_options(const struct call *call, struct conversion *how) {
    static const char *const formats[] = {"", "auto", "base64", "base64url", "hex", "utf8", "uuid", NULL};
    static const char *const byte_orders[] = {"", "big", "little", NULL};
    size_t format = 0;
    size_t byte_order = 0;
    struct value base;
    if (!call_evaluate(call, BASE, &base) ||
        !read_word(call, FORMAT, formats, ERROR_FORMAT_TYPE, ERROR_FORMAT, &format) ||
        !read_word(call, BYTE_ORDER_NAME, byte_orders, ERROR_BYTE_ORDER_TYPE, ERROR_BYTE_ORDER, &byte_order)) {
        return false;
    }
    how->format = (enum binary_format)format;
    how->is_big_endian = byte_order == 1;
    if (value_is_nullish(base)) {
        return true;
    }
    bool is_whole = number_to_exact_int32(base, &how->base);
    return (is_whole && (how->base == 2 || how->base == 8 || how->base == 10 || how->base == 16)) ||
           call_refuse(call, is_whole ? ERROR_BASE : ERROR_BASE_TYPE, "the base 2, 8, 10 or 16", base);
}

static bool apply_convert(const struct call *call) {
    struct value input;
    struct value to;
    struct conversion how = {0};
    if (!call_evaluate(call, TO, &to) || !call_evaluate(call, INPUT, &input)) {
        return false;
    }
    bool is_long_form = to.type == BSON_TYPE_DOCUMENT;
    if (!value_is_nullish(to) && !read_target(call, is_long_form ? document_get(to.bytes, "type") : to, &how.target)) {
        return false;
    }
    if (value_is_nullish(input) && call_has(call, ON_NULL)) {
        return call_evaluate(call, ON_NULL, call->out);
    }
    if (value_is_nullish(input) || value_is_nullish(to)) {
        return call_return(call, value_null());
    }
    if (is_long_form && how.target == BSON_TYPE_BINARY &&
        !read_subtype(call, document_get(to.bytes, "subtype"), &how.subtype)) {
        return false;
    }
    return read_options(call, &how) && (convert(call, input, &how, call->out) || call_fall_back(call, ON_ERROR));
}

static bool apply_type(const struct call *call) {
    return call_return(call, value_text(value_type_name(call->args[0].type)));
}

static bool apply_is_number(const struct call *call) {
    return call_return(call, value_bool(value_is_number(call->args[0])));
}

/* $tsSecond and $tsIncrement. The variant is how far to shift the timestamp. */
static bool apply_timestamp_half(const struct call *call) {
    int shift = call_variant(call);
    return call_expect(call, call->args[0], BSON_TYPE_TIMESTAMP, "operand",
                       shift > 0 ? ERROR_TS_SECOND_TYPE : ERROR_TS_INCREMENT_TYPE) &&
           call_return(call, value_int64((uint32_t)(call->args[0].timestamp >> shift)));
}

static const struct named_form convert_form = {ERROR_FAILED_TO_PARSE,
                                               ERROR_FAILED_TO_PARSE,
                                               {{"input", ERROR_FAILED_TO_PARSE},
                                                {"to", ERROR_FAILED_TO_PARSE},
                                                {"onError"},
                                                {"onNull"},
                                                {"format"},
                                                {"byteOrder"},
                                                {"base"}}};

// clang-format off
#define SHORTHAND(name, ...) \
    {name, apply_shorthand, .flags = OPERATOR_NULL_IF_ANY, .check = check_shorthand, \
     .detail = &(const struct conversion){__VA_ARGS__}}
// clang-format on

const struct expr_operator expr_convert_operators[] = {
    {"$convert", apply_convert, .flags = OPERATOR_LAZY, .named = &convert_form},
    SHORTHAND("$toBool", BSON_TYPE_BOOL),
    SHORTHAND("$toInt", BSON_TYPE_INT32),
    SHORTHAND("$toLong", BSON_TYPE_INT64),
    SHORTHAND("$toDouble", BSON_TYPE_DOUBLE),
    SHORTHAND("$toDecimal", BSON_TYPE_DECIMAL128),
    SHORTHAND("$toString", BSON_TYPE_UTF8, FORMAT_AUTO),
    SHORTHAND("$toObjectId", BSON_TYPE_OID),
    SHORTHAND("$toDate", BSON_TYPE_DATE_TIME),
    SHORTHAND("$toUUID", BSON_TYPE_BINARY, FORMAT_UUID, BSON_SUBTYPE_UUID),
    SHORTHAND("$toArray", BSON_TYPE_ARRAY),
    SHORTHAND("$toObject", BSON_TYPE_DOCUMENT),
    {"$type", apply_type, 1, 1},
    {"$isNumber", apply_is_number, 1, 1},
    {"$tsSecond", apply_timestamp_half, 1, 1, OPERATOR_NULL_IF_ANY, .variant = 32},
    {"$tsIncrement", apply_timestamp_half, 1, 1, OPERATOR_NULL_IF_ANY, .variant = 0},
    {0},
};
