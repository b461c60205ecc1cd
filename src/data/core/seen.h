/* data/core/seen.h: the record keys that a walk over an index has met, so that it reads a document once and not for
 * each of its entries. It forgets them all when they outgrow its memory, so it may only be used to save work. */
#pragma once

#include "base/key_table.h"

/* A zeroed one is empty. It must not be moved. */
struct seen {
    struct arena arena;
    struct key_table records;
    bool has_forgotten; /* Until then, its answers are exact. */
};

static inline void seen_free(struct seen *seen) {
    arena_free(&seen->arena);
    *seen = (struct seen){0};
}

/* Adds the record key, and returns whether it was there. */
static inline bool seen_before(struct seen *seen, struct slice record) {
    enum { SEEN_BYTES_MAX = 8 * MIB };
    if (key_table_find(&seen->records, record) != NULL) {
        return true;
    }
    if (seen->arena.size > SEEN_BYTES_MAX) {
        seen_free(seen);
        seen->has_forgotten = true;
    }
    seen->records.arena = &seen->arena;
    key_table_add(&seen->records, record, NULL);
    return false;
}
