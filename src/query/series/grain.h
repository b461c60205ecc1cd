/* query/series/grain.h: for how long an expression stays the same over the readings of one series.
 *
 * Its *grain* is a number of milliseconds: it has one value from each multiple of that up to the next. So a group by
 * the hour works out its key once an hour for each series, and not for each reading. */
#pragma once

#include "data/schema/timeseries.h"
#include "doc/expr/expr.h"

struct grain {
    int64_t ms;      /* 0 if the time does not matter. */
    int64_t from_ms; /* It holds only for times from this on. */
};

#define GRAIN_NONE ((struct grain){0, INT64_MIN})

/* Makes *grain hold for this expression too. False, with *grain as it was, if that reads more than the label and the
 * coarse parts of the time. */
bool grain_add(const struct timeseries *series, const struct expr *expr, struct arena *arena, struct grain *grain);
