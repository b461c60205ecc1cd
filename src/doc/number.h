/* doc/number.h: arithmetic and conversions over the four numeric types.
 *
 * Every argument must be a number, unless a function says otherwise. A result has the wider type of its operands,
 * in the order int, long, double, decimal; an int that overflows becomes a long. */
#pragma once

#include "doc/decimal.h"
#include "doc/value.h"

/* False if the result overflows a long; *out is then the nearest double. */
bool number_add(struct value a, struct value b, struct value *out);
bool number_subtract(struct value a, struct value b, struct value *out);
bool number_multiply(struct value a, struct value b, struct value *out);

bson_type_t number_wider_type(bson_type_t a, bson_type_t b);
/* A long, or an int if `type` is int and the number fits. */
struct value number_of_integer_type(bson_type_t type, int64_t number);

double number_to_double(struct value number);
/* A double keeps 15 digits. */
bson_decimal128_t number_to_decimal(struct value number);

/* These accept any value. False unless it is a number that is whole and in range. */
bool number_to_exact_int64(struct value value, int64_t *out);
bool number_to_exact_int32(struct value value, int32_t *out);
/* Drops the fraction. False for NaN and for a result out of range. */
bool number_truncate_to_int64(struct value number, int64_t *out);
/* MongoDB's loosest conversion. It truncates a double, and is false as above; it rounds a decimal, and takes one that
 * does not fit for the least long. */
bool number_coerce_to_int64(struct value number, int64_t *out);
/* Drops the fraction, stops at the ends of the range, and gives 0 for NaN. */
int64_t number_to_saturated_int64(struct value number);
/* The same, but it rounds a decimal. That is how MongoDB reads an option that counts something. */
int64_t number_to_option(struct value number);

/* These accept any value. */
bool number_is_nan(struct value value);
bool number_is_infinite(struct value value);

/* Returns -1, 0 or 1; 0 for NaN. */
int number_sign(struct value number);
