#include "query/key_set.h"

#include "base/budget.h"
#include "base/bytes.h"
#include "base/hash.h"
#include "base/memory.h"

enum { FIRST_SLOT_COUNT = 64 };

static struct slice key_at(const struct key_set *set, uint32_t offset) {
    return slice_of(set->keys.data + offset, load_le32(set->keys.data + offset - sizeof(uint32_t)));
}

/* The key's slot, or the free one where it belongs. */
static uint32_t *find_slot(const struct key_set *set, struct slice key) {
    size_t at = hash_of(key) & (set->slot_count - 1);
    while (set->slots[at] != 0 && !slice_equal(key_at(set, set->slots[at]), key)) {
        at = (at + 1) & (set->slot_count - 1);
    }
    return &set->slots[at];
}

static void grow(struct key_set *set) {
    uint32_t *old = set->slots;
    size_t old_count = set->slot_count;
    set->slot_count = max_size(FIRST_SLOT_COUNT, 2 * old_count);
    set->slots = memory_zeroed(set->slot_count * sizeof *set->slots);
    for (size_t i = 0; i < old_count; i++) {
        if (old[i] != 0) {
            *find_slot(set, key_at(set, old[i])) = old[i];
        }
    }
    free(old);
    budget_resize(old_count * sizeof *old, set->slot_count * sizeof *old);
}

bool key_set_has(const struct key_set *set, struct slice key) {
    return set->count > 0 && *find_slot(set, key) != 0;
}

void key_set_add(struct key_set *set, struct slice key) {
    if (4 * set->count >= 3 * set->slot_count) {
        grow(set);
    }
    store_le32(buffer_extend(&set->keys, sizeof(uint32_t)), (uint32_t)key.size);
    *find_slot(set, key) = (uint32_t)set->keys.size;
    buffer_add(&set->keys, key);
    set->count++;
}

void key_set_free(struct key_set *set) {
    buffer_free(&set->keys);
    free(set->slots);
    budget_resize(set->slot_count * sizeof *set->slots, 0);
    *set = (struct key_set){0};
}
