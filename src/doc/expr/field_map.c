#include "doc/expr/field_map.h"

#include "doc/expr/node.h"

void owned_value_set(struct owned_value *owned, struct value value, struct arena *arena) {
    owned->value = value;
    if (!value_has_bytes(value)) {
        return;
    }
    if (owned->storage == NULL || value.bytes.size > owned->capacity) {
        owned->capacity = max_size(value.bytes.size, 2 * owned->capacity);
        owned->storage = arena_alloc(arena, owned->capacity);
    }
    if (value.bytes.size > 0) {
        memcpy(owned->storage, value.bytes.data, value.bytes.size);
    }
    owned->value.bytes.data = owned->storage;
}

void field_map_set(struct field_map *map, struct slice name, struct value value) {
    const struct key_entry *entry = key_table_find(&map->fields, name);
    struct owned_value *owned = entry != NULL ? entry->value : ARENA_NEW(map->fields.arena, struct owned_value);
    if (entry == NULL) {
        key_table_add(&map->fields, name, owned);
        map->size += name.size + FIELD_OVERHEAD_MAX;
    }
    map->size = map->size - value_payload_size(owned->value) + value_payload_size(value);
    owned_value_set(owned, value, map->fields.arena);
}

struct value field_map_document(const struct field_map *map, struct arena *arena) {
    struct builder document = builder_document(arena);
    for (const struct key_entry *entry = map->fields.first; entry != NULL; entry = entry->next) {
        builder_add_field(&document, slice_of(entry->key, entry->key_size),
                          ((const struct owned_value *)entry->value)->value);
    }
    return builder_finish_value(&document);
}
