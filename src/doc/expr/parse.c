/* Turns a spec into a tree. */
#include "base/sort.h"
#include "doc/expr/node.h"

enum {
    ERROR_OPERATOR_NOT_ALONE = 15983,
    ERROR_OPERAND_COUNT = 16020,
    ERROR_OPERAND_COUNT_OUT_OF_RANGE = 28667,
    ERROR_REPEATED_FIELD = 16406,
};

static const struct expr_operator *const families[] = {
    expr_logic_operators,         expr_arithmetic_operators, expr_array_operators,   expr_scope_operators,
    expr_string_operators,        expr_replace_operators,    expr_convert_operators, expr_date_arithmetic_operators,
    expr_date_part_operators,     expr_date_text_operators,  expr_object_operators,  expr_summary_operators,
    expr_set_operators,           expr_math_operators,       expr_regex_operators,   expr_sort_operators,
    expr_hash_operators,          expr_meta_operators,       expr_binary_operators,  expr_vector_operators,
    expr_extended_json_operators, expr_fresh_operators,
};

static const char *const unsupported_operators[] = {
    "$function", "$encStrContains", "$encStrStartsWith", "$encStrEndsWith", "$encStrNormalizedEq",
};

const char *expr_operator_name_at(size_t position) {
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        for (const struct expr_operator *row = families[i]; row->name != NULL; row++) {
            if (position-- == 0) {
                return row->name;
            }
        }
    }
    return NULL;
}

static bool find_operator(struct slice name, const struct expr_operator **out, struct error *err) {
    const char *text = (const char *)name.data;
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        for (const struct expr_operator *row = families[i]; row->name != NULL; row++) {
            if (row->name[1] == text[1] && strcmp(row->name, text) == 0) {
                *out = row;
                return true;
            }
        }
    }
    for (size_t i = 0; i < COUNT_OF(unsupported_operators); i++) {
        if (slice_is(name, unsupported_operators[i])) {
            return error_set(err, ERROR_NOT_IMPLEMENTED, "Ebb does not support the expression operator %s", text);
        }
    }
    return error_unsupported(err, ERROR_INVALID_PIPELINE_OPERATOR,
                             "\"%s\" is not an expression operator that Ebb knows", text);
}

struct expr *parser_constant(struct parser *parser, struct value value) {
    struct expr *node = ARENA_NEW(parser->env->arena, struct expr);
    *node = (struct expr){.kind = EXPR_CONSTANT, .constant = value};
    return node;
}

void parser_set_operand_count(struct parser *parser, struct expr *node, size_t count) {
    node->operands = ARENA_ARRAY(parser->env->arena, struct expr *, count);
    node->count = count;
}

/* Parses every field of a document or array as an operand. */
static bool parse_each(struct parser *parser, struct slice specs, struct expr *node) {
    parser_set_operand_count(parser, node, document_count(specs));
    size_t position = 0;
    FOR_EACH_FIELD (field, specs) {
        if (!parser_parse(parser, field.value, &node->operands[position++])) {
            return false;
        }
    }
    return true;
}

bool parser_parse_list(struct parser *parser, struct value spec, struct expr *node) {
    if (spec.type != BSON_TYPE_ARRAY) {
        parser_set_operand_count(parser, node, 1);
    }
    if (!(spec.type == BSON_TYPE_ARRAY ? parse_each(parser, spec.bytes, node)
                                       : parser_parse(parser, spec, &node->operands[0]))) {
        return false;
    }
    size_t least = node->row->operands_min;
    size_t most = node->row->operands_max;
    if (most == 0 || (node->count >= least && node->count <= most)) {
        return true;
    }
    if (least == most) {
        return error_set(parser->err, ERROR_OPERAND_COUNT, "%s takes %zu operand%s, not %zu", expr_name(node), least,
                         least == 1 ? "" : "s", node->count);
    }
    return error_set(parser->err, ERROR_OPERAND_COUNT_OUT_OF_RANGE, "%s takes %zu to %zu operands, not %zu",
                     expr_name(node), least, most, node->count);
}

bool parser_parse_one(struct parser *parser, struct value spec, struct expr *node) {
    parser_set_operand_count(parser, node, 1);
    return parser_parse(parser, spec, &node->operands[0]);
}

static size_t named_form_count(const struct named_form *form) {
    size_t count = 0;
    while (form->operands[count].name != NULL) {
        count++;
    }
    return count;
}

bool named_form_read(const struct named_form *form, const char *operator_name, struct value spec, struct value *specs,
                     struct error *err) {
    if (spec.type != BSON_TYPE_DOCUMENT) {
        return error_set(err, form->not_document_code, "%s takes a document of named operands, not a value of type %s",
                         operator_name, value_type_name(spec.type));
    }
    size_t count = named_form_count(form);
    memset(specs, 0, count * sizeof *specs);
    FOR_EACH_FIELD (field, spec.bytes) {
        size_t i = 0;
        while (i < count && !slice_is(field.name, form->operands[i].name)) {
            i++;
        }
        if (i == count) {
            return error_set(err, form->unknown_code, "%s has no operand named \"%.*s\"", operator_name,
                             SLICE_ARGS(field.name));
        }
        specs[i] = field.value;
    }
    for (size_t i = 0; i < count; i++) {
        if (value_is_missing(specs[i]) && form->operands[i].missing_code != 0) {
            return error_set(err, form->operands[i].missing_code, "%s needs the operand \"%s\"", operator_name,
                             form->operands[i].name);
        }
    }
    return true;
}

bool parser_parse_named(struct parser *parser, const struct named_form *form, struct value spec, struct expr *node) {
    struct value specs[NAMED_OPERANDS_MAX] = {0};
    if (!named_form_read(form, expr_name(node), spec, specs, parser->err)) {
        return false;
    }
    parser_set_operand_count(parser, node, named_form_count(form));
    for (size_t i = 0; i < node->count; i++) {
        if (!value_is_missing(specs[i]) && !parser_parse(parser, specs[i], &node->operands[i])) {
            return false;
        }
    }
    return true;
}

static bool parse_operator(struct parser *parser, struct field field, struct expr *node) {
    if (!find_operator(field.name, &node->row, parser->err)) {
        return false;
    }
    const struct expr_operator *row = node->row;
    bool parsed = row->parse != NULL   ? row->parse(parser, field.value, node)
                  : row->named != NULL ? parser_parse_named(parser, row->named, field.value, node)
                                       : parser_parse_list(parser, field.value, node);
    return parsed && (row->check == NULL || row->check(parser, node));
}

static bool apply_array(const struct call *call) {
    struct builder array = builder_array(call->arena);
    for (size_t i = 0; i < call->node->count; i++) {
        struct value value;
        if (!call_evaluate(call, i, &value) || !call_push(call, &array, value)) {
            return false;
        }
    }
    return call_return_built(call, &array);
}

static bool apply_document(const struct call *call) {
    const struct slice *names = call->node->prepared;
    struct builder document = builder_document(call->arena);
    for (size_t i = 0; i < call->node->count; i++) {
        struct value value;
        if (!call_evaluate(call, i, &value) || !call_add_field(call, &document, names[i], value)) {
            return false;
        }
    }
    return call_return_built(call, &document);
}

static const struct expr_operator array_literal = {"an array", apply_array, .flags = OPERATOR_LAZY};
static const struct expr_operator document_literal = {"a document", apply_document, .flags = OPERATOR_LAZY};

static bool parse_document(struct parser *parser, struct slice spec, struct expr *node) {
    size_t count = document_count(spec);
    struct slice *names = ARENA_ARRAY(parser->env->arena, struct slice, count);
    struct slice *sorted = ARENA_ARRAY(parser->env->arena, struct slice, count);
    size_t position = 0;
    FOR_EACH_FIELD (field, spec) {
        if (!expr_check_field_name(field.name, parser->err)) {
            return false;
        }
        names[position] = sorted[position] = field.name;
        position++;
    }
    sort_by_key(sorted, count, sizeof *sorted);
    for (size_t i = 1; i < count; i++) {
        if (slice_equal(sorted[i - 1], sorted[i])) {
            return error_set(parser->err, ERROR_REPEATED_FIELD, "a document in an expression has two fields \"%.*s\"",
                             SLICE_ARGS(sorted[i]));
        }
    }
    node->row = &document_literal;
    node->prepared = names;
    return parse_each(parser, spec, node);
}

static bool parse_container(struct parser *parser, struct value spec, struct expr *node) {
    if (spec.type == BSON_TYPE_ARRAY) {
        node->row = &array_literal;
        return parse_each(parser, spec.bytes, node);
    }
    if (!value_is_operator(spec)) {
        return parse_document(parser, spec.bytes, node);
    }
    struct field first = value_first_field(spec);
    if (document_count(spec.bytes) > 1) {
        return error_set(parser->err, ERROR_OPERATOR_NOT_ALONE, "%.*s must be the only field of its document",
                         SLICE_ARGS(first.name));
    }
    return parse_operator(parser, first, node);
}

static bool is_reference(struct value spec) {
    return spec.type == BSON_TYPE_UTF8 && spec.bytes.size > 0 && spec.bytes.data[0] == '$';
}

/* Nodes are larger than their specs, and folded constants can be very much larger. */
bool parser_check_memory(const struct parser *parser) {
    return parser->env->arena->size <= EXPR_MEMORY_MAX ||
           error_set(parser->err, ERROR_EXCEEDED_MEMORY_LIMIT,
                     "the expressions and their constants need more than %d MiB", EXPR_MEMORY_MAX / MIB);
}

bool parser_parse(struct parser *parser, struct value spec, struct expr **out) {
    if (!parser_check_memory(parser)) {
        return false;
    }
    if (!is_reference(spec) && !value_is_container(spec)) {
        *out = parser_constant(parser, spec);
        return true;
    }
    struct expr *node = *out = ARENA_NEW(parser->env->arena, struct expr);
    if (is_reference(spec)) {
        return parser_parse_reference(parser, spec.bytes, node);
    }
    node->kind = EXPR_OPERATOR;
    node->collation = parser->env->collation;
    return parse_container(parser, spec, node);
}

bool expr_parse(struct value spec, const struct expr_env *env, const struct expr **out, struct error *err) {
    struct parser parser = {.env = env, .err = err};
    struct expr *root = NULL;
    bool ok = parser_parse(&parser, spec, &root) && parser_finish(&parser, root);
    *out = root;
    return ok;
}
