/* Plain JSON as values, by YAJL. libbson's reader would give a meaning to names such as "$oid". */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <yajl/yajl_parse.h>

#include "doc/expr/binary.h"
#include "doc/expr/field_map.h"

/* An array or a document that is still open. Of two fields with one name, the later value takes the earlier place. */
struct level {
    bool is_array;
    struct builder elements;
    struct field_map fields;
    struct slice name; /* Of the field whose value comes next. */
};

struct reading {
    const struct call *call;
    struct buffer levels;
    struct value result;
};

static struct level *innermost(struct reading *reading) {
    return BUFFER_ITEMS(&reading->levels, struct level) + BUFFER_COUNT(&reading->levels, struct level) - 1;
}

/* Like YAJL's other callbacks, it gives 0 to stop. */
static int add(struct reading *reading, struct value value) {
    if (reading->levels.size == 0) {
        reading->result = value;
        return true;
    }
    struct level *level = innermost(reading);
    if (level->is_array) {
        return call_push(reading->call, &level->elements, value);
    }
    field_map_set(&level->fields, level->name, value);
    return call_check_size(reading->call, level->fields.size) && call_check_memory(reading->call, 0);
}

static int on_null(void *reading) {
    return add(reading, value_null());
}

static int on_boolean(void *reading, int boolean) {
    return add(reading, value_bool(boolean));
}

static int on_number(void *context, const char *digits, size_t size) {
    struct reading *reading = context;
    const char *text = arena_copy_text(reading->call->arena, slice_of(digits, size));
    char *end = NULL;
    errno = 0;
    int64_t whole = strtoll(text, &end, 10);
    if (errno == 0 && *end == '\0') {
        return add(reading, value_integer(whole));
    }
    double real = strtod(text, NULL);
    return isfinite(real) ? add(reading, value_double(real))
                          : call_fail(reading->call, ERROR_CONVERSION_FAILURE, "has a number too large for a double");
}

static int on_string(void *reading, const unsigned char *text, size_t size) {
    return add(reading, value_string(slice_of(text, size)));
}

static int on_name(void *context, const unsigned char *text, size_t size) {
    struct reading *reading = context;
    innermost(reading)->name = arena_copy(reading->call->arena, slice_of(text, size));
    return !text_has_nul(slice_of(text, size)) ||
           call_fail(reading->call, ERROR_CONVERSION_FAILURE, "has a NUL character in the name of a field");
}

static int open_level(struct reading *reading, struct level level) {
    *BUFFER_PUSH(&reading->levels, struct level) = level;
    return BUFFER_COUNT(&reading->levels, struct level) <= DOCUMENT_WIRE_DEPTH_MAX ||
           call_fail(reading->call, ERROR_CONVERSION_FAILURE, "has JSON of over %d levels", DOCUMENT_WIRE_DEPTH_MAX);
}

static int on_document(void *context) {
    struct reading *reading = context;
    return open_level(reading, (struct level){.fields.fields.arena = reading->call->arena});
}

static int on_array(void *context) {
    struct reading *reading = context;
    return open_level(reading, (struct level){true, builder_array(reading->call->arena)});
}

static int on_end(void *context) {
    struct reading *reading = context;
    struct level *level = innermost(reading);
    reading->levels.size -= sizeof *level;
    return add(reading, level->is_array ? builder_finish_value(&level->elements)
                                        : field_map_document(&level->fields, reading->call->arena));
}

/* The UTF-16 unit of the \uXXXX at that offset, or 0 if there is none. */
static unsigned long escaped_unit(struct slice text, size_t at) {
    if (text.size - at < strlen("\\uXXXX") || text.data[at] != '\\' || text.data[at + 1] != 'u') {
        return 0;
    }
    char digits[sizeof "XXXX"] = "";
    memcpy(digits, text.data + at + strlen("\\u"), strlen("XXXX"));
    return strtoul(digits, NULL, 16);
}

/* YAJL would turn half of a surrogate pair into "?", or into bytes that are not UTF-8. */
static bool has_lone_surrogate(struct slice text) {
    enum { SURROGATE_MASK = 0xfc00, HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00 };
    bool needs_low = false;
    for (size_t at = 0; at < text.size;) {
        unsigned long kind = escaped_unit(text, at) & SURROGATE_MASK;
        if (needs_low != (kind == LOW_SURROGATE)) {
            return true;
        }
        needs_low = kind == HIGH_SURROGATE;
        at += needs_low ? strlen("\\uXXXX") : text.data[at] == '\\' ? 2 : 1;
    }
    return false;
}

bool call_read_json(const struct call *call, struct slice text, bson_type_t target, struct value *out) {
    static const yajl_callbacks callbacks = {on_null,     on_boolean, NULL,   NULL,     on_number, on_string,
                                             on_document, on_name,    on_end, on_array, on_end};
    struct slice byte_order_mark = slice_from_text("\ufeff");
    text = slice_after(text, slice_starts_with(text, byte_order_mark) ? byte_order_mark.size : 0);
    if (has_lone_surrogate(text)) {
        return call_fail(call, ERROR_CONVERSION_FAILURE, "has JSON that escapes half of a surrogate pair");
    }
    struct reading reading = {call, .levels.arena = call->arena};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &reading);
    yajl_status status = yajl_parse(parser, text.data, text.size);
    status = status == yajl_status_ok ? yajl_complete_parse(parser) : status;
    yajl_free(parser);
    *out = reading.result;
    return status != yajl_status_client_canceled &&
           ((status == yajl_status_ok && out->type == target) ||
            call_refuse(call, ERROR_CONVERSION_FAILURE, target == BSON_TYPE_ARRAY ? "a JSON array" : "a JSON object",
                        value_string(text)));
}
