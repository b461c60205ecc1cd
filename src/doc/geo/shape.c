#include "doc/geo/shape.h"

#include <math.h>

#include "base/buffer.h"
#include "doc/geo/s2.h"
#include "doc/number.h"

static bool refuse(const char **why, const char *reason) {
    *why = reason;
    return false;
}

bool geo_is_on_sphere(struct geo_point point) {
    return fabs(point.x) <= GEO_LONGITUDE_MAX && fabs(point.y) <= GEO_LATITUDE_MAX;
}

bool geo_read_pair(struct value value, bool may_have_more, struct geo_point *out, const char **why) {
    if (!value_is_container(value)) {
        return refuse(why, "a point must be an array or a document");
    }
    struct fields fields = fields_of(value.bytes);
    struct field x;
    struct field y;
    if (!fields_next(&fields, &x) || !fields_next(&fields, &y) || !value_is_number(x.value) ||
        !value_is_number(y.value)) {
        return refuse(why, "a point must begin with two numbers");
    }
    *out = (struct geo_point){number_to_double(x.value), number_to_double(y.value)};
    if (!isfinite(out->x) || !isfinite(out->y)) {
        return refuse(why, "a point's coordinates must be finite");
    }
    return may_have_more || !fields_next(&fields, &x) || refuse(why, "a point must have only two values");
}

static bool read_position(struct value value, struct geo_point *out, const char **why) {
    return geo_read_pair(value, true, out, why) &&
           (geo_is_on_sphere(*out) ||
            refuse(why, "longitude/latitude is out of bounds: the longitude comes first, from -180 to 180, and then "
                        "the latitude, from -90 to 90"));
}

/* The fields of a GeoJSON object. */
struct object {
    struct value type, coordinates, geometries, crs;
};

static struct object object_of(struct value value) {
    struct object object = {0};
    FOR_EACH_FIELD (field, value.type == BSON_TYPE_DOCUMENT ? value.bytes : (struct slice){0}) {
        struct value *known = slice_is(field.name, "type")          ? &object.type
                              : slice_is(field.name, "coordinates") ? &object.coordinates
                              : slice_is(field.name, "geometries")  ? &object.geometries
                              : slice_is(field.name, "crs")         ? &object.crs
                                                                    : NULL;
        if (known != NULL && value_is_missing(*known)) {
            *known = field.value;
        }
    }
    return object;
}

static bool is_text(struct value value, const char *text) {
    return value.type == BSON_TYPE_UTF8 && slice_is(value.bytes, text);
}

static bool read_crs(struct value crs, bool *is_oriented, const char **why) {
    struct value name = value_get(value_get(crs, "properties"), "name");
    *is_oriented = is_text(name, "urn:x-mongodb:crs:strictwinding:EPSG:4326");
    bool is_known = *is_oriented || is_text(name, "EPSG:4326") || is_text(name, "urn:ogc:def:crs:OGC:1.3:CRS84");
    return value_is_missing(crs) || (is_known && is_text(value_get(crs, "type"), "name")) ||
           refuse(why, "a crs must be {type: \"name\", properties: {name: ...}}, and name EPSG:4326, "
                       "urn:ogc:def:crs:OGC:1.3:CRS84 or urn:x-mongodb:crs:strictwinding:EPSG:4326");
}

struct reader {
    struct arena *arena;
    struct buffer parts;
    struct buffer vertices; /* Of the part being read. */
    size_t vertex_count;    /* Of all. */
    size_t edge_pairs;      /* Likewise. */
    bool is_oriented;
    const char **why;
};

static void release_s2(void *shape) {
    s2_free(shape);
}

static bool add_s2_part(struct reader *reader, enum geo_part_kind kind, struct s2_shape *shape) {
    reader->vertices.size = 0;
    if (shape != NULL) {
        arena_defer(reader->arena, release_s2, shape);
        *BUFFER_PUSH(&reader->parts, struct geo_part) = (struct geo_part){kind, .s2 = shape};
    }
    return shape != NULL;
}

struct geo_part geo_cap(struct geo_point center, double radius, struct arena *arena) {
    struct geo_part cap = {GEO_CAP, .s2 = s2_cap(center, radius)};
    arena_defer(arena, release_s2, cap.s2);
    return cap;
}

static bool check_list(const struct reader *reader, struct value list) {
    return (list.type == BSON_TYPE_ARRAY && !document_is_empty(list.bytes)) ||
           refuse(reader->why, "a list of coordinates, rings or parts must be an array that is not empty");
}

static bool read_vertex(struct reader *reader, struct value position, struct geo_point *out) {
    _Static_assert(GEO_VERTICES_MAX == 500000, "the message names it");
    return (++reader->vertex_count <= GEO_VERTICES_MAX || refuse(reader->why, "it has more than 500000 vertices")) &&
           read_position(position, out, reader->why);
}

/* Only the position of a Point may be a document. */
static bool read_listed_vertex(struct reader *reader, struct value position, struct geo_point *out) {
    return (position.type == BSON_TYPE_ARRAY || refuse(reader->why, "a position must be an array")) &&
           read_vertex(reader, position, out);
}

static bool read_vertices(struct reader *reader, struct value list) {
    if (!check_list(reader, list)) {
        return false;
    }
    FOR_EACH_FIELD (position, list.bytes) {
        if (!read_listed_vertex(reader, position.value, BUFFER_PUSH(&reader->vertices, struct geo_point))) {
            return false;
        }
    }
    return true;
}

static struct geo_point *add_point(struct reader *reader) {
    struct geo_part *part = BUFFER_PUSH(&reader->parts, struct geo_part);
    *part = (struct geo_part){GEO_POINT};
    return &part->point;
}

static bool read_point(struct reader *reader, struct value position) {
    return read_vertex(reader, position, add_point(reader));
}

static bool read_listed_point(struct reader *reader, struct value position) {
    return read_listed_vertex(reader, position, add_point(reader));
}

static bool read_line(struct reader *reader, struct value list) {
    return read_vertices(reader, list) &&
           add_s2_part(reader, GEO_LINE,
                       s2_line(BUFFER_ITEMS(&reader->vertices, struct geo_point),
                               BUFFER_COUNT(&reader->vertices, struct geo_point), reader->why));
}

static bool read_polygon(struct reader *reader, struct value rings) {
    if (!check_list(reader, rings)) {
        return false;
    }
    _Static_assert(GEO_RINGS_MAX == 10000, "the message names it");
    size_t count = document_count(rings.bytes);
    if (count > (reader->is_oriented ? 1 : GEO_RINGS_MAX)) {
        return refuse(reader->why, reader->is_oriented ? "a polygon with strict winding can have no holes"
                                                       : "a polygon has more than 10000 rings");
    }
    size_t *sizes = ARENA_ARRAY(reader->arena, size_t, count);
    size_t done = 0;
    FOR_EACH_FIELD (ring, rings.bytes) {
        size_t first = BUFFER_COUNT(&reader->vertices, struct geo_point);
        if (!read_vertices(reader, ring.value)) {
            return false;
        }
        const struct geo_point *vertices = BUFFER_ITEMS(&reader->vertices, struct geo_point) + first;
        size_t size = sizes[done++] = BUFFER_COUNT(&reader->vertices, struct geo_point) - first;
        if (vertices->x != vertices[size - 1].x || vertices->y != vertices[size - 1].y) {
            return refuse(reader->why, "a ring is not closed: it must end with its first vertex");
        }
    }
    return add_s2_part(reader, GEO_POLYGON,
                       s2_polygon(BUFFER_ITEMS(&reader->vertices, struct geo_point), sizes, count, reader->is_oriented,
                                  &reader->edge_pairs, reader->why));
}

static const struct geometry_type {
    const char *name;
    bool (*read)(struct reader *reader, struct value coordinates);
    bool is_multiple;
} geometry_types[] = {
    {"Point", read_point},     {"MultiPoint", read_listed_point, true},
    {"LineString", read_line}, {"MultiLineString", read_line, true},
    {"Polygon", read_polygon}, {"MultiPolygon", read_polygon, true},
};

static const struct geometry_type *geometry_type_of(const struct object *object) {
    for (size_t i = 0; i < COUNT_OF(geometry_types); i++) {
        if (is_text(object->type, geometry_types[i].name)) {
            return &geometry_types[i];
        }
    }
    return NULL;
}

static bool read_geometry(struct reader *reader, const struct object *object, bool is_alone) {
    const struct geometry_type *type = geometry_type_of(object);
    if (type == NULL) {
        return refuse(reader->why, "a GeoJSON type must be Point, LineString, Polygon, MultiPoint, MultiLineString, "
                                   "MultiPolygon, or a GeometryCollection of those");
    }
    if (!read_crs(object->crs, &reader->is_oriented, reader->why)) {
        return false;
    }
    if (reader->is_oriented && (!is_alone || type->read != read_polygon || type->is_multiple)) {
        return refuse(reader->why, "only a single Polygon can have strict winding");
    }
    if (!type->is_multiple) {
        return type->read(reader, object->coordinates);
    }
    if (!check_list(reader, object->coordinates)) {
        return false;
    }
    FOR_EACH_FIELD (part, object->coordinates.bytes) {
        if (!type->read(reader, part.value)) {
            return false;
        }
    }
    return true;
}

static bool read_object(struct reader *reader, const struct object *object) {
    if (!is_text(object->type, "GeometryCollection")) {
        return read_geometry(reader, object, true);
    }
    if (!check_list(reader, object->geometries)) {
        return false;
    }
    FOR_EACH_FIELD (member, object->geometries.bytes) {
        struct object inner = object_of(member.value);
        if (!read_geometry(reader, &inner, false)) {
            return false;
        }
    }
    return true;
}

static struct reader reader_start(struct arena *arena, const char **why) {
    return (struct reader){.arena = arena, .parts.arena = arena, .vertices.arena = arena, .why = why};
}

static struct geo_shape reader_finish(const struct reader *reader) {
    return (struct geo_shape){BUFFER_ITEMS(&reader->parts, struct geo_part),
                              BUFFER_COUNT(&reader->parts, struct geo_part), reader->is_oriented};
}

bool geo_read_geojson(struct value value, struct arena *arena, struct geo_shape *out, const char **why) {
    struct object object = object_of(value);
    struct reader reader = reader_start(arena, why);
    bool ok = read_object(&reader, &object);
    *out = reader_finish(&reader);
    return ok;
}

/* A document that begins with a number is a pair, unless it has all that GeoJSON needs. */
static bool is_meant_as_pair(struct value value, const struct object *object) {
    bool is_geojson = is_text(object->type, "GeometryCollection")
                          ? !value_is_missing(object->geometries)
                          : !value_is_missing(object->coordinates) && geometry_type_of(object) != NULL;
    return !is_geojson && (value.type != BSON_TYPE_DOCUMENT || value_is_number(value_first_field(value).value));
}

bool geo_read_point(struct value value, struct geo_point *out) {
    struct object object = object_of(value);
    const char *why = NULL;
    bool is_oriented = false;
    if (is_meant_as_pair(value, &object)) {
        return geo_read_pair(value, true, out, &why);
    }
    return is_text(object.type, "Point") && read_position(object.coordinates, out, &why) &&
           (value_is_missing(object.crs) || (read_crs(object.crs, &is_oriented, &why) && !is_oriented));
}

bool geo_read_stored(struct value value, struct arena *arena, struct geo_shape *out, const char **why) {
    struct object object = object_of(value);
    struct reader reader = reader_start(arena, why);
    bool ok = is_meant_as_pair(value, &object) ? read_point(&reader, value) : read_object(&reader, &object);
    *out = reader_finish(&reader);
    return ok && (!out->is_oriented || refuse(why, "only a query's polygon can have strict winding"));
}

static bool search_end(struct geo_search *search, struct value value) {
    if (value_is_missing(value)) {
        return true;
    }
    if (!search->visit(search, value, false)) {
        return false;
    }
    FOR_EACH_FIELD (element, value.type == BSON_TYPE_ARRAY ? value.bytes : (struct slice){0}) {
        if (value_is_container(element.value)) {
            search->crossed_array = true;
            if (!search->visit(search, element.value, true)) {
                return false;
            }
        }
    }
    return true;
}

/* It crosses arrays as doc/match/walk.c does. The document's depth bounds the recursion. `forks` counts the arrays so
 * far in which a part named both an element and a field of that element: each doubles the work. */
static bool search_from(struct geo_search *search, const struct path *path, size_t part, struct value value,
                        int forks) {
    for (; part < path->count && value.type == BSON_TYPE_DOCUMENT; part++) {
        value = document_find(value.bytes, path->parts[part].name);
    }
    if (part == path->count || value.type != BSON_TYPE_ARRAY) {
        return part < path->count || search_end(search, value);
    }
    search->crossed_array = true;
    int32_t position = 0;
    FOR_EACH_FIELD (element, value.bytes) {
        bool is_document = element.value.type == BSON_TYPE_DOCUMENT;
        bool is_named = position++ == path->parts[part].position;
        bool is_fork =
            is_named && is_document && !value_is_missing(document_find(element.value.bytes, path->parts[part].name));
        search->is_ambiguous = forks + is_fork > GEO_FORKS_MAX;
        if (search->is_ambiguous || (is_document && !search_from(search, path, part, element.value, forks + is_fork)) ||
            (is_named && !search_from(search, path, part + 1, element.value, forks + is_fork))) {
            return false;
        }
    }
    return true;
}

bool geo_search_path(struct geo_search *search, const struct path *path, struct slice document) {
    return search_from(search, path, 0, value_document(document), 0);
}
