/* query/pipeline/pipeline.c: opens a pipeline on a name, looking through views to the collection beneath. */
#include "base/clock.h"
#include "data/read/moment.h"
#include "query/find.h"
#include "query/pipeline/stage.h"
#include "query/score/score.h"
#include "query/target.h"

struct resolved {
    const char *name;
    struct collection *collection; /* NULL if there is none. */
    struct slice view_stages;      /* Of the views on the way, innermost first; an empty slice if there were none. */
};

static const char *full_name(const struct scope *scope, const char *name) {
    return arena_format(scope->env.arena, "%s.%s", scope->spec->database, name);
}

static struct slice join_stages(struct arena *arena, struct slice first, struct slice second) {
    struct builder joined = builder_array(arena);
    builder_add_all(&joined, first);
    builder_add_all(&joined, second);
    return builder_finish(&joined);
}

static bool enter_view(const struct scope *scope, const struct schema *view, int depth, struct resolved *resolved,
                       struct error *err) {
    if (depth >= VIEW_DEPTH_MAX - 1) {
        return error_set(err, ERROR_VIEW_DEPTH_LIMIT_EXCEEDED, "views are stacked too deep at \"%s\"; the limit is %d",
                         view->ns, VIEW_DEPTH_MAX);
    }
    if (!collation_equal(view->collation, scope->env.collation)) {
        return error_set(err, ERROR_OPTION_NOT_SUPPORTED_ON_VIEW,
                         "view \"%s\" can be read only under its own collation", view->ns);
    }
    resolved->name = arena_copy_text(scope->env.arena, slice_from_text(view->view_on));
    resolved->view_stages = join_stages(scope->env.arena, view->view_pipeline, resolved->view_stages);
    return true;
}

/* On success the caller releases resolved->collection. */
static bool resolve(const struct scope *scope, struct resolved *resolved, struct error *err) {
    for (int depth = scope->place == PLACE_VIEW;; depth++) {
        if (scope->defined_view != NULL && strcmp(resolved->name, scope->defined_view) == 0) {
            return error_set(err, ERROR_GRAPH_CONTAINS_CYCLE, "view \"%s\" would read from itself", resolved->name);
        }
        const char *ns = full_name(scope, resolved->name);
        if (!target_refuse_oplog(scope->spec->engine, ns, err)) {
            return false;
        }
        struct collection *found = catalog_find_for(scope->env.op, scope->spec->engine, ns);
        const struct schema *schema = found != NULL ? collection_schema(found) : NULL;
        bool is_view = schema != NULL && schema->view_on != NULL;
        bool ok = !is_view || enter_view(scope, schema, depth, resolved, err);
        schema_release(schema);
        if (!is_view) {
            resolved->collection = found;
            return true;
        }
        collection_release(found);
        if (!ok) {
            return false;
        }
    }
}

/* The stages with a $match after the first `position` of them. */
static struct slice insert_filter(struct arena *arena, struct slice stages, size_t position, struct slice filter) {
    struct builder all = builder_array(arena);
    struct fields rest = fields_of(stages);
    struct field stage;
    for (size_t i = 0; i < position && fields_next(&rest, &stage); i++) {
        builder_push(&all, stage.value);
    }
    builder_open_document(&all, NULL);
    builder_add(&all, "$match", value_document(filter));
    builder_close(&all);
    while (fields_next(&rest, &stage)) {
        builder_push(&all, stage.value);
    }
    return builder_finish(&all);
}

/* It searches the bytes, so a string that spells one of these names counts too. */
static bool may_be_random(struct slice stages) {
    static const char *const names[] = {"$rand", "randVal", "$sample", "$sampleRate"};
    bool may = false;
    for (size_t i = 0; stages.size > 0 && i < COUNT_OF(names); i++) {
        may |= memmem(stages.data, stages.size, names[i], strlen(names[i]) + 1) != NULL;
    }
    return may;
}

static bool open_resolved(struct scope scope, const struct resolved *resolved, struct slice filter, struct slice stages,
                          struct source **out, struct error *err) {
    struct arena *arena = scope.env.arena;
    if (resolved->view_stages.size > 0) {
        stages = join_stages(arena, resolved->view_stages, stages);
    }
    if (scope.is_random != NULL) {
        *scope.is_random |= may_be_random(stages);
    }
    /* The filter is for what a view, $documents or a fusion gives. */
    size_t filter_position =
        resolved->name == NULL || stages_start_with_fusion(stages) ? 1 : document_count(resolved->view_stages);
    if (filter.size > 0 && filter_position > 0) {
        stages = insert_filter(arena, stages, filter_position, filter);
        filter = (struct slice){0};
    }
    scope.collection = resolved->name;
    scope.env.metadata_wanted = ARENA_NEW(arena, uint32_t);
    struct stage_list list;
    bool reads_input = false;
    if (!stages_parse(&scope, stages, &list, &reads_input, err) || !stages_improve(&scope, &list, err)) {
        return false;
    }
    if (!reads_input) {
        bool ok = !stages_start_with_fusion(stages) ||
                  metadata_check_given(metadata_asked_of_scan(*scope.env.metadata_wanted), 0, err);
        *out = ok ? stages_link(list, NULL) : NULL;
        return ok;
    }
    return stages_open(&scope, list, resolved->collection, filter, out, err);
}

static bool open_named(const struct scope *scope, const char *name, struct slice filter, struct slice stages,
                       struct source **out, struct error *err) {
    struct resolved resolved = {.name = name};
    /* $collStats and $changeStream are about the name itself, and a fusion looks through a view for each input. */
    if (name != NULL && !stages_start_with(stages, "$collStats") && !stages_start_with(stages, "$changeStream") &&
        !stages_start_with_fusion(stages) && !resolve(scope, &resolved, err)) {
        return false;
    }
    if (resolved.collection != NULL && scope->moment != NULL) {
        moment_include(scope->moment, resolved.collection, scope->depth > 0);
    }
    bool ok = open_resolved(*scope, &resolved, filter, stages, out, err);
    collection_release(resolved.collection);
    return ok;
}

bool scope_open_nested(const struct scope *outer, enum place place, const char *collection, struct slice filter,
                       struct slice stages, struct source **out, struct error *err) {
    struct scope scope = *outer;
    scope.place = place;
    if (++scope.depth > PIPELINE_NESTING_MAX) {
        return error_set(err, ERROR_MAX_SUB_PIPELINE_DEPTH_EXCEEDED, "pipelines may nest at most %d deep",
                         PIPELINE_NESTING_MAX);
    }
    return open_named(&scope, collection, filter, stages, out, err);
}

bool scope_open_on_array(const struct scope *outer, struct slice documents, struct slice stages, struct source **out,
                         struct error *err) {
    struct scope scope = *outer;
    scope.place = PLACE_LOOKUP;
    scope.collection = ""; /* The rows stand in for one. */
    scope.depth++;
    scope.env.metadata_wanted = ARENA_NEW(scope.env.arena, uint32_t);
    struct stage_list list;
    if (!stages_parse(&scope, stages, &list, NULL, err) || !stages_improve(&scope, &list, err)) {
        return false;
    }
    *out = stages_link(list, source_of_array(scope.env.arena, documents));
    return true;
}

bool scope_check_nested(const struct scope *outer, const char *collection, struct slice stages, bool *is_random,
                        struct error *err) {
    struct arena arena = {0};
    struct scope scope = scope_reenter(outer, &arena, outer->env.op, outer->stage_count);
    scope.is_random = is_random != NULL ? is_random : outer->is_random;
    scope.env.checking = true;
    struct source *source = NULL;
    bool ok = scope_open_nested(&scope, PLACE_LOOKUP, collection, (struct slice){0}, stages, &source, err);
    if (outer->is_random != NULL) {
        *outer->is_random |= *scope.is_random;
    }
    source_close(source);
    arena_free(&arena);
    return ok;
}

static const struct pipeline_spec *copy_spec(const struct pipeline_spec *spec, struct arena *arena) {
    struct pipeline_spec *copy = ARENA_NEW(arena, struct pipeline_spec);
    *copy = *spec;
    copy->database = arena_copy_text(arena, slice_from_text(spec->database));
    copy->collection = spec->collection != NULL ? arena_copy_text(arena, slice_from_text(spec->collection)) : NULL;
    copy->stages = arena_copy(arena, spec->stages);
    copy->collation = arena_copy(arena, spec->collation);
    copy->let = arena_copy(arena, spec->let);
    copy->hint = value_copy(arena, spec->hint);
    copy->hooks = NULL;
    return copy;
}

bool pipeline_open(struct operation *op, const struct pipeline_spec *spec, struct arena *arena, struct source **out,
                   struct error *err) {
    size_t stage_count = 0;
    struct scope scope = {
        .spec = copy_spec(spec, arena),
        .env.arena = arena,
        .hooks = spec->hooks,
        .moment = moment_new(arena),
        .stage_count = &stage_count,
    };
    spec = scope.spec;
    bool inherits_collation = spec->collection != NULL && !stages_start_with(spec->stages, "$changeStream");
    struct collection *named =
        inherits_collation ? catalog_find_for(op, spec->engine, full_name(&scope, spec->collection)) : NULL;
    const struct collation *collation = NULL;
    bool ok = find_collation(named, spec->collation, arena, &collation, err);
    collection_release(named);
    ok = ok && expr_env_init(&scope.env, arena, collation, spec->let, clock_wall_ms(), op, err) &&
         open_named(&scope, spec->collection, (struct slice){0}, spec->stages, out, err);
    /* Only now are all the pipeline's collections known. The pause closes the read that the plan was chosen on, so that
     * the first row opens one that they all share. */
    if (ok && scope.moment->has_nested_reads) {
        source_pause(*out);
        scope.moment->shared = true;
        (*out)->moment = scope.moment;
    }
    return ok;
}

bool pipeline_check_view(struct operation *op, struct engine *engine, const char *database, const char *name,
                         const char *view_on, struct slice stages, struct slice collation, struct error *err) {
    struct arena arena = {0};
    size_t stage_count = 0;
    struct scope scope = {
        .spec = &(struct pipeline_spec){.engine = engine, .database = database},
        .defined_view = name,
        .place = PLACE_VIEW,
        .stage_count = &stage_count,
    };
    struct source *source = NULL;
    const struct collation *parsed = NULL;
    /* A view has the system variables of whoever reads it. Those of its maker stand in for them here. */
    bool ok = collation_parse(collation, &arena, &parsed, err) &&
              expr_env_init(&scope.env, &arena, parsed, (struct slice){0}, clock_wall_ms(), op, err);
    scope.env.defers_failures = true;
    ok = ok && open_named(&scope, view_on, (struct slice){0}, stages, &source, err);
    source_close(source);
    arena_free(&arena);
    return ok;
}
