#include "doc/expr/field_map.h"

#include "doc/expr/node.h"

void held_value_set(struct held_value *held, struct value value, struct arena *arena) {
    held->value = value;
    if (!value_has_bytes(value)) {
        return;
    }
    if (held->room == NULL || value.bytes.size > held->capacity) {
        held->capacity = max_size(value.bytes.size, 2 * held->capacity);
        held->room = arena_alloc(arena, held->capacity);
    }
    if (value.bytes.size > 0) {
        memcpy(held->room, value.bytes.data, value.bytes.size);
    }
    held->value.bytes.data = held->room;
}

void field_map_set(struct field_map *map, struct slice name, struct value value) {
    const struct key_entry *entry = key_table_find(&map->fields, name);
    struct held_value *held = entry != NULL ? entry->value : ARENA_NEW(map->fields.arena, struct held_value);
    if (entry == NULL) {
        key_table_add(&map->fields, name, held);
        map->size += name.size + FIELD_OVERHEAD_MAX;
    }
    map->size = map->size - value_payload_size(held->value) + value_payload_size(value);
    held_value_set(held, value, map->fields.arena);
}

struct value field_map_document(const struct field_map *map, struct arena *arena) {
    struct builder document = builder_document(arena);
    for (const struct key_entry *entry = map->fields.first; entry != NULL; entry = entry->next) {
        builder_add_field(&document, slice_of(entry->key, entry->key_size),
                          ((const struct held_value *)entry->value)->value);
    }
    return builder_finish_value(&document);
}
