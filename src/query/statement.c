#include "query/statement.h"

#include "doc/compare.h"
#include "doc/update/oplog_diff.h"
#include "query/series/update.h"

enum { ERROR_CONSTANTS_NEED_PIPELINE = 51198 };

static bool is_random(const struct match *match) {
    for (size_t i = 0; i < match->child_count; i++) {
        if (is_random(&match->children[i])) {
            return true;
        }
    }
    return match->kind == MATCH_SAMPLE || (match->kind == MATCH_EXPR && expr_is_volatile(match->expr));
}

/* The filter without its random conditions: testing a candidate twice would turn a chance of p into p squared. NULL if
 * nothing is left. */
static const struct match *without_chance(const struct match *filter, struct arena *arena) {
    if (!is_random(filter)) {
        return filter;
    }
    struct buffer kept = {.arena = arena};
    for (size_t i = 0; filter->kind == MATCH_AND && i < filter->child_count; i++) {
        if (!is_random(&filter->children[i])) {
            *BUFFER_PUSH(&kept, struct match) = filter->children[i];
        }
    }
    if (BUFFER_COUNT(&kept, struct match) <= 1) {
        return BUFFER_ITEMS(&kept, struct match);
    }
    struct match *all = ARENA_NEW(arena, struct match);
    *all = (struct match){.kind = MATCH_AND,
                          .children = BUFFER_ITEMS(&kept, struct match),
                          .child_count = BUFFER_COUNT(&kept, struct match)};
    return all;
}

static bool need_filter(struct statement *statement, struct error *err) {
    return statement->filter != NULL || match_parse(statement->spec->filter, &statement->env, &statement->filter, err);
}

static bool parse_filter(struct statement *statement, const struct target *target, struct error *err) {
    const struct modify_spec *spec = statement->spec;
    if (target->schema != NULL && value_is_missing(spec->hint) && document_is_empty(spec->sort)) {
        statement->id = by_id_of(target->schema, spec->filter, statement->env.collation, statement->env.arena);
    }
    if (statement->id.is_whole && spec->projection.size == 0) {
        return true;
    }
    if (!need_filter(statement, err)) {
        return false;
    }
    if (spec->upsert && match_find_kind(statement->filter, MATCH_EXPR) != NULL) {
        return error_set(err, ERROR_QUERY_FEATURE_NOT_ALLOWED, "the filter of an upsert cannot use $expr");
    }
    bool tested_before = statement->id.record.size == 0;
    statement->retest = tested_before ? without_chance(statement->filter, statement->env.arena) : statement->filter;
    struct expr_env env = statement->env;
    bool has_metadata = match_find_kind(statement->filter, MATCH_TEXT) != NULL ||
                        match_find_kind(statement->filter, MATCH_NEAR) != NULL;
    env.metadata_wanted = has_metadata ? &statement->metadata_wanted : NULL;
    return projection_parse_find(spec->projection, statement->filter, &env, &statement->projection, err);
}

static bool parse_stages(struct statement *statement, struct error *err) {
    const struct modify_spec *spec = statement->spec;
    if (!document_is_empty(spec->array_filters)) {
        return error_set(err, ERROR_FAILED_TO_PARSE, "an update that is a pipeline takes no arrayFilters");
    }
    struct expr_env env = statement->env;
    FOR_EACH_FIELD (constant, spec->constants) {
        if (!expr_check_variable_name(constant.name, err)) {
            return false;
        }
        expr_env_define(&env, constant.name, constant.value);
    }
    return pipeline_update_parse(spec->update.bytes, &env, &statement->stages, err);
}

static bool parse_update(struct statement *statement, struct error *err) {
    const struct modify_spec *spec = statement->spec;
    if (spec->update.type != BSON_TYPE_DOCUMENT || spec->is_diff) {
        return value_is_missing(spec->update) || spec->is_diff || parse_stages(statement, err);
    }
    if (spec->constants.size > 0) {
        return error_set(err, ERROR_CONSTANTS_NEED_PIPELINE, "only an update that is a pipeline takes \"c\"");
    }
    if (!update_parse(spec->update.bytes, spec->array_filters, &statement->env, &statement->update, err)) {
        return false;
    }
    return !spec->multi || !update_is_replacement(statement->update) ||
           error_set(err, ERROR_FAILED_TO_PARSE, "a replacement cannot have multi: true; use operators such as $set");
}

bool statement_parse(struct operation *op, const struct target *target, const struct modify_spec *spec,
                     struct arena *arena, struct statement *out, struct error *err) {
    *out = (struct statement){.spec = spec, .series = target->schema != NULL ? target->schema->series : NULL};
    const struct collation *collation = NULL;
    return target_refuse_view(target, err) &&
           find_collation(target->collection, spec->collation, arena, &collation, err) &&
           expr_env_init(&out->env, arena, collation, spec->let, spec->now_ms, op, err) && parse_update(out, err) &&
           parse_filter(out, target, err) && (out->series == NULL || series_update_check(out->series, out, err));
}

bool statement_find(struct statement *statement, const struct target *target, bool whole, struct arena *arena,
                    struct source **out, struct error *err) {
    if (!need_filter(statement, err)) {
        return false;
    }
    const struct modify_spec *spec = statement->spec;
    struct find_spec find = {.filter = spec->filter,
                             .parsed_filter = statement->filter,
                             .sort = spec->sort,
                             .limit = spec->multi ? 0 : 1,
                             .spare_ms = statement->spare_ms,
                             .needs_known = !whole,
                             .needs_records = true,
                             .use = statement->use,
                             .hint = spec->hint,
                             .env = statement->env,
                             .sort_memory_bytes = spec->sort_memory_bytes,
                             .spill_path = engine_scratch_path(target->engine)};
    find.env.metadata_wanted = &statement->metadata_wanted;
    return find_open(statement->env.op, target->collection, &find, arena, out, err);
}

static bool apply_update(const struct statement *statement, struct slice document, struct update_options options,
                         struct arena *arena, struct update_result *out, struct error *err) {
    if (statement->series != NULL) {
        return series_update_apply(statement->series, statement->update, document, options, arena, out, err);
    }
    if (statement->update != NULL) {
        return update_apply(statement->update, document, options, arena, out, err);
    }
    struct slice changed;
    if (statement->spec->is_diff
            ? !oplog_diff_apply(statement->spec->update.bytes, document, arena, &changed, err)
            : !pipeline_update_apply(statement->stages, document, arena, statement->env.op, &changed, err)) {
        return false;
    }
    out->touched = !slice_equal(changed, document);
    if (!document_replace(document, changed, true, arena, &out->document, err)) {
        return false;
    }
    out->delta = options.wants_delta ? delta_between(document, out->document, arena) : NULL;
    return true;
}

bool statement_decide(const struct statement *statement, struct slice current, struct arena *arena,
                      struct write_decision *out, struct error *err) {
    struct update_options options = {.op = statement->env.op,
                                     .position = MATCH_NO_POSITION,
                                     .keep_empty_timestamps = statement->spec->keep_empty_timestamps,
                                     .wants_delta = out->wants_description};
    bool matches = true;
    if (statement->retest != NULL) {
        bool positional = statement->update != NULL && update_is_positional(statement->update);
        if (positional ? !match_test_position(statement->retest, current, arena, statement->env.op, &matches,
                                              &options.position, err)
                       : !match_test(statement->retest, current, arena, statement->env.op, &matches, err)) {
            return false;
        }
    }
    if (!matches || value_is_missing(statement->spec->update)) {
        *out = (struct write_decision){.action = matches ? WRITE_DELETE : WRITE_SKIP};
        return true;
    }
    struct update_result result;
    if (!apply_update(statement, current, options, arena, &result, err)) {
        return false;
    }
    *out = (struct write_decision){.action = WRITE_REPLACE,
                                   .document = result.document,
                                   .touched = result.touched,
                                   .description = delta_describe(result.delta, arena)};
    return true;
}

bool statement_upsert_document(struct statement *statement, struct slice *out, struct error *err) {
    struct arena *arena = statement->env.arena;
    if (!need_filter(statement, err)) {
        return false;
    }
    if (statement->update != NULL) {
        struct update_options options = {.op = statement->env.op,
                                         .keep_empty_timestamps = statement->spec->keep_empty_timestamps};
        return update_upsert(statement->update, statement->filter, options, arena, out, err);
    }
    struct slice seed;
    struct slice changed;
    return update_seed(statement->filter, arena, &seed, err) &&
           pipeline_update_apply(statement->stages, seed, arena, statement->env.op, &changed, err) &&
           document_replace_seed(seed, changed, true, arena, out, err);
}

bool statement_matches_holder(const struct statement *statement, const struct error *duplicate) {
    struct value key = document_get(duplicate->details, "keyValue");
    struct match_list conditions = match_conditions(statement->filter);
    if (key.type != BSON_TYPE_DOCUMENT) {
        return false;
    }
    for (size_t i = 0; i < conditions.count; i++) {
        if (conditions.items[i].kind != MATCH_EQ ||
            !value_equal(conditions.items[i].operand, document_find(key.bytes, conditions.items[i].path.text),
                         statement->env.collation)) {
            return false;
        }
    }
    return true;
}
