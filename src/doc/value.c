#include "doc/value.h"

#include "base/text.h"
#include "doc/builder.h"
#include "doc/decimal.h"
#include "doc/layout.h"
#include "doc/readable.h"

enum { DESCRIPTION_SIZE_MAX = 200 };

struct slice document_empty(void) {
    static const uint8_t empty[] = {5, 0, 0, 0, 0};
    return slice_of(empty, sizeof empty);
}

struct fields fields_of(struct slice document) {
    return (struct fields){.next = (document.size > 0 ? document : document_empty()).data + LENGTH_SIZE};
}

static inline bool read_field(struct fields *fields, struct slice *name, struct value *value) {
    bson_type_t type = *fields->next;
    if (type == BSON_TYPE_EOD) {
        return false;
    }
    *name = name_at(fields->next);
    const uint8_t *at = name->data + name->size + 1;
    size_t size = stored_size(type, at);
    *value = stored_value(type, at, size);
    fields->next = at + size;
    return true;
}

bool fields_next(struct fields *fields, struct field *out) {
    return read_field(fields, &out->name, &out->value);
}

bool field_loop_next(struct field_loop *loop) {
    return read_field(&loop->rest, &loop->name, &loop->value);
}

bool document_is_empty(struct slice document) {
    return document.size <= document_empty().size;
}

static inline void skip_field(struct fields *fields) {
    struct slice payload = payload_at(fields->next);
    fields->next = payload.data + payload.size;
}

size_t document_count(struct slice document) {
    size_t count = 0;
    for (struct fields fields = fields_of(document); *fields.next != BSON_TYPE_EOD; skip_field(&fields)) {
        count++;
    }
    return count;
}

struct value document_find(struct slice document, struct slice name) {
    for (const uint8_t *field = fields_of(document).next; *field != BSON_TYPE_EOD;) {
        struct slice candidate = name_at(field);
        const uint8_t *at = candidate.data + candidate.size + 1;
        size_t size = stored_size(*field, at);
        if (name_is(candidate, name)) {
            return stored_value(*field, at, size);
        }
        field = at + size;
    }
    return value_missing();
}

struct value document_get(struct slice document, const char *name) {
    return document_find(document, slice_from_text(name));
}

struct value value_get(struct value value, const char *name) {
    return value.type == BSON_TYPE_DOCUMENT ? document_get(value.bytes, name) : value_missing();
}

struct field value_first_field(struct value value) {
    struct fields fields = fields_of(value.type == BSON_TYPE_DOCUMENT ? value.bytes : document_empty());
    struct field first = {0};
    fields_next(&fields, &first);
    return first;
}

struct value document_at(struct slice array, size_t position) {
    struct fields elements = fields_of(array);
    for (; position > 0 && *elements.next != BSON_TYPE_EOD; position--) {
        skip_field(&elements);
    }
    struct field found;
    return fields_next(&elements, &found) ? found.value : value_missing();
}

bool document_is_deeper_than(struct slice document, int depth_max) {
    if (depth_max < 1) {
        return true;
    }
    const size_t level_size_min = 7; /* A type, an empty name, a length and an end. */
    if (document.size < level_size_min * (size_t)depth_max) {
        return false;
    }
    FOR_EACH_FIELD (field, document) {
        /* A scope counts as it does in document_validate(), or what passes here could fail there once it is stored. */
        bool has_scope = field.value.type == BSON_TYPE_CODEWSCOPE;
        if ((has_scope || value_is_container(field.value)) &&
            document_is_deeper_than(has_scope ? value_scope(field.value) : field.value.bytes, depth_max - 1)) {
            return true;
        }
    }
    return false;
}

struct value value_new_oid(struct arena *arena) {
    bson_oid_t oid;
    bson_oid_init(&oid, NULL);
    return (struct value){.type = BSON_TYPE_OID, .bytes = arena_copy(arena, slice_of(oid.bytes, sizeof oid.bytes))};
}

struct value value_binary(struct arena *arena, uint8_t subtype, struct slice bytes) {
    struct buffer stored = {.arena = arena};
    store_le32(buffer_extend(&stored, LENGTH_SIZE), (uint32_t)bytes.size);
    buffer_add_byte(&stored, subtype);
    buffer_add(&stored, bytes);
    return (struct value){.type = BSON_TYPE_BINARY, .bytes = buffer_slice(&stored)};
}

struct value value_regex(struct arena *arena, struct slice pattern, struct slice options) {
    struct buffer stored = {.arena = arena};
    buffer_add(&stored, pattern);
    buffer_add_byte(&stored, '\0');
    buffer_add(&stored, options);
    buffer_add_byte(&stored, '\0');
    return (struct value){.type = BSON_TYPE_REGEX, .bytes = buffer_slice(&stored)};
}

struct slice value_binary_bytes(struct value binary) {
    return slice_after(binary.bytes, BINARY_HEADER_SIZE);
}

uint8_t value_binary_subtype(struct value binary) {
    return binary.bytes.data[LENGTH_SIZE];
}

const char *value_regex_pattern(struct value regex) {
    return (const char *)regex.bytes.data;
}

const char *value_regex_options(struct value regex) {
    return value_regex_pattern(regex) + strlen(value_regex_pattern(regex)) + 1;
}

struct slice value_scoped_code(struct value code) {
    const uint8_t *text = code.bytes.data + LENGTH_SIZE;
    return slice_of(text + LENGTH_SIZE, load_le32(text) - 1);
}

struct slice value_scope(struct value code) {
    return slice_after(code.bytes, 2 * LENGTH_SIZE + value_scoped_code(code).size + 1);
}

bool value_has_bytes(struct value value) {
    switch (value.type) {
    case BSON_TYPE_UTF8:
    case BSON_TYPE_DOCUMENT:
    case BSON_TYPE_ARRAY:
    case BSON_TYPE_BINARY:
    case BSON_TYPE_OID:
    case BSON_TYPE_REGEX:
    case BSON_TYPE_DBPOINTER:
    case BSON_TYPE_CODE:
    case BSON_TYPE_SYMBOL:
    case BSON_TYPE_CODEWSCOPE:
        return true;
    default:
        return false;
    }
}

bool value_is_operator(struct value value) {
    return slice_starts_with(value_first_field(value).name, slice_from_text("$"));
}

bool value_is_true(struct value value) {
    switch (value.type) {
    case BSON_TYPE_BOOL:
        return value.boolean;
    case BSON_TYPE_INT32:
        return value.int32 != 0;
    case BSON_TYPE_INT64:
        return value.int64 != 0;
    case BSON_TYPE_DOUBLE:
        return value.real != 0;
    case BSON_TYPE_DECIMAL128:
        return !decimal_is_zero(value.decimal);
    default:
        return !value_is_nullish(value);
    }
}

bool value_identical(struct value a, struct value b) {
    if (a.type != b.type) {
        return false;
    }
    switch (a.type) {
    case BSON_TYPE_BOOL:
        return a.boolean == b.boolean;
    case BSON_TYPE_INT32:
        return a.int32 == b.int32;
    case BSON_TYPE_DOUBLE:
    case BSON_TYPE_INT64:
    case BSON_TYPE_DATE_TIME:
    case BSON_TYPE_TIMESTAMP:
        return a.timestamp == b.timestamp;
    case BSON_TYPE_DECIMAL128:
        return a.decimal.low == b.decimal.low && a.decimal.high == b.decimal.high;
    default:
        return !value_has_bytes(a) || slice_equal(a.bytes, b.bytes);
    }
}

struct value value_copy(struct arena *arena, struct value value) {
    if (value_has_bytes(value)) {
        value.bytes = arena_copy(arena, value.bytes);
    }
    return value;
}

static const struct {
    bson_type_t type;
    const char *name;
} type_names[] = {
    {BSON_TYPE_DOUBLE, "double"},
    {BSON_TYPE_UTF8, "string"},
    {BSON_TYPE_DOCUMENT, "object"},
    {BSON_TYPE_ARRAY, "array"},
    {BSON_TYPE_BINARY, "binData"},
    {BSON_TYPE_UNDEFINED, "undefined"},
    {BSON_TYPE_OID, "objectId"},
    {BSON_TYPE_BOOL, "bool"},
    {BSON_TYPE_DATE_TIME, "date"},
    {BSON_TYPE_NULL, "null"},
    {BSON_TYPE_REGEX, "regex"},
    {BSON_TYPE_DBPOINTER, "dbPointer"},
    {BSON_TYPE_CODE, "javascript"},
    {BSON_TYPE_SYMBOL, "symbol"},
    {BSON_TYPE_CODEWSCOPE, "javascriptWithScope"},
    {BSON_TYPE_INT32, "int"},
    {BSON_TYPE_TIMESTAMP, "timestamp"},
    {BSON_TYPE_INT64, "long"},
    {BSON_TYPE_DECIMAL128, "decimal"},
    {BSON_TYPE_MINKEY, "minKey"},
    {BSON_TYPE_MAXKEY, "maxKey"},
};

const char *value_type_name(bson_type_t type) {
    for (size_t i = 0; i < COUNT_OF(type_names); i++) {
        if (type_names[i].type == type) {
            return type_names[i].name;
        }
    }
    return "missing";
}

bool value_type_from_name(struct slice name, bson_type_t *out) {
    for (size_t i = 0; i < COUNT_OF(type_names); i++) {
        if (slice_is(name, type_names[i].name)) {
            *out = type_names[i].type;
            return true;
        }
    }
    return false;
}

const char *value_describe(struct arena *arena, struct value value) {
    if (value_is_missing(value)) {
        return "missing";
    }
    /* libbson prints whole documents only, so the value goes into one and is cut out of the text. */
    const struct slice head = slice_from_text("{ \"\" : ");
    const struct slice tail = slice_from_text(" }");
    struct slice wrapped = document_readable(arena, document_with(arena, document_empty(), "", value));
    bson_t view;
    bson_json_opts_t *options = bson_json_opts_new(BSON_JSON_MODE_RELAXED, DESCRIPTION_SIZE_MAX);
    size_t size = 0;
    char *json =
        bson_init_static(&view, wrapped.data, wrapped.size) ? bson_as_json_with_opts(&view, &size, options) : NULL;
    bson_json_opts_destroy(options);
    if (json == NULL) {
        return value_type_name(value.type);
    }
    bool cut = size >= DESCRIPTION_SIZE_MAX;
    struct slice text = slice_of(json + head.size, size - head.size - tail.size);
    char *description = arena_format(arena, "%.*s%s", SLICE_ARGS(text), cut ? "..." : "");
    bson_free(json);
    text_repair(description);
    return description;
}
