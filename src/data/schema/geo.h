/* data/schema/geo.h: the 2dsphere and 2d kinds of index. doc/geo/keys.h says what their geo fields hold.
 *
 * A document with no location in any geo field has no entries. Any other has one for each combination of its fields'
 * values, so that, as in mongod, a document may have both several locations and an array in another field. */
#pragma once

#include "data/schema/kind.h"
#include "doc/geo/plane.h"

extern const struct index_kind index_2dsphere, index_2d;

static inline bool index_is_geo(const struct index *index) {
    return index->kind == &index_2dsphere || index->kind == &index_2d;
}

/* NULL for a 2dsphere index. */
static inline const struct plane_grid *index_grid(const struct index *index) {
    return index->detail;
}

/* Whether a geo field may have entries in cells above the leaves. A line or polygon makes its document multikey. */
static inline bool index_may_hold_shapes(const struct index *index, size_t field) {
    return index->kind == &index_2dsphere && (index->multikey >> field & 1) != 0;
}
