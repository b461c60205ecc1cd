/* data/ttl/adjacent.h: finds how many of a list of keys follow each other in a table with nothing between. The keys are
 * sorted and are not being written. */
#pragma once

#include "store/view.h"

enum { ADJACENT_THREAD_KEYS_MIN = 32768 }; /* Fewer are not worth adjacent_first_run(). */

struct adjacent_keys {
    struct store *store;
    struct store_view *view;
    struct store_table table;
    const struct slice *keys;
    size_t count;
    /* Called with each item of a run. May be NULL. */
    bool (*visit)(void *context, struct store_item item, struct error *err);
    void *context;
};

/* Whether a sample from their middle suggests that the keys lie together. Too few for a range delete never do. */
MUST_USE bool adjacent_probe(struct adjacent_keys list, bool *seem_adjacent, struct error *err);

/* An iterator over the span of the keys, for adjacent_run(). It borrows from the arena. */
struct store_iterator *adjacent_iterate(const struct adjacent_keys *list, struct arena *arena);
/* *length is that of the run that starts at keys[from]. */
MUST_USE bool adjacent_run(const struct adjacent_keys *list, struct store_iterator *iterator, size_t from,
                           size_t *length, struct error *err);

/* What adjacent_first_run() calls for each half of the keys, in the thread that reads that half. */
struct adjacent_halves {
    void *contexts[2];             /* For the list's `visit`. */
    void (*finish)(void *context); /* May be NULL. */
    bool reaches_second;           /* Set by the call. If not, the second half's visits were of another run. */
};

/* The first run of a list of three keys or more, read on two cores. */
MUST_USE bool adjacent_first_run(const struct adjacent_keys *list, struct adjacent_halves *halves, size_t *length,
                                 struct error *err);
