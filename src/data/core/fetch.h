/* data/core/fetch.h: gets the documents that an index scan names.
 *
 * Record keys often come in order: dates and ids usually grow together, and entries with equal fields lie in the order
 * of their record keys. Stepping to the next document costs about a sixteenth of a look-up. So once the keys have kept
 * one direction for a while, this walks the documents instead, for as long as that saves more than it wastes. */
#pragma once

#include "base/buffer.h"
#include "store/view.h"

/* Set the first three fields and zero the rest. The view must be a snapshot. */
struct fetcher {
    struct store_view *view;
    struct store_table table;
    bool backward;

    struct buffer last; /* The record key fetched before. */
    size_t streak;      /* How many in a row have kept the direction. */
    size_t setbacks;    /* Walks that ended as soon as they began. */
    struct store_iterator *walk;
    struct store_item item; /* Where the walk stands, if `is_placed`. */
    bool is_placed;
    size_t walked;
    int64_t credit; /* What it has saved of late, in steps. */
};

/* *document lasts until the next call or the arena's reset, whichever is first. It is empty if there is none. */
MUST_USE bool fetcher_get(struct fetcher *fetcher, struct slice record, struct arena *arena, struct slice *document,
                          struct error *err);
void fetcher_close(struct fetcher *fetcher);
