/* data/read/fetch.h: gets the documents that an index scan names.
 *
 * Dates and ids usually grow together, so a scan by date names neighbours. Stepping to a neighbour costs a tenth of a
 * look-up, so once the record keys have kept one direction for a while, this walks the documents instead. */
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
    size_t walked;
    struct store_iterator *walk;
};

/* *document lasts until the next call or the arena's reset, whichever is first. It is empty if there is none. */
MUST_USE bool fetcher_get(struct fetcher *fetcher, struct slice record, struct arena *arena, struct slice *document,
                          struct error *err);
void fetcher_close(struct fetcher *fetcher);
