/* query/series/route.h: which segments a read visits.
 *
 * It keeps to the partitions of the time range. In each, it seeks to the series that the conditions on the label allow:
 * by the order of their keys if those bound the whole meta field, or by an index inside it. An index also tells the
 * first and the last partition that hold those series. */
#pragma once

#include "query/plan/plan.h"
#include "query/series/selection.h"

struct route {
    const struct selection *selection; /* Its range may narrow on the way. */
    const struct timeseries *series;
    struct intervals keys;     /* Of the series. */
    int64_t earliest, latest;  /* Those have no blocks outside these partitions. */
    const struct index *index; /* The one that gave them, or NULL. */
    int64_t keys_examined;
    struct buffer target;
    struct arena scratch;
};

/* The caller ends *out with route_close(), whether or not this succeeds. */
MUST_USE bool route_plan(const struct query *query, struct read *read, const struct selection *selection,
                         struct route *out, struct error *err);
void route_close(struct route *route);

/* For segments that have just been opened: goes to the first one of the route, or to the first at or beyond `resume`
 * unless that is empty. *ended is set if there is none. */
MUST_USE bool route_begin(struct route *route, struct operation *op, struct segments *segments, struct slice resume,
                          bool *ended, struct error *err);
MUST_USE bool route_next(struct route *route, struct operation *op, struct segments *segments, bool *ended,
                         struct error *err);
