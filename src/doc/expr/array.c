/* Operators on arrays. */
#include "doc/expr/node.h"

enum {
    ERROR_SIZE_TYPE = 17124,
    ERROR_CONCAT_TYPE = 28664,
    ERROR_ELEMENT_ARRAY_TYPE = 28689,
    ERROR_ELEMENT_POSITION_TYPE = 28690,
    ERROR_ELEMENT_POSITION_RANGE = 28691,
    ERROR_SLICE_ARRAY_TYPE = 28724,
    ERROR_SLICE_SECOND_TYPE = 28725,
    ERROR_SLICE_SECOND_RANGE = 28726,
    ERROR_SLICE_COUNT_TYPE = 28727,
    ERROR_SLICE_COUNT_RANGE = 28728,
    ERROR_SLICE_COUNT_NOT_POSITIVE = 28729,
    ERROR_REVERSE_TYPE = 34435,
    ERROR_RANGE_START_TYPE = 34443,
    ERROR_RANGE_START_RANGE = 34444,
    ERROR_RANGE_END_TYPE = 34445,
    ERROR_RANGE_END_RANGE = 34446,
    ERROR_RANGE_STEP_TYPE = 34447,
    ERROR_RANGE_STEP_RANGE = 34448,
    ERROR_RANGE_STEP_ZERO = 34449,
    ERROR_INDEX_OF_CONSTANT_TYPE = 50809,
    ERROR_ZIP_NOT_DOCUMENT = 34460,
    ERROR_ZIP_INPUTS_TYPE = 34461,
    ERROR_ZIP_DEFAULTS_TYPE = 34462,
    ERROR_ZIP_LONGEST_TYPE = 34463,
    ERROR_ZIP_UNKNOWN = 34464,
    ERROR_ZIP_NO_INPUTS = 34465,
    ERROR_ZIP_DEFAULTS_UNUSED = 34466,
    ERROR_ZIP_DEFAULTS_COUNT = 34467,
    ERROR_ZIP_INPUT_TYPE = 34468,
    ERROR_IN_TYPE = 40081,
    ERROR_INDEX_OF_TYPE = 40090,
    ERROR_BOUND_TYPE = 9711600,
    ERROR_BOUND_NEGATIVE = 9711601,
};

static bool expect_array(const struct call *call, struct value value, int code) {
    return value.type == BSON_TYPE_ARRAY || call_refuse(call, code, "an array", value);
}

static bool apply_size(const struct call *call) {
    return expect_array(call, call->args[0], ERROR_SIZE_TYPE) &&
           call_return(call, value_integer((int64_t)document_count(call->args[0].bytes)));
}

static bool apply_is_array(const struct call *call) {
    return call_return(call, value_bool(call->args[0].type == BSON_TYPE_ARRAY));
}

/* $arrayElemAt; also $first and $last, whose variant is the position. */
static bool apply_element_at(const struct call *call) {
    int32_t wanted = call_variant(call);
    if (!expect_array(call, call->args[0], ERROR_ELEMENT_ARRAY_TYPE) ||
        (call_has(call, 1) &&
         !call_read_int32(call, call->args[1], ERROR_ELEMENT_POSITION_TYPE, ERROR_ELEMENT_POSITION_RANGE, &wanted))) {
        return false;
    }
    int64_t position = wanted >= 0 ? wanted : (int64_t)document_count(call->args[0].bytes) + wanted;
    return call_return(call, position < 0 ? value_missing() : document_at(call->args[0].bytes, (size_t)position));
}

/* Pushes the elements at positions [first, end). */
static bool push_run(const struct call *call, struct builder *out, struct slice array, int64_t first, int64_t end) {
    int64_t position = 0;
    FOR_EACH_FIELD (element, array) {
        if (position >= end) {
            break;
        }
        if (position++ >= first && !call_push(call, out, element.value)) {
            return false;
        }
    }
    return true;
}

static bool apply_concat(const struct call *call) {
    struct builder array = builder_array(call->arena);
    for (size_t i = 0; i < call->node->count; i++) {
        struct value next;
        if (!call_require(call, i, &next) || !expect_array(call, next, ERROR_CONCAT_TYPE) ||
            !call_push_all(call, &array, next.bytes)) {
            return false;
        }
    }
    return call_return(call, builder_finish_value(&array));
}

static bool apply_slice(const struct call *call) {
    struct value operands[3];
    int32_t second = 0;
    if (!call_evaluate(call, 0, &operands[0]) || !call_require(call, 1, &operands[1]) ||
        !call_stop_at_null(call, 0, operands[0]) || !expect_array(call, operands[0], ERROR_SLICE_ARRAY_TYPE) ||
        !call_read_int32(call, operands[1], ERROR_SLICE_SECOND_TYPE, ERROR_SLICE_SECOND_RANGE, &second) ||
        !call_require(call, 2, &operands[2])) {
        return false;
    }
    int64_t first = second < 0 ? max_int64(0, (int64_t)document_count(operands[0].bytes) + second) : 0;
    int64_t end = second < 0 ? INT64_MAX : second;
    if (call_has(call, 2)) {
        int32_t count = 0;
        if (!call_read_int32(call, operands[2], ERROR_SLICE_COUNT_TYPE, ERROR_SLICE_COUNT_RANGE, &count)) {
            return false;
        }
        if (count <= 0) {
            return call_refuse(call, ERROR_SLICE_COUNT_NOT_POSITIVE, "a positive count", operands[2]);
        }
        first = second < 0 ? first : second;
        end = first + count;
    }
    struct builder array = builder_array(call->arena);
    return push_run(call, &array, operands[0].bytes, first, end) && call_return(call, builder_finish_value(&array));
}

static bool apply_reverse(const struct call *call) {
    struct elements elements;
    if (!expect_array(call, call->args[0], ERROR_REVERSE_TYPE) ||
        !call_read_elements(call, call->args[0].bytes, &elements)) {
        return false;
    }
    struct builder array = builder_array(call->arena);
    for (size_t i = elements.count; i > 0; i--) {
        if (!call_push(call, &array, elements.items[i - 1].value)) {
            return false;
        }
    }
    return call_return(call, builder_finish_value(&array));
}

static bool apply_range(const struct call *call) {
    int32_t start = 0;
    int32_t end = 0;
    int32_t step = 1;
    struct value operands[3];
    if (!call_evaluate(call, 0, &operands[0]) || !call_evaluate(call, 1, &operands[1]) ||
        !call_read_int32(call, operands[0], ERROR_RANGE_START_TYPE, ERROR_RANGE_START_RANGE, &start) ||
        !call_read_int32(call, operands[1], ERROR_RANGE_END_TYPE, ERROR_RANGE_END_RANGE, &end) ||
        !call_evaluate(call, 2, &operands[2]) ||
        (call_has(call, 2) &&
         !call_read_int32(call, operands[2], ERROR_RANGE_STEP_TYPE, ERROR_RANGE_STEP_RANGE, &step))) {
        return false;
    }
    if (step == 0) {
        return call_fail(call, ERROR_RANGE_STEP_ZERO, "cannot have a step of 0");
    }
    if (!call_check_size(call, (size_t)max_int64(0, ((int64_t)end - start) / step) * sizeof(int32_t))) {
        return false;
    }
    struct builder array = builder_array(call->arena);
    for (int64_t i = start; step > 0 ? i < end : i > end; i += step) {
        if (!call_push(call, &array, value_int32((int32_t)i))) {
            return false;
        }
    }
    return call_return(call, builder_finish_value(&array));
}

/* The first position in [first, end) that holds the value, or -1. */
static int32_t find_element(const struct call *call, struct slice array, struct value wanted, int32_t first,
                            int32_t end) {
    int32_t position = 0;
    FOR_EACH_FIELD (element, array) {
        if (position >= end) {
            break;
        }
        if (position >= first && value_equal(element.value, wanted, call->node->collation)) {
            return position;
        }
        position++;
    }
    return -1;
}

static bool apply_in(const struct call *call) {
    const struct members *members = call->node->prepared;
    if (members != NULL) {
        return call_return(call, value_bool(call_has_member(call, *members, call->args[0])));
    }
    return expect_array(call, call->args[1], ERROR_IN_TYPE) &&
           call_return(call, value_bool(find_element(call, call->args[1].bytes, call->args[0], 0, INT32_MAX) >= 0));
}

static bool prepare_index_of(struct parser *parser, struct expr *node) {
    struct value array;
    return expr_absorb_null(node, 0) || !expr_has_constant(node, 0, &array) || array.type == BSON_TYPE_ARRAY ||
           error_set(parser->err, ERROR_INDEX_OF_CONSTANT_TYPE, "$indexOfArray needs an array, not a value of type %s",
                     value_type_name(array.type));
}

static bool apply_index_of(const struct call *call) {
    struct value array;
    struct value wanted;
    int32_t first = 0;
    int32_t end = 0;
    return call_require(call, 0, &array) && expect_array(call, array, ERROR_INDEX_OF_TYPE) &&
           call_read_search_bounds(call, ERROR_BOUND_TYPE, ERROR_BOUND_NEGATIVE, &first, &end) &&
           call_evaluate(call, 1, &wanted) &&
           call_return(call, value_int32(find_element(call, array.bytes, wanted, first, end)));
}

/* The operands are the inputs; then, if the longest decides the length, a default or NULL for each. */
struct zip {
    size_t input_count;
    bool uses_longest;
};

static bool check_zip(const struct value *specs, struct error *err) {
    struct value inputs = specs[0];
    struct value defaults = specs[1];
    struct value longest = specs[2];
    if (inputs.type != BSON_TYPE_ARRAY || document_is_empty(inputs.bytes)) {
        return error_set(err, inputs.type == BSON_TYPE_ARRAY ? ERROR_ZIP_NO_INPUTS : ERROR_ZIP_INPUTS_TYPE,
                         "$zip needs an array of one or more inputs");
    }
    if (!value_is_missing(longest) && longest.type != BSON_TYPE_BOOL) {
        return error_set(err, ERROR_ZIP_LONGEST_TYPE, "$zip needs true or false for useLongestLength");
    }
    if (!value_is_missing(defaults) && defaults.type != BSON_TYPE_ARRAY) {
        return error_set(err, ERROR_ZIP_DEFAULTS_TYPE, "$zip needs its defaults in an array");
    }
    if (value_is_missing(defaults) || document_is_empty(defaults.bytes)) {
        return true;
    }
    if (!value_is_true(longest)) {
        return error_set(err, ERROR_ZIP_DEFAULTS_UNUSED, "$zip takes defaults only with useLongestLength: true");
    }
    return document_count(defaults.bytes) == document_count(inputs.bytes) ||
           error_set(err, ERROR_ZIP_DEFAULTS_COUNT, "$zip needs one default for each input");
}

static bool parse_zip(struct parser *parser, struct value spec, struct expr *node) {
    static const struct named_form form = {ERROR_ZIP_NOT_DOCUMENT,
                                           ERROR_ZIP_UNKNOWN,
                                           {{"inputs", ERROR_ZIP_NO_INPUTS}, {"defaults"}, {"useLongestLength"}}};
    struct value specs[3];
    if (!named_form_read(&form, "$zip", spec, specs, parser->err) || !check_zip(specs, parser->err)) {
        return false;
    }
    struct zip *zip = ARENA_NEW(parser->env->arena, struct zip);
    *zip = (struct zip){.input_count = document_count(specs[0].bytes), .uses_longest = value_is_true(specs[2])};
    node->prepared = zip;
    parser_set_operand_count(parser, node, 2 * zip->input_count);
    size_t position = 0;
    for (size_t i = 0; i < 2 && !value_is_missing(specs[i]); i++) {
        FOR_EACH_FIELD (operand, specs[i].bytes) {
            if (!parser_parse(parser, operand.value, &node->operands[position++])) {
                return false;
            }
        }
    }
    return true;
}

static bool apply_zip(const struct call *call) {
    const struct zip *zip = call->node->prepared;
    struct fields *inputs = ARENA_ARRAY(call->arena, struct fields, zip->input_count);
    size_t shortest = SIZE_MAX;
    size_t longest = 0;
    for (size_t i = 0; i < zip->input_count; i++) {
        struct value input;
        if (!call_require(call, i, &input) || !expect_array(call, input, ERROR_ZIP_INPUT_TYPE)) {
            return false;
        }
        inputs[i] = fields_of(input.bytes);
        size_t length = document_count(input.bytes);
        shortest = min_size(shortest, length);
        longest = max_size(longest, length);
    }
    struct value *defaults = ARENA_ARRAY(call->arena, struct value, zip->input_count);
    for (size_t i = 0; shortest < longest && i < zip->input_count; i++) {
        defaults[i] = value_null();
        if (call_has(call, zip->input_count + i) && !call_evaluate(call, zip->input_count + i, &defaults[i])) {
            return false;
        }
    }
    struct builder rows = builder_array(call->arena);
    for (size_t row = 0; row < (zip->uses_longest ? longest : shortest); row++) {
        builder_open_array(&rows, NULL);
        for (size_t i = 0; i < zip->input_count; i++) {
            struct field next;
            struct value value = fields_next(&inputs[i], &next) ? next.value : defaults[i];
            /* As in MongoDB, a default that is missing leaves no element. */
            if (!value_is_missing(value) && !call_push(call, &rows, value)) {
                return false;
            }
        }
        builder_close(&rows);
    }
    return call_return_built(call, &rows);
}

const struct expr_operator expr_array_operators[] = {
    {"$size", apply_size, 1, 1},
    {"$isArray", apply_is_array, 1, 1},
    {"$arrayElemAt", apply_element_at, 2, 2, OPERATOR_NULL_IF_ANY},
    {"$first", apply_element_at, 1, 1, OPERATOR_NULL_IF_ANY, .variant = 0},
    {"$last", apply_element_at, 1, 1, OPERATOR_NULL_IF_ANY, .variant = -1},
    {"$concatArrays", apply_concat, .flags = OPERATOR_LAZY | OPERATOR_ASSOCIATIVE},
    {"$slice", apply_slice, 2, 3, OPERATOR_LAZY},
    {"$reverseArray", apply_reverse, 1, 1, OPERATOR_NULL_IF_ANY},
    {"$range", apply_range, 2, 3, OPERATOR_LAZY},
    {"$in", apply_in, 2, 2, .prepare = expr_prepare_members},
    {"$indexOfArray", apply_index_of, 2, 4, OPERATOR_LAZY, .prepare = prepare_index_of},
    {"$zip", apply_zip, .flags = OPERATOR_LAZY | OPERATOR_UNFOLDED, .parse = parse_zip},
    {0},
};
