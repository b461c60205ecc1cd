#include "query/find.h"

#include "doc/projection/projection.h"
#include "doc/trim.h"
#include "query/plan/hint.h"
#include "query/plan_source.h"
#include "query/row_identity.h"
#include "query/series/source.h"
#include "query/slide.h"
#include "query/sorter.h"

bool find_collation(struct collection *collection, struct slice option, struct arena *arena,
                    const struct collation **out, struct error *err) {
    *out = NULL;
    if (!document_is_empty(option)) {
        return collation_parse(option, arena, out, err);
    }
    if (collection != NULL) {
        const struct schema *schema = collection_schema(collection);
        *out = schema->collation;
        schema_keep(schema, arena);
        schema_release(schema);
    }
    return true;
}

struct projecting_source {
    struct source base;
    const struct projection *projection;
    struct slice spec;
    const char *stage;
    struct arena scratch;
};

static bool projecting_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct projecting_source *self = (struct projecting_source *)source;
    arena_reset(&self->scratch);
    return source_next(source->input, op, out, err) &&
           (row_is_end(*out) ||
            projection_apply(self->projection, out->document, &self->scratch, op, &out->document, err));
}

static void projecting_release(struct source *source) {
    arena_free(&((struct projecting_source *)source)->scratch);
}

static void projecting_explain(const struct source *source, UNUSED bool stats, struct builder *out) {
    const struct projecting_source *self = (const struct projecting_source *)source;
    builder_add(out, "stage", value_text(self->stage));
    builder_add(out, "transformBy", value_document(self->spec));
}

static struct source *projecting_new(struct arena *arena, struct source *input, const struct projection *projection,
                                     struct slice spec, const char *stage) {
    static const struct source_type type = {.next = projecting_next,
                                            .pause = projecting_release,
                                            .close = projecting_release,
                                            .explain = projecting_explain};
    struct projecting_source *self = ARENA_NEW(arena, struct projecting_source);
    *self = (struct projecting_source){.base = {.type = &type, .input = input, .is_stateless = true},
                                       .projection = projection,
                                       .spec = spec,
                                       .stage = stage};
    return &self->base;
}

struct parsed_find {
    struct query *query;
    struct sort_spec sort;
    const struct projection *projection;
};

/* A grouping with an order ($top) is planned as if that were the sort, so it is ignored if the query has a sort. */
static void take_grouping(struct query *query, const struct grouping *grouping) {
    if (grouping != NULL && (grouping->order.count == 0 || query->sort_count == 0)) {
        query->grouping = grouping;
    }
}

/* The part of the query that needs no parsing. */
static struct query *query_new(const struct find_spec *spec, struct arena *arena) {
    struct query *query = ARENA_NEW(arena, struct query);
    *query = (struct query){
        .arena = arena,
        .filter = spec->parsed_filter,
        .collation = spec->env.collation,
        .wanted = spec->limit > 0 ? add_saturating(spec->skip, spec->limit) : 0,
        .needs_known = spec->needs_known,
        .needs = spec->needs,
        .need_count = spec->need_count,
        .distinct = spec->distinct,
        .use = spec->use,
        .samples = spec->samples,
        .only_checks = spec->env.checking,
        .has_hint = hint_is_given(spec->hint),
        .min = document_is_empty(spec->min) ? (struct slice){0} : spec->min,
        .max = document_is_empty(spec->max) ? (struct slice){0} : spec->max,
        .tailable = spec->tailable,
    };
    return query;
}

static bool parse_find(struct operation *op, const struct find_spec *spec, struct arena *arena, struct parsed_find *out,
                       struct error *err) {
    struct expr_env env = spec->env;
    env.arena = arena;
    env.op = op;
    uint32_t wanted = env.metadata_wanted != NULL ? *env.metadata_wanted : 0;
    env.metadata_wanted = &wanted;
    struct query *query = out->query = query_new(spec, arena);
    struct slice sort = spec->sort;
    if (!hint_read_natural(spec->hint, &sort, &query->natural, err) ||
        (query->filter == NULL && !match_parse(spec->filter, &env, &query->filter, err)) ||
        !projection_parse_find(spec->projection, query->filter, &env, &out->projection, err) ||
        !sort_spec_parse(sort, env.collation, arena, &out->sort, err)) {
        return false;
    }
    if (spec->tailable) {
        if (out->sort.count > 0 || query->natural < 0) {
            return error_set(err, ERROR_BAD_VALUE, "a tailable cursor reads in insertion order, so it takes no sort");
        }
        query->natural = 1;
    }
    if (out->projection != NULL) {
        query->needs_known = projection_as_paths(out->projection, &query->needs, &query->need_count);
    }
    wanted |= (spec->returns_key ? metadata_bit(METADATA_INDEX_KEY) : 0) |
              (spec->shows_record_id ? metadata_bit(METADATA_RECORD_ID) : 0);
    query->metadata_wanted = metadata_asked_of_scan(wanted | out->sort.metadata);
    query->needs_known &= (wanted & (metadata_bit(METADATA_INDEX_KEY) | metadata_bit(METADATA_RECORD_ID))) == 0;
    query->sort = out->sort.fields;
    query->sort_count = out->sort.count;
    take_grouping(query, spec->grouping);
    query->arena_size_max = arena->size + PLAN_MEMORY_MAX;
    return true;
}

/* The direction of insertion order that a sort must provide, or 0 if none is asked for, the scan gives it, or the
 * reader only counts. */
static int natural_to_sort(const struct find_spec *spec, const struct query *query) {
    bool only_counts = spec->needs_known && spec->need_count == 0 && !spec->needs_records;
    return query->schema == NULL || query->schema->capped || query->schema->clustered ||
                   query->schema->series != NULL || only_counts
               ? 0
               : query->natural;
}

static const struct buffer *fields_needed(const struct query *query, struct arena *arena) {
    if (!query->needs_known || query->need_count > KEPT_FIELDS_MAX) {
        return NULL;
    }
    struct buffer *names = ARENA_NEW(arena, struct buffer);
    names->arena = arena;
    for (size_t i = 0; i < query->need_count; i++) {
        field_names_add(names, query->needs[i].parts[0].name);
    }
    return names;
}

/* For $geoNear on a time series, which has no index to give that order. */
static struct sort_spec nearest_first(struct arena *arena) {
    static const struct sort_field distance = {.metadata = METADATA_NEAR_DISTANCE};
    return (struct sort_spec){document_with(arena, document_empty(), "$geoNearDistance", value_int32(1)), &distance, 1,
                              .metadata = metadata_bit(METADATA_NEAR_DISTANCE)};
}

static struct sorter_options sorter_options_of(struct collection *collection, const struct find_spec *spec,
                                               const struct parsed_find *parsed) {
    const struct query *query = parsed->query;
    struct sorter_options options = {.natural = natural_to_sort(spec, query),
                                     .limit = query->wanted,
                                     .memory_bytes = spec->sort_memory_bytes,
                                     .spill_path = spec->spill_path,
                                     .has_spares = spec->spare_ms > 0,
                                     .kept = fields_needed(query, query->arena),
                                     .has_next_run =
                                         collection_is_series(collection) ? series_source_has_next_run : NULL};
    if (options.has_spares) {
        options.spares_until_ms =
            add_saturating(horizon_now(engine_horizon(collection_engine(collection))), spec->spare_ms);
    }
    /* Only $natural is sorted. mongod needs no sort for that, so it may spill whatever allowDiskUse says. */
    if (parsed->sort.count == 0) {
        options.spill_path = engine_scratch_path(collection_engine(collection));
    }
    return options;
}

bool find_open(struct operation *op, struct collection *collection, const struct find_spec *spec, struct arena *arena,
               struct source **out, struct error *err) {
    struct parsed_find parsed;
    struct source *source = NULL;
    bool is_series = collection_is_series(collection);
    *out = NULL;
    if (!parse_find(op, spec, arena, &parsed, err)) {
        return false;
    }
    const struct index *slide_key = spec->sliding != NULL ? slide_key_of(spec->sliding, parsed.query->filter) : NULL;
    parsed.query->needs_known &= slide_key == NULL;
    if (!(is_series ? series_source_open : plan_source_open)(op, collection, parsed.query, spec, &source, err)) {
        return false;
    }
    const char *projection_stage = !is_series && plan_source_is_covered(source) ? "PROJECTION_COVERED"
                                   : parsed.query->needs_known                  ? "PROJECTION_SIMPLE"
                                                                                : "PROJECTION_DEFAULT";
    if (is_series && spec->from_geo_near) {
        parsed.sort = nearest_first(arena);
    }
    bool is_ordered = is_series ? parsed.sort.count == 0 : plan_source_is_ordered(source);
    if (!is_ordered || natural_to_sort(spec, parsed.query) != 0) {
        source = source_sort(arena, source, &parsed.sort, sorter_options_of(collection, spec, &parsed));
    } else if (slide_key != NULL && !is_series) {
        plan_source_drop_repeats(source);
    }
    if (spec->skip > 0) {
        source = source_skip(arena, source, spec->skip);
    }
    if (spec->limit > 0 && spec->spare_ms == 0) {
        source = source_limit(arena, source, spec->limit);
    }
    if (slide_key != NULL && parsed.query->schema != NULL) {
        source = source_slide(arena, source, collection, parsed.query, slide_key);
    }
    if (spec->returns_key) {
        *out = source_of_keys(arena, source);
        return true;
    }
    if (parsed.projection != NULL) {
        source = projecting_new(arena, source, parsed.projection, spec->projection, projection_stage);
    }
    *out = spec->shows_record_id ? source_with_record_ids(arena, source) : source;
    return true;
}
