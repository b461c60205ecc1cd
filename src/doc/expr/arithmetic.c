/* The four operations, rounding and bits. */
#include <inttypes.h>
#include <math.h>

#include "doc/expr/node.h"

enum {
    ERROR_MOD_BY_ZERO = 16610,
    ERROR_MOD_TYPE = 16611,
    ERROR_ADD_TWO_DATES = 16612,
    ERROR_ABS_OF_LEAST_LONG = 28680,
    ERROR_PLACE_TYPE = 16004,
    ERROR_ROUND_OVERFLOW = 51080,
    ERROR_ROUND_TYPE = 51081,
    ERROR_PLACE_NOT_WHOLE = 51082,
    ERROR_PLACE_RANGE = 51083,
    ERROR_DECIMAL_MOD_BY_ZERO = 5733415,
};

enum { PLACE_MIN = -20, PLACE_MAX = 100 };

static bool round_to_ms(struct value number, int64_t *out) {
    if (number.type == BSON_TYPE_DECIMAL128) {
        return decimal_to_int64(number.decimal, DECIMAL_NEAREST_EVEN, out);
    }
    return number_truncate_to_int64(number.type == BSON_TYPE_DOUBLE ? value_double(round(number.real)) : number, out);
}

static bool fail_date_overflow(const struct call *call) {
    return call_fail(call, ERROR_OVERFLOW, "gives a date out of range");
}

/* Ints give an int if the result fits one, even if a step on the way did not. */
static bool return_narrowed(const struct call *call, struct value result, bool of_ints) {
    return call_return(call, of_ints && result.type == BSON_TYPE_INT64 ? value_integer(result.int64) : result);
}

static bool apply_add(const struct call *call) {
    struct value total = value_int32(0);
    bool of_ints = true;
    for (size_t i = 0; i < call->node->count; i++) {
        struct value term;
        if (!call_require(call, i, &term)) {
            return false;
        }
        of_ints &= term.type == BSON_TYPE_INT32;
        if (!value_is_number(term) && term.type != BSON_TYPE_DATE_TIME) {
            return call_refuse(call, ERROR_TYPE_MISMATCH, "numbers or a date", term);
        }
        if (term.type != BSON_TYPE_DATE_TIME && total.type != BSON_TYPE_DATE_TIME) {
            number_add(total, term, &total);
            continue;
        }
        if (term.type == total.type) {
            return call_fail(call, ERROR_ADD_TWO_DATES, "takes at most one date");
        }
        bool is_date = term.type == BSON_TYPE_DATE_TIME;
        int64_t ms = 0;
        if (!round_to_ms(is_date ? total : term, &ms) ||
            __builtin_add_overflow(is_date ? term.int64 : total.int64, ms, &ms)) {
            return fail_date_overflow(call);
        }
        total = value_date(ms);
    }
    return return_narrowed(call, total, of_ints);
}

static bool apply_subtract(const struct call *call) {
    struct value a = call->args[0];
    struct value b = call->args[1];
    if (value_is_number(a) && value_is_number(b)) {
        number_subtract(a, b, call->out);
        return true;
    }
    if (a.type != BSON_TYPE_DATE_TIME || (b.type != BSON_TYPE_DATE_TIME && !value_is_number(b))) {
        return call_fail(call, ERROR_TYPE_MISMATCH, "cannot take %s from %s", call_describe(call, b),
                         call_describe(call, a));
    }
    int64_t ms = b.int64;
    if ((value_is_number(b) && !round_to_ms(b, &ms)) || __builtin_sub_overflow(a.int64, ms, &ms)) {
        return fail_date_overflow(call);
    }
    return call_return(call, value_is_number(b) ? value_date(ms) : value_int64(ms));
}

static bool apply_multiply(const struct call *call) {
    struct value product = value_int32(1);
    double as_doubles = 1; /* A double result is the product of doubles from the start, which keeps a zero's sign. */
    bool of_ints = true;
    for (size_t i = 0; i < call->node->count; i++) {
        struct value factor;
        if (!call_require(call, i, &factor) || !call_expect_number(call, factor, ERROR_TYPE_MISMATCH)) {
            return false;
        }
        of_ints &= factor.type == BSON_TYPE_INT32;
        number_multiply(product, factor, &product);
        as_doubles *= number_to_double(factor);
        product = product.type == BSON_TYPE_DOUBLE ? value_double(as_doubles) : product;
    }
    return return_narrowed(call, product, of_ints);
}

static bool check_division(const struct call *call, int type_code, int zero_code) {
    if (!call_expect_number(call, call->args[0], type_code) || !call_expect_number(call, call->args[1], type_code)) {
        return false;
    }
    return value_is_true(call->args[1]) || call_fail(call, zero_code, "cannot divide by zero");
}

static bool apply_divide(const struct call *call) {
    struct value a = call->args[0];
    struct value b = call->args[1];
    if (!check_division(call, ERROR_TYPE_MISMATCH, ERROR_BAD_VALUE)) {
        return false;
    }
    if (number_wider_type(a.type, b.type) == BSON_TYPE_DECIMAL128) {
        return call_return(call, value_decimal(decimal_divide(number_to_decimal(a), number_to_decimal(b))));
    }
    return call_return(call, value_double(number_to_double(a) / number_to_double(b)));
}

static bool apply_mod(const struct call *call) {
    struct value a = call->args[0];
    struct value b = call->args[1];
    bson_type_t type = number_wider_type(a.type, b.type);
    if (!check_division(call, ERROR_MOD_TYPE,
                        type == BSON_TYPE_DECIMAL128 ? ERROR_DECIMAL_MOD_BY_ZERO : ERROR_MOD_BY_ZERO)) {
        return false;
    }
    if (type == BSON_TYPE_DECIMAL128) {
        return call_return(call, value_decimal(decimal_fmod(number_to_decimal(a), number_to_decimal(b))));
    }
    if (type == BSON_TYPE_DOUBLE) {
        return call_return(call, value_double(fmod(number_to_double(a), number_to_double(b))));
    }
    int64_t divisor = value_as_int64(b);
    /* The least long over -1 would trap. */
    int64_t remainder = divisor == -1 ? 0 : value_as_int64(a) % divisor;
    return call_return(call, number_of_integer_type(type, remainder));
}

static bool apply_abs(const struct call *call) {
    struct value x = call->args[0];
    if (!call_expect_number(call, x, ERROR_OPERAND_NOT_NUMBER)) {
        return false;
    }
    if (!value_is_integer(x)) {
        return call_return(call, x.type == BSON_TYPE_DOUBLE ? value_double(fabs(x.real))
                                                            : value_decimal(decimal_abs(x.decimal)));
    }
    int64_t whole = value_as_int64(x);
    if (whole == INT64_MIN) {
        return call_fail(call, ERROR_ABS_OF_LEAST_LONG, "of the least long does not fit a long");
    }
    return call_return(call, number_of_integer_type(x.type, imaxabs(whole)));
}

/* $ceil and $floor. */
static bool apply_to_whole(const struct call *call) {
    struct value x = call->args[0];
    enum decimal_rounding rounding = call_variant(call);
    if (!call_expect_number(call, x, ERROR_OPERAND_NOT_NUMBER)) {
        return false;
    }
    if (x.type == BSON_TYPE_DOUBLE) {
        x.real = rounding == DECIMAL_UP ? ceil(x.real) : floor(x.real);
    } else if (x.type == BSON_TYPE_DECIMAL128) {
        x.decimal = decimal_quantize(x.decimal, 0, rounding);
    }
    return call_return(call, x);
}

static bool read_place(const struct call *call, struct value value, int *out) {
    int64_t place = 0;
    if (!call_expect_number(call, value, ERROR_PLACE_TYPE) ||
        (value.type == BSON_TYPE_DOUBLE && !call_coerce_to_int64(call, value, &place))) {
        return false;
    }
    int32_t whole = 0;
    if (!number_to_exact_int32(value, &whole)) {
        return call_refuse(call, ERROR_PLACE_NOT_WHOLE, "a whole number of places", value);
    }
    *out = whole;
    return (whole >= PLACE_MIN && whole <= PLACE_MAX) ||
           call_fail(call, ERROR_PLACE_RANGE, "takes %d to %d places, not %d", PLACE_MIN, PLACE_MAX, whole);
}

/* $round and $trunc. They work in decimal, where a place is exact. */
static bool apply_round(const struct call *call) {
    struct value x;
    struct value places;
    int place = 0;
    if (!call_require(call, 0, &x) || !call_expect_number(call, x, ERROR_ROUND_TYPE) ||
        !call_require(call, 1, &places) || (call_has(call, 1) && !read_place(call, places, &place))) {
        return false;
    }
    if (number_is_nan(x) || number_is_infinite(x) || (value_is_integer(x) && place >= 0)) {
        return call_return(call, x);
    }
    bson_decimal128_t exact = x.type == BSON_TYPE_DOUBLE ? decimal_from_double_exact(x.real) : number_to_decimal(x);
    bson_decimal128_t rounded = decimal_quantize(exact, -place, call_variant(call));
    if (decimal_is_nan(rounded)) {
        rounded = decimal_pad(exact); /* It has no digits that far to the right. */
    }
    if (!value_is_integer(x)) {
        return call_return(call, x.type == BSON_TYPE_DOUBLE ? value_double(decimal_to_double(rounded))
                                                            : value_decimal(rounded));
    }
    int64_t whole = 0;
    if (!decimal_to_int64(rounded, DECIMAL_TOWARD_ZERO, &whole)) {
        return call_fail(call, ERROR_ROUND_OVERFLOW, "gives a number that does not fit a long");
    }
    /* As in MongoDB, an int that is rounded past the greatest becomes a long, but past the least it wraps round. */
    bool wraps = x.type == BSON_TYPE_INT32 && whole < INT32_MIN;
    return call_return(call, wraps ? value_int32((int32_t)whole) : number_of_integer_type(x.type, whole));
}

static bool apply_bitwise(const struct call *call) {
    int operation = call_variant(call);
    int64_t bits = operation == '&' ? -1 : 0;
    bson_type_t type = BSON_TYPE_INT32;
    for (size_t i = 0; i < call->node->count; i++) {
        struct value x;
        if (!call_require(call, i, &x)) {
            return false;
        }
        if (!value_is_integer(x)) {
            bool is_unary = operation == '~' && !value_is_number(x);
            return call_refuse(call, is_unary ? ERROR_OPERAND_NOT_NUMBER : ERROR_TYPE_MISMATCH, "an int or a long", x);
        }
        int64_t next = value_as_int64(x);
        bits = operation == '&' ? bits & next : operation == '|' ? bits | next : bits ^ next;
        type = number_wider_type(type, x.type);
    }
    return call_return(call, number_of_integer_type(type, operation == '~' ? ~bits : bits));
}

const struct expr_operator expr_arithmetic_operators[] = {
    {"$add", apply_add, .flags = OPERATOR_LAZY | OPERATOR_LEFT_ASSOCIATIVE},
    {"$subtract", apply_subtract, 2, 2, OPERATOR_NULL_IF_ANY | OPERATOR_LAST_FIRST},
    {"$multiply", apply_multiply, .flags = OPERATOR_LAZY | OPERATOR_LEFT_ASSOCIATIVE},
    {"$divide", apply_divide, 2, 2, OPERATOR_NULL_IF_ANY | OPERATOR_LAST_FIRST},
    {"$mod", apply_mod, 2, 2, OPERATOR_NULL_IF_ANY | OPERATOR_LAST_FIRST},
    {"$abs", apply_abs, 1, 1, OPERATOR_NULL_IF_ANY},
    {"$ceil", apply_to_whole, 1, 1, OPERATOR_NULL_IF_ANY, .variant = DECIMAL_UP},
    {"$floor", apply_to_whole, 1, 1, OPERATOR_NULL_IF_ANY, .variant = DECIMAL_DOWN},
    {"$round", apply_round, 1, 2, OPERATOR_LAZY, .variant = DECIMAL_NEAREST_EVEN},
    {"$trunc", apply_round, 1, 2, OPERATOR_LAZY, .variant = DECIMAL_TOWARD_ZERO},
    {"$bitAnd", apply_bitwise, .flags = OPERATOR_LAZY | OPERATOR_ASSOCIATIVE | OPERATOR_COMMUTATIVE, .variant = '&'},
    {"$bitOr", apply_bitwise, .flags = OPERATOR_LAZY | OPERATOR_ASSOCIATIVE | OPERATOR_COMMUTATIVE, .variant = '|'},
    {"$bitXor", apply_bitwise, .flags = OPERATOR_LAZY | OPERATOR_ASSOCIATIVE | OPERATOR_COMMUTATIVE, .variant = '^'},
    {"$bitNot", apply_bitwise, 1, 1, OPERATOR_LAZY, .variant = '~'},
    {0},
};
