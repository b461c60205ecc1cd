/* $sortArray. */
#include <stdlib.h>

#include "doc/array_order.h"
#include "doc/expr/node.h"

enum {
    ERROR_SORT_NOT_DOCUMENT = 2942500,
    ERROR_SORT_UNKNOWN = 2942501,
    ERROR_SORT_NO_INPUT = 2942502,
    ERROR_SORT_NO_SORT_BY = 2942503,
    ERROR_SORT_INPUT_TYPE = 2942504,
    ERROR_SORT_PATTERN = 2942505,
    ERROR_SORT_DIRECTION = 2942506,
    ERROR_SORT_BY_TYPE = 2942507,
};

static bool parse_sort(struct parser *parser, struct value spec, struct expr *node) {
    static const struct named_form form = {ERROR_SORT_NOT_DOCUMENT,
                                           ERROR_SORT_UNKNOWN,
                                           {{"input", ERROR_SORT_NO_INPUT}, {"sortBy", ERROR_SORT_NO_SORT_BY}}};
    struct value specs[2];
    parser_set_operand_count(parser, node, 1);
    if (!named_form_read(&form, "$sortArray", spec, specs, parser->err) ||
        !parser_parse(parser, specs[0], &node->operands[0])) {
        return false;
    }
    struct array_order *order = ARENA_NEW(parser->env->arena, struct array_order);
    node->prepared = order;
    int code = specs[1].type == BSON_TYPE_DOCUMENT ? ERROR_SORT_PATTERN
               : value_is_number(specs[1])         ? ERROR_SORT_DIRECTION
                                                   : ERROR_SORT_BY_TYPE;
    return array_order_parse(specs[1], node->collation, parser->env->arena, order) ||
           error_set(parser->err, code,
                     "$sortArray needs for sortBy 1, -1 or a document of 1 to %d fields with 1 or -1", SORT_FIELDS_MAX);
}

static int compare_in_order(const void *left, const void *right, void *order) {
    const struct element *a = left;
    const struct element *b = right;
    int sign = array_order_compare(order, a->value, b->value);
    return sign != 0 ? sign : (a->position > b->position) - (a->position < b->position);
}

static bool apply_sort(const struct call *call) {
    struct elements elements;
    if (!call_expect(call, call->args[0], BSON_TYPE_ARRAY, "input", ERROR_SORT_INPUT_TYPE) ||
        !call_read_elements(call, call->args[0].bytes, &elements)) {
        return false;
    }
    qsort_r(elements.items, elements.count, sizeof(struct element), compare_in_order, (void *)call->node->prepared);
    return call_return_elements(call, elements);
}

const struct expr_operator expr_sort_operators[] = {
    {"$sortArray", apply_sort, .flags = OPERATOR_NULL_IF_ANY | OPERATOR_UNFOLDED, .parse = parse_sort},
    {0},
};
