/* data/adjacent.h: checks on two cores that a long list of keys follow each other in a table with nothing between. */
#pragma once

#include "store/view.h"

enum { ADJACENT_KEYS_MIN = 32768 }; /* Fewer are not worth a thread. */

/* *length is how many of the first keys do. They are sorted, at least two, and not being written. */
MUST_USE bool adjacent_count(struct store_view *view, struct store_table table, const struct slice *keys, size_t count,
                             size_t *length, struct error *err);
