#include "doc/geo/near.h"

#include <math.h>

#include "doc/builder.h"
#include "doc/geo/s2.h"
#include "doc/number.h"

enum {
    EARTH_RADIUS_M = 6378100, /* MongoDB's. */
    ERROR_MIN_NOT_A_NUMBER = 16893,
    ERROR_MAX_NOT_A_NUMBER = 16895, /* Each of the two, plus 1, is the code for a negative number. */
    ERROR_THIRD_IS_NEGATIVE = 18522,
    ERROR_UNKNOWN_SIBLING = 34413,
};

bool geo_is_near_operator(struct slice name) {
    return slice_is(name, "$near") || slice_is(name, "$nearSphere") || slice_is(name, "$geoNear");
}

static bool refuse_center(struct value center, const char *why, struct arena *arena, struct error *err) {
    return error_set(err, ERROR_BAD_VALUE, "cannot search near %s, since %s", value_describe(arena, center), why);
}

/* The type may be left out. */
static bool read_geojson_center(struct value center, struct arena *arena, struct geo_near *near, struct error *err) {
    struct value typed = center;
    if (center.type == BSON_TYPE_DOCUMENT && value_is_missing(document_get(center.bytes, "type"))) {
        typed = value_document(document_with(arena, center.bytes, "type", value_text("Point")));
    }
    struct geo_shape shape;
    const char *why = "it is not a point";
    near->metric = GEO_METERS;
    return (geo_read_geojson(typed, arena, &shape, &why) && geo_read_point(typed, &near->center)) ||
           refuse_center(center, why, arena, err);
}

/* Gives the limit that the field sets, or NULL. */
static double *limit_named(struct geo_near *near, struct slice name) {
    return slice_is(name, "$minDistance") ? &near->min : slice_is(name, "$maxDistance") ? &near->max : NULL;
}

/* {$geometry: ..., $maxDistance: ...} */
static bool parse_nested(struct value argument, struct arena *arena, struct geo_near *near, struct error *err) {
    FOR_EACH_FIELD (field, argument.bytes) {
        double *limit = limit_named(near, field.name);
        if (limit != NULL) {
            *limit = value_is_number(field.value) ? number_to_double(field.value) : -1;
            if (*limit < 0 || !isfinite(*limit)) {
                return error_set(err, ERROR_BAD_VALUE, "%s needs a finite number, 0 or more", field.name.data);
            }
        } else if (!slice_is(field.name, "$geometry")) {
            return error_set(err, ERROR_BAD_VALUE, "only $minDistance and $maxDistance may stand beside $geometry");
        } else if (!read_geojson_center(field.value, arena, near, err)) {
            return false;
        }
    }
    return true;
}

/* [x, y], [x, y, maximum] or a GeoJSON point. */
static bool parse_center(struct value center, struct arena *arena, struct geo_near *near, struct error *err) {
    if (center.type == BSON_TYPE_DOCUMENT && !value_is_number(value_first_field(center).value)) {
        return read_geojson_center(center, arena, near, err);
    }
    const char *why = NULL;
    bool has_maximum = value_is_container(center) && document_count(center.bytes) == 3 &&
                       value_is_number(document_at(center.bytes, 2));
    if (!geo_read_pair(center, has_maximum, &near->center, &why)) {
        return refuse_center(center, why, arena, err);
    }
    if (near->metric == GEO_RADIANS && !geo_is_on_sphere(near->center)) {
        return refuse_center(center, "longitude/latitude is out of bounds", arena, err);
    }
    near->max = has_maximum ? number_to_double(document_at(center.bytes, 2)) : near->max;
    return near->max >= 0 || error_set(err, ERROR_THIRD_IS_NEGATIVE, "a maximum distance must be 0 or more");
}

static bool parse_sibling(struct field field, bool is_nested, struct geo_near *near, struct error *err) {
    double *limit = limit_named(near, field.name);
    if (geo_is_near_operator(field.name)) {
        return error_set(err, ERROR_BAD_VALUE, "a filter may have only one $near or $nearSphere");
    }
    if (limit == NULL && !slice_is(field.name, "$uniqueDocs")) {
        return error_set(err, ERROR_UNKNOWN_SIBLING, "%s cannot stand beside $near or $nearSphere; join them with $and",
                         field.name.data);
    }
    if (is_nested) {
        return error_set(err, ERROR_BAD_VALUE, "%s belongs beside $geometry, inside $near or $nearSphere",
                         field.name.data);
    }
    if (limit == NULL) {
        return true;
    }
    int code = limit == &near->min ? ERROR_MIN_NOT_A_NUMBER : ERROR_MAX_NOT_A_NUMBER;
    *limit = value_is_number(field.value) ? number_to_double(field.value) : -1;
    return *limit >= 0 ||
           error_set(err, code + value_is_number(field.value), "%s needs a number, 0 or more", field.name.data);
}

bool geo_near_parse(struct slice operators, struct arena *arena, const struct geo_near **out, struct error *err) {
    struct fields fields = fields_of(operators);
    struct field field;
    if (!fields_next(&fields, &field) || !geo_is_near_operator(field.name)) {
        return error_set(err, ERROR_BAD_VALUE, "$near or $nearSphere must come first among a field's operators");
    }
    struct geo_near *near = ARENA_NEW(arena, struct geo_near);
    *near = (struct geo_near){slice_is(field.name, "$nearSphere") ? GEO_RADIANS : GEO_FLAT, .max = INFINITY};
    bool is_nested =
        field.value.type == BSON_TYPE_DOCUMENT && !value_is_missing(document_get(field.value.bytes, "$geometry"));
    if (!(is_nested ? parse_nested : parse_center)(field.value, arena, near, err)) {
        return false;
    }
    while (fields_next(&fields, &field)) {
        if (!parse_sibling(field, is_nested, near, err)) {
            return false;
        }
    }
    near->cap = near->metric != GEO_FLAT ? geo_cap(near->center, 0, arena).s2 : NULL;
    *out = near;
    return true;
}

/* mongod gets radians from meters, which shows in the last digit. */
static double distance_of_angle(const struct geo_near *near, double angle) {
    double meters = angle * EARTH_RADIUS_M;
    return near->metric == GEO_METERS ? meters : meters / EARTH_RADIUS_M;
}

bool geo_near_measure_point(const struct geo_near *near, struct geo_point point, double *distance) {
    if (near->metric == GEO_FLAT) {
        *distance = plane_distance(near->center, point);
        return true;
    }
    if (!geo_is_on_sphere(point)) {
        return false;
    }
    *distance = distance_of_angle(near, s2_angle_to_point(near->cap, point));
    return true;
}

bool geo_near_measure(const struct geo_near *near, struct value value, double *distance) {
    struct geo_point point;
    if (value_is_container(value) && geo_read_point(value, &point)) {
        return geo_near_measure_point(near, point, distance);
    }
    struct arena arena = {0};
    struct geo_shape shape;
    const char *why = NULL;
    bool is_shape =
        near->metric != GEO_FLAT && value.type == BSON_TYPE_DOCUMENT && geo_read_stored(value, &arena, &shape, &why);
    double angle = INFINITY;
    for (size_t i = 0; is_shape && i < shape.count; i++) {
        const struct geo_part *part = &shape.parts[i];
        angle = fmin(angle, part->kind == GEO_POINT ? s2_angle_to_point(near->cap, part->point)
                                                    : s2_angle_to_shape(near->cap, part->s2));
    }
    arena_free(&arena);
    *distance = distance_of_angle(near, angle);
    return is_shape;
}

struct nearest {
    struct geo_search search;
    const struct geo_near *near;
    double distance;
    struct value location;
};

static bool keep_nearest(struct geo_search *search, struct value value, UNUSED bool is_element) {
    struct nearest *nearest = (struct nearest *)search;
    double distance = 0;
    if (geo_near_measure(nearest->near, value, &distance) &&
        (value_is_missing(nearest->location) || distance < nearest->distance)) {
        nearest->distance = distance;
        nearest->location = value;
    }
    return true;
}

bool geo_near_measure_document(const struct geo_near *near, const struct path *path, struct slice document,
                               double *distance, struct value *location) {
    struct nearest nearest = {{keep_nearest}, near};
    geo_search_path(&nearest.search, path, document);
    *distance = nearest.distance;
    *location = nearest.location;
    return !value_is_missing(nearest.location);
}

static struct geo_point clamp_to_sphere(struct geo_point point) {
    return (struct geo_point){fmax(-GEO_LONGITUDE_MAX, fmin(point.x, GEO_LONGITUDE_MAX)),
                              fmax(-GEO_LATITUDE_MAX, fmin(point.y, GEO_LATITUDE_MAX))};
}

double geo_near_cell_bound(const struct geo_near *near, const struct plane_grid *grid, uint64_t cell, bool farthest) {
    struct geo_rect rect = grid != NULL ? plane_cell_rect(*grid, cell) : (struct geo_rect){0};
    double direction = farthest ? 1 : -1;
    if (near->metric == GEO_FLAT) {
        return plane_distance_to_rect(near->center, rect, farthest) * (1 + direction * 1e-15);
    }
    rect = (struct geo_rect){clamp_to_sphere(rect.low), clamp_to_sphere(rect.high)};
    double angle =
        grid != NULL ? s2_angle_to_rect(near->cap, rect, farthest) : s2_angle_to_cell(near->cap, cell, farthest);
    /* S2 rounds worst at a quarter and a half turn, and it finds the farthest point as the nearest to the antipode. */
    double rounding = farthest || angle > 1.5 ? 2e-7 : 1e-12;
    return distance_of_angle(near, fmax(angle + direction * rounding, 0));
}
