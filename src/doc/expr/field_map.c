#include "doc/expr/field_map.h"

#include <xxhash.h>

#include "doc/expr/node.h"

struct field_map_entry {
    struct slice name;
    struct held_value held;
};

enum { SLOTS_MIN = 8 };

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

/* The slot that holds the name, or the free one where it belongs. */
static uint32_t *find_slot(const struct field_map *map, struct slice name) {
    size_t mask = map->slot_count - 1;
    size_t i = XXH3_64bits(name.data, name.size) & mask;
    while (map->slots[i] != 0 && !slice_equal(map->entries[map->slots[i] - 1].name, name)) {
        i = (i + 1) & mask;
    }
    return &map->slots[i];
}

/* There is room for an entry for every second slot. */
static void grow(struct field_map *map) {
    map->slot_count = max_size(SLOTS_MIN, 2 * map->slot_count);
    map->entries = arena_grow(map->arena, map->entries, map->count * sizeof *map->entries,
                              map->slot_count / 2 * sizeof *map->entries);
    map->slots = ARENA_ARRAY(map->arena, uint32_t, map->slot_count);
    for (size_t i = 0; i < map->count; i++) {
        *find_slot(map, map->entries[i].name) = (uint32_t)i + 1;
    }
}

void field_map_set(struct field_map *map, struct slice name, struct value value) {
    if (2 * map->count == map->slot_count) {
        grow(map);
    }
    uint32_t *slot = find_slot(map, name);
    if (*slot == 0) {
        map->entries[map->count] = (struct field_map_entry){.name = arena_copy(map->arena, name)};
        *slot = (uint32_t)++map->count;
        map->size += name.size + FIELD_OVERHEAD_MAX;
    }
    struct held_value *held = &map->entries[*slot - 1].held;
    map->size = map->size - value_payload_size(held->value) + value_payload_size(value);
    held_value_set(held, value, map->arena);
}

bool field_map_has(const struct field_map *map, struct slice name) {
    return map->count > 0 && *find_slot(map, name) != 0;
}

struct value field_map_document(const struct field_map *map, struct arena *arena) {
    struct builder document = builder_document(arena);
    for (size_t i = 0; i < map->count; i++) {
        builder_add_field(&document, map->entries[i].name, map->entries[i].held.value);
    }
    return builder_finish_value(&document);
}
