/* base/key_table.h: a hash table from bytes to pointers that lives in an arena, so that the arena's size
 * accounts for it. It remembers the order in which keys came. `{.arena = arena}` is an empty table. */
#pragma once

#include "base/arena.h"

struct key_entry {
    struct key_entry *next; /* In order of arrival. */
    void *value;
    size_t key_size;
    uint8_t key[];
};

struct key_table {
    struct arena *arena;
    struct key_entry *first;
    struct key_entry *last;
    struct key_slot *slots;
    size_t slot_count; /* 0, or a power of two. */
    size_t count;
};

/* NULL if the key is absent. */
struct key_entry *key_table_find(const struct key_table *table, struct slice key);
/* Copies the key, which must be absent. */
void key_table_add(struct key_table *table, struct slice key, void *value);
