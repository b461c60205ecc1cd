/* Operators that take arrays as sets. Each set is sorted once, so none of them is quadratic. */
#include <stdlib.h>

#include "doc/expr/node.h"
#include "doc/match/value_set.h"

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

static struct members members_of(struct slice array, const struct collation *collation, struct arena *arena) {
    struct members members;
    members.values = array_elements(array, arena, &members.count);
    members.count = value_set_sort(members.values, members.count, collation);
    return members;
}

bool expr_prepare_members(struct parser *parser, struct expr *node) {
    enum { PREPARED_BYTES_MIN = 256 };
    struct value array;
    node->prepared = NULL;
    if (node->count == 0 || !expr_has_constant(node, node->count - 1, &array) || array.type != BSON_TYPE_ARRAY ||
        array.bytes.size < PREPARED_BYTES_MIN) {
        return true;
    }
    struct members *members = ARENA_NEW(parser->env->arena, struct members);
    *members = members_of(array.bytes, node->collation, parser->env->arena);
    if (!parser_check_memory(parser)) {
        return false;
    }
    node->prepared = members;
    return true;
}

bool call_has_member(const struct call *call, struct members members, struct value value) {
    return value_set_find(members.values, members.count, value, call->node->collation) != NULL;
}

/* `array` is the value of the operand at that position. */
static bool read_members(const struct call *call, size_t position, struct value array, int type_code,
                         struct members *out) {
    if (position + 1 == call->node->count && call->node->prepared != NULL) {
        *out = *(const struct members *)call->node->prepared;
        return true;
    }
    if (!call_expect(call, array, BSON_TYPE_ARRAY, "operand", type_code) ||
        !call_check_memory(call, document_count(array.bytes) * sizeof(struct value))) {
        return false;
    }
    *out = members_of(array.bytes, call->node->collation, call->arena);
    return call_check(call);
}

/* Keeps the elements that `other` has, or those that it lacks. */
static void filter_set(const struct call *call, struct elements *set, struct members other, bool keep_shared) {
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++) {
        if (call_has_member(call, other, set->items[i].value) == keep_shared) {
            set->items[kept++] = set->items[i];
        }
    }
    set->count = kept;
}

static bool apply_union(const struct call *call) {
    struct builder all = builder_array(call->arena);
    for (size_t i = 0; i < call->node->count; i++) {
        struct value array;
        if (!call_require(call, i, &array) || !call_expect(call, array, BSON_TYPE_ARRAY, "operand", ERROR_UNION_TYPE) ||
            !call_push_all(call, &all, array.bytes)) {
            return false;
        }
    }
    struct elements set;
    return read_set(call, builder_finish_value(&all), ERROR_UNION_TYPE, &set) && call_return_elements(call, set);
}

static bool apply_intersection(const struct call *call) {
    struct elements shared = {0};
    for (size_t i = 0; i < call->node->count; i++) {
        struct value array;
        struct members next;
        if (!call_require(call, i, &array) ||
            !(i == 0 ? read_set(call, array, ERROR_INTERSECTION_TYPE, &shared)
                     : read_members(call, i, array, ERROR_INTERSECTION_TYPE, &next))) {
            return false;
        }
        if (i > 0) {
            filter_set(call, &shared, next, true);
        }
    }
    return call_return_elements(call, shared);
}

static bool apply_difference(const struct call *call) {
    struct elements rest;
    struct members second;
    if (!read_set(call, call->args[0], ERROR_DIFFERENCE_FIRST_TYPE, &rest) ||
        !read_members(call, 1, call->args[1], ERROR_DIFFERENCE_SECOND_TYPE, &second)) {
        return false;
    }
    filter_set(call, &rest, second, false);
    qsort(rest.items, rest.count, sizeof(struct element), compare_positions);
    return call_return_elements(call, rest);
}

static bool prepare_is_subset(struct parser *parser, struct expr *node) {
    struct value constant;
    if (expr_has_constant(node, 1, &constant) && constant.type != BSON_TYPE_ARRAY) {
        return error_set(parser->err, ERROR_SUBSET_CONSTANT_TYPE, "$setIsSubset needs arrays, not a value of type %s",
                         value_type_name(constant.type));
    }
    return expr_prepare_members(parser, node);
}

static bool evaluate_members(const struct call *call, size_t position, int type_code, struct members *out) {
    struct value array;
    return call_evaluate(call, position, &array) && read_members(call, position, array, type_code, out);
}

static bool apply_is_subset(const struct call *call) {
    struct value first;
    struct members second;
    if (!call_evaluate(call, 0, &first) ||
        !call_expect(call, first, BSON_TYPE_ARRAY, "operand", ERROR_SUBSET_FIRST_TYPE) ||
        !evaluate_members(call, 1, ERROR_SUBSET_SECOND_TYPE, &second)) {
        return false;
    }
    FOR_EACH_FIELD (element, first.bytes) {
        if (!call_has_member(call, second, element.value)) {
            return call_return(call, value_bool(false));
        }
    }
    return call_return(call, value_bool(true));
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

static bool are_same_members(const struct call *call, struct members a, struct members b) {
    bool same = a.count == b.count;
    for (size_t i = 0; same && i < a.count; i++) {
        same = value_equal(a.values[i], b.values[i], call->node->collation);
    }
    return same;
}

static bool apply_equals(const struct call *call) {
    struct members first;
    if (!evaluate_members(call, 0, ERROR_EQUALS_TYPE, &first)) {
        return false;
    }
    for (size_t i = 1; i < call->node->count; i++) {
        struct members next;
        if (!evaluate_members(call, i, ERROR_EQUALS_TYPE, &next)) {
            return false;
        }
        if (!are_same_members(call, first, next)) {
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
    {"$setIntersection", apply_intersection, .flags = OPERATOR_LAZY | OPERATOR_ASSOCIATIVE | OPERATOR_COMMUTATIVE,
     .prepare = expr_prepare_members},
    {"$setDifference", apply_difference, 2, 2, OPERATOR_NULL_IF_ANY, .prepare = expr_prepare_members},
    {"$setIsSubset", apply_is_subset, 2, 2, OPERATOR_LAZY, .prepare = prepare_is_subset},
    {"$setEquals", apply_equals, .flags = OPERATOR_LAZY, .check = check_equals, .fold = fold_equals},
    {"$allElementsTrue", apply_quantifier, 1, 1, .variant = false},
    {"$anyElementTrue", apply_quantifier, 1, 1, .variant = true},
    {0},
};
