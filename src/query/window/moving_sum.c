#include "query/window/moving_sum.h"

#include <math.h>

#include "doc/number.h"

/* Shewchuk's growing of an expansion: each addition's rounding error is itself a number, and is kept. */
static void add_exactly(struct buffer *partials, long double term) {
    size_t count = BUFFER_COUNT(partials, long double);
    long double *parts = BUFFER_ITEMS(partials, long double);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        long double sum = term + parts[i];
        long double error = fabsl(term) < fabsl(parts[i]) ? term - (sum - parts[i]) : parts[i] - (sum - term);
        if (error != 0) {
            parts[kept++] = error;
        }
        term = sum;
    }
    partials->size = kept * sizeof term;
    *BUFFER_PUSH(partials, long double) = term;
}

static void add_decimal(struct moving_sum *sum, bson_decimal128_t term, int sign) {
    bson_decimal128_t zero = decimal_from_int64(0);
    if (!sum->has_had_decimals) {
        sum->has_had_decimals = true;
        sum->decimals = sum->decimals_error = zero;
    }
    term = sign > 0 ? term : decimal_subtract(zero, term);
    bson_decimal128_t total = decimal_add(sum->decimals, term);
    bson_decimal128_t added = decimal_subtract(total, sum->decimals);
    bson_decimal128_t error =
        decimal_add(decimal_subtract(sum->decimals, decimal_subtract(total, added)), decimal_subtract(term, added));
    sum->decimals = total;
    if (!decimal_is_zero(error)) {
        sum->decimals_error = decimal_add(sum->decimals_error, error);
    }
}

void moving_sum_change(struct moving_sum *sum, struct value number, int sign, struct arena *arena) {
    sum->count += sign;
    if (value_is_integer(number)) {
        sum->integers += (__int128)sign * value_as_int64(number);
        return;
    }
    *(number.type == BSON_TYPE_DOUBLE ? &sum->double_count : &sum->decimal_count) += sign;
    if (number_is_nan(number)) {
        sum->nans += sign;
    } else if (number_is_infinite(number)) {
        *(number_sign(number) > 0 ? &sum->infinities : &sum->negative_infinities) += sign;
    } else if (number.type == BSON_TYPE_DOUBLE) {
        sum->partials.arena = arena;
        add_exactly(&sum->partials, sign * number.real);
    } else {
        add_decimal(sum, number.decimal, sign);
    }
    /* Unless it is exactly zero, whose trailing zeros mongod keeps too, what is left is an error of rounding. */
    if (sum->decimal_count == 0 && sum->has_had_decimals) {
        sum->has_had_decimals = decimal_is_zero(sum->decimals) && decimal_is_zero(sum->decimals_error);
    }
}

static long double binary_total(const struct moving_sum *sum) {
    long double total = 0;
    for (size_t i = BUFFER_COUNT(&sum->partials, long double); i-- > 0;) {
        total += BUFFER_ITEMS(&sum->partials, long double)[i];
    }
    return total + (long double)sum->integers;
}

static struct value decimal_total(const struct moving_sum *sum) {
    long double binary = binary_total(sum);
    double high = (double)binary;
    double low = isfinite(high) ? (double)(binary - high) : 0;
    bson_decimal128_t total = sum->decimals;
    if (!decimal_is_zero(sum->decimals_error)) {
        total = decimal_add(total, sum->decimals_error);
    }
    return value_decimal(
        decimal_add(total, decimal_add(decimal_from_double_exact(high), decimal_from_double_exact(low))));
}

struct value moving_sum_value(const struct moving_sum *sum) {
    if (sum->nans + sum->infinities + sum->negative_infinities > 0) {
        bool is_nan = sum->nans > 0 || (sum->infinities > 0 && sum->negative_infinities > 0);
        double special = is_nan ? NAN : sum->infinities > 0 ? INFINITY : -INFINITY;
        return sum->decimal_count > 0 ? value_decimal(decimal_from_double_exact(special)) : value_double(special);
    }
    if (sum->decimal_count > 0) {
        return decimal_total(sum);
    }
    if (sum->double_count == 0 && sum->integers == (int64_t)sum->integers) {
        return value_integer((int64_t)sum->integers);
    }
    return value_double((double)binary_total(sum));
}
