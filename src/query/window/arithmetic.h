/* query/window/arithmetic.h: numbers as $add and its like treat them, in a form that suits formulas. */
#pragma once

#include "doc/number.h"

static inline struct value plus(struct value a, struct value b) {
    if (a.type == BSON_TYPE_DOUBLE && b.type == BSON_TYPE_DOUBLE) {
        return value_double(a.real + b.real);
    }
    number_add(a, b, &a);
    return a;
}

/* Two dates give their distance in milliseconds. */
static inline struct value minus(struct value a, struct value b) {
    if (a.type == BSON_TYPE_DOUBLE && b.type == BSON_TYPE_DOUBLE) {
        return value_double(a.real - b.real);
    }
    if (a.type == BSON_TYPE_DATE_TIME) {
        a.type = b.type = BSON_TYPE_INT64;
    }
    number_subtract(a, b, &a);
    return a;
}

static inline struct value times(struct value a, struct value b) {
    if (a.type == BSON_TYPE_DOUBLE && b.type == BSON_TYPE_DOUBLE) {
        return value_double(a.real * b.real);
    }
    number_multiply(a, b, &a);
    return a;
}

static inline struct value over(struct value a, struct value b) {
    return a.type == BSON_TYPE_DECIMAL128 || b.type == BSON_TYPE_DECIMAL128
               ? value_decimal(decimal_divide(number_to_decimal(a), number_to_decimal(b)))
               : value_double(number_to_double(a) / number_to_double(b));
}

static inline bool is_finite(struct value number) {
    return !number_is_nan(number) && !number_is_infinite(number);
}

static inline bool is_zero(struct value number) {
    return number_sign(number) == 0 && !number_is_nan(number);
}
