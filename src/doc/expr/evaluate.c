/* Runs a tree, and keeps it within its limits. */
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

static bool check_memory(const struct evaluation *evaluation, size_t size) {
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
    return check_memory(evaluation, 0);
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
    return expr_evaluate_at(expr, root, root, arena, op, out, err);
}

void call_name_error(const struct call *call) {
    error_fill(call->err, call->err->code, "%s %s", expr_name(call->node), call->err->message);
}

const char *call_describe(const struct call *call, struct value value) {
    if (value_is_nullish(value)) {
        return value_is_missing(value) ? "a missing value" : value_type_name(value.type);
    }
    return arena_format(call->arena, "the %s %s", value_type_name(value.type), value_describe(call->arena, value));
}

bool call_expect(const struct call *call, struct value value, bson_type_t type, const char *role, int code) {
    return value.type == type || call_fail(call, code, "needs its %s to be of type %s, not %s", role,
                                           value_type_name(type), call_describe(call, value));
}

bool call_check(const struct call *call) {
    return call->evaluation->op == NULL || operation_check(call->evaluation->op, call->err);
}

bool call_check_size(const struct call *call, size_t size) {
    return size <= EXPR_VALUE_SIZE_MAX ||
           call_fail(call, ERROR_EXCEEDED_MEMORY_LIMIT, "would be larger than %d MiB", EXPR_VALUE_SIZE_MAX / MIB);
}

bool call_check_memory(const struct call *call, size_t size) {
    return check_memory(call->evaluation, size);
}

bool call_add_field(const struct call *call, struct builder *document, struct slice name, struct value value) {
    size_t size = name.size + value_payload_size(value) + FIELD_OVERHEAD_MAX;
    if (!call_check(call) || !call_check_size(call, builder_size(document) + size) || !call_check_memory(call, size)) {
        return false;
    }
    builder_add_field(document, name, value);
    return true;
}

bool call_push(const struct call *call, struct builder *array, struct value value) {
    return call_add_field(call, array, (struct slice){0}, value_or_null(value));
}

bool expr_check_depth(struct value value, struct error *err) {
    return !document_is_deeper_than(value.bytes, DOCUMENT_WIRE_DEPTH_MAX) ||
           error_set(err, ERROR_OVERFLOW, "a computed value nests more than %d levels", DOCUMENT_WIRE_DEPTH_MAX);
}

bool call_return_built(const struct call *call, struct builder *builder) {
    *call->out = builder_finish_value(builder);
    return expr_check_depth(*call->out, call->err);
}

bool call_append(const struct call *call, struct buffer *text, struct slice more) {
    if (!call_check(call) || !call_check_size(call, text->size + more.size) || !call_check_memory(call, more.size)) {
        return false;
    }
    buffer_add(text, more);
    return true;
}

bool call_read_elements(const struct call *call, struct slice array, struct elements *out) {
    size_t size = document_count(array) * sizeof(struct element);
    if (!call_check_memory(call, size)) {
        return false;
    }
    *out = (struct elements){.items = arena_alloc(call->arena, size)};
    FOR_EACH_FIELD (field, array) {
        out->items[out->count] = (struct element){.value = field.value, .position = out->count};
        out->count++;
    }
    return true;
}

bool call_return_elements(const struct call *call, struct elements elements) {
    struct builder array = builder_array(call->arena);
    for (size_t i = 0; i < elements.count; i++) {
        if (!call_push(call, &array, elements.items[i].value)) {
            return false;
        }
    }
    return call_return(call, builder_finish_value(&array));
}

bool call_read_search_bounds(const struct call *call, int type_code, int negative_code, int32_t *first, int32_t *end) {
    *first = 0;
    *end = INT32_MAX;
    for (size_t i = 2; i < call->node->count; i++) {
        int32_t *bound = i == 2 ? first : end;
        struct value value;
        if (!call_evaluate(call, i, &value)) {
            return false;
        }
        if (!number_to_exact_int32(value, bound)) {
            return call_refuse(call, type_code, "a 32-bit whole number as a position", value);
        }
        if (*bound < 0) {
            return call_refuse(call, negative_code, "a position that is not negative", value);
        }
    }
    return true;
}

bool call_read_int32(const struct call *call, struct value value, int type_code, int range_code, int32_t *out) {
    return number_to_exact_int32(value, out) ||
           call_refuse(call, value_is_number(value) ? range_code : type_code, "a 32-bit whole number", value);
}

bool call_coerce_to_int64(const struct call *call, struct value number, int64_t *out) {
    enum { ERROR_NOT_A_LONG = 31109 };
    bool fits = number.type == BSON_TYPE_DECIMAL128 ? decimal_to_int64(number.decimal, DECIMAL_NEAREST_EVEN, out)
                                                    : number_truncate_to_int64(number, out);
    return fits || call_refuse(call, ERROR_NOT_A_LONG, "a number that fits a long", number);
}
