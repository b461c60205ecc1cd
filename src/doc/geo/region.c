#include "doc/geo/region.h"

#include "doc/builder.h"
#include "doc/geo/s2.h"
#include "doc/number.h"

enum {
    GRID_CELLS = 2 * GEO_QUERY_CELLS,
    FEW_PARTS = 16, /* For more, it pays to index the edges of a stored line. */
};

struct geo_region {
    bool is_within;
    bool is_flat;
    struct plane_shape flat;
    struct geo_shape shape;
    const struct geo_rect *bounds; /* Of each part of the shape, to pass over most of them cheaply. */
};

static bool refuse(const char **why, const char *reason) {
    *why = reason;
    return false;
}

static bool parse_box(struct value corners, UNUSED struct arena *arena, struct geo_region *out, const char **why) {
    struct geo_point points[2];
    if (!geo_read_pair(document_at(corners.bytes, 0), false, &points[0], why) ||
        !geo_read_pair(document_at(corners.bytes, 1), false, &points[1], why)) {
        return false;
    }
    out->is_flat = true;
    out->flat = (struct plane_shape){PLANE_BOX, plane_bounds(points, 2)};
    return true;
}

static bool parse_flat_polygon(struct value list, struct arena *arena, struct geo_region *out, const char **why) {
    _Static_assert(GEO_VERTICES_MAX == 500000, "the message names it");
    size_t count = document_count(list.bytes);
    if (count < 3 || count > GEO_VERTICES_MAX) {
        return refuse(why, "a polygon needs from 3 to 500000 vertices");
    }
    struct geo_point *vertices = ARENA_ARRAY(arena, struct geo_point, count);
    size_t done = 0;
    FOR_EACH_FIELD (vertex, list.bytes) {
        if (!geo_read_pair(vertex.value, false, &vertices[done++], why)) {
            return false;
        }
    }
    out->is_flat = true;
    out->flat =
        (struct plane_shape){PLANE_POLYGON, plane_bounds(vertices, count), .vertices = vertices, .vertex_count = count};
    return true;
}

static bool read_circle(struct value list, struct plane_shape *out, const char **why) {
    struct value radius = document_at(list.bytes, 1);
    *out = (struct plane_shape){PLANE_CIRCLE, .radius = value_is_number(radius) ? number_to_double(radius) : -1};
    return geo_read_pair(document_at(list.bytes, 0), false, &out->center, why) &&
           ((out->radius >= 0 && document_count(list.bytes) == 2) ||
            refuse(why, "a circle must be [center, radius], with a radius of 0 or more"));
}

static bool parse_circle(struct value list, UNUSED struct arena *arena, struct geo_region *out, const char **why) {
    out->is_flat = true;
    return read_circle(list, &out->flat, why);
}

static bool parse_cap(struct value list, struct arena *arena, struct geo_region *out, const char **why) {
    struct plane_shape circle;
    if (!read_circle(list, &circle, why)) {
        return false;
    }
    if (!geo_is_on_sphere(circle.center)) {
        return refuse(why, "longitude/latitude is out of bounds");
    }
    struct geo_part *cap = ARENA_NEW(arena, struct geo_part);
    *cap = geo_cap(circle.center, circle.radius, arena);
    out->shape = (struct geo_shape){cap, 1};
    return true;
}

static bool parse_geometry(struct value geometry, struct arena *arena, struct geo_region *out, const char **why) {
    struct geo_point point;
    if (geo_read_pair(geometry, false, &point, why)) {
        return geo_read_stored(geometry, arena, &out->shape, why);
    }
    return geo_read_geojson(geometry, arena, &out->shape, why);
}

static bool parse_shape(struct value argument, struct arena *arena, struct geo_region *out, const char **why) {
    static const struct {
        const char *name;
        bool (*parse)(struct value value, struct arena *arena, struct geo_region *out, const char **why);
    } forms[] = {{"$geometry", parse_geometry},
                 {"$box", parse_box},
                 {"$polygon", parse_flat_polygon},
                 {"$center", parse_circle},
                 {"$centerSphere", parse_cap}};
    if (argument.type == BSON_TYPE_DOCUMENT) { /* No document ever comes twice. */
        argument = value_document(document_with(arena, argument.bytes, "$uniqueDocs", value_missing()));
    }
    struct field field = value_first_field(argument);
    for (size_t i = 0; value_is_container(field.value) && i < COUNT_OF(forms); i++) {
        if (slice_is(field.name, forms[i].name) && document_count(argument.bytes) == 1) {
            return forms[i].parse(field.value, arena, out, why);
        }
    }
    return refuse(why, "it takes one of $geometry, $box, $polygon, $center and $centerSphere, with a shape");
}

static bool has_area(const struct geo_part *part) {
    return part->kind == GEO_POLYGON || part->kind == GEO_CAP;
}

static bool check_fits_operator(const struct geo_region *region, const char **why) {
    if (!region->is_within) {
        return !region->is_flat || refuse(why, "it takes only a $geometry");
    }
    bool encloses = region->is_flat;
    for (size_t i = 0; i < region->shape.count; i++) {
        encloses |= has_area(&region->shape.parts[i]);
    }
    return encloses || refuse(why, "nothing can be within points or lines; give it a polygon");
}

static struct geo_rect bounds_of_part(const struct geo_part *part) {
    if (part->kind != GEO_POINT) {
        return s2_bounds(part->s2);
    }
    struct s2_shape *cap = s2_cap(part->point, 0);
    struct geo_rect bounds = s2_bounds(cap);
    s2_free(cap);
    return bounds;
}

/* Keeps only the parts that can match. As in mongod, nothing intersects a cap. */
static void prepare_parts(struct geo_region *region, struct arena *arena) {
    struct geo_part *parts = ARENA_ARRAY(arena, struct geo_part, region->shape.count);
    struct geo_rect *bounds = ARENA_ARRAY(arena, struct geo_rect, region->shape.count);
    size_t kept = 0;
    for (size_t i = 0; i < region->shape.count; i++) {
        const struct geo_part *part = &region->shape.parts[i];
        if (region->is_within ? has_area(part) : part->kind != GEO_CAP) {
            if (part->s2 != NULL) {
                s2_prepare(part->s2);
            }
            bounds[kept] = bounds_of_part(part);
            parts[kept++] = *part;
        }
    }
    region->shape = (struct geo_shape){parts, kept};
    region->bounds = bounds;
}

bool geo_region_parse(struct value argument, bool is_within, struct arena *arena, const struct geo_region **out,
                      struct error *err) {
    struct geo_region *region = ARENA_NEW(arena, struct geo_region);
    region->is_within = is_within;
    const char *why = NULL;
    if (!parse_shape(argument, arena, region, &why) || !check_fits_operator(region, &why)) {
        return error_set(err, ERROR_BAD_VALUE, "%s cannot use its argument, since %s: %s",
                         is_within ? "$geoWithin" : "$geoIntersects", why, value_describe(arena, argument));
    }
    prepare_parts(region, arena);
    *out = region;
    return true;
}

bool geo_region_is_flat(const struct geo_region *region) {
    return region->is_flat;
}

bool geo_region_has_point(const struct geo_region *region, struct geo_point point) {
    if (region->is_flat || !geo_is_on_sphere(point)) {
        return region->is_flat && plane_contains(&region->flat, point);
    }
    for (size_t i = 0; i < region->shape.count; i++) {
        const struct geo_part *part = &region->shape.parts[i];
        if (plane_rects_meet(region->bounds[i], (struct geo_rect){point, point}) &&
            (part->kind == GEO_POINT ? s2_leaf(part->point) == s2_leaf(point) : s2_touches(part->s2, point))) {
            return true;
        }
    }
    return false;
}

struct comparison {
    struct s2_stopper stopper;
    struct operation *op; /* Or NULL. */
    struct error *err;
    bool failed;
};

static bool must_stop(struct s2_stopper *stopper) {
    struct comparison *comparison = (struct comparison *)stopper;
    comparison->failed =
        comparison->failed || (comparison->op != NULL && !operation_check(comparison->op, comparison->err));
    return comparison->failed;
}

/* As in mongod, a part is within a region only if it is within one of the region's parts. */
static bool part_passes(const struct geo_region *region, const struct geo_part *stored, struct s2_stopper *stopper) {
    if (stored->kind == GEO_POINT) {
        return geo_region_has_point(region, stored->point);
    }
    if (!region->is_within && region->shape.count > FEW_PARTS) {
        s2_prepare(stored->s2);
    }
    for (size_t i = 0; i < region->shape.count && !must_stop(stopper); i++) {
        const struct geo_part *part = &region->shape.parts[i];
        if (region->is_within         ? s2_contains(part->s2, stored->s2, stopper)
            : part->kind == GEO_POINT ? s2_touches(stored->s2, part->point)
                                      : s2_intersects(part->s2, stored->s2, stopper)) {
            return true;
        }
    }
    return false;
}

bool geo_region_test(const struct geo_region *region, struct value value, struct operation *op, bool *matched,
                     struct error *err) {
    struct geo_point point;
    bool is_point = value_is_container(value) && geo_read_point(value, &point);
    *matched = is_point && geo_region_has_point(region, point);
    if (is_point || region->is_flat || value.type != BSON_TYPE_DOCUMENT) {
        return true;
    }
    struct arena arena = {0};
    struct geo_shape stored;
    const char *why = NULL;
    struct comparison comparison = {{must_stop}, op, err};
    if (geo_read_stored(value, &arena, &stored, &why)) {
        /* All its parts must be within the region, but any one may intersect it. */
        *matched = region->is_within;
        for (size_t i = 0; i < stored.count && *matched == region->is_within && !must_stop(&comparison.stopper); i++) {
            *matched = part_passes(region, &stored.parts[i], &comparison.stopper);
        }
    }
    arena_free(&arena);
    return !comparison.failed;
}

void geo_cover_shape(const struct geo_shape *shape, size_t cells_wanted, struct buffer *cells) {
    for (size_t i = 0; i < shape->count; i++) {
        const struct geo_part *part = &shape->parts[i];
        if (part->kind == GEO_POINT) {
            *BUFFER_PUSH(cells, uint64_t) = s2_leaf(part->point);
            continue;
        }
        size_t most = max_size(cells_wanted / shape->count, CELL_FACES);
        size_t count = s2_cover(part->s2, most, (uint64_t *)buffer_extend(cells, most * sizeof(uint64_t)));
        cells->size -= (most - count) * sizeof(uint64_t);
    }
}

/* Covers the shape with cells of one level: the finest at which `most` cells are enough. */
static void cover_in_grid(const struct plane_shape *shape, struct plane_grid grid, size_t most, struct buffer *out) {
    uint64_t cells[2][GRID_CELLS + 1] = {{cell_of_face(0)}};
    size_t count = 1;
    int level = 0;
    for (; level < CELL_LEVEL_MAX; level++) {
        size_t finer = 0;
        for (size_t i = 0; i < count * CELL_CHILDREN && finer <= most; i++) {
            uint64_t child = cell_child(cells[level % 2][i / CELL_CHILDREN], i % CELL_CHILDREN);
            if (plane_may_meet(shape, plane_cell_rect(grid, child))) {
                cells[(level + 1) % 2][finer++] = child;
            }
        }
        if (finer > most) {
            break;
        }
        count = finer;
    }
    buffer_add(out, slice_of(cells[level % 2], count * sizeof(uint64_t)));
}

static void cover_box_in_grid(struct geo_rect rect, struct plane_grid grid, size_t most, struct buffer *out) {
    cover_in_grid(&(struct plane_shape){PLANE_BOX, rect}, grid, most, out);
}

void geo_cover_region(const struct geo_region *region, const struct plane_grid *grid, struct buffer *cells) {
    if (grid == NULL) {
        geo_cover_shape(&region->shape, GEO_QUERY_CELLS, cells);
        return;
    }
    if (region->is_flat) {
        cover_in_grid(&region->flat, *grid, GRID_CELLS, cells);
    }
    for (size_t i = 0; i < region->shape.count; i++) {
        size_t most = max_size(GRID_CELLS / region->shape.count, CELL_FACES);
        struct geo_rect rect = region->bounds[i];
        if (rect.low.x > rect.high.x) {
            cover_box_in_grid((struct geo_rect){rect.low, {GEO_LONGITUDE_MAX, rect.high.y}}, *grid, most, cells);
            rect.low.x = -GEO_LONGITUDE_MAX;
        }
        cover_box_in_grid(rect, *grid, most, cells);
    }
}
