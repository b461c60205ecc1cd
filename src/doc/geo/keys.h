/* doc/geo/keys.h: what a geo index holds for one field. The layout is part of the data format.
 *
 * Each value is 24 bytes of binary data: a cell (doc/geo/cell.h), and then a point's x and y, or all ones for a cell
 * that covers part of a line or polygon. All three are big-endian. With the point in the key, a query can test it and
 * tell its distance without the document. */
#pragma once

#include "base/buffer.h"
#include "doc/geo/plane.h"
#include "doc/geo/shape.h"

struct geo_keys {
    const struct value *items; /* They may repeat. */
    size_t count;
    bool is_multikey; /* The document has more on the path than one point, or reaches it through an array. */
};

/* The name and version of the library on which the cells of the sphere depend. */
const char *geo_keys_library(void);

/* For a 2d index with that grid or, if it is NULL, a 2dsphere index. Fails, as mongod does, for what such an index
 * cannot hold. The values live in the arena. */
MUST_USE bool geo_keys_of(const struct path *path, const struct plane_grid *grid, struct slice document,
                          struct arena *arena, struct geo_keys *out, struct error *err);

/* The least value that an entry in this very cell can have or, if `last`, the greatest. */
struct value geo_key_edge(uint64_t cell, bool last, struct arena *arena);

/* These read such a value's ascending key (doc/key.h). The second is false unless it holds a point. */
uint64_t geo_key_cell(struct slice key);
bool geo_key_point(struct slice key, struct geo_point *out);
