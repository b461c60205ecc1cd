#include "doc/number.h"

#include <math.h>

bson_type_t number_wider_type(bson_type_t a, bson_type_t b) {
    if (a == BSON_TYPE_DECIMAL128 || b == BSON_TYPE_DECIMAL128) {
        return BSON_TYPE_DECIMAL128;
    }
    if (a == BSON_TYPE_DOUBLE || b == BSON_TYPE_DOUBLE) {
        return BSON_TYPE_DOUBLE;
    }
    return a == BSON_TYPE_INT64 || b == BSON_TYPE_INT64 ? BSON_TYPE_INT64 : BSON_TYPE_INT32;
}

static bool is_integer_type(bson_type_t type) {
    return type == BSON_TYPE_INT32 || type == BSON_TYPE_INT64;
}

struct value number_of_integer_type(bson_type_t type, int64_t number) {
    return type == BSON_TYPE_INT32 ? value_integer(number) : value_int64(number);
}

bool number_add(struct value a, struct value b, struct value *out) {
    bson_type_t type = number_wider_type(a.type, b.type);
    int64_t sum = 0;
    if (is_integer_type(type) && !__builtin_add_overflow(value_as_int64(a), value_as_int64(b), &sum)) {
        *out = number_of_integer_type(type, sum);
        return true;
    }
    *out = type == BSON_TYPE_DECIMAL128 ? value_decimal(decimal_add(number_to_decimal(a), number_to_decimal(b)))
                                        : value_double(number_to_double(a) + number_to_double(b));
    return !is_integer_type(type);
}

bool number_subtract(struct value a, struct value b, struct value *out) {
    bson_type_t type = number_wider_type(a.type, b.type);
    int64_t difference = 0;
    if (is_integer_type(type) && !__builtin_sub_overflow(value_as_int64(a), value_as_int64(b), &difference)) {
        *out = number_of_integer_type(type, difference);
        return true;
    }
    *out = type == BSON_TYPE_DECIMAL128 ? value_decimal(decimal_subtract(number_to_decimal(a), number_to_decimal(b)))
                                        : value_double(number_to_double(a) - number_to_double(b));
    return !is_integer_type(type);
}

bool number_multiply(struct value a, struct value b, struct value *out) {
    bson_type_t type = number_wider_type(a.type, b.type);
    int64_t product = 0;
    if (is_integer_type(type) && !__builtin_mul_overflow(value_as_int64(a), value_as_int64(b), &product)) {
        *out = number_of_integer_type(type, product);
        return true;
    }
    *out = type == BSON_TYPE_DECIMAL128 ? value_decimal(decimal_multiply(number_to_decimal(a), number_to_decimal(b)))
                                        : value_double(number_to_double(a) * number_to_double(b));
    return !is_integer_type(type);
}

double number_to_double(struct value number) {
    if (number.type == BSON_TYPE_DOUBLE) {
        return number.real;
    }
    return number.type == BSON_TYPE_DECIMAL128 ? decimal_to_double(number.decimal) : (double)value_as_int64(number);
}

bson_decimal128_t number_to_decimal(struct value number) {
    if (number.type == BSON_TYPE_DECIMAL128) {
        return number.decimal;
    }
    return number.type == BSON_TYPE_DOUBLE ? decimal_from_double(number.real)
                                           : decimal_from_int64(value_as_int64(number));
}

bool number_truncate_to_int64(struct value number, int64_t *out) {
    if (number.type == BSON_TYPE_DECIMAL128) {
        return decimal_to_int64(number.decimal, DECIMAL_TOWARD_ZERO, out);
    }
    if (number.type != BSON_TYPE_DOUBLE) {
        *out = value_as_int64(number);
        return true;
    }
    bool fits = number.real >= -0x1p63 && number.real < 0x1p63;
    *out = fits ? (int64_t)number.real : 0;
    return fits;
}

bool number_coerce_to_int64(struct value number, int64_t *out) {
    if (number.type != BSON_TYPE_DECIMAL128) {
        return number_truncate_to_int64(number, out);
    }
    if (!decimal_to_int64(number.decimal, DECIMAL_NEAREST_EVEN, out)) {
        *out = INT64_MIN;
    }
    return true;
}

bool number_to_exact_int64(struct value value, int64_t *out) {
    if (!value_is_number(value) || !number_truncate_to_int64(value, out)) {
        return false;
    }
    if (value.type == BSON_TYPE_DECIMAL128) {
        return decimal_compare(value.decimal, decimal_from_int64(*out)) == 0;
    }
    return value.type != BSON_TYPE_DOUBLE || (double)*out == value.real;
}

bool number_to_exact_int32(struct value value, int32_t *out) {
    int64_t wide = 0;
    if (!number_to_exact_int64(value, &wide) || wide < INT32_MIN || wide > INT32_MAX) {
        return false;
    }
    *out = (int32_t)wide;
    return true;
}

int64_t number_to_saturated_int64(struct value number) {
    int64_t whole = 0;
    if (number_truncate_to_int64(number, &whole)) {
        return whole;
    }
    if (number_is_nan(number)) {
        return 0;
    }
    return number_sign(number) < 0 ? INT64_MIN : INT64_MAX;
}

int64_t number_to_option(struct value number) {
    if (number.type == BSON_TYPE_DECIMAL128) {
        number.decimal = decimal_to_integral(number.decimal, DECIMAL_NEAREST_EVEN);
    }
    return number_to_saturated_int64(number);
}

bool number_is_nan(struct value value) {
    return (value.type == BSON_TYPE_DOUBLE && isnan(value.real)) ||
           (value.type == BSON_TYPE_DECIMAL128 && decimal_is_nan(value.decimal));
}

bool number_is_infinite(struct value value) {
    return (value.type == BSON_TYPE_DOUBLE && isinf(value.real)) ||
           (value.type == BSON_TYPE_DECIMAL128 && decimal_is_infinite(value.decimal));
}

int number_sign(struct value number) {
    if (number.type != BSON_TYPE_DECIMAL128) {
        double real = number_to_double(number);
        return (real > 0) - (real < 0);
    }
    if (decimal_is_nan(number.decimal) || decimal_is_zero(number.decimal)) {
        return 0;
    }
    return decimal_is_negative(number.decimal) ? -1 : 1;
}
