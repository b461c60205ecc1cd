/* query/series/selection.h: a filter, taken apart by what its conditions look at in a reading.
 *
 * A reading matches if its time is in the range, its label passes the first list and it passes the second. */
#pragma once

#include "data/series/segments.h"
#include "doc/match/match.h"

struct selection {
    int64_t from_ms, to_ms; /* Both included. */
    struct match_list on_label;
    struct match_list on_fields;
};

/* The result lives in the arena, and borrows from the filter. */
struct selection selection_of(const struct timeseries *series, const struct match *filter, struct arena *arena);

/* Judges the readings of a range, at most BLOCK_READINGS_MAX of them, by one condition. It clears passes[i] if the
 * reading at range.first + i fails. False, with nothing cleared, if the columns cannot tell. */
bool selection_test_columns(const struct timeseries *series, const struct match *condition, struct block_range range,
                            bool *passes);
