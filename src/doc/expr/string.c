/* Operators on strings. None of them follows the collation, and case is ASCII's. */
#include <time.h>

#include "doc/expr/node.h"

enum {
    ERROR_NOT_TEXT = 16007,
    ERROR_SUBSTR_START_TYPE = 16034,
    ERROR_SUBSTR_LENGTH_TYPE = 16035,
    ERROR_CONCAT_TYPE = 16702,
    ERROR_SUBSTR_STARTS_INSIDE = 28656,
    ERROR_SUBSTR_ENDS_INSIDE = 28657,
    ERROR_SUBSTR_CP_START_TYPE = 34450,
    ERROR_SUBSTR_CP_START_RANGE = 34451,
    ERROR_SUBSTR_CP_LENGTH_TYPE = 34452,
    ERROR_SUBSTR_CP_LENGTH_RANGE = 34453,
    ERROR_SUBSTR_CP_LENGTH_NEGATIVE = 34454,
    ERROR_SUBSTR_CP_START_NEGATIVE = 34455,
    ERROR_SUBSTR_CP_BAD_TEXT_BEFORE = 34456,
    ERROR_SUBSTR_CP_BAD_TEXT_WITHIN = 34458,
    ERROR_LENGTH_CP_TYPE = 34471,
    ERROR_LENGTH_BYTES_TYPE = 34473,
    ERROR_INDEX_BYTES_INPUT_TYPE = 40091,
    ERROR_INDEX_BYTES_WANTED_TYPE = 40092,
    ERROR_INDEX_CP_INPUT_TYPE = 40093,
    ERROR_INDEX_CP_WANTED_TYPE = 40094,
    ERROR_INDEX_CP_BAD_TEXT = 40095,
    ERROR_BOUND_TYPE = 40096,
    ERROR_BOUND_NEGATIVE = 40097,
    ERROR_TRIM_UNKNOWN = 50694,
    ERROR_TRIM_NO_INPUT = 50695,
    ERROR_TRIM_NOT_DOCUMENT = 50696,
    ERROR_TRIM_INPUT_TYPE = 50699,
    ERROR_TRIM_CHARS_TYPE = 50700,
    ERROR_SUBSTR_START_NEGATIVE = 50752,
    ERROR_BINARY_SIZE_TYPE = 51276,
    ERROR_TRIM_CHARS_CUT_SHORT = 5156304,
    ERROR_TRIM_CHARS_BAD_START = 5156305,
};

enum { CHARACTER_SIZE_MAX = 4 };

static struct slice text_between(struct slice text, size_t first, size_t end) {
    return slice_of(slice_after(text, first).data, end - first);
}

/* The offset of the first `wanted` at or after `from`, or SIZE_MAX. */
static size_t find_text(struct slice text, struct slice wanted, size_t from) {
    if (from > text.size || wanted.size > text.size - from) {
        return SIZE_MAX;
    }
    if (wanted.size == 0) {
        return from;
    }
    const uint8_t *found = memmem(text.data + from, text.size - from, wanted.data, wanted.size);
    return found == NULL ? SIZE_MAX : (size_t)(found - text.data);
}

static bool expect_string(const struct call *call, struct value value, int code) {
    return value.type == BSON_TYPE_UTF8 || call_refuse(call, code, "a string", value);
}

static struct slice timestamp_to_text(uint64_t timestamp, struct arena *arena) {
    time_t seconds = (time_t)(timestamp >> 32);
    struct tm parts;
    char text[32];
    size_t size = strftime(text, sizeof text, "%b %e %H:%M:%S", gmtime_r(&seconds, &parts));
    return slice_from_text(arena_format(arena, "%.*s:%u", (int)size, text, (uint32_t)timestamp));
}

/* The older operators take numbers, dates and null for text too. */
static bool coerce_to_text(const struct call *call, struct value value, struct slice *out) {
    if (value.type == BSON_TYPE_UTF8 || value.type == BSON_TYPE_SYMBOL || value.type == BSON_TYPE_CODE) {
        *out = value.bytes;
    } else if (value_is_nullish(value)) {
        *out = slice_from_text("");
    } else if (value.type == BSON_TYPE_DOUBLE) {
        *out = slice_from_text(arena_format(call->arena, "%g", value.real));
    } else if (value_is_number(value)) {
        *out = number_to_text(value, call->arena);
    } else if (value.type == BSON_TYPE_TIMESTAMP) {
        *out = timestamp_to_text(value.timestamp, call->arena);
    } else if (value.type == BSON_TYPE_DATE_TIME) {
        return call_format_iso_date(call, value.int64, out);
    } else {
        return call_refuse(call, ERROR_NOT_TEXT, "a string", value);
    }
    return true;
}

static bool apply_concat(const struct call *call) {
    struct buffer text = {.arena = call->arena};
    for (size_t i = 0; i < call->node->count; i++) {
        struct value next;
        if (!call_require(call, i, &next) || !expect_string(call, next, ERROR_CONCAT_TYPE) ||
            !call_append(call, &text, next.bytes)) {
            return false;
        }
    }
    return call_return(call, text.size > 0 ? value_string(buffer_slice(&text)) : value_text(""));
}

/* `first` is the first letter of the case to change: 'a' or 'A'. */
static bool read_in_other_case(const struct call *call, struct value value, int first, struct slice *out) {
    struct slice text;
    if (!coerce_to_text(call, value, &text)) {
        return false;
    }
    uint8_t *changed = arena_alloc(call->arena, text.size);
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        changed[i] = byte >= first && byte <= first + ('z' - 'a') ? byte ^ ('a' ^ 'A') : byte;
    }
    *out = slice_of(changed, text.size);
    return true;
}

static bool apply_change_case(const struct call *call) {
    struct slice text;
    return read_in_other_case(call, call->args[0], call_variant(call), &text) && call_return(call, value_string(text));
}

static bool apply_strcasecmp(const struct call *call) {
    struct slice a;
    struct slice b;
    return read_in_other_case(call, call->args[0], 'a', &a) && read_in_other_case(call, call->args[1], 'a', &b) &&
           call_return(call, value_int32(value_compare(value_string(a), value_string(b), NULL)));
}

enum unit { BYTES, CODE_POINTS };

static bool apply_length(const struct call *call) {
    struct value text = call->args[0];
    bool in_bytes = call_variant(call) == BYTES;
    return expect_string(call, text, in_bytes ? ERROR_LENGTH_BYTES_TYPE : ERROR_LENGTH_CP_TYPE) &&
           call_return(call, value_integer((int64_t)(in_bytes ? text.bytes.size : text_length(text.bytes))));
}

static bool apply_binary_size(const struct call *call) {
    struct value value = call->args[0];
    if (value.type != BSON_TYPE_UTF8 && value.type != BSON_TYPE_BINARY) {
        return call_refuse(call, ERROR_BINARY_SIZE_TYPE, "a string or binary data", value);
    }
    struct slice bytes = value.type == BSON_TYPE_UTF8 ? value.bytes : value_binary_bytes(value);
    return call_return(call, value_integer((int64_t)bytes.size));
}

static bool apply_substr_bytes(const struct call *call) {
    struct slice text;
    if (!coerce_to_text(call, call->args[0], &text) ||
        !call_expect_number(call, call->args[1], ERROR_SUBSTR_START_TYPE) ||
        !call_expect_number(call, call->args[2], ERROR_SUBSTR_LENGTH_TYPE)) {
        return false;
    }
    int64_t start = 0;
    int64_t length = 0;
    if (!call_coerce_to_int64(call, call->args[1], &start) ||
        (start >= 0 && !call_coerce_to_int64(call, call->args[2], &length))) {
        return false;
    }
    if (start < 0) {
        return call_refuse(call, ERROR_SUBSTR_START_NEGATIVE, "a start that is not negative", call->args[1]);
    }
    size_t first = min_size((size_t)start, text.size);
    size_t end = length < 0 ? text.size : first + min_size((size_t)length, text.size - first);
    if (first < text.size && text_is_continuation(text.data[first])) {
        return call_fail(call, ERROR_SUBSTR_STARTS_INSIDE, "would start inside a character; use $substrCP");
    }
    if (end < text.size && text_is_continuation(text.data[end])) {
        return call_fail(call, ERROR_SUBSTR_ENDS_INSIDE, "would end inside a character; use $substrCP");
    }
    return call_return(call, value_string(text_between(text, first, end)));
}

static bool refuse_encoding(const struct call *call, int code) {
    return call_fail(call, code, "was given text that is not UTF-8");
}

/* Like MongoDB, it takes a character's size from its first byte alone. It fails with `code` on a stray continuation
 * byte, and with `code` + 1 on a first byte that announces more than 4. */
static bool skip_characters(const struct call *call, struct slice text, int32_t count, int code, size_t *offset) {
    for (; count > 0 && *offset < text.size; count--) {
        size_t size = text_announced_size(text.data[*offset]);
        if (text_is_continuation(text.data[*offset]) || size > CHARACTER_SIZE_MAX) {
            return refuse_encoding(call, code + (size > CHARACTER_SIZE_MAX));
        }
        *offset = min_size(*offset + size, text.size);
    }
    return true;
}

static bool apply_substr_cp(const struct call *call) {
    struct slice text;
    int32_t start = 0;
    int32_t length = 0;
    if (!coerce_to_text(call, call->args[0], &text) ||
        !call_read_int32(call, call->args[1], ERROR_SUBSTR_CP_START_TYPE, ERROR_SUBSTR_CP_START_RANGE, &start) ||
        !call_read_int32(call, call->args[2], ERROR_SUBSTR_CP_LENGTH_TYPE, ERROR_SUBSTR_CP_LENGTH_RANGE, &length)) {
        return false;
    }
    if (length < 0 || start < 0) {
        return call_fail(call, length < 0 ? ERROR_SUBSTR_CP_LENGTH_NEGATIVE : ERROR_SUBSTR_CP_START_NEGATIVE,
                         "needs a start and a length that are not negative");
    }
    size_t first = 0;
    if (!skip_characters(call, text, start, ERROR_SUBSTR_CP_BAD_TEXT_BEFORE, &first)) {
        return false;
    }
    size_t end = first;
    return skip_characters(call, text, length, ERROR_SUBSTR_CP_BAD_TEXT_WITHIN, &end) &&
           call_return(call, value_string(text_between(text, first, end)));
}

/* $indexOfCP. Unlike in $indexOfBytes, only the start of the match has to lie before `end`. */
static bool return_character_index(const struct call *call, struct slice text, struct slice wanted, int32_t first,
                                   int32_t end) {
    int32_t result = text.size == 0 && wanted.size == 0 && first == 0 ? 0 : -1;
    size_t found = 0;
    size_t at = 0;
    for (int32_t index = 0; at < text.size; index++, at += text_announced_size(text.data[at])) {
        if (text_is_continuation(text.data[at])) {
            return refuse_encoding(call, ERROR_INDEX_CP_BAD_TEXT);
        }
        if (result >= 0 || index < first || index >= end) {
            continue;
        }
        /* A match that starts inside a character is none, so the search may have to go on. */
        if (index == first || found < at) {
            found = find_text(text, wanted, at);
            if (!call_check(call)) {
                return false;
            }
        }
        result = found == at ? index : -1;
    }
    return call_return(call, value_int32(result));
}

static bool apply_index_of(const struct call *call) {
    bool in_bytes = call_variant(call) == BYTES;
    int32_t first = 0;
    int32_t end = 0;
    struct value input;
    struct value sought;
    if (!call_require(call, 0, &input) ||
        !expect_string(call, input, in_bytes ? ERROR_INDEX_BYTES_INPUT_TYPE : ERROR_INDEX_CP_INPUT_TYPE) ||
        !call_evaluate(call, 1, &sought) ||
        !expect_string(call, sought, in_bytes ? ERROR_INDEX_BYTES_WANTED_TYPE : ERROR_INDEX_CP_WANTED_TYPE) ||
        !call_read_search_bounds(call, ERROR_BOUND_TYPE, ERROR_BOUND_NEGATIVE, &first, &end)) {
        return false;
    }
    struct slice text = input.bytes;
    struct slice wanted = sought.bytes;
    if (in_bytes) {
        size_t found = find_text(text_between(text, 0, min_size(text.size, (size_t)end)), wanted, (size_t)first);
        return call_return(call, value_int32(found == SIZE_MAX ? -1 : (int32_t)found));
    }
    return return_character_index(call, text, wanted, first, end);
}

enum { TRIM_START = 1 << 0, TRIM_END = 1 << 1 };

static size_t trimmed_character_size(uint8_t first) {
    size_t size = text_announced_size(first);
    return size > CHARACTER_SIZE_MAX ? 1 : size;
}

static bool check_trimmed_characters(const struct call *call, struct slice chars) {
    size_t at = 0;
    for (; at < chars.size; at += trimmed_character_size(chars.data[at])) {
        if (text_is_continuation(chars.data[at])) {
            return refuse_encoding(call, ERROR_TRIM_CHARS_BAD_START);
        }
    }
    return at == chars.size || refuse_encoding(call, ERROR_TRIM_CHARS_CUT_SHORT);
}

/* Takes characters that are among `chars` from one side of the text, if the operator trims that side. */
static bool trim_side(const struct call *call, struct slice chars, int side, struct slice *text) {
    for (size_t at = 0; (call_variant(call) & side) != 0 && at < chars.size;) {
        size_t size = trimmed_character_size(chars.data[at]);
        if (size > text->size ||
            memcmp(text->data + (side == TRIM_START ? 0 : text->size - size), chars.data + at, size) != 0) {
            at += size;
            continue;
        }
        *text = slice_of(text->data + (side == TRIM_START ? size : 0), text->size - size);
        at = 0;
        if (!call_check(call)) {
            return false;
        }
    }
    return true;
}

static bool apply_trim(const struct call *call) {
    static const char white_space[] = "\0\t\n\v\f\r \u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008"
                                      "\u2009\u200a";
    struct value input;
    struct value given;
    if (!call_require(call, 0, &input) || !expect_string(call, input, ERROR_TRIM_INPUT_TYPE) ||
        !call_require(call, 1, &given) || (call_has(call, 1) && !expect_string(call, given, ERROR_TRIM_CHARS_TYPE))) {
        return false;
    }
    struct slice chars = call_has(call, 1) ? given.bytes : slice_of(white_space, sizeof white_space - 1);
    struct slice text = input.bytes;
    return check_trimmed_characters(call, chars) && trim_side(call, chars, TRIM_START, &text) &&
           trim_side(call, chars, TRIM_END, &text) && call_return(call, value_string(text));
}

static const struct named_form trim_form = {
    ERROR_TRIM_NOT_DOCUMENT, ERROR_TRIM_UNKNOWN, {{"input", ERROR_TRIM_NO_INPUT}, {"chars"}}};

const struct expr_operator expr_string_operators[] = {
    {"$concat", apply_concat, .flags = OPERATOR_LAZY | OPERATOR_ASSOCIATIVE},
    {"$toLower", apply_change_case, 1, 1, .variant = 'A'},
    {"$toUpper", apply_change_case, 1, 1, .variant = 'a'},
    {"$strcasecmp", apply_strcasecmp, 2, 2},
    {"$strLenBytes", apply_length, 1, 1, .variant = BYTES},
    {"$strLenCP", apply_length, 1, 1, .variant = CODE_POINTS},
    {"$binarySize", apply_binary_size, 1, 1, OPERATOR_NULL_IF_ANY},
    {"$substr", apply_substr_bytes, 3, 3},
    {"$substrBytes", apply_substr_bytes, 3, 3},
    {"$substrCP", apply_substr_cp, 3, 3},
    {"$indexOfBytes", apply_index_of, 2, 4, OPERATOR_LAZY, .variant = BYTES},
    {"$indexOfCP", apply_index_of, 2, 4, OPERATOR_LAZY, .variant = CODE_POINTS},
    {"$trim", apply_trim, .flags = OPERATOR_LAZY, .named = &trim_form, .variant = TRIM_START | TRIM_END},
    {"$ltrim", apply_trim, .flags = OPERATOR_LAZY, .named = &trim_form, .variant = TRIM_START},
    {"$rtrim", apply_trim, .flags = OPERATOR_LAZY, .named = &trim_form, .variant = TRIM_END},
    {0},
};
