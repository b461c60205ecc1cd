/* Shapes. An input that is a document holds a stored value "at", a "region" and the operators of a search "near". The
 * bytes of any other choose those, from coordinates that make edges touch, overlap and span half the earth. S2 must
 * not abort on them, and an index must find whatever a filter matches. */
#include <math.h>

#include "doc/builder.h"
#include "doc/geo/near.h"
#include "doc/geo/region.h"
#include "doc/validate.h"
#include "fuzz.h"

struct choices {
    struct slice rest;
    struct geo_point origin; /* Most vertices lie on a small lattice here. */
    double step;
};

static size_t choose(struct choices *choices, size_t count) {
    if (choices->rest.size == 0) {
        return 0;
    }
    size_t byte = choices->rest.data[0];
    choices->rest = slice_after(choices->rest, 1);
    return byte % count;
}

static struct geo_point choose_landmark(struct choices *choices) {
    static const double xs[] = {0, 45, 90, 180, -180, -90, -135, 179.999999, 13.4, 1e-300};
    static const double ys[] = {0, 45, 90, -90, -45, 35.264389682754654, 89.9999999, 52.5, -1e-20};
    double x = xs[choose(choices, COUNT_OF(xs))];
    return (struct geo_point){x, ys[choose(choices, COUNT_OF(ys))]};
}

static struct geo_point choose_point(struct choices *choices) {
    if (choose(choices, 8) == 7) {
        return choose_landmark(choices);
    }
    double x = choices->origin.x + choices->step * ((double)choose(choices, 7) - 3);
    double y = choices->origin.y + choices->step * ((double)choose(choices, 7) - 3);
    return (struct geo_point){remainder(x, 2 * GEO_LONGITUDE_MAX), fmax(-GEO_LATITUDE_MAX, fmin(y, GEO_LATITUDE_MAX))};
}

static void add_point(struct builder *out, const char *name, struct geo_point point) {
    builder_open_array(out, name);
    builder_push(out, value_double(point.x));
    builder_push(out, value_double(point.y));
    builder_close(out);
}

static void add_points(struct builder *out, const char *name, struct choices *choices, bool is_ring) {
    struct geo_point first = choose_point(choices);
    builder_open_array(out, name);
    add_point(out, NULL, first);
    for (size_t left = 1 + is_ring + choose(choices, 3); left > 0; left--) {
        add_point(out, NULL, choose_point(choices));
    }
    if (is_ring) {
        add_point(out, NULL, first);
    }
    builder_close(out);
}

static void add_geometry(struct builder *out, const char *name, struct choices *choices) {
    static const char *const types[] = {"Point", "MultiPoint", "LineString", "Polygon", "Polygon", "MultiLineString"};
    size_t type = choose(choices, COUNT_OF(types));
    builder_open_document(out, name);
    builder_add(out, "type", value_text(types[type]));
    if (type == 0) {
        add_point(out, "coordinates", choose_point(choices));
    } else if (type <= 2) {
        add_points(out, "coordinates", choices, false);
    } else {
        builder_open_array(out, "coordinates");
        for (size_t left = 1 + choose(choices, 5) / 4; left > 0; left--) {
            add_points(out, NULL, choices, true);
        }
        builder_close(out);
    }
    if (type == 4 && choose(choices, 3) == 2) {
        builder_open_document(out, "crs");
        builder_add(out, "type", value_text("name"));
        builder_open_document(out, "properties");
        builder_add(out, "name", value_text("urn:x-mongodb:crs:strictwinding:EPSG:4326"));
        builder_close(out);
        builder_close(out);
    }
    builder_close(out);
}

static struct value choose_argument(struct choices *choices, struct arena *arena) {
    static const char *const forms[] = {"$centerSphere", "$center", "$box", "$polygon"};
    struct builder out = builder_document(arena);
    size_t form = choose(choices, 3 * COUNT_OF(forms));
    if (form >= COUNT_OF(forms)) {
        add_geometry(&out, "$geometry", choices);
    } else if (form >= 2) {
        add_points(&out, forms[form], choices, false);
    } else {
        builder_open_array(&out, forms[form]);
        add_point(&out, NULL, choose_point(choices));
        builder_push(&out, value_double((double)choose(choices, 5) * choices->step * (form == 0 ? M_PI / 180 : 1)));
        builder_close(&out);
    }
    return builder_finish_value(&out);
}

static bool cells_overlap(const struct buffer *some, const struct buffer *others) {
    for (size_t i = 0; i < BUFFER_COUNT(some, uint64_t); i++) {
        for (size_t j = 0; j < BUFFER_COUNT(others, uint64_t); j++) {
            struct cell_range a = cell_range_of(BUFFER_ITEMS(some, uint64_t)[i]);
            struct cell_range b = cell_range_of(BUFFER_ITEMS(others, uint64_t)[j]);
            if (a.first <= b.last && b.first <= a.last) {
                return true;
            }
        }
    }
    return false;
}

/* `cells` are the stored value's, in the grid or, if that is NULL, on the sphere. */
static void check_region(const struct geo_region *region, struct value stored, const struct plane_grid *grid,
                         const struct buffer *cells) {
    struct error err;
    bool matched = false;
    ASSERT(geo_region_test(region, stored, NULL, &matched, &err));
    if (grid != NULL || !geo_region_is_flat(region)) {
        struct buffer covering = {.arena = cells->arena};
        geo_cover_region(region, grid, &covering);
        ASSERT(!matched || cells_overlap(&covering, cells));
    }
}

/* A search outwards must come to one of the value's cells in time, through all the cells that hold it. */
static void check_near(const struct geo_near *near, struct value stored, const struct plane_grid *grid,
                       const struct buffer *cells) {
    double distance = 0;
    ASSERT(geo_near_measure(near, stored, &distance));
    bool is_found = false;
    for (size_t i = 0; !is_found && i < BUFFER_COUNT(cells, uint64_t); i++) {
        for (uint64_t cell = BUFFER_ITEMS(cells, uint64_t)[i];; cell = cell_parent(cell)) {
            is_found = geo_near_cell_bound(near, grid, cell, false) <= distance &&
                       geo_near_cell_bound(near, grid, cell, true) >= distance;
            if (!is_found || cell_level(cell) == 0) {
                break;
            }
        }
    }
    ASSERT(is_found);
}

static void check_queries(struct slice input, const struct plane_grid *grid, const struct buffer *cells) {
    struct error err;
    struct value stored = document_get(input, "at");
    const struct geo_region *region = NULL;
    for (int is_within = 0; is_within < 2; is_within++) {
        if (geo_region_parse(document_get(input, "region"), is_within, cells->arena, &region, &err)) {
            check_region(region, stored, grid, cells);
        }
    }
    const struct geo_near *near = NULL;
    struct value operators = document_get(input, "near");
    if (operators.type == BSON_TYPE_DOCUMENT && geo_near_parse(operators.bytes, cells->arena, &near, &err) &&
        (grid != NULL || near->metric != GEO_FLAT)) {
        check_near(near, stored, grid, cells);
    }
}

static struct slice choose_input(struct slice bytes, struct arena *arena) {
    static const double steps[] = {1, 0.1, 45, 60, 1e-7, 1e-9, 1e-14, 1e-25, 1e-200};
    struct choices choices = {bytes};
    choices.origin = choose_landmark(&choices);
    choices.step = steps[choose(&choices, COUNT_OF(steps))];
    struct builder input = builder_document(arena);
    add_geometry(&input, "at", &choices);
    builder_add(&input, "region", choose_argument(&choices, arena));
    builder_open_document(&input, "near");
    const char *name = choose(&choices, 4) == 3 ? "$near" : "$nearSphere";
    add_point(&input, name, choose_point(&choices));
    builder_close(&input);
    return builder_finish(&input);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct plane_grid grid = {-GEO_LONGITUDE_MAX, GEO_LONGITUDE_MAX};
    struct arena arena = {0};
    struct error err;
    struct slice input = slice_of(data, size);
    input = document_validate(input, &err) ? input : choose_input(input, &arena);
    struct value stored = document_get(input, "at");

    struct geo_shape shape;
    struct geo_point point;
    struct buffer cells = {.arena = &arena};
    const char *why = NULL;
    if (geo_read_stored(stored, &arena, &shape, &why)) {
        geo_cover_shape(&shape, GEO_STORED_CELLS, &cells);
        check_queries(input, NULL, &cells);
    }
    if (geo_read_point(stored, &point) && geo_is_on_sphere(point)) {
        cells.size = 0;
        *BUFFER_PUSH(&cells, uint64_t) = plane_leaf(grid, point);
        check_queries(input, &grid, &cells);
    }
    arena_free(&arena);
    return 0;
}
