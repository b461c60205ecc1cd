/* Values as $toString writes them. Documents and arrays become JSON; their nesting bounds the recursion. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "doc/expr/binary.h"
#include "doc/expr/shortest.h"

static const char *double_to_text(double number, struct arena *arena) {
    const double plain_min = 1e-4;
    const double plain_limit = 1e16;
    if (!isfinite(number)) {
        return isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
    }
    char *text = arena_alloc(arena, SHORTEST_TEXT_SIZE);
    shortest_text(number, number != 0 && (fabs(number) < plain_min || fabs(number) >= plain_limit), text);
    return text;
}

struct slice number_to_text(struct value number, struct arena *arena) {
    if (number.type == BSON_TYPE_DOUBLE) {
        return slice_from_text(double_to_text(number.real, arena));
    }
    if (number.type != BSON_TYPE_DECIMAL128) {
        return slice_from_text(arena_format(arena, "%" PRId64, value_as_int64(number)));
    }
    char *text = arena_alloc(arena, BSON_DECIMAL128_STRING);
    bson_decimal128_to_string(&number.decimal, text);
    return slice_from_text(text);
}

static bool append(const struct call *call, struct buffer *out, const char *text) {
    return call_append(call, out, slice_from_text(text));
}

/* The size of the character that the text starts with, or 0 if its bytes do not have the form of one. */
static size_t character_size(struct slice text) {
    enum { CHARACTER_SIZE_MAX = 4 };
    size_t size = text_announced_size(text.data[0]);
    bool is_whole = !text_is_continuation(text.data[0]) && size <= min_size(text.size, CHARACTER_SIZE_MAX);
    for (size_t i = 1; is_whole && i < size; i++) {
        is_whole = text_is_continuation(text.data[i]);
    }
    return is_whole ? size : 0;
}

static bool append_quoted(const struct call *call, struct buffer *out, struct slice text) {
    static const char special[] = "\"\\\b\f\n\r\t";
    static const char letters[] = "\"\\bfnrt";
    enum { DELETE = 0x7f, REPLACEMENT_CHARACTER = 0xfffd };
    bool ok = append(call, out, "\"");
    for (size_t i = 0; ok && i < text.size;) {
        uint8_t byte = text.data[i];
        size_t size = character_size(slice_after(text, i));
        const char *found = memchr(special, byte, sizeof special - 1);
        char spelling[sizeof "\\u0000"] = "";
        if (found != NULL) {
            snprintf(spelling, sizeof spelling, "\\%c", letters[found - special]);
        } else if (byte < ' ' || byte == DELETE || size == 0) {
            snprintf(spelling, sizeof spelling, "\\u%04x", size == 0 ? REPLACEMENT_CHARACTER : byte);
        } else {
            memcpy(spelling, text.data + i, size);
        }
        ok = append(call, out, spelling);
        i += max_size(size, 1);
    }
    return ok && append(call, out, "\"");
}

static bool append_json(const struct call *call, struct buffer *out, struct value value) {
    if (value_is_nullish(value)) {
        return append(call, out, "null");
    }
    if (!value_is_container(value)) {
        bool is_bare = value.type == BSON_TYPE_BOOL ||
                       (value_is_number(value) && !number_is_nan(value) && !number_is_infinite(value));
        struct slice text;
        return call_value_to_text(call, value, &text) && (is_bare ? call_append : append_quoted)(call, out, text);
    }
    bool is_array = value.type == BSON_TYPE_ARRAY;
    const char *separator = "";
    if (!append(call, out, is_array ? "[" : "{")) {
        return false;
    }
    FOR_EACH_FIELD (field, value.bytes) {
        if (!append(call, out, separator) ||
            (!is_array && !(append_quoted(call, out, field.name) && append(call, out, ":"))) ||
            !append_json(call, out, field.value)) {
            return false;
        }
        separator = ",";
    }
    return append(call, out, is_array ? "]" : "}");
}

/* NULL unless the value is of a type whose text is short. */
static const char *short_text(struct value value, struct arena *arena) {
    switch (value.type) {
    case BSON_TYPE_BOOL:
        return value.boolean ? "true" : "false";
    case BSON_TYPE_MINKEY:
        return "MinKey";
    case BSON_TYPE_MAXKEY:
        return "MaxKey";
    case BSON_TYPE_TIMESTAMP:
        return arena_format(arena, "Timestamp(%" PRIu32 ", %" PRIu32 ")", (uint32_t)(value.timestamp >> 32),
                            (uint32_t)value.timestamp);
    default:
        return value_is_number(value) ? (const char *)number_to_text(value, arena).data : NULL;
    }
}

static bool append_long_text(const struct call *call, struct buffer *out, struct value value) {
    struct slice text;
    switch (value.type) {
    case BSON_TYPE_OID:
        bson_oid_to_string((const bson_oid_t *)value.bytes.data,
                           (char *)buffer_extend(out, 2 * sizeof(bson_oid_t) + 1));
        out->size--;
        return true;
    case BSON_TYPE_BINARY:
        return call_check_memory(call, 2 * value.bytes.size) &&
               binary_to_text(value, FORMAT_AUTO, call->arena, &text) && call_append(call, out, text);
    case BSON_TYPE_REGEX:
        return append(call, out, "/") && append(call, out, value_regex_pattern(value)) && append(call, out, "/") &&
               append(call, out, value_regex_options(value));
    case BSON_TYPE_DOCUMENT:
    case BSON_TYPE_ARRAY:
        return append_json(call, out, value);
    default:
        return call_fail(call, ERROR_CONVERSION_FAILURE, "cannot write a value of type %s as text",
                         value_type_name(value.type));
    }
}

bool call_value_to_text(const struct call *call, struct value value, struct slice *out) {
    if (value.type == BSON_TYPE_DATE_TIME) {
        return call_format_iso_date(call, value.int64, out);
    }
    if (value.type == BSON_TYPE_UTF8 || value.type == BSON_TYPE_SYMBOL || value.type == BSON_TYPE_CODE) {
        *out = value.bytes;
        return true;
    }
    const char *text = short_text(value, call->arena);
    struct buffer built = {.arena = call->arena};
    if (text == NULL && !append_long_text(call, &built, value)) {
        return false;
    }
    *out = built.size > 0 ? buffer_slice(&built) : slice_from_text(text != NULL ? text : "");
    return true;
}
