/* doc/builder.h: writes a BSON document or array into an arena.
 *
 *     struct builder reply = builder_document(arena);
 *     builder_open_array(&reply, "values");
 *     builder_push(&reply, value_int32(1));
 *     builder_close(&reply);
 *     struct slice bson = builder_finish(&reply);
 *
 * Inside an array, names are ignored (pass NULL) and positions written instead. Adding a missing value adds
 * nothing. A name must hold no NUL. The builder sets no limit: its caller checks builder_size() as it goes. */
#pragma once

#include "base/buffer.h"
#include "doc/value.h"

struct builder_level {
    size_t start;   /* Offset of the level's length. */
    uint32_t count; /* Fields so far. */
    bool is_array;
};

struct builder {
    struct buffer bytes;
    struct builder_level level;
    struct buffer outer; /* The struct builder_level of each enclosing level. */
};

struct builder builder_document(struct arena *arena);
struct builder builder_array(struct arena *arena);

void builder_add(struct builder *builder, const char *name, struct value value);
void builder_add_field(struct builder *builder, struct slice name, struct value value);
void builder_push(struct builder *builder, struct value value);
/* Adds every field of a document, or every element of an array. */
void builder_add_all(struct builder *builder, struct slice document);

/* In a document, not an array: adds the field that FOR_EACH_FIELD stands at, by copying its bytes. */
static inline void builder_copy_field(struct builder *builder, const struct field_loop *field) {
    const uint8_t *start = field->name.data - 1;
    buffer_add(&builder->bytes, slice_of(start, (size_t)(field->rest.next - start)));
    builder->level.count++;
}

void builder_open_document(struct builder *builder, const char *name);
void builder_open_array(struct builder *builder, const char *name);
/* `type` is BSON_TYPE_DOCUMENT or BSON_TYPE_ARRAY. */
void builder_open_field(struct builder *builder, struct slice name, bson_type_t type);
void builder_close(struct builder *builder);

static inline size_t builder_size(const struct builder *builder) {
    return builder->bytes.size;
}

/* Every opened level must be closed. The result lives in the arena. */
struct slice builder_finish(struct builder *builder);
struct value builder_finish_value(struct builder *builder);

/* A copy of the document with one top-level field replaced in place, added at the end, or, if the value is
 * missing, left out. */
struct slice document_with(struct arena *arena, struct slice document, const char *name, struct value value);
