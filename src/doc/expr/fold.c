/* Simplifies a parsed tree. MongoDB's way of doing so shows in results: a constant that fails does so even in a branch
 * that is never taken, and operands that have been moved are rounded, and fail, in another order. So the first pass
 * folds exactly what MongoDB does; the second folds the rest where that cannot show. */
#include "doc/expr/node.h"

void expr_become_constant(struct expr *node, struct value value) {
    *node = (struct expr){.kind = EXPR_CONSTANT, .constant = value};
}

bool expr_absorb_null(struct expr *node, size_t position) {
    struct value operand;
    bool is_null = expr_has_constant(node, position, &operand) && value_is_nullish(operand);
    if (is_null) {
        expr_become_constant(node, value_null());
    }
    return is_null;
}

static bool has_only_constants(const struct expr *node) {
    for (size_t i = 0; i < node->count; i++) {
        if (node->operands[i] != NULL && node->operands[i]->kind != EXPR_CONSTANT) {
            return false;
        }
    }
    return !(node->row->flags & (OPERATOR_VOLATILE | OPERATOR_NESTS));
}

static bool evaluate_in_place(struct parser *parser, struct expr *node) {
    struct value value;
    if (!parser_check_memory(parser) ||
        !expr_evaluate(node, document_empty(), parser->env->arena, parser->env->op, &value, parser->err)) {
        return false;
    }
    expr_become_constant(node, value);
    return true;
}

/* The new operands of a node, and the constants that are waiting to join them as one. */
struct regrouping {
    struct parser *parser;
    const struct expr *node;
    struct buffer operands;
    struct buffer constants;
};

static bool add_constants(struct regrouping *regrouping) {
    size_t count = BUFFER_COUNT(&regrouping->constants, struct expr *);
    if (count > 1) {
        struct expr *group = ARENA_NEW(regrouping->parser->env->arena, struct expr);
        *group = *regrouping->node;
        group->operands = BUFFER_ITEMS(&regrouping->constants, struct expr *);
        group->count = count;
        if (!evaluate_in_place(regrouping->parser, group)) {
            return false;
        }
        *BUFFER_PUSH(&regrouping->operands, struct expr *) = group;
    } else {
        buffer_add(&regrouping->operands, buffer_slice(&regrouping->constants));
    }
    regrouping->constants.size = 0;
    return true;
}

/* With a lone operand, $sum and its like reduce an array. */
static bool is_associative(const struct expr *node) {
    return (node->row->flags & OPERATOR_ASSOCIATIVE) && (node->count > 1 || !(node->row->flags & OPERATOR_SUMMARY));
}

/* Under a collation, the order of a set's operands decides which of two equal members it keeps. */
static bool is_commutative(const struct expr *node) {
    return (node->row->flags & OPERATOR_COMMUTATIVE) ||
           ((node->row->flags & OPERATOR_COMMUTATIVE_UNLESS_COLLATED) && node->collation == NULL);
}

static bool add_operands(struct regrouping *regrouping, const struct expr *from) {
    const struct expr *node = regrouping->node;
    for (size_t i = 0; i < from->count; i++) {
        struct expr *operand = from->operands[i];
        bool is_leading = regrouping->operands.size == 0;
        if (operand->kind == EXPR_CONSTANT && (is_associative(node) || is_leading)) {
            *BUFFER_PUSH(&regrouping->constants, struct expr *) = operand;
        } else if (operand->row == node->row && is_associative(operand)) {
            if (!add_operands(regrouping, operand)) {
                return false;
            }
        } else if (is_commutative(node) || add_constants(regrouping)) {
            *BUFFER_PUSH(&regrouping->operands, struct expr *) = operand;
        } else {
            return false;
        }
    }
    return true;
}

/* Takes in the operands of nested calls of the same operator, and makes one constant of those that may be joined. */
static bool regroup(struct parser *parser, struct expr *node) {
    if (!is_associative(node) && !(node->row->flags & OPERATOR_LEFT_ASSOCIATIVE)) {
        return true;
    }
    struct regrouping regrouping = {parser, node, {.arena = parser->env->arena}, {.arena = parser->env->arena}};
    if (!parser_check_memory(parser) || !add_operands(&regrouping, node) || !add_constants(&regrouping)) {
        return false;
    }
    node->operands = BUFFER_ITEMS(&regrouping.operands, struct expr *);
    node->count = BUFFER_COUNT(&regrouping.operands, struct expr *);
    return true;
}

bool parser_fold(struct parser *parser, struct expr *node) {
    if (node == NULL || node->kind != EXPR_OPERATOR || (node->row->flags & OPERATOR_OPAQUE)) {
        return true;
    }
    const struct expr_operator *row = node->row;
    if (row->fold != NULL) {
        return row->fold(parser, node);
    }
    for (size_t i = 0; i < node->count; i++) {
        if (!parser_fold(parser, node->operands[i])) {
            return false;
        }
    }
    if (!(row->flags & OPERATOR_UNFOLDED) && has_only_constants(node)) {
        return evaluate_in_place(parser, node);
    }
    return regroup(parser, node) && (row->prepare == NULL || row->prepare(parser, node));
}

/* The second pass. A call that fails here is left as it is, and fails again if a document reaches it. */
static void fold_quietly(const struct expr_env *env, struct expr *node) {
    if (node == NULL || node->kind != EXPR_OPERATOR) {
        return;
    }
    for (size_t i = 0; i < node->count; i++) {
        fold_quietly(env, node->operands[i]);
    }
    if (has_only_constants(node)) {
        struct error ignored;
        evaluate_in_place(&(struct parser){.env = env, .err = &ignored}, node);
    }
}

bool parser_finish(struct parser *parser, struct expr *root) {
    if (!parser_fold(parser, root) && !parser->env->defers_failures) {
        return false;
    }
    fold_quietly(parser->env, root);
    return true;
}
