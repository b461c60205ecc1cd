/* doc/geo/s2.h: the parts of the S2 geometry library that Ebb uses, for C. Only doc/geo may include it.
 *
 * Ownership: a shape is immutable, so threads may share it. The caller releases it with s2_free().
 * Invariant:
 *   S2-1  S2 aborts on input that breaks its preconditions, and Debian's build checks them all. So every point given
 *         here is a longitude and a latitude within range, and no shape leaves this file before S2 has validated it.
 *
 * Angles are in radians. A point stands for its leaf cell, about a centimetre wide, so edges count as inside. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "doc/geo/point.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Of the library, which decides the cells of a shape. */
const char *s2_version(void);

/* S2 cannot be stopped while it looks for edges that cross, and compares all pairs of long edges that run close
 * together. An outline of short edges needs a few pairs for each vertex. */
enum { GEO_EDGE_PAIRS_MAX = 100 * 1000 * 1000 };

/* A cap, a line or a polygon. */
struct s2_shape;

/* The radius is 0 or more. */
struct s2_shape *s2_cap(struct geo_point center, double radius);
/* These two drop a vertex that repeats the one before it. They give NULL and set *why, a constant, for a bad shape. */
struct s2_shape *s2_line(const struct geo_point *vertices, size_t count, const char **why);
/* The rings follow one another in `vertices`, and each ends as it begins. The first is the outer one. It encloses the
 * smaller part of the sphere or, if `is_oriented`, the part to its left. It adds to *edge_pairs those that it has to
 * compare, and refuses the polygon if that comes to more than GEO_EDGE_PAIRS_MAX. */
struct s2_shape *s2_polygon(const struct geo_point *vertices, const size_t *ring_sizes, size_t ring_count,
                            bool is_oriented, size_t *edge_pairs, const char **why);
/* Makes a shape fit to be the `query` below, or to be tested against many points. Call it before sharing the shape. */
void s2_prepare(struct s2_shape *shape);
void s2_free(struct s2_shape *shape);

/* Asked for each edge of a long comparison. Once it has said true, the comparison's result means nothing. */
struct s2_stopper {
    bool (*must_stop)(struct s2_stopper *stopper);
};

bool s2_touches(const struct s2_shape *shape, struct geo_point point);
/* `other` is a line or a polygon. The query is a cap or a polygon for the first, a line or a polygon for the second. */
bool s2_contains(const struct s2_shape *query, const struct s2_shape *other, struct s2_stopper *stopper);
bool s2_intersects(const struct s2_shape *query, const struct s2_shape *other, struct s2_stopper *stopper);
/* From a cap's center to a point, or to the nearest point of a line or polygon. */
double s2_angle_to_point(const struct s2_shape *cap, struct geo_point point);
double s2_angle_to_shape(const struct s2_shape *cap, const struct s2_shape *other);
/* Likewise to the nearest point of a cell or a rectangle or, if `farthest`, to its farthest. Rounding may put these out
 * by 1e-7 near half a turn, and by far less elsewhere. */
double s2_angle_to_cell(const struct s2_shape *cap, uint64_t cell, bool farthest);
double s2_angle_to_rect(const struct s2_shape *cap, struct geo_rect rect, bool farthest);

/* It holds every point that s2_touches() the shape. */
struct geo_rect s2_bounds(const struct s2_shape *shape);

uint64_t s2_leaf(struct geo_point point);
/* Writes cells that hold the whole shape, and returns how many. `cells_max` is at least 6, the faces of the cube. */
size_t s2_cover(const struct s2_shape *shape, size_t cells_max, uint64_t *cells);

#ifdef __cplusplus
}
#endif
