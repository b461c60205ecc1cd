/* query/pipeline/merge_parse.c: reads a $merge, and checks that its `on` fields name one document of the target. */
#include "data/schema/kind.h"
#include "query/pipeline/merge.h"

enum {
    ERROR_MERGE_SYSTEM_COLLECTION = 31319,
    ERROR_MERGE_INTERNAL_DATABASE = 31320,
    ERROR_ON_REPEATED = 31465,
    ERROR_ON_ELEMENT_TYPE = 51134,
    ERROR_INTO_TYPE = 51178,
    ERROR_MODES_CONFLICT = 51181,
    ERROR_MERGE_INTO_SERIES = 1074330,
    ERROR_ON_NOT_UNIQUE = 51183,
    ERROR_ON_TYPE = 51186,
    ERROR_ON_EMPTY = 51187,
    ERROR_WHEN_MATCHED_TYPE = 51191,
    ERROR_LET_WITHOUT_PIPELINE = 51199,
    ERROR_LET_REDEFINES_NEW = 51273,
    ERROR_INTO_WITHOUT_COLLECTION = 5786801,
};

static const char *const matched_names[] = {"merge", "replace", "keepExisting", "fail", NULL};
static const char *const unmatched_names[] = {"insert", "discard", "fail", NULL};

static bool parse_into(struct parser *parser, struct value into, struct destination *out, struct error *err) {
    struct value database = {0};
    struct value collection = {0};
    const struct stage_option options[] = {
        {"db", &database, BSON_TYPE_UTF8}, {"coll", &collection, BSON_TYPE_UTF8}, {0}};
    if (value_is_missing(into)) {
        return error_set(err, ERROR_IDL_FAILED_TO_PARSE, "$merge needs \"into\", the collection to write to");
    }
    if (into.type == BSON_TYPE_UTF8) {
        collection = into;
    } else if (!stage_read_options(parser, into, options, ERROR_INTO_TYPE, ERROR_IDL_UNKNOWN_FIELD, err)) {
        return false;
    } else if (collection.bytes.size == 0) {
        return error_set(err, ERROR_INTO_WITHOUT_COLLECTION, "$merge.into needs coll");
    }
    return destination_parse(parser, database, collection,
                             (struct destination_errors){ERROR_MERGE_SYSTEM_COLLECTION, ERROR_MERGE_INTERNAL_DATABASE},
                             out, err);
}

static bool is_on(const struct merge_stage *merge, struct slice field) {
    for (size_t i = 0; i < merge->on_count; i++) {
        if (slice_equal(merge->on[i].text, field)) {
            return true;
        }
    }
    return false;
}

static bool add_on(struct merge_stage *merge, struct value field, struct error *err) {
    if (field.type != BSON_TYPE_UTF8) {
        return error_set(err, ERROR_ON_ELEMENT_TYPE, "$merge.on takes the names of fields, as strings");
    }
    if (is_on(merge, field.bytes)) {
        return error_set(err, ERROR_ON_REPEATED, "$merge.on names \"%.*s\" twice", SLICE_ARGS(field.bytes));
    }
    if (merge->on_count == INDEX_FIELDS_MAX) {
        return error_set(err, ERROR_ON_NOT_UNIQUE, "$merge.on has more fields than an index can");
    }
    merge->on_id |= slice_is(field.bytes, "_id");
    return expr_parse_path(field.bytes, merge->base.arena, &merge->on[merge->on_count++], err);
}

static bool parse_on(struct merge_stage *merge, struct value on, struct error *err) {
    if (on.type == BSON_TYPE_UTF8) {
        return add_on(merge, on, err);
    }
    if (on.type != BSON_TYPE_ARRAY || document_is_empty(on.bytes)) {
        return error_set(err, on.type == BSON_TYPE_ARRAY ? ERROR_ON_EMPTY : ERROR_ON_TYPE,
                         "$merge.on takes the name of a field, or an array of at least one");
    }
    FOR_EACH_FIELD (field, on.bytes) {
        if (!add_on(merge, field.value, err)) {
            return false;
        }
    }
    return true;
}

static bool index_identifies(const struct merge_stage *merge, const struct index *index) {
    bool fits = index->unique && index_is_ordinary(index) && index->state == INDEX_READY && index->filter == NULL &&
                index->field_count == merge->on_count && collation_equal(index->collation, merge->scope.env.collation);
    for (size_t i = 0; fits && i < index->field_count; i++) {
        fits = is_on(merge, index->fields[i].path.text);
    }
    return fits;
}

static bool check_on_is_unique(struct merge_stage *merge, struct error *err) {
    struct target target = target_open(NULL, merge->scope.spec->engine, merge->destination.ns);
    const struct schema *schema = target.schema;
    bool unique = merge->on_id && merge->on_count == 1 &&
                  (schema == NULL || collation_equal(schema->collation, merge->scope.env.collation));
    for (size_t i = 0; !unique && schema != NULL && i < schema->index_count; i++) {
        unique = index_identifies(merge, &schema->indexes[i]);
        merge->on_sparse = unique && schema->indexes[i].sparse;
    }
    bool ok = target_refuse_view(&target, err) &&
              (!collection_is_series(target.collection) ||
               error_set(err, ERROR_MERGE_INTO_SERIES, "$merge cannot write to a time-series collection; use $out"));
    target_close(&target);
    return ok && (unique || error_set(err, ERROR_ON_NOT_UNIQUE,
                                      "$merge needs a unique index of \"%s\" on exactly its \"on\" fields, "
                                      "with the pipeline's collation and no partial filter",
                                      merge->destination.ns));
}

static bool parse_modes(struct merge_stage *merge, struct value matched, struct value unmatched, struct error *err) {
    int when_matched = MATCHED_PIPELINE;
    int when_unmatched = UNMATCHED_INSERT;
    if (matched.type != BSON_TYPE_ARRAY && matched.type != BSON_TYPE_UTF8 && !value_is_missing(matched)) {
        return error_set(err, ERROR_WHEN_MATCHED_TYPE, "$merge.whenMatched takes the name of a mode, or a pipeline");
    }
    if ((matched.type != BSON_TYPE_ARRAY &&
         !stage_read_mode("$merge.whenMatched", matched, matched_names, &when_matched, err)) ||
        !stage_read_mode("$merge.whenNotMatched", unmatched, unmatched_names, &when_unmatched, err)) {
        return false;
    }
    merge->when_matched = (enum when_matched)when_matched;
    merge->when_unmatched = (enum when_unmatched)when_unmatched;
    return when_unmatched == UNMATCHED_INSERT || (when_matched != MATCHED_KEEP && when_matched != MATCHED_FAIL) ||
           error_set(err, ERROR_MODES_CONFLICT, "$merge with these two modes could never write anything");
}

static bool parse_update(struct merge_stage *merge, struct value let, struct value stages, struct error *err) {
    if (merge->when_matched != MATCHED_PIPELINE) {
        return value_is_missing(let) ||
               error_set(err, ERROR_LET_WITHOUT_PIPELINE, "$merge.let needs a pipeline in whenMatched");
    }
    struct value whole = value_text("$$ROOT");
    struct value given = document_get(let.bytes, "new");
    if (!value_is_missing(given) && !value_identical(given, whole)) {
        return error_set(err, ERROR_LET_REDEFINES_NEW, "$merge.let cannot change \"new\", which is always $$ROOT");
    }
    struct expr_env env = merge->scope.env;
    if (!bindings_parse(document_with(env.arena, let.bytes, "new", whole), &env, &merge->bindings, err)) {
        return false;
    }
    merge->stages = stages.bytes;
    bindings_declare(merge->bindings, &env);
    const struct pipeline_update *unused = NULL;
    return pipeline_update_parse(merge->stages, &env, &unused, err);
}

bool merge_parse(struct parser *parser, struct value spec, struct error *err) {
    static const struct stage_type type = {.source = {.next = merge_stage_next, .explain = stage_explain},
                                           .writes = true};
    struct {
        struct value into, on, let, matched, unmatched;
    } given = {.on = value_text("_id")};
    const struct stage_option options[] = {
        {"into", &given.into},
        {"on", &given.on},
        {"let", &given.let, BSON_TYPE_DOCUMENT},
        {"whenMatched", &given.matched},
        {"whenNotMatched", &given.unmatched, BSON_TYPE_UTF8},
        {0},
    };
    if (spec.type == BSON_TYPE_UTF8) {
        given.into = spec;
    } else if (!stage_read_options(parser, spec, options, ERROR_TYPE_MISMATCH, ERROR_IDL_UNKNOWN_FIELD, err)) {
        return false;
    }
    struct merge_stage *merge = STAGE_ADD(parser, &type, struct merge_stage);
    merge->scope = parser->scope;
    return parse_into(parser, given.into, &merge->destination, err) && parse_on(merge, given.on, err) &&
           parse_modes(merge, given.matched, given.unmatched, err) && check_on_is_unique(merge, err) &&
           parse_update(merge, given.let, given.matched, err);
}
