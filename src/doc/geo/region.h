/* doc/geo/region.h: what $geoWithin or $geoIntersects asks of a location, and the cells in which to look for one.
 *
 * A region is immutable and lives in the arena it was parsed into. Threads may share it. */
#pragma once

#include "base/buffer.h"
#include "base/operation.h"
#include "doc/geo/plane.h"
#include "doc/geo/shape.h"

/* A covering aims at this many cells. A shape of many parts may take 6 for each. */
enum { GEO_QUERY_CELLS = 16, GEO_STORED_CELLS = 8 };

struct geo_region;

/* `argument` is the operator's, such as {$box: ...}. */
MUST_USE bool geo_region_parse(struct value argument, bool is_within, struct arena *arena,
                               const struct geo_region **out, struct error *err);

/* Whether it is a $box, $center or $polygon, which only points can be within. */
bool geo_region_is_flat(const struct geo_region *region);

bool geo_region_has_point(const struct geo_region *region, struct geo_point point);
/* A value that is no location does not match. Fails only if `op`, which may be NULL, is stopped. */
MUST_USE bool geo_region_test(const struct geo_region *region, struct value value, struct operation *op, bool *matched,
                              struct error *err);

/* Adds cells, as uint64_t, that hold the whole of a shape. They may repeat and overlap. */
void geo_cover_shape(const struct geo_shape *shape, size_t cells_wanted, struct buffer *cells);
/* The same for a region: cells of the grid or, if that is NULL and the region is not flat, of the sphere. */
void geo_cover_region(const struct geo_region *region, const struct plane_grid *grid, struct buffer *cells);
