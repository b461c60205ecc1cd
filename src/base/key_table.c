#include "base/key_table.h"

#include "base/hash.h"

enum { SLOTS_MIN = 16 };

struct key_slot {
    uint64_t hash;
    struct key_entry *entry; /* NULL if the slot is free. */
};

struct key_entry *key_table_find(const struct key_table *table, struct slice key) {
    if (table->count == 0) {
        return NULL;
    }
    uint64_t hash = hash_of(key);
    for (uint64_t i = hash;; i++) {
        const struct key_slot *slot = &table->slots[i & (table->slot_count - 1)];
        if (slot->entry == NULL ||
            (slot->hash == hash && slice_equal(key, slice_of(slot->entry->key, slot->entry->key_size)))) {
            return slot->entry;
        }
    }
}

static void place(struct key_table *table, struct key_slot slot) {
    uint64_t i = slot.hash;
    while (table->slots[i & (table->slot_count - 1)].entry != NULL) {
        i++;
    }
    table->slots[i & (table->slot_count - 1)] = slot;
}

static void grow(struct key_table *table) {
    const struct key_slot *old = table->slots;
    size_t old_count = table->slot_count;
    table->slot_count = max_size(SLOTS_MIN, 2 * old_count);
    table->slots = ARENA_ARRAY(table->arena, struct key_slot, table->slot_count);
    for (size_t i = 0; i < old_count; i++) {
        if (old[i].entry != NULL) {
            place(table, old[i]);
        }
    }
}

void key_table_add(struct key_table *table, struct slice key, void *value) {
    if (++table->count > table->slot_count / 4 * 3) {
        grow(table);
    }
    struct key_entry *entry = arena_alloc(table->arena, sizeof *entry + key.size);
    *entry = (struct key_entry){.value = value, .key_size = key.size};
    if (key.size > 0) {
        memcpy(entry->key, key.data, key.size);
    }
    *(table->last != NULL ? &table->last->next : &table->first) = entry;
    table->last = entry;
    place(table, (struct key_slot){hash_of(key), entry});
}
