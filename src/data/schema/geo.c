#include "data/schema/geo.h"

#include <math.h>

#include "doc/compare.h"
#include "doc/geo/keys.h"
#include "doc/number.h"

enum {
    SPHERE_VERSION_USUAL = 3, /* Every mongod since 3.2 can restore it. */
    SPHERE_VERSION_MAX = 4,
    FINEST_LEVEL_USUAL = 16,
    BITS_MAX = 32,
    ERROR_COARSEST_TOO_LOW = 16747,
    ERROR_FINEST_TOO_HIGH = 16748,
    ERROR_LEVELS_REVERSED = 16749,
    ERROR_SEVERAL_2D_FIELDS = 16800,
    ERROR_2D_NOT_FIRST = 16801,
};

/* *out keeps its value if the option is absent. */
static bool read_number(const struct kind_request *request, const char *name, struct value *out, struct error *err) {
    struct value given = document_get(request->given, name);
    *out = value_is_missing(given) ? *out : given;
    return value_is_missing(given) || value_is_number(given) ||
           error_set(err, ERROR_TYPE_MISMATCH, "the index option \"%s\" must be a number", name);
}

/* Lists the option, if it was given or `is_always_listed`. */
static bool take_integer(struct kind_request *request, const char *name, bool is_always_listed, int32_t *number,
                         struct error *err) {
    struct value value = is_always_listed ? value_int32(*number) : value_missing();
    if (!read_number(request, name, &value, err) || value_is_missing(value)) {
        return value_is_missing(value);
    }
    if (!number_to_exact_int32(value, number)) {
        return error_set(err, ERROR_BAD_VALUE, "the index option \"%s\" must be a whole number", name);
    }
    builder_add(&request->options, name, value_int32(*number));
    return true;
}

/* These options tune mongod's cells. They change no answer, so Ebb only checks and lists them. */
static bool check_2dsphere(struct kind_request *request, struct error *err) {
    int32_t version = SPHERE_VERSION_USUAL;
    int32_t coarsest = 0;
    int32_t finest = FINEST_LEVEL_USUAL;
    if (!kind_refuse_lifetime(request, &index_2dsphere, err) ||
        !take_integer(request, "2dsphereIndexVersion", true, &version, err) ||
        !take_integer(request, "coarsestIndexedLevel", false, &coarsest, err) ||
        !take_integer(request, "finestIndexedLevel", false, &finest, err)) {
        return false;
    }
    if (version < 1 || version > SPHERE_VERSION_MAX) {
        return error_set(err, ERROR_CANNOT_CREATE_INDEX, "2dsphereIndexVersion must be from 1 to %d",
                         SPHERE_VERSION_MAX);
    }
    int code = coarsest < 0              ? ERROR_COARSEST_TOO_LOW
               : finest > CELL_LEVEL_MAX ? ERROR_FINEST_TOO_HIGH
                                         : ERROR_LEVELS_REVERSED;
    return (coarsest >= 0 && coarsest <= finest && finest <= CELL_LEVEL_MAX) ||
           error_set(err, code, "the levels must keep to 0 <= coarsestIndexedLevel <= finestIndexedLevel <= %d",
                     CELL_LEVEL_MAX);
}

/* The version is left out, so that an application can ask again for an index that was restored with another. */
static bool has_same_levels(struct slice spec, struct slice other, UNUSED struct arena *arena) {
    return value_equal(document_get(spec, "coarsestIndexedLevel"), document_get(other, "coarsestIndexedLevel"), NULL) &&
           value_equal(document_get(spec, "finestIndexedLevel"), document_get(other, "finestIndexedLevel"), NULL);
}

static struct plane_grid grid_of(struct slice spec) {
    struct value min = document_get(spec, "min");
    struct value max = document_get(spec, "max");
    return (struct plane_grid){value_is_missing(min) ? -GEO_LONGITUDE_MAX : number_to_double(min),
                               value_is_missing(max) ? GEO_LONGITUDE_MAX : number_to_double(max)};
}

static bool check_2d_key(struct slice key, struct error *err) {
    size_t position = 0;
    FOR_EACH_FIELD (field, key) {
        if (position++ > 0 && field.value.type == BSON_TYPE_UTF8) {
            bool is_second = value_first_field(value_document(key)).value.type == BSON_TYPE_UTF8;
            return error_set(err, is_second ? ERROR_SEVERAL_2D_FIELDS : ERROR_2D_NOT_FIRST,
                             "only the first field of an index can be \"2d\"");
        }
    }
    return true;
}

static bool check_2d(struct kind_request *request, struct error *err) {
    struct value bits = value_missing();
    struct value min = value_missing();
    struct value max = value_missing();
    if (!kind_refuse_lifetime(request, &index_2d, err) || !check_2d_key(request->key, err) ||
        !read_number(request, "bits", &bits, err) || !read_number(request, "min", &min, err) ||
        !read_number(request, "max", &max, err)) {
        return false;
    }
    if (request->is_collated) {
        return error_set(err, ERROR_CANNOT_CREATE_INDEX,
                         "a 2d index cannot have a collation; give it {locale: \"simple\"}");
    }
    if (!value_is_missing(bits)) {
        int64_t count = number_to_saturated_int64(bits);
        if (count < 1 || count > BITS_MAX) {
            return error_set(err, ERROR_INVALID_OPTIONS, "the bits of a 2d index must be from 1 to %d", BITS_MAX);
        }
        builder_add(&request->options, "bits", value_integer(count));
    }
    struct plane_grid grid = grid_of(request->given);
    builder_add(&request->options, "min", value_is_missing(min) ? min : value_double(grid.min));
    builder_add(&request->options, "max", value_is_missing(max) ? max : value_double(grid.max));
    double steps_a_unit = ldexp(1, BITS_MAX) / (grid.max - grid.min);
    return (steps_a_unit > 0 && isfinite(steps_a_unit)) ||
           error_set(err, ERROR_INVALID_OPTIONS, "the min of a 2d index must be below its max, and both finite");
}

static bool parse_2d(struct index *index, struct arena *arena, UNUSED struct error *err) {
    struct plane_grid *grid = ARENA_NEW(arena, struct plane_grid);
    *grid = grid_of(index->spec);
    index->detail = grid;
    return true;
}

/* The values of one field. */
struct column {
    const struct value *items;
    size_t count;
};

struct gatherer {
    struct index_walk walk;
    struct buffer values;
};

static bool gather(struct index_walk *walk, const struct value *values, UNUSED struct error *err) {
    *BUFFER_PUSH(&((struct gatherer *)walk)->values, struct value) = values[0];
    return true;
}

static bool read_plain_field(struct index_walk *walk, size_t field, struct slice document, struct column *out,
                             struct error *err) {
    struct index alone = {.name = walk->index->name, .fields = &walk->index->fields[field], .field_count = 1};
    struct gatherer gatherer = {{.index = &alone, .visit = gather}, {.arena = walk->arena}};
    bool ok = index_walk_fields(&gatherer.walk, document, err);
    *out = (struct column){BUFFER_ITEMS(&gatherer.values, struct value), BUFFER_COUNT(&gatherer.values, struct value)};
    walk->multikey |= gatherer.walk.multikey << field;
    return ok;
}

static bool read_geo_field(struct index_walk *walk, size_t field, struct slice document, struct column *out,
                           struct error *err) {
    struct geo_keys keys;
    if (!geo_keys_of(&walk->index->fields[field].path, index_grid(walk->index), document, walk->arena, &keys, err)) {
        return false;
    }
    *out = (struct column){keys.items, keys.count};
    walk->multikey |= (uint32_t)(keys.is_multikey && keys.count > 0) << field;
    return true;
}

static bool visit_combinations(struct index_walk *walk, const struct column *columns, size_t field,
                               struct value *values, struct error *err) {
    if (field == walk->index->field_count) {
        return walk->visit(walk, values, err);
    }
    for (size_t i = 0; i < max_size(columns[field].count, 1); i++) {
        values[field] = columns[field].count > 0 ? columns[field].items[i] : value_null();
        if (!visit_combinations(walk, columns, field + 1, values, err)) {
            return false;
        }
    }
    return true;
}

static bool walk_geo(struct index_walk *walk, struct slice document, struct error *err) {
    const struct index *index = walk->index;
    struct column columns[INDEX_FIELDS_MAX] = {0};
    bool has_location = false;
    for (size_t i = 0; i < index->field_count; i++) {
        if (index->fields[i].derived && !read_geo_field(walk, i, document, &columns[i], err)) {
            return false;
        }
        has_location |= index->fields[i].derived && columns[i].count > 0;
    }
    for (size_t i = 0; has_location && i < index->field_count; i++) {
        if (!index->fields[i].derived && !read_plain_field(walk, i, document, &columns[i], err)) {
            return false;
        }
    }
    struct value values[INDEX_FIELDS_MAX];
    return !has_location || visit_combinations(walk, columns, 0, values, err);
}

const struct index_kind index_2dsphere = {
    .name = "2dsphere",
    .options = (const char *const[]){"2dsphereIndexVersion", "coarsestIndexedLevel", "finestIndexedLevel", NULL},
    .keeps_to_fields = true,
    .check = check_2dsphere,
    .has_same_entries = has_same_levels,
    .walk = walk_geo,
    .library = geo_keys_library,
};

const struct index_kind index_2d = {
    .name = "2d",
    .options = (const char *const[]){"bits", "min", "max", NULL},
    .keeps_to_fields = true,
    .check = check_2d,
    .parse = parse_2d,
    .walk = walk_geo,
};
