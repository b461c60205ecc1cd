/* expiryReport with a rule: its dry run. */
#include "command/access/access.h"
#include "command/core/subject.h"
#include "command/ddl/collection_options.h"
#include "command/ddl/index_pattern.h"
#include "command/ddl/index_spec.h"
#include "command/ttl/expiry_report.h"
#include "data/ddl/rule_targets.h"
#include "data/schema/kind.h"
#include "data/schema/rule_index.h"
#include "data/schema/rules.h"
#include "data/schema/timeseries_options.h"
#include "doc/compare.h"
#include "expiry/preview_effects.h"

/* *out is NULL if there is no such index yet. A request that gives a filter is always about a new one. */
static bool find_existing(const struct schema *schema, const struct report_args *args, const struct index **out,
                          struct error *err) {
    *out = NULL;
    if ((args->name != NULL) == (args->pattern.size > 0) || (args->name != NULL && args->filter.size > 0)) {
        return error_set(err, ERROR_INVALID_OPTIONS,
                         "a dry run needs either a keyPattern, which may come with a partialFilterExpression, or the "
                         "name of an index");
    }
    if (schema->series != NULL && args->name == NULL && args->filter.size == 0 &&
        value_equal(value_document(args->pattern), value_document(schema->indexes->pattern), NULL)) {
        *out = schema->indexes;
        return true;
    }
    if (args->name == NULL) {
        return args->filter.size > 0 || index_find_by_pattern(schema, args->pattern, out, err);
    }
    *out = schema_index_named(schema, slice_from_text(args->name));
    return *out != NULL || index_fail_not_found(schema, err);
}

/* Checks the rule as createIndexes would, and gives its spec. */
static bool make_spec(struct request *request, const struct schema *schema, const struct index *existing,
                      const struct report_args *args, struct slice *out, struct error *err) {
    struct arena *arena = request->arena;
    struct slice spec = existing != NULL ? existing->spec : document_empty();
    if (existing == NULL) {
        spec = document_with(arena, spec, "key", value_document(args->pattern));
        spec = document_with(arena, spec, "name", value_text("dry run"));
        spec = document_with(arena, spec, "partialFilterExpression",
                             args->filter.size > 0 ? value_document(args->filter) : value_missing());
    }
    struct value lifetime =
        value_is_nullish(args->lifetime) ? document_get(spec, "expireAfterSeconds") : args->lifetime;
    if (value_is_missing(lifetime)) {
        return error_set(err, ERROR_INVALID_OPTIONS, "a dry run needs expireAfterSeconds, unless the index has some");
    }
    if (existing != NULL &&
        ((existing == schema->indexes && schema_first_counted_index(schema) > 0) || existing->rule != NULL)) {
        int64_t seconds = 0;
        bool ok = lifetime_read(lifetime, &seconds, err);
        *out = document_with(arena, spec, "expireAfterSeconds", value_int64(seconds));
        return ok;
    }
    struct index_context context = {.arena = arena, .collation = existing != NULL ? NULL : schema->collation};
    return index_spec_normalize(&context, document_with(arena, spec, "expireAfterSeconds", lifetime), out, err) &&
           (schema->series == NULL || timeseries_check_index(schema, *out, arena, err)) &&
           (index_kind_of(document_get(*out, "key").bytes) == &index_ordinary ||
            error_set(err, ERROR_INVALID_OPTIONS, "only an ordinary index can make documents expire"));
}

/* The schema with this expiry rule last, in place of any of its name, checked as collMod would. */
static bool schema_with_rule(struct request *request, const struct schema *schema, struct slice rule,
                             const struct schema **out, struct error *err) {
    struct arena *arena = request->arena;
    struct builder list = builder_array(arena);
    FOR_EACH_RULE (other, schema->rules) {
        if (!value_identical(document_get(other->spec, "name"), document_get(rule, "name"))) {
            builder_push(&list, value_document(other->spec));
        }
    }
    builder_push(&list, value_document(rule));
    struct definition definition;
    definition_from_schema(schema, &definition);
    struct collection_options options = collection_options_read(schema->options);
    if (!collection_options_apply(request, &(struct collection_settings){.rules = builder_finish(&list)}, &options,
                                  err)) {
        return false;
    }
    definition.options = collection_options_write(arena, &options);
    if (!rule_indexes_follow(&definition, arena, err) || !schema_new(&definition, NULL, out, err)) {
        return false;
    }
    schema_keep(*out, arena);
    schema_release(*out);
    return rules_check(schema, *out, err) && rule_targets_check(request->service->engine, *out, schema->ns, err);
}

/* The spec of the index through which an expiry rule would act: its own, or else the one that it names. It replaces
 * *schema by one with the rule. */
static bool find_rule_spec(struct request *request, const struct schema **schema, const struct report_args *args,
                           struct slice *out, struct error *err) {
    if (args->name != NULL || args->pattern.size > 0 || args->filter.size > 0 || !value_is_nullish(args->lifetime)) {
        return error_set(err, ERROR_INVALID_OPTIONS, "a dry run takes either a rule or an index, not both");
    }
    if (!schema_with_rule(request, *schema, args->rule, schema, err)) {
        return false;
    }
    const struct schema *next = *schema;
    const struct expiry_rule *rule = &next->rules->items[next->rules->count - 1];
    const struct index *index =
        schema_index_named(next, slice_from_text(arena_format(request->arena, RULE_INDEX_PREFIX "%s", rule->name)));
    if (index == NULL && (index = rule->index) == NULL) {
        return index_fail_not_found(next, err);
    }
    *out = index->spec;
    return true;
}

static void add_advice(struct builder *out, const struct preview_cause *cause) {
    builder_open_document(out, NULL);
    builder_add(out, "cause", value_text(value_type_name(cause->type)));
    add_count(out, "count", cause->documents);
    builder_open_array(out, "sampleIds");
    for (size_t i = 0; i < cause->sample_count; i++) {
        builder_push(out, cause->sample_ids[i]);
    }
    builder_close(out);
    builder_add(out, "note", value_text(cause->advice.note));
    if (cause->advice.pipeline.size > 0) {
        builder_add(out, "filter", value_document(cause->advice.filter));
        builder_add(out, "update", value_array(cause->advice.pipeline));
        add_count(out, "converts", cause->converts);
        add_count(out, "wouldExpireNow", cause->converts_to_due);
    }
    builder_close(out);
}

static void add_preview(struct builder *out, const struct preview *preview) {
    add_count(out, "wouldExpireNow", preview->due);
    add_count(out, "bytes", preview->due_bytes);
    add_count(out, "expireLater", preview->later);
    add_count(out, "alreadyExpired", preview->hidden);
    add_count(out, "outsideFilter", preview->uncovered);
    builder_open_document(out, "neverExpire");
    for (size_t i = 0; i < preview->cause_count; i++) {
        add_count(out, value_type_name(preview->causes[i].type), preview->causes[i].documents);
    }
    builder_close(out);
    builder_open_array(out, "advice");
    for (size_t i = 0; i < preview->cause_count; i++) {
        add_advice(out, &preview->causes[i]);
    }
    builder_close(out);
}

/* It needs the privilege `find`: it shows _ids, and counts under a filter of the client's choice would reveal
 * values. */
bool expiry_report_dry_run(struct request *request, const struct report_args *args, struct error *err) {
    if (request->collection == NULL || args->forecast.size > 0 || args->entries_max > 0 || args->history) {
        return error_set(err, ERROR_INVALID_OPTIONS,
                         "a dry run needs the name of a collection, and takes no forecast, maxEntries or history");
    }
    struct subject subject;
    const struct index *existing = NULL;
    struct slice spec;
    struct preview preview;
    struct rule_effects effects;
    if (!access_require(request, ACTION_FIND, (struct resource){request->database, request->collection}, err) ||
        !subject_require(request, request->ns, &subject, err)) {
        return false;
    }
    bool has_spec = args->rule.size > 0 ? find_rule_spec(request, &subject.schema, args, &spec, err)
                                        : find_existing(subject.schema, args, &existing, err) &&
                                              make_spec(request, subject.schema, existing, args, &spec, err);
    if (!has_spec ||
        !preview_with_effects(request->op, subject.collection, subject.schema, spec, &preview, &effects, err)) {
        return false;
    }
    expiry_report_heading(request, preview.now_ms);
    builder_add(&request->reply, "index", existing != NULL ? value_text(existing->name) : value_missing());
    add_preview(&request->reply, &preview);
    if (effects.count > 0) {
        expiry_report_effects(request, &effects);
    }
    return builder_size(&request->reply) <= DOCUMENT_SIZE_MAX ||
           error_set(err, ERROR_BSON_OBJECT_TOO_LARGE, "the advice would take more than 16 MB; use a smaller filter");
}
