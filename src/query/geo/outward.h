/* query/geo/outward.h: carries out an access with $near, giving its documents nearest first.
 *
 * It is a best-first search. A queue holds cells and entries by the least distance that they may have. A cell with few
 * entries is replaced by them, and any other by its quarters. A point's entry tells its distance, so a document is
 * fetched only when its turn has come, and the work follows the rows that are taken.
 *
 * Invariant:
 *   OUTWARD-1  A pause keeps only the distance reached, and what has been passed at exactly that distance. */
#pragma once

#include "query/plan/kinds.h"

/* The `detail` of the access. */
struct outward_spec {
    const struct geo_near *near;
    size_t field;
    const struct match *others; /* The rest of the filter. */
};

extern const struct search_type outward_search;
