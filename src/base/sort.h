/* base/sort.h: sorts items by keys of bytes. A few are sorted in place, with no allocation; many by their bytes, where
 * qsort() would spend its time following pointers. */
#pragma once

#include "base/slice.h"

/* Each item begins with a struct slice, its key. The order is slice_compare()'s, and equal keys keep theirs. */
void sort_by_key(void *items, size_t count, size_t item_size);
/* The same, keeping only the first of equal keys. Returns how many items are left. */
size_t sort_distinct_by_key(void *items, size_t count, size_t item_size);

/* Sorted keys lie all over memory. A loop over them calls this at each position, so as not to wait for every one. */
static inline void sort_prefetch(const void *items, size_t position, size_t count, size_t item_size) {
    enum { AHEAD = 8 };
    if (position + AHEAD < count) {
        __builtin_prefetch(((const struct slice *)((const uint8_t *)items + (position + AHEAD) * item_size))->data);
    }
}
