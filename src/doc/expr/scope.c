/* The operators that bind variables: $let, $map, $filter and $reduce. */
#include "doc/expr/node.h"

enum {
    ERROR_REDUCE_SAME_NAMES = 9298401,
    ERROR_LOOP_SAME_NAMES = 9375801,
    ERROR_VARS_NOT_DOCUMENT = 10065,
    ERROR_LET_NOT_DOCUMENT = 16874,
    ERROR_LET_UNKNOWN = 16875,
    ERROR_LET_NO_VARS = 16876,
    ERROR_LET_NO_IN = 16877,
    ERROR_MAP_NOT_DOCUMENT = 16878,
    ERROR_MAP_UNKNOWN = 16879,
    ERROR_MAP_NO_INPUT = 16880,
    ERROR_MAP_NO_IN = 16882,
    ERROR_MAP_INPUT_TYPE = 16883,
    ERROR_FILTER_NOT_DOCUMENT = 28646,
    ERROR_FILTER_UNKNOWN = 28647,
    ERROR_FILTER_NO_INPUT = 28648,
    ERROR_FILTER_NO_COND = 28650,
    ERROR_FILTER_INPUT_TYPE = 28651,
    ERROR_FILTER_LIMIT_TYPE = 327391,
    ERROR_FILTER_LIMIT_RANGE = 327392,
    ERROR_REDUCE_NOT_DOCUMENT = 40075,
    ERROR_REDUCE_UNKNOWN = 40076,
    ERROR_REDUCE_NO_INPUT = 40077,
    ERROR_REDUCE_NO_INITIAL_VALUE = 40078,
    ERROR_REDUCE_NO_IN = 40079,
    ERROR_REDUCE_INPUT_TYPE = 40080,
};

/* The operands are the variables' values, then the body. */
static bool parse_let(struct parser *parser, struct value spec, struct expr *node) {
    static const struct named_form form = {
        ERROR_LET_NOT_DOCUMENT, ERROR_LET_UNKNOWN, {{"vars", ERROR_LET_NO_VARS}, {"in", ERROR_LET_NO_IN}}};
    struct value specs[2];
    if (!named_form_read(&form, "$let", spec, specs, parser->err)) {
        return false;
    }
    if (!value_is_container(specs[0])) {
        return error_set(parser->err, ERROR_VARS_NOT_DOCUMENT, "$let needs its vars in a document");
    }
    node->slot = parser_next_slot(parser);
    parser_set_operand_count(parser, node, document_count(specs[0].bytes) + 1);
    struct parser inner = *parser;
    size_t position = 0;
    FOR_EACH_FIELD (variable, specs[0].bytes) {
        if (!parser_declare(&inner, variable.name) ||
            !parser_parse(parser, variable.value, &node->operands[position++])) {
            return false;
        }
    }
    return parser_parse(&inner, specs[1], &node->operands[position]);
}

/* Calls `visit` for each node under `node` that reads one of the variables of `let`. */
static void visit_readers(struct expr *node, const struct expr *let,
                          void (*visit)(struct expr *reader, size_t variable, void *context), void *context) {
    if (node == NULL) {
        return;
    }
    if (node->kind == EXPR_LOCAL && node->slot >= let->slot && node->slot - let->slot < let->count - 1) {
        visit(node, node->slot - let->slot, context);
    }
    for (size_t i = 0; i < node->count; i++) {
        visit_readers(node->operands[i], let, visit, context);
    }
}

struct substitution {
    const struct expr *let;
    struct arena *arena;
};

static void substitute_constant(struct expr *reader, size_t variable, void *context) {
    const struct substitution *substitution = context;
    struct value value;
    if (substitution->arena->size <= EXPR_MEMORY_MAX && expr_has_constant(substitution->let, variable, &value)) {
        expr_become_constant(reader, expr_follow_path(&reader->path, 0, value, substitution->arena));
    }
}

static void mark_read(UNUSED struct expr *reader, size_t variable, void *is_read) {
    ((bool *)is_read)[variable] = true;
}

/* Substitutes the constant variables in the body, and drops every variable that the body then does not read. */
static bool fold_let(struct parser *parser, struct expr *node) {
    size_t count = node->count - 1;
    struct expr *body = node->operands[count];
    for (size_t i = 0; i < count; i++) {
        if (!parser_fold(parser, node->operands[i])) {
            return false;
        }
    }
    visit_readers(body, node, substitute_constant, &(struct substitution){node, parser->env->arena});
    if (!parser_check_memory(parser) || !parser_fold(parser, body)) {
        return false;
    }
    bool *is_read = ARENA_ARRAY(parser->env->arena, bool, count);
    visit_readers(body, node, mark_read, is_read);
    for (size_t i = 0; i < count; i++) {
        node->operands[i] = is_read[i] ? node->operands[i] : NULL;
    }
    if (memchr(is_read, true, count) == NULL) {
        *node = *body;
    }
    return true;
}

static bool apply_let(const struct call *call) {
    size_t count = call->node->count - 1;
    struct expr_variable *variables = ARENA_ARRAY(call->arena, struct expr_variable, count);
    struct evaluation inner = *call->evaluation;
    for (size_t i = 0; i < count; i++) {
        variables[i] = (struct expr_variable){.slot = call->node->slot + i, .outer = inner.locals};
        inner.locals = &variables[i];
        if (!call_evaluate(call, i, &variables[i].value)) {
            return false;
        }
    }
    return evaluation_run(&inner, call->node->operands[count], call->out);
}

/* The operands of a loop. EXTRA is $filter's limit or $reduce's initial value. */
enum { INPUT, BODY, EXTRA };

static const struct named_form map_form = {
    ERROR_MAP_NOT_DOCUMENT,
    ERROR_MAP_UNKNOWN,
    {{"input", ERROR_MAP_NO_INPUT}, {"in", ERROR_MAP_NO_IN}, {"as"}, {"arrayIndexAs"}}};
static const struct named_form filter_form = {
    ERROR_FILTER_NOT_DOCUMENT,
    ERROR_FILTER_UNKNOWN,
    {{"input", ERROR_FILTER_NO_INPUT}, {"cond", ERROR_FILTER_NO_COND}, {"limit"}, {"as"}, {"arrayIndexAs"}}};
static const struct named_form reduce_form = {ERROR_REDUCE_NOT_DOCUMENT,
                                              ERROR_REDUCE_UNKNOWN,
                                              {{"input", ERROR_REDUCE_NO_INPUT},
                                               {"in", ERROR_REDUCE_NO_IN},
                                               {"initialValue", ERROR_REDUCE_NO_INITIAL_VALUE},
                                               {"as"},
                                               {"valueAs"},
                                               {"arrayIndexAs"}}};

/* The variables of a loop's body, in the order of their slots. */
static bool declare_loop_variables(struct parser *inner, struct slice spec, bool reduces) {
    static const char *const options[] = {"as", "arrayIndexAs", "valueAs"};
    static const char *const defaults[] = {"this", "IDX", "value"};
    struct slice names[COUNT_OF(options)] = {0};
    for (size_t i = 0; i < COUNT_OF(options) - !reduces; i++) {
        struct value given = document_get(spec, options[i]);
        bool is_default = value_is_missing(given);
        names[i] =
            given.type == BSON_TYPE_UTF8 ? given.bytes : slice_from_text(is_default && !reduces ? defaults[i] : "");
        if (!(is_default ? parser_declare_system(inner, defaults[i]) : parser_declare(inner, names[i]))) {
            return false;
        }
        for (size_t earlier = 0; !is_default && earlier < i; earlier++) {
            if (slice_equal(names[earlier], names[i])) {
                return error_set(inner->err, reduces ? ERROR_REDUCE_SAME_NAMES : ERROR_LOOP_SAME_NAMES,
                                 "%s and %s name the same variable", options[earlier], options[i]);
            }
        }
    }
    return true;
}

static bool parse_loop(struct parser *parser, struct value spec, struct expr *node) {
    const struct named_form *form = node->row->named;
    struct value specs[NAMED_OPERANDS_MAX] = {0};
    if (!named_form_read(form, expr_name(node), spec, specs, parser->err)) {
        return false;
    }
    bool has_extra = form != &map_form && !value_is_missing(specs[EXTRA]);
    struct parser inner = *parser;
    node->slot = parser_next_slot(parser);
    parser_set_operand_count(parser, node, EXTRA + 1);
    return parser_parse(parser, specs[INPUT], &node->operands[INPUT]) &&
           declare_loop_variables(&inner, spec.bytes, form == &reduce_form) &&
           parser_parse(&inner, specs[BODY], &node->operands[BODY]) &&
           (!has_extra || parser_parse(parser, specs[EXTRA], &node->operands[EXTRA]));
}

static bool fold_reduce(struct parser *parser, struct expr *node) {
    return parser_fold(parser, node->operands[INPUT]) && parser_fold(parser, node->operands[EXTRA]) &&
           parser_fold(parser, node->operands[BODY]);
}

/* A short loop works in its caller's arena. A long one would pile up what each turn leaves behind (a $reduce that
 * appends, quadratically), so it moves to two arenas of its own and empties them in turn. */
enum { LOOP_SHARED_BYTES_MAX = 64 * KIB };

struct loop {
    const struct call *call;
    struct expr_variable element, index, total;
    size_t shared_size_max;
    struct arena scratch[2];
    size_t turn;
};

static bool loop_has_moved(const struct loop *loop) {
    return loop->call->arena->size > loop->shared_size_max;
}

/* Evaluates the body. *out lasts through the next turn, but no longer. */
static bool loop_step(struct loop *loop, struct value element, struct value *out) {
    const struct call *call = loop->call;
    struct evaluation inner = *call->evaluation;
    loop->element.value = element;
    loop->index.value.int32++;
    inner.locals = &loop->total;
    if (!call_check(call) || !call_check_memory(call, 0)) {
        return false;
    }
    if (!loop_has_moved(loop)) {
        return evaluation_run(&inner, call->node->operands[BODY], out);
    }
    inner.arena_size_max -= min_size(inner.arena_size_max, call->arena->size + loop->scratch[loop->turn].size);
    loop->turn ^= 1;
    inner.arena = &loop->scratch[loop->turn];
    arena_reset(inner.arena);
    if (!evaluation_run(&inner, call->node->operands[BODY], out)) {
        return false;
    }
    *out = value_copy(inner.arena, *out); /* It may point into the other arena. */
    return true;
}

static bool run_map(struct loop *loop, struct slice input) {
    struct builder array = builder_array(loop->call->arena);
    FOR_EACH_FIELD (element, input) {
        struct value value;
        if (!loop_step(loop, element.value, &value) || !call_push(loop->call, &array, value)) {
            return false;
        }
    }
    return call_return_built(loop->call, &array);
}

static bool read_limit(const struct call *call, int32_t *out) {
    struct value limit;
    *out = INT32_MAX;
    if (!call_evaluate(call, EXTRA, &limit)) {
        return false;
    }
    if (!value_is_nullish(limit) && !number_to_exact_int32(limit, out)) {
        return call_refuse(call, ERROR_FILTER_LIMIT_TYPE, "a 32-bit whole number as its limit", limit);
    }
    return *out > 0 || call_refuse(call, ERROR_FILTER_LIMIT_RANGE, "a positive limit", limit);
}

static bool run_filter(struct loop *loop, struct slice input) {
    int32_t room = 0;
    if (!document_is_empty(input) && !read_limit(loop->call, &room)) {
        return false;
    }
    struct builder array = builder_array(loop->call->arena);
    FOR_EACH_FIELD (element, input) {
        struct value keep;
        if (!loop_step(loop, element.value, &keep)) {
            return false;
        }
        if (!value_is_true(keep)) {
            continue;
        }
        if (!call_push(loop->call, &array, element.value)) {
            return false;
        }
        if (--room == 0) {
            break;
        }
    }
    return call_return(loop->call, builder_finish_value(&array));
}

static bool run_reduce(struct loop *loop, struct slice input) {
    if (!call_evaluate(loop->call, EXTRA, &loop->total.value)) {
        return false;
    }
    FOR_EACH_FIELD (element, input) {
        struct value total;
        if (!loop_step(loop, element.value, &total)) {
            return false;
        }
        loop->total.value = total;
    }
    struct value total = loop->total.value;
    return call_return(loop->call, loop_has_moved(loop) ? value_copy(loop->call->arena, total) : total);
}

struct loop_kind {
    bool (*run)(struct loop *loop, struct slice input);
    int input_type_code;
};

static bool apply_loop(const struct call *call) {
    const struct loop_kind *kind = call_detail(call);
    struct value input;
    if (!call_require(call, INPUT, &input) ||
        !call_expect(call, input, BSON_TYPE_ARRAY, "input", kind->input_type_code)) {
        return false;
    }
    /* $map and $filter do not declare `total`. A variable in their body may have its slot, but is found before it. */
    struct loop loop = {.call = call,
                        .element = {.slot = call->node->slot, .outer = call->evaluation->locals},
                        .index = {.value = value_int32(-1), .slot = call->node->slot + 1, .outer = &loop.element},
                        .total = {.slot = call->node->slot + 2, .outer = &loop.index},
                        .shared_size_max = call->arena->size + LOOP_SHARED_BYTES_MAX};
    bool ok = kind->run(&loop, input.bytes);
    arena_free(&loop.scratch[0]);
    arena_free(&loop.scratch[1]);
    return ok;
}

const struct expr_operator expr_scope_operators[] = {
    {"$let", apply_let, .flags = OPERATOR_LAZY, .parse = parse_let, .fold = fold_let},
    {"$map", apply_loop, .flags = OPERATOR_LAZY | OPERATOR_UNFOLDED, .named = &map_form, parse_loop,
     .detail = &(const struct loop_kind){run_map, ERROR_MAP_INPUT_TYPE}},
    {"$filter", apply_loop, .flags = OPERATOR_LAZY | OPERATOR_UNFOLDED, .named = &filter_form, parse_loop,
     .detail = &(const struct loop_kind){run_filter, ERROR_FILTER_INPUT_TYPE}},
    {"$reduce", apply_loop, .flags = OPERATOR_LAZY | OPERATOR_UNFOLDED, .named = &reduce_form, parse_loop,
     .fold = fold_reduce, .detail = &(const struct loop_kind){run_reduce, ERROR_REDUCE_INPUT_TYPE}},
    {0},
};
