/* query/plan/grouping.h: a reader that groups rows and looks at only one of each group, so that a scan may seek over
 * the others. It still groups what it is given: leaving rows out is allowed, never required. */
#pragma once

#include "doc/sort_key.h"

struct grouping {
    const struct path *keys; /* Rows with equal values here, none of them nullish, are in one group. */
    size_t key_count;
    bool tells_missing_from_null;

    bool wants_last; /* Of each group in the order of the sort, and not the first. */
    /* If it has fields, the reader itself picks by this order, as $top does, so the rows need come in none. */
    struct sort_spec order;
    bool ignores_nullish; /* It does not pick a row whose value in that order's one field is null or missing. */
};
