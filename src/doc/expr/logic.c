/* Comparisons, booleans, conditions and literals. */
#include "doc/expr/node.h"

enum {
    ERROR_COND_NO_IF = 17080,
    ERROR_COND_NO_THEN = 17081,
    ERROR_COND_NO_ELSE = 17082,
    ERROR_COND_UNKNOWN = 17083,
    ERROR_SWITCH_NOT_DOCUMENT = 40060,
    ERROR_SWITCH_BRANCHES_NOT_ARRAY = 40061,
    ERROR_BRANCH_NOT_DOCUMENT = 40062,
    ERROR_BRANCH_UNKNOWN = 40063,
    ERROR_BRANCH_NO_CASE = 40064,
    ERROR_BRANCH_NO_THEN = 40065,
    ERROR_SWITCH_NO_MATCH = 40066,
    ERROR_SWITCH_UNKNOWN = 40067,
    ERROR_SWITCH_NO_BRANCHES = 40068,
    ERROR_SWITCH_NEVER_MATCHES = 40069,
    ERROR_IF_NULL_OPERANDS = 1257300,
};

/* The orders that make a comparison true. */
enum { LESS = 1 << 0, EQUAL = 1 << 1, GREATER = 1 << 2 };

static int compare_operands(const struct call *call) {
    return value_compare(call->args[0], call->args[1], call->node->collation);
}

static bool apply_comparison(const struct call *call) {
    return call_return(call, value_bool(call_variant(call) & (1 << (compare_operands(call) + 1))));
}

static bool apply_cmp(const struct call *call) {
    return call_return(call, value_int32(compare_operands(call)));
}

/* The variant is the truth value that settles the result: false for $and, true for $or. */
static bool apply_connective(const struct call *call) {
    bool decisive = call_variant(call);
    for (size_t i = 0; i < call->node->count; i++) {
        struct value value;
        if (!call_evaluate(call, i, &value)) {
            return false;
        }
        if (value_is_true(value) == decisive) {
            return call_return(call, value_bool(decisive));
        }
    }
    return call_return(call, value_bool(!decisive));
}

/* A constant that settles the result spares the other operands, and whatever errors they would meet. */
static bool prepare_connective(UNUSED struct parser *parser, struct expr *node) {
    bool decisive = node->row->variant;
    struct value last;
    if (expr_has_constant(node, node->count - 1, &last) && value_is_true(last) == decisive) {
        expr_become_constant(node, value_bool(decisive));
    }
    return true;
}

static bool apply_not(const struct call *call) {
    return call_return(call, value_bool(!value_is_true(call->args[0])));
}

static bool parse_cond(struct parser *parser, struct value spec, struct expr *node) {
    static const struct named_form form = {
        .unknown_code = ERROR_COND_UNKNOWN,
        .operands = {{"if", ERROR_COND_NO_IF}, {"then", ERROR_COND_NO_THEN}, {"else", ERROR_COND_NO_ELSE}}};
    return spec.type == BSON_TYPE_DOCUMENT ? parser_parse_named(parser, &form, spec, node)
                                           : parser_parse_list(parser, spec, node);
}

/* The operands are pairs of a condition and a result, then the default or NULL. $cond has that shape too. */
static bool apply_switch(const struct call *call) {
    size_t last = call->node->count - 1;
    for (size_t i = 0; i < last; i += 2) {
        struct value condition;
        if (!call_evaluate(call, i, &condition)) {
            return false;
        }
        if (value_is_true(condition)) {
            return call_evaluate(call, i + 1, call->out);
        }
    }
    return call_has(call, last)
               ? call_evaluate(call, last, call->out)
               : call_fail(call, ERROR_SWITCH_NO_MATCH, "has no default, and none of its cases is true");
}

static bool prepare_cond(UNUSED struct parser *parser, struct expr *node) {
    struct value condition;
    if (expr_has_constant(node, 0, &condition)) {
        *node = *node->operands[value_is_true(condition) ? 1 : 2];
    }
    return true;
}

/* Branches that a constant rules out are dropped before they are folded. */
static bool fold_switch(struct parser *parser, struct expr *node) {
    struct expr *otherwise = node->operands[node->count - 1];
    if (!parser_fold(parser, otherwise)) {
        return false;
    }
    size_t kept = 0;
    for (size_t i = 0; i + 1 < node->count; i += 2) {
        struct expr *condition = node->operands[i];
        struct expr *result = node->operands[i + 1];
        if (!parser_fold(parser, condition)) {
            return false;
        }
        if (condition->kind == EXPR_CONSTANT && !value_is_true(condition->constant)) {
            continue;
        }
        if (!parser_fold(parser, result)) {
            return false;
        }
        if (condition->kind == EXPR_CONSTANT) {
            otherwise = result;
            break;
        }
        node->operands[kept++] = condition;
        node->operands[kept++] = result;
    }
    node->operands[kept] = otherwise;
    node->count = kept + 1;
    if (kept == 0 && otherwise == NULL) {
        return error_set(parser->err, ERROR_SWITCH_NEVER_MATCHES,
                         "$switch has no default, and none of its cases can be true");
    }
    if (kept == 0) {
        *node = *otherwise;
    }
    return true;
}

static bool parse_switch(struct parser *parser, struct value spec, struct expr *node) {
    static const struct named_form form = {
        ERROR_SWITCH_NOT_DOCUMENT, ERROR_SWITCH_UNKNOWN, {{"branches", ERROR_SWITCH_NO_BRANCHES}, {"default"}}};
    static const struct named_form branch_form = {ERROR_BRANCH_NOT_DOCUMENT,
                                                  ERROR_BRANCH_UNKNOWN,
                                                  {{"case", ERROR_BRANCH_NO_CASE}, {"then", ERROR_BRANCH_NO_THEN}}};
    struct value specs[2];
    if (!named_form_read(&form, "$switch", spec, specs, parser->err)) {
        return false;
    }
    if (specs[0].type != BSON_TYPE_ARRAY) {
        return error_set(parser->err, ERROR_SWITCH_BRANCHES_NOT_ARRAY, "$switch needs its branches in an array");
    }
    if (document_is_empty(specs[0].bytes)) {
        return error_set(parser->err, ERROR_SWITCH_NO_BRANCHES, "$switch needs a branch");
    }
    parser_set_operand_count(parser, node, 2 * document_count(specs[0].bytes) + 1);
    struct expr **next = node->operands;
    FOR_EACH_FIELD (branch, specs[0].bytes) {
        struct value parts[2];
        if (!named_form_read(&branch_form, "a branch of $switch", branch.value, parts, parser->err) ||
            !parser_parse(parser, parts[0], &next[0]) || !parser_parse(parser, parts[1], &next[1])) {
            return false;
        }
        next += 2;
    }
    return value_is_missing(specs[1]) || parser_parse(parser, specs[1], next);
}

static bool check_if_null(struct parser *parser, const struct expr *node) {
    return node->count >= 2 ||
           error_set(parser->err, ERROR_IF_NULL_OPERANDS, "$ifNull takes 2 or more operands, not %zu", node->count);
}

/* Drops the null constants, except a last one, and all operands after a constant that is not null. */
static bool prepare_if_null(UNUSED struct parser *parser, struct expr *node) {
    size_t kept = 0;
    for (size_t i = 0; i < node->count; i++) {
        struct value constant;
        bool is_constant = expr_has_constant(node, i, &constant);
        if (is_constant && value_is_nullish(constant) && i + 1 < node->count) {
            continue;
        }
        node->operands[kept++] = node->operands[i];
        if (is_constant) {
            break;
        }
    }
    node->count = kept;
    if (kept == 1) {
        *node = *node->operands[0];
    }
    return true;
}

static bool apply_if_null(const struct call *call) {
    for (size_t i = 0; i < call->node->count; i++) {
        if (!call_evaluate(call, i, call->out)) {
            return false;
        }
        if (!value_is_nullish(*call->out)) {
            break;
        }
    }
    return true;
}

static bool parse_literal(UNUSED struct parser *parser, struct value spec, struct expr *node) {
    node->kind = EXPR_CONSTANT;
    node->constant = spec;
    return true;
}

enum { CONNECTIVE_FLAGS = OPERATOR_LAZY | OPERATOR_ASSOCIATIVE | OPERATOR_COMMUTATIVE };

const struct expr_operator expr_logic_operators[] = {
    {"$eq", apply_comparison, 2, 2, OPERATOR_LAST_FIRST, .variant = EQUAL},
    {"$ne", apply_comparison, 2, 2, OPERATOR_LAST_FIRST, .variant = LESS | GREATER},
    {"$lt", apply_comparison, 2, 2, OPERATOR_LAST_FIRST, .variant = LESS},
    {"$lte", apply_comparison, 2, 2, OPERATOR_LAST_FIRST, .variant = LESS | EQUAL},
    {"$gt", apply_comparison, 2, 2, OPERATOR_LAST_FIRST, .variant = GREATER},
    {"$gte", apply_comparison, 2, 2, OPERATOR_LAST_FIRST, .variant = GREATER | EQUAL},
    {"$cmp", apply_cmp, 2, 2, OPERATOR_LAST_FIRST},
    {"$and", apply_connective, .flags = CONNECTIVE_FLAGS, .prepare = prepare_connective, .variant = false},
    {"$or", apply_connective, .flags = CONNECTIVE_FLAGS, .prepare = prepare_connective, .variant = true},
    {"$not", apply_not, 1, 1},
    {"$cond", apply_switch, 3, 3, OPERATOR_LAZY, .parse = parse_cond, .prepare = prepare_cond},
    {"$switch", apply_switch, .flags = OPERATOR_LAZY, .parse = parse_switch, .fold = fold_switch},
    {"$ifNull", apply_if_null, .flags = OPERATOR_LAZY, .check = check_if_null, .prepare = prepare_if_null},
    {"$literal", .parse = parse_literal},
    {"$const", .parse = parse_literal},
    {0},
};
