/* Runs a tree. */
#include "base/clock.h"
#include "doc/expr/node.h"

struct value expr_follow_path(const struct path *path, size_t first, struct value value, struct arena *arena) {
    size_t i = first;
    for (; i < path->count && value.type == BSON_TYPE_DOCUMENT; i++) {
        value = document_find(value.bytes, path->parts[i].name);
    }
    if (i == path->count) {
        return value;
    }
    if (value.type != BSON_TYPE_ARRAY) {
        return value_missing();
    }
    struct builder found = builder_array(arena);
    FOR_EACH_FIELD (element, value.bytes) {
        if (element.value.type == BSON_TYPE_DOCUMENT) {
            builder_push(&found, expr_follow_path(path, i, element.value, arena));
        }
    }
    return builder_finish_value(&found);
}

static struct value read_variable(const struct evaluation *evaluation, const struct expr *node) {
    if (node->kind == EXPR_CURRENT || node->kind == EXPR_ROOT) {
        return value_document(node->kind == EXPR_CURRENT ? evaluation->current : evaluation->root);
    }
    if (node->kind == EXPR_NOW) {
        if (*evaluation->now_ms == 0) {
            *evaluation->now_ms = clock_wall_ms();
        }
        return value_date(*evaluation->now_ms);
    }
    const struct expr_variable *variable = evaluation->locals;
    while (variable != NULL && variable->slot != node->slot) {
        variable = variable->outer;
    }
    ASSERT(variable != NULL);
    return variable->value;
}

bool evaluation_check_memory(const struct evaluation *evaluation, size_t size) {
    return evaluation->arena->size + size <= evaluation->arena_size_max ||
           error_set(evaluation->err, ERROR_EXCEEDED_MEMORY_LIMIT,
                     "an expression needs more than %d MiB for one document", EXPR_MEMORY_MAX / MIB);
}

static bool run_operator(const struct evaluation *evaluation, const struct expr *node, struct value *out) {
    bool met_null = false;
    struct call call = {.evaluation = evaluation,
                        .node = node,
                        .arena = evaluation->arena,
                        .err = evaluation->err,
                        .out = out,
                        .met_null = &met_null};
    unsigned flags = node->row->flags;
    if (flags & OPERATOR_LAZY) {
        return call_check(&call) && (node->row->apply(&call) || (met_null && call_return(&call, value_null())));
    }

    struct value few[NAMED_OPERANDS_MAX];
    struct value *args = node->count <= COUNT_OF(few) ? few : arena_alloc(call.arena, node->count * sizeof *args);
    for (size_t turn = 0; turn < node->count; turn++) {
        size_t i = flags & OPERATOR_LAST_FIRST ? node->count - 1 - turn : turn;
        if (!call_evaluate(&call, i, &args[i])) {
            return false;
        }
        met_null |= call_has(&call, i) && value_is_nullish(args[i]);
    }
    if (met_null && (flags & OPERATOR_NULL_IF_ANY)) {
        return call_return(&call, value_null());
    }
    call.args = args;
    return call_check(&call) && node->row->apply(&call);
}

bool evaluation_run(const struct evaluation *evaluation, const struct expr *node, struct value *out) {
    if (node->kind == EXPR_CONSTANT || node->kind == EXPR_PLACEHOLDER) {
        *out = node->constant;
        return true;
    }
    if (node->kind != EXPR_OPERATOR) {
        *out = expr_follow_path(&node->path, 0, read_variable(evaluation, node), evaluation->arena);
    } else if (!run_operator(evaluation, node, out)) {
        return false;
    }
    return evaluation_check_memory(evaluation, 0);
}

bool expr_evaluate_at(const struct expr *expr, struct slice root, struct slice current, struct arena *arena,
                      struct operation *op, struct value *out, struct error *err) {
    int64_t now_ms = 0;
    struct evaluation evaluation = {.root = root,
                                    .current = current,
                                    .arena = arena,
                                    .arena_size_max = arena->size + EXPR_MEMORY_MAX,
                                    .op = op,
                                    .now_ms = &now_ms,
                                    .err = err};
    return evaluation_run(&evaluation, expr, out);
}

bool expr_evaluate(const struct expr *expr, struct slice root, struct arena *arena, struct operation *op,
                   struct value *out, struct error *err) {
    /* Most keys and operands of a $group are one of these. */
    if (expr->kind == EXPR_CONSTANT) {
        *out = expr->constant;
        return true;
    }
    if (expr->kind == EXPR_CURRENT && expr->path.count == 1) {
        *out = document_find(root, expr->path.parts[0].name);
        return true;
    }
    return expr_evaluate_at(expr, root, root, arena, op, out, err);
}
