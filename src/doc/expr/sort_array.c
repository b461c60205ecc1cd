/* $sortArray, and the operators that take from one end of a sorted array. */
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

enum { INPUT, SORT_BY, N };

struct sorting {
    struct named_form form;
    int input_type_code;
    bool takes_last;
    int n_type_code, n_range_code;
};

static bool parse_sort(struct parser *parser, struct value spec, struct expr *node) {
    const struct sorting *sorting = node->row->detail;
    struct value specs[N + 1] = {0};
    parser_set_operand_count(parser, node, N + 1);
    if (!named_form_read(&sorting->form, expr_name(node), spec, specs, parser->err) ||
        !parser_parse(parser, specs[INPUT], &node->operands[INPUT]) ||
        (!value_is_missing(specs[N]) && !parser_parse(parser, specs[N], &node->operands[N]))) {
        return false;
    }
    struct value sort_by = value_is_missing(specs[SORT_BY]) ? value_int32(1) : specs[SORT_BY];
    struct array_order *order = ARENA_NEW(parser->env->arena, struct array_order);
    node->prepared = order;
    int code = sort_by.type == BSON_TYPE_DOCUMENT ? ERROR_SORT_PATTERN
               : value_is_number(sort_by)         ? ERROR_SORT_DIRECTION
                                                  : ERROR_SORT_BY_TYPE;
    return array_order_parse(sort_by, node->collation, parser->env->arena, order) ||
           error_set(parser->err, code, "%s needs for sortBy 1, -1 or a document of 1 to %d fields with 1 or -1",
                     expr_name(node), SORT_FIELDS_MAX);
}

static int compare_in_order(const void *left, const void *right, void *order) {
    const struct element *a = left;
    const struct element *b = right;
    int sign = array_order_compare(order, a->value, b->value);
    return sign != 0 ? sign : (a->position > b->position) - (a->position < b->position);
}

static bool apply_sort(const struct call *call) {
    const struct sorting *sorting = call_detail(call);
    int64_t n = INT64_MAX;
    if (call_has(call, N) && (!number_to_exact_int64(call->args[N], &n) || n < 0)) {
        return call_refuse(call, n < 0 ? sorting->n_range_code : sorting->n_type_code,
                           "a whole number that is not negative as its n", call->args[N]);
    }
    struct elements all;
    if (!call_expect(call, call->args[INPUT], BSON_TYPE_ARRAY, "input", sorting->input_type_code) ||
        !call_read_elements(call, call->args[INPUT].bytes, &all)) {
        return false;
    }
    qsort_r(all.items, all.count, sizeof(struct element), compare_in_order, (void *)call->node->prepared);
    size_t count = min_size((size_t)n, all.count);
    return call_return_elements(call,
                                (struct elements){all.items + (sorting->takes_last ? all.count - count : 0), count});
}

/* $top and $bottom. Of equal elements, both take the first. */
static bool apply_end(const struct call *call) {
    const struct sorting *sorting = call_detail(call);
    if (!call_expect(call, call->args[INPUT], BSON_TYPE_ARRAY, "input", sorting->input_type_code)) {
        return false;
    }
    struct value best = value_missing();
    FOR_EACH_FIELD (element, call->args[INPUT].bytes) {
        if (value_is_missing(best) ||
            array_order_compare(call->node->prepared, element.value, best) == (sorting->takes_last ? 1 : -1)) {
            best = element.value;
        }
    }
    return call_return(call, value_or_null(best));
}

// clang-format off
#define SORTING(name, apply, ...) \
    {name, apply, .flags = OPERATOR_NULL_IF_ANY | OPERATOR_UNFOLDED, .parse = parse_sort, \
     .detail = &(const struct sorting){__VA_ARGS__}}
// clang-format on

const struct expr_operator expr_sort_operators[] = {
    SORTING("$sortArray", apply_sort,
            {ERROR_SORT_NOT_DOCUMENT,
             ERROR_SORT_UNKNOWN,
             {{"input", ERROR_SORT_NO_INPUT}, {"sortBy", ERROR_SORT_NO_SORT_BY}}},
            ERROR_SORT_INPUT_TYPE),
    SORTING("$top", apply_end, {7212113, 7212114, {{"input", 7212115}, {"sortBy"}}}, 721213),
    SORTING("$bottom", apply_end, {7212122, 7212123, {{"input", 7212124}, {"sortBy"}}}, 721217, true),
    SORTING("$topN", apply_sort, {721218, 721219, {{"input", 7212111}, {"sortBy"}, {"n", 7212110}}}, 721211, false,
            721210, 721212),
    SORTING("$bottomN", apply_sort, {7212117, 7212118, {{"input", 7212120}, {"sortBy"}, {"n", 7212119}}}, 721215, true,
            721214, 721216),
    {0},
};
