/* doc/geo/near.h: what $near, $nearSphere or $geoNear asks for, and how far things are from its center.
 *
 * Every distance here is in the unit that the client sees. A struct geo_near is immutable and lives in its arena. */
#pragma once

#include "base/error.h"
#include "doc/geo/plane.h"
#include "doc/geo/shape.h"

enum geo_metric {
    GEO_FLAT,    /* Needs a 2d index. */
    GEO_RADIANS, /* From a legacy pair, on the sphere. Either kind of index serves. */
    GEO_METERS,  /* From a GeoJSON point. Needs a 2dsphere index. */
};

struct geo_near {
    enum geo_metric metric;
    struct geo_point center;
    double min, max;            /* Both are included. */
    const struct s2_shape *cap; /* The center, unless it is flat. */
};

bool geo_is_near_operator(struct slice name);

/* `operators` is the whole of {$near: ..., $maxDistance: ...}. */
MUST_USE bool geo_near_parse(struct slice operators, struct arena *arena, const struct geo_near **out,
                             struct error *err);

static inline bool geo_near_reaches(const struct geo_near *near, double distance) {
    return distance >= near->min && distance <= near->max;
}

/* These three are false if there is nothing that the metric can measure. */
bool geo_near_measure_point(const struct geo_near *near, struct geo_point point, double *distance);
bool geo_near_measure(const struct geo_near *near, struct value value, double *distance);
/* The nearest of a document's locations on the path. *location borrows from the document. */
bool geo_near_measure_document(const struct geo_near *near, const struct path *path, struct slice document,
                               double *distance, struct value *location);

/* Nothing in the cell is nearer than this or, if `farthest`, farther. The cell is the grid's, or the sphere's if that
 * is NULL. */
double geo_near_cell_bound(const struct geo_near *near, const struct plane_grid *grid, uint64_t cell, bool farthest);
