/* $serializeEJSON and $deserializeEJSON. Extended JSON stands for each type that JSON lacks by a *wrapper*, such as
 * {$oid: "..."}. Both work on values, not on text; their nesting bounds the recursion. */
#include <math.h>

#include "base/bytes.h"
#include "doc/expr/binary.h"
#include "doc/expr/date.h"

enum { INPUT, ON_ERROR, RELAXED };

static struct value one_field(const struct call *call, const char *name, struct value value) {
    return value_document(document_with(call->arena, document_empty(), name, value));
}

static struct value two_fields(const struct call *call, const char *first_name, struct value first,
                               const char *second_name, struct value second) {
    return value_document(document_with(call->arena, one_field(call, first_name, first).bytes, second_name, second));
}

static struct value wrap_number(const struct call *call, struct value number) {
    const char *name = number.type == BSON_TYPE_INT32    ? "$numberInt"
                       : number.type == BSON_TYPE_INT64  ? "$numberLong"
                       : number.type == BSON_TYPE_DOUBLE ? "$numberDouble"
                                                         : "$numberDecimal";
    return one_field(call, name, value_string(number_to_text(number, call->arena)));
}

static struct value wrap_binary(const struct call *call, struct value binary) {
    struct slice text;
    if (binary_to_text(binary, FORMAT_UUID, call->arena, &text)) {
        return one_field(call, "$uuid", value_string(text));
    }
    binary_to_text(binary, FORMAT_BASE64, call->arena, &text);
    struct value subtype = value_text(arena_format(call->arena, "%x", value_binary_subtype(binary)));
    return one_field(call, "$binary", two_fields(call, "base64", value_string(text), "subType", subtype));
}

static struct value wrap_oid(const struct call *call, const uint8_t *bytes) {
    char *text = arena_alloc(call->arena, 2 * sizeof(bson_oid_t) + 1);
    bson_oid_to_string((const bson_oid_t *)bytes, text);
    return one_field(call, "$oid", value_text(text));
}

/* For a value that holds no other. */
static struct value wrap(const struct call *call, struct value value) {
    struct slice bytes = value.bytes;
    switch (value.type) {
    case BSON_TYPE_BINARY:
        return wrap_binary(call, value);
    case BSON_TYPE_OID:
        return wrap_oid(call, bytes.data);
    case BSON_TYPE_DATE_TIME:
        return one_field(call, "$date", wrap_number(call, value_int64(value.int64)));
    case BSON_TYPE_REGEX:
        return one_field(call, "$regularExpression",
                         two_fields(call, "pattern", value_text(value_regex_pattern(value)), "options",
                                    value_text(value_regex_options(value))));
    case BSON_TYPE_TIMESTAMP:
        return one_field(call, "$timestamp",
                         two_fields(call, "t", value_int64((int64_t)(value.timestamp >> 32)), "i",
                                    value_int64((uint32_t)value.timestamp)));
    case BSON_TYPE_DBPOINTER:
        return one_field(call, "$dbPointer",
                         two_fields(call, "$ref", value_text((const char *)bytes.data + sizeof(int32_t)), "$id",
                                    wrap_oid(call, bytes.data + bytes.size - sizeof(bson_oid_t))));
    case BSON_TYPE_CODE:
    case BSON_TYPE_SYMBOL:
        return one_field(call, value.type == BSON_TYPE_CODE ? "$code" : "$symbol", value_string(bytes));
    case BSON_TYPE_MINKEY:
    case BSON_TYPE_MAXKEY:
        return one_field(call, value.type == BSON_TYPE_MINKEY ? "$minKey" : "$maxKey", value_int32(1));
    case BSON_TYPE_UNDEFINED:
        return one_field(call, "$undefined", value_bool(true));
    default:
        return value_is_number(value) ? wrap_number(call, value) : value;
    }
}

typedef bool translator(const struct call *call, struct value value, struct value *out);

static bool translate_fields(const struct call *call, struct value container, translator *translate,
                             struct value *out) {
    struct builder built = (container.type == BSON_TYPE_ARRAY ? builder_array : builder_document)(call->arena);
    FOR_EACH_FIELD (field, container.bytes) {
        struct value value;
        if (!translate(call, field.value, &value) || !call_add_field(call, &built, field.name, value)) {
            return false;
        }
    }
    *out = builder_finish_value(&built);
    return true;
}

static bool write_canonical(const struct call *call, struct value value, struct value *out) {
    if (value_is_container(value)) {
        return translate_fields(call, value, write_canonical, out);
    }
    if (value.type != BSON_TYPE_CODEWSCOPE) {
        *out = wrap(call, value);
        return true;
    }
    if (!write_canonical(call, value_document(value_scope(value)), out)) {
        return false;
    }
    *out = two_fields(call, "$code", value_string(value_scoped_code(value)), "$scope", *out);
    return true;
}

static bool write_relaxed(const struct call *call, struct value value, struct value *out) {
    static const int64_t year_10000_ms = INT64_C(253402300800000);
    struct slice text;
    *out = value;
    if (value_is_integer(value) || (value.type == BSON_TYPE_DOUBLE && isfinite(value.real))) {
        return true;
    }
    if (value.type != BSON_TYPE_DATE_TIME || value.int64 < 0 || value.int64 >= year_10000_ms) {
        return value_is_container(value) ? translate_fields(call, value, write_relaxed, out)
                                         : write_canonical(call, value, out);
    }
    if (!call_format_iso_date(call, value.int64, &text)) {
        return false;
    }
    *out = one_field(call, "$date", value_string(text));
    return true;
}

/* Each of these reads what a wrapper of that type holds, and is false if that is malformed. */
static bool unwrap_text(const struct call *call, struct value inner, bson_type_t type, struct value *out) {
    if (inner.type != BSON_TYPE_UTF8) {
        return false;
    }
    *out = (struct value){.type = type, .bytes = inner.bytes};
    return type == BSON_TYPE_CODE || type == BSON_TYPE_SYMBOL || value_from_text(call, inner.bytes, type, out);
}

static bool unwrap_date(const struct call *call, struct value inner, bson_type_t type, struct value *out) {
    struct field first = value_first_field(inner);
    struct parsed_date parsed;
    if (slice_is(first.name, "$numberLong") && document_count(inner.bytes) == 1 &&
        unwrap_text(call, first.value, BSON_TYPE_INT64, out)) {
        out->type = type;
        return true;
    }
    if (inner.type != BSON_TYPE_UTF8 || !date_parse(inner.bytes, &parsed)) {
        return false;
    }
    *out = value_date(parsed.local_ms - parsed.offset_ms);
    return parsed.has_offset;
}

static bool unwrap_constant(UNUSED const struct call *call, struct value inner, bson_type_t type, struct value *out) {
    *out = (struct value){.type = type};
    return value_identical(inner, type == BSON_TYPE_UNDEFINED ? value_bool(true) : value_int32(1));
}

static bool read_pair(struct value inner, const char *first, const char *second, struct value pair[2]) {
    if (inner.type != BSON_TYPE_DOCUMENT || document_count(inner.bytes) != 2) {
        return false;
    }
    pair[0] = document_get(inner.bytes, first);
    pair[1] = document_get(inner.bytes, second);
    return true;
}

static bool is_c_string(struct value value) {
    return value.type == BSON_TYPE_UTF8 && !text_has_nul(value.bytes);
}

static bool unwrap_binary(const struct call *call, struct value inner, UNUSED bson_type_t type, struct value *out) {
    struct value pair[2];
    struct slice bytes;
    struct slice subtype;
    if (!read_pair(inner, "base64", "subType", pair) || !is_c_string(pair[0]) || !is_c_string(pair[1])) {
        return false;
    }
    const char *digits =
        arena_format(call->arena, "%s%.*s", pair[1].bytes.size == 1 ? "0" : "", SLICE_ARGS(pair[1].bytes));
    if (!binary_from_text(pair[0].bytes, FORMAT_BASE64, call->arena, &bytes) ||
        !binary_from_text(slice_from_text(digits), FORMAT_HEX, call->arena, &subtype) || subtype.size != 1) {
        return false;
    }
    *out = value_binary(call->arena, subtype.data[0], bytes);
    return subtype.data[0] != BSON_SUBTYPE_BINARY_DEPRECATED ||
           (bytes.size >= sizeof(uint32_t) && load_le32(bytes.data) == bytes.size - sizeof(uint32_t));
}

static bool unwrap_regex(const struct call *call, struct value inner, UNUSED bson_type_t type, struct value *out) {
    struct value pair[2];
    if (!read_pair(inner, "pattern", "options", pair) || !is_c_string(pair[0]) || !is_c_string(pair[1])) {
        return false;
    }
    *out = value_regex(call->arena, pair[0].bytes, pair[1].bytes);
    return true;
}

static bool unwrap_timestamp(UNUSED const struct call *call, struct value inner, UNUSED bson_type_t type,
                             struct value *out) {
    struct value pair[2];
    if (!read_pair(inner, "t", "i", pair) || !value_is_integer(pair[0]) || !value_is_integer(pair[1])) {
        return false;
    }
    uint64_t seconds = (uint64_t)value_as_int64(pair[0]);
    uint64_t increment = (uint64_t)value_as_int64(pair[1]);
    *out = value_timestamp(seconds << 32 | increment);
    return seconds <= UINT32_MAX && increment <= UINT32_MAX;
}

static void add_bson_string(struct buffer *out, struct slice text) {
    store_le32(buffer_extend(out, sizeof(uint32_t)), (uint32_t)text.size + 1);
    buffer_add(out, text);
    buffer_add_byte(out, '\0');
}

static bool unwrap_pointer(const struct call *call, struct value inner, bson_type_t type, struct value *out) {
    struct value pair[2];
    struct buffer bytes = {.arena = call->arena};
    if (!read_pair(inner, "$ref", "$id", pair) || !is_c_string(pair[0]) || pair[1].type != BSON_TYPE_DOCUMENT ||
        !unwrap_text(call, document_get(pair[1].bytes, "$oid"), BSON_TYPE_OID, out)) {
        return false;
    }
    add_bson_string(&bytes, pair[0].bytes);
    buffer_add(&bytes, out->bytes);
    *out = (struct value){.type = type, .bytes = buffer_slice(&bytes)};
    return true;
}

static const struct wrapper {
    const char *name;
    bson_type_t type;
    bool (*unwrap)(const struct call *call, struct value inner, bson_type_t type, struct value *out);
} wrappers[] = {
    {"$oid", BSON_TYPE_OID, unwrap_text},
    {"$numberInt", BSON_TYPE_INT32, unwrap_text},
    {"$numberLong", BSON_TYPE_INT64, unwrap_text},
    {"$numberDouble", BSON_TYPE_DOUBLE, unwrap_text},
    {"$numberDecimal", BSON_TYPE_DECIMAL128, unwrap_text},
    {"$uuid", BSON_TYPE_BINARY, unwrap_text},
    {"$symbol", BSON_TYPE_SYMBOL, unwrap_text},
    {"$code", BSON_TYPE_CODE, unwrap_text},
    {"$date", BSON_TYPE_DATE_TIME, unwrap_date},
    {"$binary", BSON_TYPE_BINARY, unwrap_binary},
    {"$regularExpression", BSON_TYPE_REGEX, unwrap_regex},
    {"$timestamp", BSON_TYPE_TIMESTAMP, unwrap_timestamp},
    {"$dbPointer", BSON_TYPE_DBPOINTER, unwrap_pointer},
    {"$minKey", BSON_TYPE_MINKEY, unwrap_constant},
    {"$maxKey", BSON_TYPE_MAXKEY, unwrap_constant},
    {"$undefined", BSON_TYPE_UNDEFINED, unwrap_constant},
};

static const struct wrapper *find_wrapper(struct slice name) {
    for (size_t i = 0; name.data[0] == '$' && i < COUNT_OF(wrappers); i++) {
        if (slice_is(name, wrappers[i].name)) {
            return &wrappers[i];
        }
    }
    return NULL;
}

static translator read_extended;

static bool add_scope(const struct call *call, struct value scope, struct value *code) {
    struct buffer bytes = {.arena = call->arena};
    if (!translate_fields(call, scope, read_extended, &scope)) {
        return false;
    }
    buffer_extend(&bytes, sizeof(uint32_t));
    add_bson_string(&bytes, code->bytes);
    buffer_add(&bytes, scope.bytes);
    store_le32(bytes.data, (uint32_t)bytes.size);
    *code = (struct value){.type = BSON_TYPE_CODEWSCOPE, .bytes = buffer_slice(&bytes)};
    return true;
}

static bool unwrap(const struct call *call, const struct wrapper *wrapper, struct value document, struct value *out) {
    struct value scope = document_get(document.bytes, "$scope");
    bool has_scope = wrapper->type == BSON_TYPE_CODE && scope.type == BSON_TYPE_DOCUMENT;
    if (document_count(document.bytes) != 1 + (size_t)has_scope ||
        !wrapper->unwrap(call, document_get(document.bytes, wrapper->name), wrapper->type, out)) {
        return call_refuse(call, ERROR_CONVERSION_FAILURE, "Extended JSON", document);
    }
    return !has_scope || add_scope(call, scope, out);
}

static bool read_extended(const struct call *call, struct value value, struct value *out) {
    *out = value;
    if (!value_is_container(value)) {
        return value.type == BSON_TYPE_NULL || value.type == BSON_TYPE_BOOL || value.type == BSON_TYPE_UTF8 ||
               value.type == BSON_TYPE_DOUBLE || value_is_integer(value) ||
               call_refuse(call, ERROR_CONVERSION_FAILURE, "only the types of JSON", value);
    }
    FOR_EACH_FIELD (field, value.bytes) {
        const struct wrapper *wrapper = find_wrapper(field.name);
        if (wrapper != NULL) {
            return unwrap(call, wrapper, value, out);
        }
    }
    return translate_fields(call, value, read_extended, out);
}

static bool apply_translator(const struct call *call, translator *translate) {
    struct value input;
    return call_evaluate(call, INPUT, &input) &&
           ((translate(call, value_or_null(input), call->out) &&
             (!value_is_container(*call->out) || expr_check_depth(*call->out, call->err))) ||
            call_fall_back(call, ON_ERROR));
}

static bool apply_serialize(const struct call *call) {
    struct value relaxed = value_bool(true);
    return (!call_has(call, RELAXED) || call_evaluate(call, RELAXED, &relaxed)) &&
           call_expect(call, relaxed, BSON_TYPE_BOOL, "relaxed", ERROR_BAD_VALUE) &&
           apply_translator(call, relaxed.boolean ? write_relaxed : write_canonical);
}

static bool apply_deserialize(const struct call *call) {
    return apply_translator(call, read_extended);
}

static const struct named_form serialize_form = {
    ERROR_FAILED_TO_PARSE, ERROR_FAILED_TO_PARSE, {{"input", ERROR_FAILED_TO_PARSE}, {"onError"}, {"relaxed"}}};
static const struct named_form deserialize_form = {
    ERROR_FAILED_TO_PARSE, ERROR_FAILED_TO_PARSE, {{"input", ERROR_FAILED_TO_PARSE}, {"onError"}}};

const struct expr_operator expr_extended_json_operators[] = {
    {"$serializeEJSON", apply_serialize, .flags = OPERATOR_LAZY, .named = &serialize_form},
    {"$deserializeEJSON", apply_deserialize, .flags = OPERATOR_LAZY, .named = &deserialize_form},
    {0},
};
