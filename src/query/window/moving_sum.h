/* query/window/moving_sum.h: a sum of numbers that can be taken out again and leave no rounding error behind.
 *
 * A zeroed one is empty. Its type is the narrowest that holds the numbers which are in it now. */
#pragma once

#include "base/buffer.h"
#include "doc/value.h"

struct moving_sum {
    __int128 integers;
    /* Of long double, rising in size, with no bit in common: their total is that of the doubles, exactly. The wider
     * exponent keeps it from overflowing. */
    struct buffer partials;
    bson_decimal128_t decimals;
    bson_decimal128_t decimals_error; /* What rounding has taken from them. */
    bool has_had_decimals;
    int64_t count, double_count, decimal_count;
    int64_t nans, infinities, negative_infinities;
};

/* `sign` is 1 to add the number, and -1 to take it out. The arena must be the same each time. */
void moving_sum_change(struct moving_sum *sum, struct value number, int sign, struct arena *arena);
struct value moving_sum_value(const struct moving_sum *sum);
