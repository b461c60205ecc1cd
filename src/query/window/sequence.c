/* query/window/sequence.c: the methods that need only the ends of their window, or what they have made of it so far. */
#include "doc/compare.h"
#include "query/window/arithmetic.h"
#include "query/window/function.h"

enum {
    ERROR_DERIVATIVE_NEEDS_DATES = 5624900,
    ERROR_DERIVATIVE_NEEDS_UNIT = 5624901,
    ERROR_DERIVATIVE_NEEDS_NUMBERS = 5624902,
    ERROR_DERIVATIVE_INPUT = 5624903,
    ERROR_FILL_REPEATS = 6050106,
};

/* The accumulator of $group, for a window that only grows. */

static bool start_accumulated(struct function *function, const struct step *step) {
    struct accumulator_state **state = function->state;
    return *state != NULL ||
           accumulator_start(function->accumulator, value_missing(), &function->arena, step->op, state, step->err);
}

static bool add_accumulated(struct function *function, const struct step *step, const struct item *item) {
    struct accumulator_state **state = function->state;
    return start_accumulated(function, step) && accumulator_add(*state, item->value, step->err);
}

static bool accumulated_result(struct function *function, const struct step *step, struct value *out) {
    struct accumulator_state **state = function->state;
    return start_accumulated(function, step) && accumulator_finish(*state, step->scratch, out, step->err);
}

const struct method accumulated_method = {sizeof(struct accumulator_state *), add_accumulated, NULL,
                                          accumulated_result};

/* The ends. The first of a sliding window is on its tape. */

struct kept_item {
    struct item item;
    struct buffer bytes;
};

struct ends {
    struct kept_item first, last;
};

static void keep(struct function *function, struct kept_item *kept, const struct item *item) {
    kept->item = *item;
    kept->item.value = function_keep(function, &kept->bytes, item->value);
}

static bool add_first(struct function *function, UNUSED const struct step *step, const struct item *item) {
    if (!function_slides(function) && function->count == 1) {
        keep(function, &((struct ends *)function->state)->first, item);
    }
    return true;
}

static bool add_last(struct function *function, UNUSED const struct step *step, const struct item *item) {
    keep(function, &((struct ends *)function->state)->last, item);
    return true;
}

static bool add_ends(struct function *function, const struct step *step, const struct item *item) {
    return add_first(function, step, item) && add_last(function, step, item);
}

/* These two give the item with the operator's input as its value, which is missing for an empty window. */

static bool read_first(struct function *function, const struct step *step, struct item *out) {
    *out = ((const struct ends *)function->state)->first.item;
    return function->count == 0 || ((!function_slides(function) || function_oldest(function, step, out)) &&
                                    function_input_of(function, step, out, &out->value));
}

static bool read_last(struct function *function, const struct step *step, struct item *out) {
    *out = function->count > 0 ? ((const struct ends *)function->state)->last.item : (struct item){0};
    return function->count == 0 || function_input_of(function, step, out, &out->value);
}

static bool first_result(struct function *function, const struct step *step, struct value *out) {
    struct item first;
    bool ok = read_first(function, step, &first);
    *out = value_or_null(first.value);
    return ok;
}

static bool last_result(struct function *function, const struct step *step, struct value *out) {
    struct item last;
    bool ok = read_last(function, step, &last);
    *out = value_or_null(last.value);
    return ok;
}

static bool shift_result(struct function *function, const struct step *step, struct value *out) {
    struct item only;
    bool ok = read_first(function, step, &only);
    *out = value_is_missing(only.value) ? function->parameters[0] : only.value;
    return ok;
}

static bool is_date(struct value value) {
    return value.type == BSON_TYPE_DATE_TIME;
}

static bool check_derivative(const struct item *a, const struct item *b, bool has_unit, struct error *err) {
    if (has_unit ? !is_date(a->position) || !is_date(b->position)
                 : !value_is_number(a->position) || !value_is_number(b->position)) {
        int code = has_unit                                       ? ERROR_DERIVATIVE_NEEDS_DATES
                   : is_date(a->position) || is_date(b->position) ? ERROR_DERIVATIVE_NEEDS_UNIT
                                                                  : ERROR_DERIVATIVE_NEEDS_NUMBERS;
        return error_set(err, code, "$derivative must sort by dates if it has a unit, and otherwise by numbers");
    }
    bool are_known =
        (is_date(a->value) || value_is_number(a->value)) && (is_date(b->value) || value_is_number(b->value));
    return (are_known && is_date(a->value) == is_date(b->value)) ||
           error_set(err, are_known ? ERROR_TYPE_MISMATCH : ERROR_DERIVATIVE_INPUT,
                     "$derivative needs two numbers or two dates as input, not values of type %s and %s",
                     value_type_name(a->value.type), value_type_name(b->value.type));
}

static bool derivative_result(struct function *function, const struct step *step, struct value *out) {
    struct value unit_ms = function->parameters[0];
    struct item first;
    struct item last;
    *out = value_null();
    if (function->count == 0) {
        return true;
    }
    if (!read_first(function, step, &first) || !read_last(function, step, &last) ||
        !check_derivative(&first, &last, !value_is_missing(unit_ms), step->err)) {
        return false;
    }
    struct value run = minus(last.position, first.position);
    if (!is_zero(run)) {
        struct value slope = over(minus(last.value, first.value), run);
        *out = value_is_missing(unit_ms) ? slope : times(slope, unit_ms);
    }
    return true;
}

const struct method first_method = {sizeof(struct ends), add_first, NULL, first_result};
const struct method last_method = {sizeof(struct ends), add_last, NULL, last_result};
const struct method shift_method = {sizeof(struct ends), add_first, NULL, shift_result};
const struct method derivative_method = {sizeof(struct ends), add_ends, NULL, derivative_result};

/* The rest are given each row as it becomes the current one. */

struct ranking {
    struct buffer key;
    int64_t rank, dense_rank;
};

static bool add_ranked(struct function *function, UNUSED const struct step *step, const struct item *item) {
    struct ranking *ranking = function->state;
    if (!slice_equal(item->value.bytes, buffer_slice(&ranking->key))) {
        function_keep(function, &ranking->key, item->value);
        ranking->rank = function->count;
        ranking->dense_rank++;
    }
    return true;
}

static bool rank_result(struct function *function, UNUSED const struct step *step, struct value *out) {
    *out = value_integer(((const struct ranking *)function->state)->rank);
    return true;
}

static bool dense_rank_result(struct function *function, UNUSED const struct step *step, struct value *out) {
    *out = value_integer(((const struct ranking *)function->state)->dense_rank);
    return true;
}

static bool document_number_result(struct function *function, UNUSED const struct step *step, struct value *out) {
    *out = value_integer(function->count);
    return true;
}

const struct method rank_method = {sizeof(struct ranking), add_ranked, NULL, rank_result};
const struct method dense_rank_method = {sizeof(struct ranking), add_ranked, NULL, dense_rank_result};
const struct method document_number_method = {sizeof(struct ranking), add_ranked, NULL, document_number_result};

static bool add_observed(struct function *function, const struct step *step, const struct item *item) {
    return value_is_nullish(item->value) || add_last(function, step, item);
}

const struct method locf_method = {sizeof(struct ends), add_observed, NULL, last_result};

/* It is computed in decimals whatever the input, which gives mongod's results to the last bit. */
struct moving_average {
    bson_decimal128_t value;
    bool has_value;
    bool has_decimals;
};

static bool add_to_moving_average(struct function *function, UNUSED const struct step *step, const struct item *item) {
    struct moving_average *average = function->state;
    if (!value_is_number(item->value)) {
        return true;
    }
    bson_decimal128_t number = number_to_decimal(item->value);
    average->value = !average->has_value
                         ? number
                         : decimal_add(decimal_multiply(number, function->parameters[0].decimal),
                                       decimal_multiply(average->value, function->parameters[1].decimal));
    average->has_value = true;
    average->has_decimals |= item->value.type == BSON_TYPE_DECIMAL128;
    return true;
}

static bool moving_average_result(struct function *function, UNUSED const struct step *step, struct value *out) {
    const struct moving_average *average = function->state;
    *out = !average->has_value     ? value_null()
           : average->has_decimals ? value_decimal(average->value)
                                   : value_double(decimal_to_double(average->value));
    return true;
}

const struct method moving_average_method = {sizeof(struct moving_average), add_to_moving_average, NULL,
                                             moving_average_result};

struct interpolation {
    struct item current;
    struct item before; /* The latest row with a value. */
    struct item after;  /* The next such row, once a gap has been met. Its value is missing if there is none. */
};

static bool check_fillable(const struct interpolation *line, const struct item *item, struct error *err) {
    struct value previous = line->current.position;
    if (!value_is_number(item->value) && !value_is_nullish(item->value)) {
        return error_set(err, ERROR_TYPE_MISMATCH, "$linearFill needs numbers or null, not a value of type %s",
                         value_type_name(item->value.type));
    }
    if ((!is_date(item->position) && !value_is_number(item->position)) ||
        (!value_is_missing(previous) && is_date(previous) != is_date(item->position))) {
        return error_set(err, ERROR_TYPE_MISMATCH, "$linearFill must sort by numbers alone, or by dates alone");
    }
    return !value_equal(previous, item->position, NULL) ||
           error_set(err, ERROR_FILL_REPEATS, "$linearFill cannot fill a partition in which a sortBy value repeats");
}

static bool add_to_line(struct function *function, const struct step *step, const struct item *item) {
    struct interpolation *line = function->state;
    if (!check_fillable(line, item, step->err)) {
        return false;
    }
    line->current = *item;
    line->before = value_is_number(item->value) ? *item : line->before;
    return true;
}

static bool find_end_of_gap(struct function *function, const struct step *step, struct interpolation *line) {
    struct tape_head scout = {0};
    struct row row;
    bool ok = true;
    tape_head_follow(&scout, &function->lead);
    for (int64_t index = step->index + 1; ok; index++) {
        arena_reset(step->scratch);
        line->after = (struct item){.index = index};
        ok = function_check(function, step) &&
             partition_read(step->partitions, &scout, index, step->op, &row, step->err) &&
             (row_is_end(row) || function_item(function, step, index, row.document, &line->after));
        if (ok && (row_is_end(row) || !value_is_nullish(line->after.value))) {
            break;
        }
    }
    tape_head_free(&scout);
    return ok && (row_is_end(row) || check_fillable(line, &line->after, step->err));
}

static bool line_result(struct function *function, const struct step *step, struct value *out) {
    struct interpolation *line = function->state;
    *out = value_is_number(line->current.value) ? line->current.value : value_null();
    if (value_is_number(*out) || value_is_missing(line->before.value)) {
        return true;
    }
    if (line->after.index <= step->index && !find_end_of_gap(function, step, line)) {
        return false;
    }
    if (!value_is_missing(line->after.value)) {
        const struct item *before = &line->before;
        struct value slope =
            over(minus(line->after.value, before->value), minus(line->after.position, before->position));
        *out = plus(before->value, times(minus(line->current.position, before->position), slope));
    }
    return true;
}

const struct method linear_fill_method = {sizeof(struct interpolation), add_to_line, NULL, line_result};
