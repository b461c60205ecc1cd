/* Operators on documents. $mergeObjects is with the accumulators. */
#include "doc/expr/field_map.h"
#include "doc/expr/node.h"

enum {
    ERROR_BSON_SIZE_TYPE = 31393,
    ERROR_TO_OBJECT_TYPE = 40386,
    ERROR_TO_ARRAY_TYPE = 40390,
    ERROR_PAIR_NOT_DOCUMENT = 40391,
    ERROR_PAIR_FIELD_COUNT = 40392,
    ERROR_PAIR_FIELD_NAMES = 40393,
    ERROR_PAIR_DOCUMENT_KEY_TYPE = 40394,
    ERROR_PAIR_ARRAY_KEY_TYPE = 40395,
    ERROR_PAIR_NOT_ARRAY = 40396,
    ERROR_PAIR_LENGTH = 40397,
    ERROR_PAIR_TYPE = 40398,
    ERROR_GET_UNKNOWN = 3041701,
    ERROR_GET_NO_FIELD = 3041702,
    ERROR_GET_NO_INPUT = 3041703,
    ERROR_GET_FIELD_TYPE = 3041704,
    ERROR_SET_NOT_DOCUMENT = 4161100,
    ERROR_SET_UNKNOWN = 4161101,
    ERROR_SET_NO_FIELD = 4161102,
    ERROR_SET_NO_VALUE = 4161103,
    ERROR_SET_INPUT_TYPE = 4161105,
    ERROR_SET_FIELD_NOT_CONSTANT = 4161106,
    ERROR_SET_FIELD_TYPE = 4161107,
    ERROR_SET_FIELD_IS_PATH = 4161108,
    ERROR_SET_NO_INPUT = 4161109,
    ERROR_PAIR_ARRAY_KEY_NUL = 4940400,
    ERROR_PAIR_DOCUMENT_KEY_NUL = 4940401,
    ERROR_SET_FIELD_NUL = 9534700,
};

enum { FIELD, INPUT, VALUE };

static bool apply_bson_size(const struct call *call) {
    return call_expect(call, call->args[0], BSON_TYPE_DOCUMENT, "operand", ERROR_BSON_SIZE_TYPE) &&
           call_return(call, value_integer((int64_t)call->args[0].bytes.size));
}

static bool apply_to_array(const struct call *call) {
    if (!call_expect(call, call->args[0], BSON_TYPE_DOCUMENT, "operand", ERROR_TO_ARRAY_TYPE)) {
        return false;
    }
    struct builder pairs = builder_array(call->arena);
    FOR_EACH_FIELD (field, call->args[0].bytes) {
        builder_open_document(&pairs, NULL);
        builder_add(&pairs, "k", value_string(field.name));
        if (!call_add_field(call, &pairs, slice_from_text("v"), field.value)) {
            return false;
        }
        builder_close(&pairs);
    }
    return call_return_built(call, &pairs);
}

/* Reads [name, value] or {k: name, v: value}, whichever `type` says. */
static bool read_pair(const struct call *call, struct value pair, bson_type_t type, struct field *out) {
    static const char wanted[] = "pairs that are all [name, value] or all {k: name, v: value}";
    bool is_array = type == BSON_TYPE_ARRAY;
    if (!is_array && type != BSON_TYPE_DOCUMENT) {
        return call_refuse(call, ERROR_PAIR_TYPE, wanted, pair);
    }
    if (pair.type != type) {
        return call_refuse(call, is_array ? ERROR_PAIR_NOT_ARRAY : ERROR_PAIR_NOT_DOCUMENT, wanted, pair);
    }
    if (document_count(pair.bytes) != 2) {
        return call_refuse(call, is_array ? ERROR_PAIR_LENGTH : ERROR_PAIR_FIELD_COUNT, wanted, pair);
    }
    struct value name = is_array ? document_at(pair.bytes, 0) : document_get(pair.bytes, "k");
    out->value = is_array ? document_at(pair.bytes, 1) : document_get(pair.bytes, "v");
    if (value_is_missing(name) || value_is_missing(out->value)) {
        return call_refuse(call, ERROR_PAIR_FIELD_NAMES, wanted, pair);
    }
    if (name.type != BSON_TYPE_UTF8) {
        return call_refuse(call, is_array ? ERROR_PAIR_ARRAY_KEY_TYPE : ERROR_PAIR_DOCUMENT_KEY_TYPE,
                           "a string as a name", name);
    }
    out->name = name.bytes;
    return !text_has_nul(name.bytes) ||
           call_refuse(call, is_array ? ERROR_PAIR_ARRAY_KEY_NUL : ERROR_PAIR_DOCUMENT_KEY_NUL,
                       "a name without a NUL character", name);
}

static bool apply_to_object(const struct call *call) {
    if (!call_expect(call, call->args[0], BSON_TYPE_ARRAY, "operand", ERROR_TO_OBJECT_TYPE)) {
        return false;
    }
    bson_type_t pair_type = document_at(call->args[0].bytes, 0).type;
    struct field_map fields = {.fields.arena = call->arena};
    FOR_EACH_FIELD (pair, call->args[0].bytes) {
        struct field field;
        if (!read_pair(call, pair.value, pair_type, &field) || !call_check(call) ||
            !call_check_memory(call, pair.value.bytes.size)) {
            return false;
        }
        field_map_set(&fields, field.name, field.value);
    }
    return call_return(call, field_map_document(&fields, call->arena));
}

static bool parse_get_field(struct parser *parser, struct value spec, struct expr *node) {
    static const struct named_form form = {.unknown_code = ERROR_GET_UNKNOWN,
                                           .operands = {{"field", ERROR_GET_NO_FIELD}, {"input", ERROR_GET_NO_INPUT}}};
    if (spec.type == BSON_TYPE_DOCUMENT && !value_is_operator(spec)) {
        return parser_parse_named(parser, &form, spec, node);
    }
    parser_set_operand_count(parser, node, 2);
    return parser_parse(parser, spec, &node->operands[FIELD]) &&
           parser_parse(parser, value_text("$$CURRENT"), &node->operands[INPUT]);
}

static bool apply_get_field(const struct call *call) {
    struct value name;
    struct value input;
    if (!call_evaluate(call, FIELD, &name) || !call_expect(call, name, BSON_TYPE_UTF8, "field", ERROR_GET_FIELD_TYPE) ||
        !call_evaluate(call, INPUT, &input)) {
        return false;
    }
    if (input.type == BSON_TYPE_DOCUMENT) {
        return call_return(call, document_find(input.bytes, name.bytes));
    }
    return call_return(call, value_is_nullish(input) && !value_is_missing(input) ? value_null() : value_missing());
}

static bool check_set_field(struct parser *parser, const struct expr *node) {
    const struct expr *field = node->operands[FIELD];
    if (field->kind != EXPR_CONSTANT || field->is_variable) {
        return error_set(
            parser->err, field->kind == EXPR_OPERATOR ? ERROR_SET_FIELD_NOT_CONSTANT : ERROR_SET_FIELD_IS_PATH,
            "%s needs a constant as its field; write a name that starts with \"$\" with $literal", expr_name(node));
    }
    if (field->constant.type != BSON_TYPE_UTF8) {
        return error_set(parser->err, ERROR_SET_FIELD_TYPE, "%s needs a string as its field", expr_name(node));
    }
    return !text_has_nul(field->constant.bytes) ||
           error_set(parser->err, ERROR_SET_FIELD_NUL, "%s needs a field without a NUL character", expr_name(node));
}

static struct field *find_edit(const struct buffer *edits, struct slice name) {
    for (size_t i = 0; i < BUFFER_COUNT(edits, struct field); i++) {
        if (slice_equal(BUFFER_ITEMS(edits, struct field)[i].name, name)) {
            return &BUFFER_ITEMS(edits, struct field)[i];
        }
    }
    return NULL;
}

/* In MongoDB a field that is removed keeps its place for a call further out that sets it again, so nested calls are
 * carried out together. Gives the innermost input, and the last value of each name, in the order of first mention. */
static bool gather_edits(const struct call *call, struct value *input, struct buffer *edits) {
    struct call inner = *call;
    inner.node = call->node->operands[INPUT];
    bool is_nested = inner.node->kind == EXPR_OPERATOR && (inner.node->row->flags & OPERATOR_NESTS);
    struct field edit = {.name = call->node->operands[FIELD]->constant.bytes};
    if (!(is_nested ? gather_edits(&inner, input, edits) : call_require(call, INPUT, input)) ||
        !call_expect(call, *input, BSON_TYPE_DOCUMENT, "input", ERROR_SET_INPUT_TYPE) ||
        !call_evaluate(call, VALUE, &edit.value)) {
        return false;
    }
    struct field *earlier = find_edit(edits, edit.name);
    *(earlier != NULL ? earlier : BUFFER_PUSH(edits, struct field)) = edit;
    return true;
}

static bool apply_set_field(const struct call *call) {
    struct value input;
    struct buffer edits = {.arena = call->arena};
    if (!gather_edits(call, &input, &edits)) {
        return false;
    }
    struct builder result = builder_document(call->arena);
    FOR_EACH_FIELD (field, input.bytes) {
        struct field *edit = find_edit(&edits, field.name);
        if (edit != NULL) {
            field.value = edit->value;
            edit->value = value_missing();
        }
        if (!call_add_field(call, &result, field.name, field.value)) {
            return false;
        }
    }
    for (size_t i = 0; i < BUFFER_COUNT(&edits, struct field); i++) {
        const struct field *edit = &BUFFER_ITEMS(&edits, struct field)[i];
        if (!call_add_field(call, &result, edit->name, edit->value)) {
            return false;
        }
    }
    return call_return_built(call, &result);
}

static const struct named_form set_form = {
    ERROR_SET_NOT_DOCUMENT,
    ERROR_SET_UNKNOWN,
    {{"field", ERROR_SET_NO_FIELD}, {"input", ERROR_SET_NO_INPUT}, {"value", ERROR_SET_NO_VALUE}}};
static const struct named_form unset_form = {
    ERROR_SET_NOT_DOCUMENT, ERROR_SET_UNKNOWN, {{"field", ERROR_SET_NO_FIELD}, {"input", ERROR_SET_NO_INPUT}}};

const struct expr_operator expr_object_operators[] = {
    {"$bsonSize", apply_bson_size, 1, 1, OPERATOR_NULL_IF_ANY},
    {"$objectToArray", apply_to_array, 1, 1, OPERATOR_NULL_IF_ANY},
    {"$arrayToObject", apply_to_object, 1, 1, OPERATOR_NULL_IF_ANY},
    {"$getField", apply_get_field, .flags = OPERATOR_LAZY | OPERATOR_OPAQUE, .parse = parse_get_field},
    {"$setField", apply_set_field, .flags = OPERATOR_LAZY | OPERATOR_OPAQUE | OPERATOR_NESTS, .named = &set_form,
     .check = check_set_field},
    {"$unsetField", apply_set_field, .flags = OPERATOR_LAZY | OPERATOR_OPAQUE | OPERATOR_NESTS, .named = &unset_form,
     .check = check_set_field},
    {0},
};
