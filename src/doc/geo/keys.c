#include "doc/geo/keys.h"

#include <math.h>

#include "base/bytes.h"
#include "doc/geo/region.h"
#include "doc/geo/s2.h"
#include "doc/number.h"

enum {
    DATA_SIZE = 3 * sizeof(uint64_t),
    VALUE_SIZE = sizeof(uint32_t) + 1 + DATA_SIZE, /* With its length and subtype. */
    ERROR_2D_NOT_NUMBERS = 13026,
    ERROR_2D_OUT_OF_RANGE = 13027,
    ERROR_2D_ONE_VALUE = 13068,
    ERROR_AMBIGUOUS_POSITION = 16746,
    ERROR_BAD_SHAPE = 16755,
    ERROR_2D_NOT_A_LIST = 16804,
};

const char *geo_keys_library(void) {
    return s2_version();
}

static struct value make_value(uint64_t cell, uint64_t x, uint64_t y, struct arena *arena) {
    uint8_t *bytes = arena_alloc(arena, VALUE_SIZE);
    uint8_t *data = bytes + VALUE_SIZE - DATA_SIZE;
    store_le32(bytes, DATA_SIZE);
    bytes[sizeof(uint32_t)] = BSON_SUBTYPE_BINARY;
    store_be64(data, cell);
    store_be64(data + sizeof cell, x);
    store_be64(data + sizeof cell + sizeof x, y);
    return (struct value){.type = BSON_TYPE_BINARY, .bytes = slice_of(bytes, VALUE_SIZE)};
}

struct value geo_key_edge(uint64_t cell, bool last, struct arena *arena) {
    return make_value(cell, last ? UINT64_MAX : 0, last ? UINT64_MAX : 0, arena);
}

uint64_t geo_key_cell(struct slice key) {
    return load_be64(key.data + key.size - DATA_SIZE);
}

union coordinate {
    double real;
    uint64_t bits;
};

bool geo_key_point(struct slice key, struct geo_point *out) {
    if (key.size < DATA_SIZE) {
        return false; /* The null of a field that is missing beside another geo field. */
    }
    union coordinate x = {.bits = load_be64(key.data + key.size - 2 * sizeof(uint64_t))};
    union coordinate y = {.bits = load_be64(key.data + key.size - sizeof(uint64_t))};
    *out = (struct geo_point){x.real, y.real};
    return x.bits != UINT64_MAX;
}

struct collector {
    struct geo_search search;
    const struct path *path;
    const struct plane_grid *grid;
    struct buffer values;
    struct value blank; /* A null or empty value that the path has led to. */
    bool has_shapes;
    struct error *err;
};

static void add_value(struct collector *collector, uint64_t cell, uint64_t x, uint64_t y) {
    struct value value = make_value(cell, x, y, collector->values.arena);
    *BUFFER_PUSH(&collector->values, struct value) = value;
}

/* Adding zero turns -0 into 0, which a unique index must take for the same. */
static void add_point(struct collector *collector, struct geo_point point) {
    add_value(collector, collector->grid != NULL ? plane_leaf(*collector->grid, point) : s2_leaf(point),
              (union coordinate){point.x + 0.0}.bits, (union coordinate){point.y + 0.0}.bits);
}

static bool refuse(const struct collector *collector, int code, struct value value, const char *why) {
    return error_set(collector->err, code, "Can't extract geo keys from \"%s\" for a %s index, since %s: %s",
                     collector->path->text.data, collector->grid != NULL ? "2d" : "2dsphere", why,
                     value_describe(collector->values.arena, value));
}

static void add_shape(struct collector *collector, const struct geo_shape *shape, struct arena *scratch) {
    struct buffer cells = {.arena = scratch};
    collector->has_shapes = true;
    for (const struct geo_part *part = shape->parts; part < shape->parts + shape->count; part++) {
        if (part->kind == GEO_POINT) {
            add_point(collector, part->point);
        } else {
            geo_cover_shape(&(struct geo_shape){part, 1}, GEO_STORED_CELLS / shape->count, &cells);
        }
    }
    for (size_t i = 0; i < BUFFER_COUNT(&cells, uint64_t); i++) {
        add_value(collector, BUFFER_ITEMS(&cells, uint64_t)[i], UINT64_MAX, UINT64_MAX);
    }
}

/* An array that is not a pair is refused, so an element gets here only as an extra value after a pair's two numbers.
 * It is indexed if it is a location, since a filter would match it, and is otherwise ignored. */
static bool collect_on_sphere(struct geo_search *search, struct value value, bool is_element) {
    struct collector *collector = (struct collector *)search;
    struct geo_point point;
    if (value_is_nullish(value) || (value_is_container(value) && document_is_empty(value.bytes))) {
        collector->blank = is_element ? collector->blank : value;
        return true;
    }
    if (geo_read_point(value, &point) && geo_is_on_sphere(point)) {
        add_point(collector, point);
        return true;
    }
    struct arena scratch = {0};
    struct geo_shape shape;
    const char *why = NULL;
    bool is_shape = geo_read_stored(value, &scratch, &shape, &why);
    if (is_shape) {
        add_shape(collector, &shape, &scratch);
    }
    arena_free(&scratch);
    return is_shape || is_element || refuse(collector, ERROR_BAD_SHAPE, value, why);
}

static bool check_pair(const struct collector *collector, struct value pair) {
    struct value x = document_at(pair.bytes, 0);
    struct value y = document_at(pair.bytes, 1);
    if (value_is_missing(y)) {
        return value_is_missing(x) || refuse(collector, ERROR_2D_ONE_VALUE, pair, "a pair needs two numbers");
    }
    if (!value_is_number(x) || !value_is_number(y)) {
        return refuse(collector, ERROR_2D_NOT_NUMBERS, pair, "a pair needs two numbers");
    }
    return plane_grid_holds(*collector->grid, (struct geo_point){number_to_double(x), number_to_double(y)}) ||
           refuse(collector, ERROR_2D_OUT_OF_RANGE, pair, "the point is outside the index's min and max");
}

/* A 2d index takes a pair or a list of pairs, and passes over scalars. */
static bool check_pairs(const struct collector *collector, struct value value) {
    if (value_is_number(document_at(value.bytes, 0))) {
        return check_pair(collector, value);
    }
    FOR_EACH_FIELD (element, value.bytes) {
        if (!value_is_container(element.value)) {
            return refuse(collector, ERROR_2D_NOT_A_LIST, value, "only pairs fit, and GeoJSON needs a 2dsphere index");
        }
        if (!check_pair(collector, element.value)) {
            return false;
        }
    }
    return true;
}

static bool collect_in_grid(struct geo_search *search, struct value value, bool is_element) {
    struct collector *collector = (struct collector *)search;
    struct geo_point point;
    if (!value_is_container(value)) {
        return true;
    }
    bool may_be_point = is_element || value_is_number(document_at(value.bytes, 0)); /* GeoJSON is refused. */
    if (may_be_point && geo_read_point(value, &point) && plane_grid_holds(*collector->grid, point)) {
        add_point(collector, point);
        return true;
    }
    return is_element || check_pairs(collector, value);
}

bool geo_keys_of(const struct path *path, const struct plane_grid *grid, struct slice document, struct arena *arena,
                 struct geo_keys *out, struct error *err) {
    struct collector collector = {
        {grid != NULL ? collect_in_grid : collect_on_sphere}, path, grid, {.arena = arena}, .err = err};
    if (!geo_search_path(&collector.search, path, document)) {
        return collector.search.is_ambiguous &&
               error_set(err, ERROR_AMBIGUOUS_POSITION,
                         "cannot index \"%s\": more than %d of its parts are both a position in an array and a field",
                         path->text.data, GEO_FORKS_MAX);
    }
    *out =
        (struct geo_keys){BUFFER_ITEMS(&collector.values, struct value), BUFFER_COUNT(&collector.values, struct value),
                          collector.has_shapes || collector.search.crossed_array};
    return out->count == 0 || value_is_missing(collector.blank) ||
           refuse(&collector, ERROR_BAD_SHAPE, collector.blank, "one of several locations is null or empty");
}
