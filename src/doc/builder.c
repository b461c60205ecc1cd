#include "doc/builder.h"

#include "doc/layout.h"

static void begin_level(struct builder *builder, bool is_array) {
    builder->level = (struct builder_level){.start = builder->bytes.size, .is_array = is_array};
    buffer_extend(&builder->bytes, LENGTH_SIZE);
}

static void end_level(struct builder *builder) {
    buffer_add_byte(&builder->bytes, BSON_TYPE_EOD);
    store_le32(builder->bytes.data + builder->level.start, (uint32_t)(builder->bytes.size - builder->level.start));
}

static struct builder begin(struct arena *arena, bool is_array) {
    struct builder builder = {.bytes = {.arena = arena}, .outer = {.arena = arena}};
    begin_level(&builder, is_array);
    return builder;
}

struct builder builder_document(struct arena *arena) {
    return begin(arena, false);
}

struct builder builder_array(struct arena *arena) {
    return begin(arena, true);
}

static inline size_t digit_count(uint32_t number) {
    size_t count = 1;
    for (uint64_t limit = 10; limit <= number; limit *= 10) {
        count++;
    }
    return count;
}

static inline void add_header(struct builder *builder, bson_type_t type, struct slice name) {
    uint32_t position = builder->level.count++;
    bool is_array = builder->level.is_array;
    size_t name_size = is_array ? digit_count(position) : name.size;
    uint8_t *header = buffer_extend(&builder->bytes, 1 + name_size + 1);
    header[0] = (uint8_t)type;
    if (is_array) {
        for (size_t i = name_size; i > 0; i--, position /= 10) {
            header[i] = (uint8_t)('0' + position % 10);
        }
    } else if (name_size > 0) {
        memcpy(header + 1, name.data, name_size);
    }
    header[1 + name_size] = '\0';
}

static void add_payload(struct buffer *out, struct value value) {
    switch (value.type) {
    case BSON_TYPE_BOOL:
        buffer_add_byte(out, value.boolean);
        break;
    case BSON_TYPE_INT32:
        store_le32(buffer_extend(out, sizeof value.int32), (uint32_t)value.int32);
        break;
    case BSON_TYPE_DOUBLE:
    case BSON_TYPE_INT64:
    case BSON_TYPE_DATE_TIME:
    case BSON_TYPE_TIMESTAMP:
        store_le64(buffer_extend(out, sizeof value.timestamp), value.timestamp);
        break;
    case BSON_TYPE_DECIMAL128:
        store_le64(buffer_extend(out, sizeof value.decimal.low), value.decimal.low);
        store_le64(buffer_extend(out, sizeof value.decimal.high), value.decimal.high);
        break;
    case BSON_TYPE_UTF8:
    case BSON_TYPE_SYMBOL:
    case BSON_TYPE_CODE:
        store_le32(buffer_extend(out, LENGTH_SIZE), (uint32_t)value.bytes.size + 1);
        buffer_add(out, value.bytes);
        buffer_add_byte(out, '\0');
        break;
    default:
        if (value_has_bytes(value)) {
            buffer_add(out, value.bytes);
        }
    }
}

void builder_add_field(struct builder *builder, struct slice name, struct value value) {
    if (!value_is_missing(value)) {
        add_header(builder, value.type, name);
        add_payload(&builder->bytes, value);
    }
}

static struct slice optional_name(const char *name) {
    return slice_from_text(name != NULL ? name : "");
}

void builder_add(struct builder *builder, const char *name, struct value value) {
    builder_add_field(builder, optional_name(name), value);
}

void builder_push(struct builder *builder, struct value value) {
    ASSERT(builder->level.is_array);
    builder_add_field(builder, (struct slice){0}, value);
}

void builder_add_all(struct builder *builder, struct slice document) {
    const uint8_t *field = fields_of(document).next;
    if (!builder->level.is_array && !document_is_empty(document)) {
        buffer_add(&builder->bytes, slice_of(field, load_le32(document.data) - LENGTH_SIZE - 1));
        builder->level.count += (uint32_t)document_count(document);
        return;
    }
    while (*field != BSON_TYPE_EOD) {
        struct slice payload = payload_at(field);
        add_header(builder, *field, (struct slice){0});
        buffer_add(&builder->bytes, payload);
        field = payload.data + payload.size;
    }
}

void builder_open_field(struct builder *builder, struct slice name, bson_type_t type) {
    add_header(builder, type, name);
    *BUFFER_PUSH(&builder->outer, struct builder_level) = builder->level;
    begin_level(builder, type == BSON_TYPE_ARRAY);
}

void builder_open_document(struct builder *builder, const char *name) {
    builder_open_field(builder, optional_name(name), BSON_TYPE_DOCUMENT);
}

void builder_open_array(struct builder *builder, const char *name) {
    builder_open_field(builder, optional_name(name), BSON_TYPE_ARRAY);
}

void builder_close(struct builder *builder) {
    ASSERT(builder->outer.size > 0);
    end_level(builder);
    builder->outer.size -= sizeof builder->level;
    memcpy(&builder->level, builder->outer.data + builder->outer.size, sizeof builder->level);
}

struct slice builder_finish(struct builder *builder) {
    ASSERT(builder->outer.size == 0);
    end_level(builder);
    return buffer_slice(&builder->bytes);
}

struct value builder_finish_value(struct builder *builder) {
    struct slice bytes = builder_finish(builder);
    return builder->level.is_array ? value_array(bytes) : value_document(bytes);
}

struct slice document_with(struct arena *arena, struct slice document, const char *name, struct value value) {
    struct builder copy = builder_document(arena);
    FOR_EACH_FIELD (field, document) {
        if (slice_is(field.name, name)) {
            builder_add(&copy, name, value);
            value = value_missing();
        } else {
            builder_copy_field(&copy, &field);
        }
    }
    builder_add(&copy, name, value);
    return builder_finish(&copy);
}
