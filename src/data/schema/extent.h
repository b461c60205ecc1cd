/* data/schema/extent.h: the least and the greatest of the keys seen so far. A zeroed extent has seen none. */
#pragma once

#include "base/buffer.h"

struct extent {
    struct buffer first;
    struct buffer last;
};

static inline struct extent extent_in(struct arena *arena) {
    return (struct extent){.first = {.arena = arena}, .last = {.arena = arena}};
}

static inline bool extent_is_empty(const struct extent *extent) {
    return extent->first.size == 0;
}

static inline void extent_add(struct extent *extent, struct slice key) {
    if (extent_is_empty(extent) || slice_compare(key, buffer_slice(&extent->first)) < 0) {
        buffer_set(&extent->first, key);
    }
    if (slice_compare(key, buffer_slice(&extent->last)) > 0) {
        buffer_set(&extent->last, key);
    }
}

static inline void extent_join(struct extent *extent, const struct extent *other) {
    if (!extent_is_empty(other)) {
        extent_add(extent, buffer_slice(&other->first));
        extent_add(extent, buffer_slice(&other->last));
    }
}

static inline void extent_free(struct extent *extent) {
    buffer_free(&extent->first);
    buffer_free(&extent->last);
}

/* The least key that sorts after this one, which turns a last key into an exclusive bound. */
static inline struct slice key_successor(struct arena *arena, struct slice key) {
    return slice_of(arena_copy_text(arena, key), key.size + 1);
}
