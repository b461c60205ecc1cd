#include "bin/ebb/shell.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "bin/ebb/glyphs.h"
#include "bin/ebb/reply.h"
#include "doc/builder.h"

static void add_string(struct buffer *out, struct slice text) {
    text = text_is_valid(text) ? text : text_escaped(out->arena, text);
    char *escaped = bson_utf8_escape_for_json((const char *)text.data, (ssize_t)text.size);
    buffer_format(out, "\"%s\"", escaped != NULL ? escaped : "");
    bson_free(escaped);
}

static void add_name(struct buffer *out, struct slice name) {
    if (name.size > 0 &&
        strspn((const char *)name.data, "$_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ") == name.size) {
        buffer_add(out, name);
    } else {
        add_string(out, name);
    }
    buffer_format(out, ": ");
}

static void add_value(struct buffer *out, struct value value);

static void add_container(struct buffer *out, struct value container) {
    bool is_array = container.type == BSON_TYPE_ARRAY;
    const char *separator = "";
    buffer_add_byte(out, is_array ? '[' : '{');
    FOR_EACH_FIELD (field, container.bytes) {
        buffer_format(out, "%s", separator);
        if (!is_array) {
            add_name(out, field.name);
        }
        add_value(out, field.value);
        separator = ", ";
    }
    buffer_add_byte(out, is_array ? ']' : '}');
}

static void add_value(struct buffer *out, struct value value) {
    if (value_is_container(value)) {
        add_container(out, value);
    } else if (value.type == BSON_TYPE_UTF8) {
        add_string(out, value.bytes);
    } else if (value.type == BSON_TYPE_DOUBLE && isfinite(value.real)) {
        const char *brief = arena_format(out->arena, "%.15g", value.real);
        buffer_format(out, "%.*g", strtod(brief, NULL) == value.real ? 15 : 17, value.real);
    } else if (value.type == BSON_TYPE_INT64) {
        buffer_format(out, "Long(\"%" PRId64 "\")", value.int64);
    } else if (value.type == BSON_TYPE_OID) {
        char digits[2 * sizeof(bson_oid_t) + 1];
        bson_oid_to_string((const bson_oid_t *)value.bytes.data, digits);
        buffer_format(out, "ObjectId(\"%s\")", digits);
    } else if (value.type == BSON_TYPE_INT32 || value.type == BSON_TYPE_BOOL || value.type == BSON_TYPE_NULL) {
        buffer_format(out, "%s", value_describe(out->arena, value));
    } else {
        struct slice wrapped = document_with(out->arena, document_empty(), "v", value);
        buffer_format(out, "EJSON.deserialize(%s).v", reply_json(out->arena, wrapped));
    }
}

const char *shell_value(struct arena *arena, struct value value) {
    struct buffer out = {.arena = arena};
    add_value(&out, value);
    return arena_copy_text(arena, buffer_slice(&out));
}

const char *shell_collection(struct arena *arena, const char *ns) {
    size_t size = strcspn(ns, ".");
    return arena_format(arena, "db.getSiblingDB(%s).getCollection(%s)",
                        shell_value(arena, value_string(slice_of(ns, size))),
                        shell_value(arena, value_text(ns + size + (ns[size] != '\0'))));
}

const char *shell_word(struct arena *arena, const char *text) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,:/";
    if (text[strspn(text, plain)] == '\0') {
        return text;
    }
    if (strchr(text, '\'') == NULL && strcmp(glyphs_escape(arena, slice_from_text(text)), text) == 0) {
        return arena_format(arena, "'%s'", text);
    }
    struct buffer out = {.arena = arena};
    for (const char *at = text; *at != '\0'; at++) {
        if (strchr(plain, *at) != NULL) {
            buffer_add_byte(&out, (uint8_t)*at);
        } else {
            buffer_format(&out, "\\x%02x", (uint8_t)*at);
        }
    }
    return arena_format(arena, "$'%.*s'", SLICE_ARGS(buffer_slice(&out)));
}
