#include "doc/readable.h"

#include "base/bytes.h"
#include "base/text.h"
#include "doc/builder.h"

static bool is_plain_text(struct value value) {
    return value.type == BSON_TYPE_UTF8 || value.type == BSON_TYPE_SYMBOL || value.type == BSON_TYPE_CODE ||
           value.type == BSON_TYPE_REGEX;
}

static bool is_readable(struct value value) {
    if (value_is_container(value)) {
        FOR_EACH_FIELD (field, value.bytes) {
            if (!text_is_valid(field.name) || !is_readable(field.value)) {
                return false;
            }
        }
    } else if (value.type == BSON_TYPE_CODEWSCOPE) {
        return text_is_valid(value_scoped_code(value)) && is_readable(value_document(value_scope(value)));
    } else if (value.type == BSON_TYPE_DBPOINTER) {
        return text_is_valid(slice_of(value.bytes.data + sizeof(int32_t), load_le32(value.bytes.data)));
    }
    return !is_plain_text(value) || text_is_valid(value.bytes);
}

static struct slice escape(struct arena *arena, struct slice text) {
    return text_is_valid(text) ? text : text_escaped(arena, text);
}

static void add_readable(struct builder *out, struct slice document, struct arena *arena) {
    FOR_EACH_FIELD (field, document) {
        struct slice name = escape(arena, field.name);
        struct value value = field.value;
        if (value_is_container(value)) {
            builder_open_field(out, name, value.type);
            add_readable(out, value.bytes, arena);
            builder_close(out);
        } else if (is_plain_text(value)) {
            value.bytes = escape(arena, value.bytes);
            builder_add_field(out, name, value);
        } else {
            builder_add_field(out, name, is_readable(value) ? value : value_text(value_type_name(value.type)));
        }
    }
}

struct slice document_readable(struct arena *arena, struct slice document) {
    if (document.size == 0 || is_readable(value_document(document))) {
        return document;
    }
    struct builder out = builder_document(arena);
    add_readable(&out, document, arena);
    return builder_finish(&out);
}
