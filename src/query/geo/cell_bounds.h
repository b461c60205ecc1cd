/* query/geo/cell_bounds.h: the keys that a filter allows in a geo field of an index (BOUNDS-1). */
#pragma once

#include "doc/geo/cell.h"
#include "query/plan/bounds.h"
#include "query/plan/plan.h"

/* The keys of the entries in these cells. */
struct interval cell_interval(struct cell_range cells, struct arena *arena);

/* All keys, unless the filter has a $geoWithin or $geoIntersects that the field can serve. */
struct intervals cell_bounds(const struct query *query, const struct match *filter, const struct index *index,
                             size_t field);
