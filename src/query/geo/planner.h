/* query/geo/planner.h: how 2dsphere and 2d indexes answer queries.
 *
 * $geoWithin and $geoIntersects become ordinary bounds: the ranges of the cells that cover their shape. An entry that
 * holds a document's only point is tested without the document. $near becomes a search (query/geo/outward.h). */
#pragma once

#include "query/plan/kinds.h"

extern const struct kind_planner planner_2dsphere, planner_2d;

/* The field that $geoNear measures to when it names none. The path belongs to the schema. */
MUST_USE bool geo_default_path(const struct schema *schema, const struct path **out, struct error *err);

/* The `admit` and `annotate` of those planners. A time series calls them too, and then sorts by the distance. */
MUST_USE bool geo_admit_near(struct query *query, uint32_t *given, struct error *err);
void geo_annotate_near(const struct query *query, struct arena *arena, struct row *row);
