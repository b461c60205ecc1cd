/* query/pipeline/geo_near.c: $geoNear. It gives the scan a filter with $near, and adds the distance to each row. */
#include "doc/geo/near.h"
#include "doc/match/geo.h"
#include "doc/number.h"
#include "query/geo/planner.h"
#include "query/pipeline/stage.h"

enum {
    ERROR_NEAR_ARGUMENT = 10065,
    ERROR_DISTANCE_FIELD_TYPE = 16606,
    ERROR_INCLUDE_LOCS_TYPE = 16607,
    ERROR_NEAR_COLLATION = 40227,
    ERROR_NEAR_NOT_FIRST = 40603,
    ERROR_NEAR_START = 50856,
    ERROR_NEAR_NUM = 50857,
    ERROR_NEAR_LIMIT = 50858,
    ERROR_CENTER_MISSING = 5860400,
    ERROR_CENTER_TYPE = 5860401,
    ERROR_CENTER_NOT_CONSTANT = 5860402,
    ERROR_SERIES_NEEDS_KEY = 5892921,
    ERROR_MIN_NOT_CONSTANT = 7555701,
    ERROR_MAX_NOT_CONSTANT = 7555702,
};

struct near_stage {
    struct stage base;
    struct slice query;
    struct slice operators; /* {$near: ..., $maxDistance: ...} */
    const struct geo_near *near;
    double multiplier;
    struct path key, distance_field, location_field; /* Each has no parts if it is not given. */
};

static bool near_transform(const struct stage *stage, struct slice document, struct arena *arena,
                           UNUSED struct operation *op, struct slice *out, UNUSED struct error *err) {
    const struct near_stage *self = (const struct near_stage *)stage;
    double distance = 0;
    struct value location;
    geo_near_measure_document(self->near, &self->key, document, &distance, &location);
    *out = document;
    if (self->distance_field.count > 0) {
        *out = document_with_path(arena, *out, &self->distance_field, value_double(distance * self->multiplier));
    }
    if (self->location_field.count > 0) {
        *out = document_with_path(arena, *out, &self->location_field, location);
    }
    return true;
}

static const struct stage_type near_type = {.source = {.next = stage_transform_next, .explain = stage_explain},
                                            .transform = near_transform};

struct near_options {
    struct value near, spherical, min, max, multiplier, query, key, distance_field, location_field;
};

static bool read_options(const struct parser *parser, struct value spec, struct near_options *out, struct error *err) {
    static const struct {
        const char *name;
        int code;
        const char *remedy;
    } retired[] = {{"limit", ERROR_NEAR_LIMIT, "add a $limit stage"},
                   {"num", ERROR_NEAR_NUM, "add a $limit stage"},
                   {"start", ERROR_NEAR_START, "add a $skip stage"},
                   {"collation", ERROR_NEAR_COLLATION, "give it to the aggregate command"}};
    for (size_t i = 0; spec.type == BSON_TYPE_DOCUMENT && i < COUNT_OF(retired); i++) {
        if (!value_is_missing(document_get(spec.bytes, retired[i].name))) {
            return error_set(err, retired[i].code, "$geoNear has no option \"%s\"; %s", retired[i].name,
                             retired[i].remedy);
        }
    }
    struct value unused;
    const struct stage_option options[] = {
        {"near", &out->near},
        {"spherical", &out->spherical},
        {"minDistance", &out->min},
        {"maxDistance", &out->max},
        {"distanceMultiplier", &out->multiplier},
        {"query", &out->query, BSON_TYPE_DOCUMENT},
        {"key", &out->key, BSON_TYPE_UTF8},
        {"distanceField", &out->distance_field, BSON_TYPE_UTF8, ERROR_DISTANCE_FIELD_TYPE},
        {"includeLocs", &out->location_field, BSON_TYPE_UTF8, ERROR_INCLUDE_LOCS_TYPE},
        {"uniqueDocs", &unused}, /* No document ever comes twice. */
        {0},
    };
    int code = spec.type == BSON_TYPE_ARRAY ? ERROR_CENTER_MISSING : ERROR_NEAR_ARGUMENT;
    return stage_read_options(parser, spec, options, code, ERROR_BAD_VALUE, err) &&
           (!value_is_missing(out->near) || error_set(err, ERROR_CENTER_MISSING, "$geoNear needs the option \"near\""));
}

/* Replaces an expression by its value, or by a missing one while the variables have none. */
static bool evaluate(const struct expr_env *env, const char *name, int code, struct value *value, struct error *err) {
    const struct expr *expr = NULL;
    if (value_is_missing(*value) || !expr_parse(*value, env, &expr, err)) {
        return value_is_missing(*value);
    }
    if (env->checking) {
        *value = value_missing();
        return true;
    }
    if (!expr_as_constant(expr, value)) {
        return error_set(err, code, "$geoNear's %s must be a constant, or computed from variables", name);
    }
    *value = value_or_null(*value);
    return true;
}

static bool check_amount(const char *name, struct value value, struct error *err) {
    return value_is_missing(value) || (value_is_number(value) && number_to_double(value) >= 0) ||
           error_set(err, value_is_number(value) ? ERROR_BAD_VALUE : ERROR_TYPE_MISMATCH,
                     "$geoNear's %s must be a number, 0 or more", name);
}

static bool parse_search(const struct expr_env *env, struct near_options *options, struct near_stage *stage,
                         struct error *err) {
    if (!evaluate(env, "near", ERROR_CENTER_NOT_CONSTANT, &options->near, err) ||
        !evaluate(env, "minDistance", ERROR_MIN_NOT_CONSTANT, &options->min, err) ||
        !evaluate(env, "maxDistance", ERROR_MAX_NOT_CONSTANT, &options->max, err) ||
        !check_amount("minDistance", options->min, err) || !check_amount("maxDistance", options->max, err)) {
        return false;
    }
    if (env->checking) {
        return true;
    }
    if (!value_is_container(options->near)) {
        return error_set(err, ERROR_CENTER_TYPE, "$geoNear's near must be a GeoJSON point or a pair, not %s",
                         value_type_name(options->near.type));
    }
    struct builder operators = builder_document(env->arena);
    builder_add(&operators, value_is_true(options->spherical) ? "$nearSphere" : "$near", options->near);
    builder_add(&operators, "$minDistance", options->min);
    builder_add(&operators, "$maxDistance", options->max);
    stage->operators = builder_finish(&operators);
    return geo_near_parse(stage->operators, env->arena, &stage->near, err);
}

static bool parse_path(struct value text, struct arena *arena, struct path *out, struct error *err) {
    return value_is_missing(text) || expr_parse_path(text.bytes, arena, out, err);
}

/* Libraries put an empty $match in front, which does nothing. */
static bool check_first(struct parser *parser, struct error *err) {
    for (size_t i = 0; i < BUFFER_COUNT(&parser->stages, struct stage *); i++) {
        const struct stage *earlier = BUFFER_ITEMS(&parser->stages, struct stage *)[i];
        if (earlier->type->role != ROLE_MATCH || !document_is_empty(earlier->spec.bytes)) {
            return error_set(err, ERROR_NEAR_NOT_FIRST, "$geoNear is only valid as the first stage in a pipeline");
        }
    }
    parser->stages.size = 0;
    return true;
}

bool geo_near_stage_parse(struct parser *parser, struct value spec, struct error *err) {
    const struct expr_env *env = &parser->scope.env;
    struct near_options options = {.multiplier = value_int32(1), .query = value_document(document_empty())};
    if (!read_options(parser, spec, &options, err) || !check_first(parser, err) ||
        !check_amount("distanceMultiplier", options.multiplier, err)) {
        return false;
    }
    if (options.key.type == BSON_TYPE_UTF8 && options.key.bytes.size == 0) {
        return error_set(err, ERROR_BAD_VALUE, "$geoNear's key must not be empty");
    }
    struct near_stage *stage = STAGE_ADD(parser, &near_type, struct near_stage);
    scope_offer_metadata(&parser->scope, metadata_bit(METADATA_NEAR_DISTANCE) | metadata_bit(METADATA_NEAR_POINT));
    stage->query = options.query.bytes;
    stage->multiplier = number_to_double(options.multiplier);
    const struct match *query = NULL;
    return parse_search(env, &options, stage, err) && parse_path(options.key, env->arena, &stage->key, err) &&
           parse_path(options.distance_field, env->arena, &stage->distance_field, err) &&
           parse_path(options.location_field, env->arena, &stage->location_field, err) &&
           match_parse(stage->query, env, &query, err) && match_refuse_near(query, err);
}

static bool choose_key(struct near_stage *stage, struct collection *collection, struct error *err) {
    if (collection_is_series(collection)) {
        return error_set(err, ERROR_SERIES_NEEDS_KEY, "$geoNear needs the option \"key\" on a time-series collection");
    }
    const struct schema *schema = collection_schema(collection);
    const struct path *key = NULL;
    bool ok = geo_default_path(schema, &key, err) && path_parse(key->text, stage->base.arena, &stage->key, err);
    schema_release(schema);
    return ok;
}

bool geo_near_is_first(struct stage_list stages) {
    return stages.count > 0 && stages.items[0]->type == &near_type;
}

bool geo_near_add_filter(const struct scope *scope, struct stage_list stages, struct collection *collection,
                         struct slice *filter, struct error *err) {
    if (!geo_near_is_first(stages)) {
        return true;
    }
    if (scope->env.checking || scope->defined_view != NULL) { /* The index need not exist yet. */
        *scope->env.metadata_wanted &= ~(metadata_bit(METADATA_NEAR_DISTANCE) | metadata_bit(METADATA_NEAR_POINT));
        return true;
    }
    struct near_stage *stage = (struct near_stage *)stages.items[0];
    if (collection == NULL) {
        return error_set(err, ERROR_NAMESPACE_NOT_FOUND, "$geoNear needs a geo index, and \"%s\" does not exist",
                         scope->collection);
    }
    if (stage->key.count == 0 && !choose_key(stage, collection, err)) {
        return false;
    }
    struct builder all = builder_document(stage->base.arena);
    builder_add_field(&all, stage->key.text, value_document(stage->operators));
    builder_add_all(&all, stage->query);
    builder_add_all(&all, *filter);
    *filter = builder_finish(&all);
    return true;
}
