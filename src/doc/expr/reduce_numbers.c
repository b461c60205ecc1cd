/* Reducers of numbers. They pass over values of other types. */
#include <math.h>
#include <stdlib.h>

#include "doc/expr/reducer.h"

/* A double and the error of its rounding, so that a long sum loses next to nothing. The steps are those that give
 * mongod's results to the last bit. */
struct compensated {
    double sum, error;
    double plain; /* The sum without compensation, which is the right one among infinities. */
};

static void compensated_add(struct compensated *total, double term) {
    double carried = term + total->error;
    double sum = total->sum + carried;
    double kept = sum - carried;
    total->error = (total->error - (carried - term)) + ((total->sum - kept) + (carried - (sum - kept)));
    total->sum = sum;
    total->plain += term;
}

/* In two parts, each of which a double holds exactly. */
static void compensated_add_integer(struct compensated *total, __int128 term) {
    __int128 low = term % (INT64_C(1) << 32);
    compensated_add(total, (double)low);
    compensated_add(total, (double)(term - low));
}

struct sum_state {
    struct accumulator_state base;
    __int128 integers; /* Those before the first double. */
    struct compensated doubles;
    bson_decimal128_t decimals;
    int64_t count;
    bson_type_t type; /* The widest so far. */
    bool has_doubles;
};

static void start_doubles(struct sum_state *sum) {
    if (!sum->has_doubles) {
        compensated_add_integer(&sum->doubles, sum->integers);
        sum->has_doubles = true;
    }
}

static bool add_to_sum(struct accumulator_state *state, struct value value, UNUSED struct error *err) {
    struct sum_state *sum = (struct sum_state *)state;
    if (!sum->has_doubles && value_is_integer(value)) {
        sum->integers += value_as_int64(value);
    } else if (value.type == BSON_TYPE_INT64) {
        compensated_add_integer(&sum->doubles, value.int64);
    } else if (value.type == BSON_TYPE_INT32 || value.type == BSON_TYPE_DOUBLE) {
        start_doubles(sum);
        compensated_add(&sum->doubles, value.type == BSON_TYPE_INT32 ? value.int32 : value.real);
    } else if (value.type == BSON_TYPE_DECIMAL128) {
        sum->decimals = decimal_add(sum->type == value.type ? sum->decimals : decimal_from_int64(0), value.decimal);
    } else {
        return true;
    }
    sum->type = number_wider_type(sum->type, value.type);
    sum->count++;
    return true;
}

bool accumulator_add_integers(struct accumulator_state *state, bson_type_t type, __int128 sum, int64_t count) {
    struct sum_state *total = (struct sum_state *)state;
    if (!total->has_doubles) {
        total->integers += sum;
        total->type = number_wider_type(total->type, type);
        total->count += count;
    }
    return !total->has_doubles;
}

static struct value finish_sum(struct accumulator_state *state, UNUSED struct arena *arena) {
    struct sum_state *sum = (struct sum_state *)state;
    bson_type_t type = number_wider_type(sum->type, BSON_TYPE_INT32);
    if ((type == BSON_TYPE_INT32 || type == BSON_TYPE_INT64) && sum->integers == (int64_t)sum->integers) {
        return number_of_integer_type(type, (int64_t)sum->integers);
    }
    struct sum_state copy = *sum; /* The state must not change: a window goes on adding to it. */
    sum = &copy;
    start_doubles(sum);
    struct compensated total = isfinite(sum->doubles.sum) ? sum->doubles : (struct compensated){sum->doubles.plain};
    if (type != BSON_TYPE_DECIMAL128) {
        /* mongod adds the last error in $group, but not in an expression. */
        return value_double(state->of_expression ? total.sum : total.sum + total.error);
    }
    bson_decimal128_t rest = decimal_add(decimal_from_double_exact(total.sum), decimal_from_double_exact(total.error));
    return value_decimal(decimal_add(sum->decimals, rest));
}

static struct value finish_average(struct accumulator_state *state, struct arena *arena) {
    int64_t count = ((struct sum_state *)state)->count;
    if (count == 0) {
        return value_null();
    }
    struct value sum = finish_sum(state, arena);
    return sum.type == BSON_TYPE_DECIMAL128 ? value_decimal(decimal_divide(sum.decimal, decimal_from_int64(count)))
                                            : value_double(number_to_double(sum) / (double)count);
}

/* Welford's method. */
struct deviation_state {
    struct accumulator_state base;
    int64_t count;
    double mean;
    double squares;
};

static bool add_to_deviation(struct accumulator_state *state, struct value value, UNUSED struct error *err) {
    struct deviation_state *deviation = (struct deviation_state *)state;
    if (!value_is_number(value)) {
        return true;
    }
    double x = number_to_double(value);
    double delta = x - deviation->mean;
    deviation->count++;
    if (delta != 0) {
        deviation->mean += delta / (double)deviation->count;
        deviation->squares += delta * (x - deviation->mean);
    }
    return true;
}

/* The variant is taken from the count: 0 for a population, 1 for a sample. */
static struct value finish_deviation(struct accumulator_state *state, UNUSED struct arena *arena) {
    const struct deviation_state *deviation = (struct deviation_state *)state;
    int64_t freedom = deviation->count - state->reducer->variant;
    return freedom > 0 ? value_double(sqrt(deviation->squares / (double)freedom)) : value_null();
}

/* Percentiles are exact, which is one of the answers that "approximate" allows. */
struct sample_state {
    struct accumulator_state base;
    struct buffer numbers;
};

static bool add_to_sample(struct accumulator_state *state, struct value value, struct error *err) {
    struct buffer *numbers = &((struct sample_state *)state)->numbers;
    if (!value_is_number(value) || (number_is_nan(value) && !state->of_scalar)) {
        return true;
    }
    if (!reducer_check_size(state, numbers->size + sizeof(double), err)) {
        return false;
    }
    numbers->arena = state->arena;
    *BUFFER_PUSH(numbers, double) = number_to_double(value);
    return true;
}

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

static struct value percentile_of(const struct buffer *sorted, double fraction) {
    size_t count = BUFFER_COUNT(sorted, double);
    if (count == 0) {
        return value_null();
    }
    size_t rank = (size_t)ceil(fraction * (double)count);
    return value_double(BUFFER_ITEMS(sorted, double)[max_size(rank, 1) - 1]);
}

static struct value finish_percentiles(struct accumulator_state *state, struct arena *arena) {
    struct buffer *numbers = &((struct sample_state *)state)->numbers;
    if (numbers->size > 0) {
        qsort(numbers->data, BUFFER_COUNT(numbers, double), sizeof(double), compare_doubles);
    }
    if (state->reducer->syntax == SYNTAX_MEDIAN) {
        return percentile_of(numbers, 0.5);
    }
    struct builder results = builder_array(arena);
    FOR_EACH_FIELD (fraction, state->parameter.bytes) {
        builder_push(&results, percentile_of(numbers, number_to_double(fraction.value)));
    }
    return builder_finish_value(&results);
}

const struct reducer numeric_reducers[] = {
    {"$sum", sizeof(struct sum_state), add_to_sum, finish_sum},
    {"$count", sizeof(struct sum_state), add_to_sum, finish_sum, SYNTAX_EMPTY},
    {"$avg", sizeof(struct sum_state), add_to_sum, finish_average},
    {"$stdDevPop", sizeof(struct deviation_state), add_to_deviation, finish_deviation, .variant = 0},
    {"$stdDevSamp", sizeof(struct deviation_state), add_to_deviation, finish_deviation, .variant = 1},
    {"$median", sizeof(struct sample_state), add_to_sample, finish_percentiles, SYNTAX_MEDIAN},
    {"$percentile", sizeof(struct sample_state), add_to_sample, finish_percentiles, SYNTAX_PERCENTILE},
    {0},
};
