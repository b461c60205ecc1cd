/* The expressions that share their names and reducers with accumulators, and reduce operands or an array. */
#include "doc/expr/reducer.h"

enum {
    ERROR_N_INPUT_TYPE = 5788200,
    ERROR_PERCENTILE_EXPRESSION_NOT_DOCUMENT = 7436200,
    ERROR_MEDIAN_EXPRESSION_NOT_DOCUMENT = 7436201,
};

static bool parse_summary(struct parser *parser, struct value spec, struct expr *node) {
    struct accumulator accumulator = {.reducer = reducer_find(slice_from_text(expr_name(node)))};
    ASSERT(accumulator.reducer != NULL);
    node->prepared = accumulator.reducer;
    if (accumulator.reducer->syntax == SYNTAX_EXPRESSION) {
        return parser_parse_list(parser, spec, node);
    }
    if (!accumulator_parse_named(parser, spec, &accumulator)) {
        int code = parser->err->code;
        parser->err->code = code == ERROR_MEDIAN_NOT_DOCUMENT       ? ERROR_MEDIAN_EXPRESSION_NOT_DOCUMENT
                            : code == ERROR_PERCENTILE_NOT_DOCUMENT ? ERROR_PERCENTILE_EXPRESSION_NOT_DOCUMENT
                                                                    : code;
        return false;
    }
    parser_set_operand_count(parser, node, COUNT_OF(accumulator.operands));
    node->operands[INPUT] = accumulator.operands[INPUT];
    node->operands[PARAMETER] = accumulator.operands[PARAMETER];
    return true;
}

static bool summarise(const struct call *call, struct accumulator_state *state, struct value value) {
    return call_check(call) && call_check_memory(call, value_payload_size(value)) &&
           accumulator_add(state, value, call->err);
}

static bool summarise_elements(const struct call *call, struct accumulator_state *state, struct slice array) {
    FOR_EACH_FIELD (element, array) {
        if (!summarise(call, state, element.value)) {
            return false;
        }
    }
    return true;
}

/* Reduces the operands, or the elements of a lone operand that is an array. */
static bool apply_summary(const struct call *call) {
    const struct reducer *reducer = call->node->prepared;
    bool is_list = reducer->syntax == SYNTAX_EXPRESSION;
    size_t count = is_list ? call->node->count : 1;
    struct value parameter = value_missing();
    struct accumulator_state *state = NULL;
    if ((!is_list && !call_evaluate(call, PARAMETER, &parameter)) ||
        !reducer_start(reducer, call->node->collation, parameter, call->arena, &state, call->err)) {
        return false;
    }
    state->of_expression = true;
    for (size_t i = 0; i < count; i++) {
        struct value value;
        if (!call_evaluate(call, i, &value) ||
            (reducer->syntax == SYNTAX_INPUT_N &&
             !call_expect(call, value, BSON_TYPE_ARRAY, "input", ERROR_N_INPUT_TYPE))) {
            return false;
        }
        state->of_scalar = count == 1 && value.type != BSON_TYPE_ARRAY;
        if (!(count == 1 && !state->of_scalar ? summarise_elements(call, state, value.bytes)
                                              : summarise(call, state, value))) {
            return false;
        }
    }
    return accumulator_finish(state, call->arena, call->out, call->err);
}

enum { REGROUPED = OPERATOR_LAZY | OPERATOR_ASSOCIATIVE | OPERATOR_COMMUTATIVE | OPERATOR_SUMMARY };

const struct expr_operator expr_summary_operators[] = {
    {"$sum", apply_summary, .flags = REGROUPED, .parse = parse_summary},
    {"$avg", apply_summary, .flags = OPERATOR_LAZY, .parse = parse_summary},
    {"$min", apply_summary, .flags = REGROUPED, .parse = parse_summary},
    {"$max", apply_summary, .flags = REGROUPED, .parse = parse_summary},
    {"$stdDevPop", apply_summary, .flags = OPERATOR_LAZY, .parse = parse_summary},
    {"$stdDevSamp", apply_summary, .flags = OPERATOR_LAZY, .parse = parse_summary},
    {"$median", apply_summary, .flags = OPERATOR_LAZY | OPERATOR_OPAQUE, .parse = parse_summary},
    {"$percentile", apply_summary, .flags = OPERATOR_LAZY | OPERATOR_OPAQUE, .parse = parse_summary},
    {"$mergeObjects", apply_summary, .flags = OPERATOR_LAZY, .parse = parse_summary},
    {"$firstN", apply_summary, .flags = OPERATOR_LAZY | OPERATOR_OPAQUE, .parse = parse_summary},
    {"$lastN", apply_summary, .flags = OPERATOR_LAZY | OPERATOR_OPAQUE, .parse = parse_summary},
    {"$minN", apply_summary, .flags = OPERATOR_LAZY | OPERATOR_OPAQUE, .parse = parse_summary},
    {"$maxN", apply_summary, .flags = OPERATOR_LAZY | OPERATOR_OPAQUE, .parse = parse_summary},
    {0},
};
