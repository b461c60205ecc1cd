/* doc/expr/field_map.h: the fields of a document under construction, in the order in which they were first set.
 * Private to this folder. `struct field_map map = {.arena = arena}` is empty. */
#pragma once

#include "base/buffer.h"
#include "doc/value.h"

/* A copy of a value, whose room is used again when the value is replaced. A zeroed one holds a missing value. */
struct held_value {
    struct value value;
    uint8_t *room;
    size_t capacity;
};

void held_value_set(struct held_value *held, struct value value, struct arena *arena);

struct field_map {
    struct arena *arena;
    struct field_map_entry *entries;
    size_t count;
    uint32_t *slots; /* Open addressing: an entry's position plus 1, or 0. */
    size_t slot_count;
    size_t size; /* At least that of the document. */
};

/* Copies the name and the value. A name may hold any bytes, as long as no document is made of it. */
void field_map_set(struct field_map *map, struct slice name, struct value value);
bool field_map_has(const struct field_map *map, struct slice name);
struct value field_map_document(const struct field_map *map, struct arena *arena);
