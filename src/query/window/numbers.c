/* query/window/numbers.c: the methods that reduce a window's numbers, in constant time for each row on average. */
#include <math.h>

#include "query/window/arithmetic.h"
#include "query/window/function.h"
#include "query/window/moving_sum.h"

enum { ERROR_INTEGRAL_TYPE = 5423900, ERROR_INTEGRAL_NEEDS_DATES = 5423901, ERROR_INTEGRAL_NEEDS_NUMBERS = 5423902 };

static bool change_sum(struct function *function, struct value value, int sign) {
    if (value_is_number(value)) {
        moving_sum_change(function->state, value, sign, &function->arena);
    }
    return true;
}

static bool add_to_sum(struct function *function, UNUSED const struct step *step, const struct item *item) {
    return change_sum(function, item->value, 1);
}

static bool remove_from_sum(struct function *function, UNUSED const struct step *step, const struct item *item) {
    return change_sum(function, item->value, -1);
}

static bool sum_result(struct function *function, UNUSED const struct step *step, struct value *out) {
    *out = moving_sum_value(function->state);
    return true;
}

static bool average_result(struct function *function, UNUSED const struct step *step, struct value *out) {
    const struct moving_sum *sum = function->state;
    *out = sum->count > 0 ? over(moving_sum_value(sum), value_int64(sum->count)) : value_null();
    return true;
}

const struct method sum_method = {sizeof(struct moving_sum), add_to_sum, remove_from_sum, sum_result};
const struct method average_method = {sizeof(struct moving_sum), add_to_sum, remove_from_sum, average_result};

/* Of some points: their means, and the sum of the products of their distances from those. */
struct moments {
    int64_t count;
    struct value mean_x, mean_y, products;
};

/* The formula of Chan, Golub and LeVeque. */
static struct moments moments_joined(const struct moments *a, const struct moments *b) {
    if (a->count == 0 || b->count == 0) {
        return a->count == 0 ? *b : *a;
    }
    struct value dx = minus(b->mean_x, a->mean_x);
    struct value dy = minus(b->mean_y, a->mean_y);
    struct value total = value_int64(a->count + b->count);
    struct value shift_x = over(times(dx, value_int64(b->count)), total);
    struct value shift_y = over(times(dy, value_int64(b->count)), total);
    struct value between = times(times(dx, shift_y), value_int64(a->count));
    return (struct moments){total.int64, plus(a->mean_x, shift_x), plus(a->mean_y, shift_y),
                            plus(plus(a->products, b->products), between)};
}

/* Subtracting a point that leaves would break WINDOW-2, so the window is a queue made of two stacks. An entry from
 * `first` up to `split` holds the moments of the points from it up to the split. Each later one is a single point. */
struct spread {
    struct buffer entries;
    size_t first, split;
    struct moments newer;         /* Of the points after the split. */
    struct moving_sum non_finite; /* The products of the points that are not finite, which the moments leave out. */
};

static void spread_remove_oldest(struct spread *spread) {
    if (spread->first == spread->split) {
        struct moments *entries = BUFFER_ITEMS(&spread->entries, struct moments);
        size_t count = BUFFER_COUNT(&spread->entries, struct moments) - spread->split;
        memmove(entries, entries + spread->split, count * sizeof *entries);
        for (size_t i = count - 1; i-- > 0;) {
            entries[i] = moments_joined(&entries[i], &entries[i + 1]);
        }
        spread->entries.size = count * sizeof *entries;
        spread->first = 0;
        spread->split = count;
        spread->newer.count = 0;
    }
    spread->first++;
}

static struct value inexact(struct value number) {
    return value_is_integer(number) ? value_double(number_to_double(number)) : number;
}

static void spread_change(struct function *function, struct value x, struct value y, int sign) {
    struct spread *spread = function->state;
    if (!is_finite(x) || !is_finite(y)) {
        moving_sum_change(&spread->non_finite, times(x, y), sign, &function->arena);
    } else if (sign < 0) {
        spread_remove_oldest(spread);
    } else {
        struct moments point = {1, inexact(x), inexact(y), value_int32(0)};
        spread->newer = moments_joined(&spread->newer, &point);
        if (function_slides(function)) {
            spread->entries.arena = &function->arena;
            *BUFFER_PUSH(&spread->entries, struct moments) = point;
        }
    }
}

static struct moments spread_moments(const struct spread *spread) {
    return spread->first == spread->split
               ? spread->newer
               : moments_joined(&BUFFER_ITEMS(&spread->entries, struct moments)[spread->first], &spread->newer);
}

static bool change_deviation(struct function *function, struct value value, int sign) {
    if (value_is_number(value)) {
        value = value_double(number_to_double(value));
        spread_change(function, value, value, sign);
    }
    return true;
}

static bool add_to_deviation(struct function *function, UNUSED const struct step *step, const struct item *item) {
    return change_deviation(function, item->value, 1);
}

static bool remove_from_deviation(struct function *function, UNUSED const struct step *step, const struct item *item) {
    return change_deviation(function, item->value, -1);
}

static bool deviation_result(struct function *function, UNUSED const struct step *step, struct value *out) {
    const struct spread *spread = function->state;
    struct moments all = spread_moments(spread);
    int64_t freedom = all.count - function->variant;
    *out = freedom <= 0 || spread->non_finite.count > 0 ? value_null()
           : all.count == 1                             ? value_int32(0)
                                                        : value_double(sqrt(all.products.real / (double)freedom));
    return true;
}

static bool change_covariance(struct function *function, struct value pair, int sign) {
    if (pair.type == BSON_TYPE_ARRAY && document_count(pair.bytes) == 2) {
        struct value x = document_at(pair.bytes, 0);
        struct value y = document_at(pair.bytes, 1);
        if (value_is_number(x) && value_is_number(y)) {
            spread_change(function, x, y, sign);
        }
    }
    return true;
}

static bool add_to_covariance(struct function *function, UNUSED const struct step *step, const struct item *item) {
    return change_covariance(function, item->value, 1);
}

static bool remove_from_covariance(struct function *function, UNUSED const struct step *step, const struct item *item) {
    return change_covariance(function, item->value, -1);
}

static bool covariance_result(struct function *function, UNUSED const struct step *step, struct value *out) {
    const struct spread *spread = function->state;
    struct moments all = spread_moments(spread);
    int64_t freedom = all.count - function->variant;
    bool is_non_finite = spread->non_finite.count > 0 && (all.count > 1 || !function_slides(function));
    *out = freedom <= 0    ? value_null()
           : is_non_finite ? moving_sum_value(&spread->non_finite)
                           : over(all.products, value_int64(freedom));
    return true;
}

const struct method deviation_method = {sizeof(struct spread), add_to_deviation, remove_from_deviation,
                                        deviation_result};
const struct method covariance_method = {sizeof(struct spread), add_to_covariance, remove_from_covariance,
                                         covariance_result};

struct integral {
    struct moving_sum area;
    struct item newest;
    int64_t nans; /* Points with one, which border no area. */
};

static bool has_nan(const struct item *point) {
    return number_is_nan(point->position) || number_is_nan(point->value);
}

static void change_area(struct function *function, const struct item *left, const struct item *right, int sign) {
    struct integral *integral = function->state;
    if (!has_nan(left) && !has_nan(right)) {
        struct value doubled = times(plus(left->value, right->value), minus(right->position, left->position));
        moving_sum_change(&integral->area, over(doubled, value_double(2)), sign, &function->arena);
    }
}

static bool check_point(const struct function *function, const struct item *point, struct error *err) {
    bool is_date = point->position.type == BSON_TYPE_DATE_TIME;
    bool has_unit = !value_is_missing(function->parameters[0]);
    if (!value_is_number(point->value) || (!is_date && !value_is_number(point->position))) {
        return error_set(err, ERROR_INTEGRAL_TYPE,
                         "$integral needs a number as input, and a number or a date to sort by");
    }
    return is_date == has_unit || error_set(err, has_unit ? ERROR_INTEGRAL_NEEDS_DATES : ERROR_INTEGRAL_NEEDS_NUMBERS,
                                            "$integral needs a unit over dates, and none over numbers");
}

static bool add_to_integral(struct function *function, const struct step *step, const struct item *item) {
    struct integral *integral = function->state;
    if (!check_point(function, item, step->err)) {
        return false;
    }
    if (function->count > 1) {
        change_area(function, &integral->newest, item, 1);
    }
    integral->nans += has_nan(item);
    integral->newest = *item;
    return true;
}

static bool remove_from_integral(struct function *function, const struct step *step, const struct item *item) {
    struct item next;
    ((struct integral *)function->state)->nans -= has_nan(item);
    if (function->count == 0) {
        return true;
    }
    if (!function_oldest(function, step, &next)) {
        return false;
    }
    change_area(function, item, &next, -1);
    return true;
}

static bool integral_result(struct function *function, UNUSED const struct step *step, struct value *out) {
    const struct integral *integral = function->state;
    struct value unit_ms = function->parameters[0];
    struct value area = moving_sum_value(&integral->area);
    *out = function->count == 0        ? value_null()
           : integral->nans > 0        ? value_double(NAN)
           : value_is_missing(unit_ms) ? area
                                       : over(area, unit_ms);
    return true;
}

const struct method integral_method = {sizeof(struct integral), add_to_integral, remove_from_integral, integral_result};
