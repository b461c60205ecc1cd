/* store/draw.h: picks keys of a table at random, each as likely as any other, without passing over the table.
 *
 * RocksDB cannot find a key by its rank, and seeking to a random place favours the keys after a gap. So one pass cuts
 * the table into *cells* of a few dozen keys, and each later put adds a *seat* to its cell. A draw picks one of all the
 * seats, seeks to its cell and steps to it. If keys have been deleted, the seat may be empty, and the caller draws
 * again. Cells are kept in memory only, and are made afresh once drawing from them has wasted as much as a pass costs.
 *
 * Invariant:
 *   DRAW-1  In any snapshot since the pass, a cell has no more keys than seats, apart from puts that have not returned.
 */
#pragma once

#include "base/operation.h"
#include "store/view.h"

struct store_draws {
    struct operation *op;
    struct store_view *view; /* A snapshot. */
    struct store_table table;
    int64_t stored; /* About how many keys the table has. */
    int64_t wanted; /* How many of them are to be drawn. */
};

/* Makes the pass if one is due. It reads a snapshot of its own, so the caller may then need a newer one. */
MUST_USE bool store_prepare_draws(const struct store_draws *draws, struct error *err);
/* Whether the view can be drawn from, and for less than a pass would cost. */
bool store_can_draw(const struct store_draws *draws);
/* Moves a forward iterator over the whole table to the seat that `random` picks. out->key.data is NULL if that is
 * empty, or if the cells have been forgotten. */
MUST_USE bool store_draw(const struct store_draws *draws, struct store_iterator *iterator, uint64_t random,
                         struct store_item *out, struct error *err);
