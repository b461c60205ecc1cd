/* doc/geo/plane.h: flat geometry, for $box, $center and $polygon, and the cells of a 2d index. */
#pragma once

#include "doc/geo/cell.h"
#include "doc/geo/point.h"

enum plane_shape_kind { PLANE_BOX, PLANE_CIRCLE, PLANE_POLYGON };

struct plane_shape {
    enum plane_shape_kind kind;
    struct geo_rect bounds; /* Of a box or a polygon. */
    struct geo_point center;
    double radius;
    const struct geo_point *vertices; /* The last is joined to the first. */
    size_t vertex_count;
};

/* The least rectangle that holds the points, of which there is at least one. */
struct geo_rect plane_bounds(const struct geo_point *points, size_t count);
/* Only `outer` may cross the 180th meridian. */
bool plane_rects_meet(struct geo_rect outer, struct geo_rect rect);

double plane_distance(struct geo_point a, struct geo_point b);
/* To the nearest point of the rectangle or, if `farthest`, to its farthest. */
double plane_distance_to_rect(struct geo_point point, struct geo_rect rect, bool farthest);

bool plane_contains(const struct plane_shape *shape, struct geo_point point);
/* False only if the shape holds no point of the rectangle. */
bool plane_may_meet(const struct plane_shape *shape, struct geo_rect rect);

/* The square that a 2d index divides into cells. */
struct plane_grid {
    double min, max;
};

bool plane_grid_holds(struct plane_grid grid, struct geo_point point);
/* Of a point that the grid holds. */
uint64_t plane_leaf(struct plane_grid grid, struct geo_point point);
/* It is a little too large, so that rounding leaves out no point whose leaf is in the cell. */
struct geo_rect plane_cell_rect(struct plane_grid grid, uint64_t cell);
