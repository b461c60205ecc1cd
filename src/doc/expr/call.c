/* What operators share while they run: refusing and reading operands, and building results within the limits. */
#include "doc/expr/node.h"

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
    return evaluation_check_memory(call->evaluation, size);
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

bool call_push_all(const struct call *call, struct builder *array, struct slice elements) {
    if (!call_check(call) || !call_check_memory(call, elements.size)) {
        return false;
    }
    builder_add_all(array, elements);
    return call_check_size(call, builder_size(array)) && call_check_memory(call, 0);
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
    return number_coerce_to_int64(number, out) ||
           call_refuse(call, ERROR_NOT_A_LONG, "a number that fits a long", number);
}
