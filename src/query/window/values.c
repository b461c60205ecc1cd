/* query/window/values.c: the methods that keep some of a window's values: in a queue if they can, and else in a tree.
 */
#include <math.h>

#include "doc/compare.h"
#include "query/window/arithmetic.h"
#include "query/window/function.h"
#include "query/window/nodes.h"

enum { ERROR_SCALER_SLIDING = 10487000, ERROR_SCALER_GROWING = 10487001, ERROR_SCALER_GROWING_RANGE = 10487004 };

/* A value, and what it is ordered by. */
struct ranked {
    struct value rank;
    struct value output; /* Missing if the rank is the output. */
    const struct collation *collation;
};

static struct ranked by_value(const struct function *function, struct value value) {
    return (struct ranked){.rank = value, .collation = function->collation};
}

/* Of the [sort key, output] that $top and its like are given. */
static struct ranked by_sort_key(struct value pair) {
    return (struct ranked){value_string(value_binary_bytes(document_at(pair.bytes, 0))), document_at(pair.bytes, 1)};
}

static struct value output_of(const struct node *node) {
    return node == NULL ? value_null() : value_is_missing(node->output) ? node->rank : node->output;
}

static size_t n_of(const struct function *function) {
    return (size_t)function->parameters[0].int64;
}

static bool push_result(const struct function *function, const struct step *step, struct builder *array,
                        struct value value) {
    builder_push(array, value);
    return builder_size(array) <= ACCUMULATOR_SIZE_MAX ||
           error_set(step->err, ERROR_EXCEEDED_MEMORY_LIMIT, "%s would give more than %d MiB for one document",
                     function->name, ACCUMULATOR_SIZE_MAX / MIB);
}

static bool check_array(const struct function *function, const struct step *step, struct value value) {
    return value.type == BSON_TYPE_ARRAY || value_is_missing(value) ||
           error_set(step->err, ERROR_TYPE_MISMATCH, "%s needs arrays, not a value of type %s", function->name,
                     value_type_name(value.type));
}

static struct slice elements_of(struct value array) {
    return value_is_missing(array) ? document_empty() : array.bytes;
}

/* Queues in the order of the rows. */

static void drop_row(struct nodes *queue, int64_t index) {
    while (queue->count > 0 && queue->ends[OLDEST]->index == index) {
        queue_pop(queue, OLDEST);
    }
}

static bool remove_from_queue(struct function *function, UNUSED const struct step *step, const struct item *item) {
    drop_row(function->state, item->index);
    return true;
}

static void append(struct function *function, struct value value, int64_t index) {
    queue_push(function->state, node_new(function->state, value, value_missing(), &function->arena), index);
}

static bool add_to_push(struct function *function, UNUSED const struct step *step, const struct item *item) {
    if (!value_is_missing(item->value)) {
        append(function, item->value, item->index);
    }
    return true;
}

static bool add_to_concat(struct function *function, const struct step *step, const struct item *item) {
    if (!check_array(function, step, item->value)) {
        return false;
    }
    if (!document_is_empty(elements_of(item->value))) {
        append(function, item->value, item->index);
    }
    return true;
}

static bool add_to_first_n(struct function *function, UNUSED const struct step *step, const struct item *item) {
    if (function_slides(function) || (size_t)function->count <= n_of(function)) {
        append(function, value_or_null(item->value), item->index);
    }
    return true;
}

static bool add_to_last_n(struct function *function, UNUSED const struct step *step, const struct item *item) {
    struct nodes *queue = function->state;
    if (queue->count == n_of(function)) {
        queue_pop(queue, OLDEST);
    }
    append(function, value_or_null(item->value), item->index);
    return true;
}

static bool list_queue(struct function *function, const struct step *step, size_t count, struct value *out) {
    struct builder array = builder_array(step->scratch);
    const struct nodes *queue = function->state;
    for (const struct node *node = queue->ends[OLDEST]; node != NULL && count-- > 0; node = node->sides[NEWEST]) {
        if (!push_result(function, step, &array, node->rank)) {
            return false;
        }
    }
    *out = builder_finish_value(&array);
    return true;
}

static bool push_all_result(struct function *function, const struct step *step, struct value *out) {
    return list_queue(function, step, SIZE_MAX, out);
}

static bool first_n_result(struct function *function, const struct step *step, struct value *out) {
    return list_queue(function, step, n_of(function), out);
}

static bool concat_result(struct function *function, const struct step *step, struct value *out) {
    struct builder array = builder_array(step->scratch);
    const struct nodes *queue = function->state;
    for (const struct node *node = queue->ends[OLDEST]; node != NULL; node = node->sides[NEWEST]) {
        FOR_EACH_FIELD (element, node->rank.bytes) {
            if (!push_result(function, step, &array, element.value)) {
                return false;
            }
        }
    }
    *out = builder_finish_value(&array);
    return true;
}

const struct method push_method = {sizeof(struct nodes), add_to_push, remove_from_queue, push_all_result};
const struct method concat_method = {sizeof(struct nodes), add_to_concat, remove_from_queue, concat_result};
const struct method first_n_method = {sizeof(struct nodes), add_to_first_n, remove_from_queue, first_n_result};
const struct method last_n_method = {sizeof(struct nodes), add_to_last_n, remove_from_queue, push_all_result};

/* Monotonic queues. A value that a newer one beats can never be the extreme again, so the oldest that is left is it. */

static void offer_extreme(struct function *function, struct nodes *queue, int end, struct ranked ranked,
                          int64_t index) {
    /* As in mongod, a tie goes to the older value, except for the greatest of a sliding window. */
    int margin = end == GREATEST && function_slides(function) ? 0 : 1;
    while (queue->count > 0 &&
           end * value_compare(ranked.rank, queue->ends[NEWEST]->rank, ranked.collation) >= margin) {
        queue_pop(queue, NEWEST);
    }
    if (queue->count == 0 || function_slides(function)) {
        queue_push(queue, node_new(queue, ranked.rank, ranked.output, &function->arena), index);
    }
}

static bool add_to_extreme(struct function *function, UNUSED const struct step *step, const struct item *item) {
    if (!value_is_nullish(item->value)) {
        offer_extreme(function, function->state, function->variant, by_value(function, item->value), item->index);
    }
    return true;
}

static bool add_to_best(struct function *function, UNUSED const struct step *step, const struct item *item) {
    offer_extreme(function, function->state, function->variant, by_sort_key(item->value), item->index);
    return true;
}

static bool extreme_result(struct function *function, UNUSED const struct step *step, struct value *out) {
    *out = output_of(((const struct nodes *)function->state)->ends[OLDEST]);
    return true;
}

const struct method extreme_method = {sizeof(struct nodes), add_to_extreme, remove_from_queue, extreme_result};
const struct method best_method = {sizeof(struct nodes), add_to_best, remove_from_queue, extreme_result};

struct scaler {
    struct nodes least, greatest;
};

static bool check_scalable(const struct function *function, const struct step *step, struct value value) {
    int code = function_slides(function)   ? ERROR_SCALER_SLIDING
               : function->bounds.is_range ? ERROR_SCALER_GROWING_RANGE
                                           : ERROR_SCALER_GROWING;
    return value_is_number(value) || error_set(step->err, code, "$minMaxScaler needs numbers, not a value of type %s",
                                               value_type_name(value.type));
}

static bool add_to_scaler(struct function *function, const struct step *step, const struct item *item) {
    struct scaler *scaler = function->state;
    if (!check_scalable(function, step, item->value)) {
        return false;
    }
    offer_extreme(function, &scaler->least, LEAST, by_value(function, item->value), item->index);
    offer_extreme(function, &scaler->greatest, GREATEST, by_value(function, item->value), item->index);
    return true;
}

static bool remove_from_scaler(struct function *function, UNUSED const struct step *step, const struct item *item) {
    struct scaler *scaler = function->state;
    drop_row(&scaler->least, item->index);
    drop_row(&scaler->greatest, item->index);
    return true;
}

static bool scaler_result(struct function *function, const struct step *step, struct value *out) {
    const struct scaler *scaler = function->state;
    struct value least = output_of(scaler->least.ends[OLDEST]);
    struct value greatest = output_of(scaler->greatest.ends[OLDEST]);
    const struct value *scale = function->parameters;
    struct item current;
    step->op->metadata = step->metadata;
    if (!function_item(function, step, step->index, step->document, &current) ||
        !check_scalable(function, step, current.value)) {
        return false;
    }
    *out = scale[0];
    if (!value_equal(least, greatest, NULL) && !is_zero(minus(greatest, least))) {
        struct value share = over(minus(current.value, least), minus(greatest, least));
        *out = plus(times(share, minus(scale[1], scale[0])), scale[0]);
    }
    return true;
}

const struct method scaler_method = {sizeof(struct scaler), add_to_scaler, remove_from_scaler, scaler_result,
                                     .reads_row = true};

/* Trees. A value goes after its equals, so the first of them is the oldest, which is the one to leave (WINDOW-1). */

static void insert(struct function *function, struct ranked ranked) {
    struct nodes *tree = function->state;
    tree_insert(tree, tree_count_below(tree, ranked.rank, true, ranked.collation),
                node_new(tree, ranked.rank, ranked.output, &function->arena));
}

static void erase(struct function *function, struct ranked ranked) {
    tree_remove(function->state, tree_count_below(function->state, ranked.rank, false, ranked.collation));
}

/* A window that only grows needs no more than the best n. */
static void offer_best_n(struct function *function, struct ranked ranked) {
    struct nodes *tree = function->state;
    if (!function_slides(function) && tree->count == n_of(function)) {
        size_t worst = function->variant == LEAST ? tree->count - 1 : 0;
        if (value_compare(ranked.rank, tree_at(tree, worst)->rank, ranked.collation) != function->variant) {
            return;
        }
        tree_remove(tree, worst);
    }
    insert(function, ranked);
}

static bool add_to_best_n(struct function *function, UNUSED const struct step *step, const struct item *item) {
    if (!value_is_nullish(item->value)) {
        offer_best_n(function, by_value(function, item->value));
    }
    return true;
}

static bool remove_from_best_n(struct function *function, UNUSED const struct step *step, const struct item *item) {
    if (!value_is_nullish(item->value)) {
        erase(function, by_value(function, item->value));
    }
    return true;
}

static bool add_to_sorted_n(struct function *function, UNUSED const struct step *step, const struct item *item) {
    offer_best_n(function, by_sort_key(item->value));
    return true;
}

static bool remove_from_sorted_n(struct function *function, UNUSED const struct step *step, const struct item *item) {
    erase(function, by_sort_key(item->value));
    return true;
}

static bool list_best(struct function *function, const struct step *step, bool is_descending, struct value *out) {
    const struct nodes *tree = function->state;
    size_t count = min_size(tree->count, n_of(function));
    size_t first = function->variant == LEAST ? 0 : tree->count - count;
    struct builder array = builder_array(step->scratch);
    for (size_t i = 0; i < count; i++) {
        if (!push_result(function, step, &array,
                         output_of(tree_at(tree, first + (is_descending ? count - 1 - i : i))))) {
            return false;
        }
    }
    *out = builder_finish_value(&array);
    return true;
}

static bool best_n_result(struct function *function, const struct step *step, struct value *out) {
    return list_best(function, step, function->variant == GREATEST, out);
}

static bool sorted_n_result(struct function *function, const struct step *step, struct value *out) {
    return list_best(function, step, false, out);
}

const struct method best_n_method = {sizeof(struct nodes), add_to_best_n, remove_from_best_n, best_n_result};
const struct method sorted_n_method = {sizeof(struct nodes), add_to_sorted_n, remove_from_sorted_n, sorted_n_result};

static void add_member(struct function *function, struct value value) {
    const struct nodes *tree = function->state;
    if (function_slides(function) || tree_count_below(tree, value, false, function->collation) ==
                                         tree_count_below(tree, value, true, function->collation)) {
        insert(function, by_value(function, value));
    }
}

static bool add_to_set(struct function *function, UNUSED const struct step *step, const struct item *item) {
    if (!value_is_missing(item->value)) {
        add_member(function, item->value);
    }
    return true;
}

static bool remove_from_set(struct function *function, UNUSED const struct step *step, const struct item *item) {
    if (!value_is_missing(item->value)) {
        erase(function, by_value(function, item->value));
    }
    return true;
}

static bool add_to_union(struct function *function, const struct step *step, const struct item *item) {
    if (!check_array(function, step, item->value)) {
        return false;
    }
    FOR_EACH_FIELD (element, elements_of(item->value)) {
        if (!function_check(function, step)) {
            return false;
        }
        add_member(function, element.value);
    }
    return true;
}

static bool remove_from_union(struct function *function, UNUSED const struct step *step, const struct item *item) {
    FOR_EACH_FIELD (element, elements_of(item->value)) {
        erase(function, by_value(function, element.value));
    }
    return true;
}

static bool set_result(struct function *function, const struct step *step, struct value *out) {
    const struct nodes *tree = function->state;
    struct builder array = builder_array(step->scratch);
    for (size_t position = 0; position < tree->count;) {
        struct value member = tree_at(tree, position)->rank;
        if (!push_result(function, step, &array, member)) {
            return false;
        }
        position = tree_count_below(tree, member, true, function->collation);
    }
    *out = builder_finish_value(&array);
    return true;
}

const struct method set_method = {sizeof(struct nodes), add_to_set, remove_from_set, set_result};
const struct method union_method = {sizeof(struct nodes), add_to_union, remove_from_union, set_result};

static bool is_sampled(struct value value) {
    return value_is_number(value) && !number_is_nan(value);
}

static bool add_to_sample(struct function *function, UNUSED const struct step *step, const struct item *item) {
    if (is_sampled(item->value)) {
        insert(function, (struct ranked){value_double(number_to_double(item->value))});
    }
    return true;
}

static bool remove_from_sample(struct function *function, UNUSED const struct step *step, const struct item *item) {
    if (is_sampled(item->value)) {
        erase(function, (struct ranked){value_double(number_to_double(item->value))});
    }
    return true;
}

static struct value percentile_of(const struct nodes *tree, double fraction) {
    size_t rank = (size_t)ceil(fraction * (double)tree->count);
    return tree->count > 0 ? tree_at(tree, max_size(rank, 1) - 1)->rank : value_null();
}

/* The parameter is the array of fractions, except for $median. */
static bool percentile_result(struct function *function, const struct step *step, struct value *out) {
    if (function->parameters[0].type != BSON_TYPE_ARRAY) {
        *out = percentile_of(function->state, 0.5);
        return true;
    }
    struct builder array = builder_array(step->scratch);
    FOR_EACH_FIELD (fraction, function->parameters[0].bytes) {
        builder_push(&array, percentile_of(function->state, number_to_double(fraction.value)));
    }
    *out = builder_finish_value(&array);
    return true;
}

const struct method percentile_method = {sizeof(struct nodes), add_to_sample, remove_from_sample, percentile_result};
