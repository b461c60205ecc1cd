/* doc/decimal.h: arithmetic on 128-bit decimals. The only code that knows Intel's decimal library.
 *
 * Results are rounded to 34 digits, ties to even, unless a function says otherwise. */
#pragma once

#include <bson/bson.h>

#include "base/slice.h"

enum decimal_rounding { DECIMAL_NEAREST_EVEN, DECIMAL_DOWN, DECIMAL_UP, DECIMAL_TOWARD_ZERO, DECIMAL_NEAREST_AWAY };

bool decimal_is_nan(bson_decimal128_t d);
bool decimal_is_infinite(bson_decimal128_t d);
bool decimal_is_zero(bson_decimal128_t d);
bool decimal_is_negative(bson_decimal128_t d); /* The sign bit: true for -0. */
/* Returns -1, 0 or 1. Neither may be NaN. */
int decimal_compare(bson_decimal128_t a, bson_decimal128_t b);

bson_decimal128_t decimal_from_int64(int64_t number);

/* The double's binary value, to 34 digits: 0.1 gives 0.1000000000000000055511151231257827. */
bson_decimal128_t decimal_from_double_exact(double number);
/* To the 15 digits that a double is sure to hold: 0.1 gives 0.100000000000000. */
bson_decimal128_t decimal_from_double(double number);
/* Drops digits past the 34th. False if the text is not a number, or is too large or too small for a decimal. */
bool decimal_from_text(const char *text, bson_decimal128_t *out);

double decimal_to_double(bson_decimal128_t d);
/* False for NaN and for a result out of range. */
bool decimal_to_int64(bson_decimal128_t d, enum decimal_rounding rounding, int64_t *out);

bson_decimal128_t decimal_to_integral(bson_decimal128_t d, enum decimal_rounding rounding);
/* d with that exponent; NaN if this takes more than 34 digits. */
bson_decimal128_t decimal_quantize(bson_decimal128_t d, int exponent, enum decimal_rounding rounding);

/* The same number, with as many trailing zeros as fit. */
bson_decimal128_t decimal_pad(bson_decimal128_t d);

bson_decimal128_t decimal_abs(bson_decimal128_t d);
bson_decimal128_t decimal_add(bson_decimal128_t a, bson_decimal128_t b);
bson_decimal128_t decimal_subtract(bson_decimal128_t a, bson_decimal128_t b);
bson_decimal128_t decimal_multiply(bson_decimal128_t a, bson_decimal128_t b);
bson_decimal128_t decimal_divide(bson_decimal128_t a, bson_decimal128_t b);
bson_decimal128_t decimal_fmod(bson_decimal128_t a, bson_decimal128_t b);
bson_decimal128_t decimal_pow(bson_decimal128_t base, bson_decimal128_t exponent);
bson_decimal128_t decimal_atan2(bson_decimal128_t y, bson_decimal128_t x);

/* Each is the function of that name in <math.h>. */
// clang-format off
#define DECIMAL_FUNCTIONS(X) \
    X(sqrt) X(exp) X(log)  X(log10) \
    X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh) X(tanh) X(asinh) X(acosh) X(atanh)
// clang-format on
#define DECIMAL_DECLARE(name) bson_decimal128_t decimal_##name(bson_decimal128_t d);
DECIMAL_FUNCTIONS(DECIMAL_DECLARE)
