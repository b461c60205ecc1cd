/* doc/expr/field_map.h: the fields of a document under construction, in the order in which they were first set.
 * Private to this folder. `{.fields.arena = arena}` is an empty map. */
#pragma once

#include "base/key_table.h"
#include "doc/value.h"

/* A copy of a value, whose storage is reused when the value is replaced. A zeroed one holds a missing value. */
struct owned_value {
    struct value value;
    uint8_t *storage;
    size_t capacity;
};

void owned_value_set(struct owned_value *owned, struct value value, struct arena *arena);

struct field_map {
    struct key_table fields; /* Of struct owned_value. */
    size_t size;             /* At least that of the document. */
};

/* Copies the name and the value. */
void field_map_set(struct field_map *map, struct slice name, struct value value);
struct value field_map_document(const struct field_map *map, struct arena *arena);
