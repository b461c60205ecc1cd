#include "query/pipeline/join.h"

static void add_values(const struct path *path, size_t part, struct value value, struct buffer *values) {
    if (value.type == BSON_TYPE_ARRAY && part < path->count && path->parts[part].position >= 0) {
        add_values(path, part + 1, document_at(value.bytes, (size_t)path->parts[part].position), values);
    } else if (value.type == BSON_TYPE_ARRAY) {
        FOR_EACH_FIELD (element, value.bytes) {
            if (part == path->count) {
                *BUFFER_PUSH(values, struct value) = element.value;
            } else if (element.value.type == BSON_TYPE_DOCUMENT) {
                add_values(path, part, element.value, values);
            }
        }
    } else if (part < path->count && value.type == BSON_TYPE_DOCUMENT) {
        add_values(path, part + 1, document_find(value.bytes, path->parts[part].name), values);
    } else if (part == path->count && !value_is_missing(value)) {
        *BUFFER_PUSH(values, struct value) = value;
    }
}

void join_add_values(const struct path *path, struct slice document, struct buffer *values) {
    add_values(path, 0, value_document(document), values);
}

static struct value comparable(struct value value) {
    return value_is_nullish(value) ? value_null() : value;
}

/* $in would run a regular expression, and refuses a document that looks like an operator. */
static bool fits_in_list(struct value value) {
    return value.type != BSON_TYPE_REGEX && !value_is_operator(value);
}

static void add_equality(struct builder *filter, const struct path *field, struct value value) {
    builder_open_field(filter, field->text, BSON_TYPE_DOCUMENT);
    builder_add(filter, "$eq", comparable(value));
    builder_close(filter);
}

struct slice join_filter(const struct path *field, const struct value *values, size_t count, struct arena *arena) {
    struct builder filter = builder_document(arena);
    bool as_list = true;
    for (size_t i = 0; i < count; i++) {
        as_list &= fits_in_list(values[i]);
    }
    if (count == 1) {
        add_equality(&filter, field, values[0]);
    } else if (as_list) {
        builder_open_field(&filter, field->text, BSON_TYPE_DOCUMENT);
        builder_open_array(&filter, "$in");
        for (size_t i = 0; i < count; i++) {
            builder_push(&filter, comparable(values[i]));
        }
        builder_close(&filter);
        builder_close(&filter);
    } else {
        builder_open_array(&filter, "$or");
        for (size_t i = 0; i < count; i++) {
            builder_open_document(&filter, NULL);
            add_equality(&filter, field, values[i]);
            builder_close(&filter);
        }
        builder_close(&filter);
    }
    return builder_finish(&filter);
}

void join_remember(struct join_memory *memory, struct slice filter, struct slice result) {
    if (result.size > JOIN_MEMORY_MAX) {
        return;
    }
    if (memory->arena.size + result.size > JOIN_MEMORY_MAX) {
        join_forget(memory);
    }
    struct slice *copy = ARENA_NEW(&memory->arena, struct slice);
    *copy = arena_copy(&memory->arena, result);
    memory->results.arena = &memory->arena;
    key_table_add(&memory->results, filter, copy);
}

struct slice join_recall(const struct join_memory *memory, struct slice filter) {
    const struct key_entry *known = key_table_find(&memory->results, filter);
    return known != NULL ? *(const struct slice *)known->value : (struct slice){0};
}

void join_forget(struct join_memory *memory) {
    arena_free(&memory->arena);
    memory->results = (struct key_table){0};
}
