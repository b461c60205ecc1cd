/* Operators that take arrays as sets. Each set is sorted once, so none of them is quadratic. */
#include <stdlib.h>

#include "doc/expr/node.h"

enum {
    ERROR_ALL_TRUE_TYPE = 17040,
    ERROR_ANY_TRUE_TYPE = 17041,
    ERROR_SUBSET_SECOND_TYPE = 17042,
    ERROR_UNION_TYPE = 17043,
    ERROR_EQUALS_TYPE = 17044,
    ERROR_EQUALS_OPERANDS = 17045,
    ERROR_SUBSET_FIRST_TYPE = 17046,
    ERROR_INTERSECTION_TYPE = 17047,
    ERROR_DIFFERENCE_FIRST_TYPE = 17048,
    ERROR_DIFFERENCE_SECOND_TYPE = 17049,
    ERROR_SUBSET_CONSTANT_TYPE = 17311,
    ERROR_EQUALS_CONSTANT_TYPE = 5887502,
};

static int compare_positions(const void *left, const void *right) {
    const struct element *a = left;
    const struct element *b = right;
    return (a->position > b->position) - (a->position < b->position);
}

static int compare_values(const void *left, const void *right, void *collation) {
    int sign = value_compare(((const struct element *)left)->value, ((const struct element *)right)->value, collation);
    return sign != 0 ? sign : compare_positions(left, right);
}

/* The array's distinct elements in order. Of equal ones the first stays. */
static bool read_set(const struct call *call, struct value array, int type_code, struct elements *set) {
    const struct collation *collation = call->node->collation;
    if (!call_expect(call, array, BSON_TYPE_ARRAY, "operand", type_code) ||
        !call_read_elements(call, array.bytes, set)) {
        return false;
    }
    qsort_r(set->items, set->count, sizeof(struct element), compare_values, (void *)collation);
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++) {
        if (kept == 0 || !value_equal(set->items[kept - 1].value, set->items[i].value, collation)) {
            set->items[kept++] = set->items[i];
        }
    }
    set->count = kept;
    return call_check(call);
}

/* Keeps the elements that `other` has, or those that it lacks. */
static void filter_set(const struct call *call, struct elements *set, struct elements other, bool keep_shared) {
    size_t kept = 0;
    size_t j = 0;
    for (size_t i = 0; i < set->count; i++) {
        int sign = 1;
        while (j < other.count &&
               (sign = value_compare(other.items[j].value, set->items[i].value, call->node->collation)) < 0) {
            j++;
        }
        if ((sign == 0) == keep_shared) {
            set->items[kept++] = set->items[i];
        }
    }
    set->count = kept;
}

static bool apply_union(const struct call *call) {
    struct builder all = builder_array(call->arena);
    for (size_t i = 0; i < call->node->count; i++) {
        struct value array;
        if (!call_require(call, i, &array) || !call_expect(call, array, BSON_TYPE_ARRAY, "operand", ERROR_UNION_TYPE)) {
            return false;
        }
        FOR_EACH_FIELD (element, array.bytes) {
            if (!call_push(call, &all, element.value)) {
                return false;
            }
        }
    }
    struct elements set;
    return read_set(call, builder_finish_value(&all), ERROR_UNION_TYPE, &set) && call_return_elements(call, set);
}

static bool apply_intersection(const struct call *call) {
    struct elements shared = {0};
    for (size_t i = 0; i < call->node->count; i++) {
        struct value array;
        struct elements next;
        if (!call_require(call, i, &array) || !read_set(call, array, ERROR_INTERSECTION_TYPE, &next)) {
            return false;
        }
        if (i == 0) {
            shared = next;
        } else {
            filter_set(call, &shared, next, true);
        }
    }
    return call_return_elements(call, shared);
}

static bool apply_difference(const struct call *call) {
    struct elements rest;
    struct elements second;
    if (!read_set(call, call->args[0], ERROR_DIFFERENCE_FIRST_TYPE, &rest) ||
        !read_set(call, call->args[1], ERROR_DIFFERENCE_SECOND_TYPE, &second)) {
        return false;
    }
    filter_set(call, &rest, second, false);
    qsort(rest.items, rest.count, sizeof(struct element), compare_positions);
    return call_return_elements(call, rest);
}

static bool prepare_is_subset(struct parser *parser, struct expr *node) {
    struct value constant;
    return !expr_has_constant(node, 1, &constant) || constant.type == BSON_TYPE_ARRAY ||
           error_set(parser->err, ERROR_SUBSET_CONSTANT_TYPE, "$setIsSubset needs arrays, not a value of type %s",
                     value_type_name(constant.type));
}

static bool evaluate_set(const struct call *call, size_t position, int type_code, struct elements *set) {
    struct value array;
    return call_evaluate(call, position, &array) && read_set(call, array, type_code, set);
}

static bool apply_is_subset(const struct call *call) {
    struct elements rest;
    struct elements second;
    if (!evaluate_set(call, 0, ERROR_SUBSET_FIRST_TYPE, &rest) ||
        !evaluate_set(call, 1, ERROR_SUBSET_SECOND_TYPE, &second)) {
        return false;
    }
    filter_set(call, &rest, second, false);
    return call_return(call, value_bool(rest.count == 0));
}

static bool check_equals(struct parser *parser, const struct expr *node) {
    return node->count >= 2 ||
           error_set(parser->err, ERROR_EQUALS_OPERANDS, "$setEquals takes 2 or more operands, not %zu", node->count);
}

static bool fold_equals(struct parser *parser, struct expr *node) {
    for (size_t i = 0; i < node->count; i++) {
        struct value constant;
        if (!parser_fold(parser, node->operands[i])) {
            return false;
        }
        if (expr_has_constant(node, i, &constant) && constant.type != BSON_TYPE_ARRAY) {
            return error_set(parser->err, ERROR_EQUALS_CONSTANT_TYPE, "$setEquals needs arrays, not a value of type %s",
                             value_type_name(constant.type));
        }
    }
    return true;
}

static bool apply_equals(const struct call *call) {
    struct elements first;
    if (!evaluate_set(call, 0, ERROR_EQUALS_TYPE, &first)) {
        return false;
    }
    for (size_t i = 1; i < call->node->count; i++) {
        struct elements next;
        if (!evaluate_set(call, i, ERROR_EQUALS_TYPE, &next)) {
            return false;
        }
        bool same_size = next.count == first.count;
        filter_set(call, &next, first, false);
        if (!same_size || next.count > 0) {
            return call_return(call, value_bool(false));
        }
    }
    return call_return(call, value_bool(true));
}

/* The variant is the truth value that settles the result. */
static bool apply_quantifier(const struct call *call) {
    bool decisive = call_variant(call);
    if (!call_expect(call, call->args[0], BSON_TYPE_ARRAY, "operand",
                     decisive ? ERROR_ANY_TRUE_TYPE : ERROR_ALL_TRUE_TYPE)) {
        return false;
    }
    FOR_EACH_FIELD (element, call->args[0].bytes) {
        if (value_is_true(element.value) == decisive) {
            return call_return(call, value_bool(decisive));
        }
    }
    return call_return(call, value_bool(!decisive));
}

const struct expr_operator expr_set_operators[] = {
    {"$setUnion", apply_union, .flags = OPERATOR_LAZY | OPERATOR_ASSOCIATIVE | OPERATOR_COMMUTATIVE_UNLESS_COLLATED},
    {"$setIntersection", apply_intersection, .flags = OPERATOR_LAZY | OPERATOR_ASSOCIATIVE | OPERATOR_COMMUTATIVE},
    {"$setDifference", apply_difference, 2, 2, OPERATOR_NULL_IF_ANY},
    {"$setIsSubset", apply_is_subset, 2, 2, OPERATOR_LAZY, .prepare = prepare_is_subset},
    {"$setEquals", apply_equals, .flags = OPERATOR_LAZY, .check = check_equals, .fold = fold_equals},
    {"$allElementsTrue", apply_quantifier, 1, 1, .variant = false},
    {"$anyElementTrue", apply_quantifier, 1, 1, .variant = true},
    {0},
};
