/* query/pipeline/out.c: $out. It fills a temporary collection that has the target's options and indexes, and renames
 * that over the target, so readers see the old documents or the new ones and a failure changes nothing. */
#include "data/ddl/alter.h"
#include "data/ddl/names.h"
#include "data/rules/deliver.h"
#include "data/schema/timeseries_options.h"
#include "query/fill.h"
#include "query/pipeline/destination.h"

enum {
    ERROR_OUT_ARGUMENT = 16990,
    ERROR_OUT_CAPPED = 17152,
    ERROR_OUT_SYSTEM_COLLECTION = 17385,
    ERROR_OUT_INTERNAL_DATABASE = 31321,
    ERROR_OUT_NOT_SERIES = 7268700,
    ERROR_OUT_OTHER_SERIES = 7406103,
};

struct out_stage {
    struct stage base;
    const struct pipeline_spec *command;
    struct destination destination;
    struct slice series; /* The listed form of its option `timeseries`, or an empty slice. */
    bool done;
};

/* What the new collection takes over from the old. */
struct layout {
    struct slice options;
    struct slice indexes;  /* A BSON array of specs, without that of _id. */
    struct slice removals; /* By each index's name, its settings for data/schema/steering.h, that of _id too. */
};

static bool check_series(const struct out_stage *stage, const struct schema *schema, struct error *err) {
    if (schema == NULL || stage->series.size == 0) {
        return true;
    }
    if (schema->series == NULL) {
        return error_set(err, ERROR_OUT_NOT_SERIES, "\"%s\" exists, and is no time-series collection", schema->ns);
    }
    return slice_equal(document_get(schema->options, "timeseries").bytes, stage->series) ||
           error_set(err, ERROR_OUT_OTHER_SERIES, "\"%s\" exists, with other time-series options", schema->ns);
}

static bool read_layout(struct out_stage *stage, struct layout *out, struct error *err) {
    struct builder indexes = builder_array(stage->base.arena);
    struct builder removals = builder_document(stage->base.arena);
    struct target target = target_open(NULL, stage->command->engine, stage->destination.ns);
    const struct schema *schema = target.schema;
    bool ok = target_refuse_view(&target, err) && check_series(stage, schema, err) &&
              (schema == NULL || !schema->capped ||
               error_set(err, ERROR_OUT_CAPPED, "$out cannot replace capped \"%s\"", schema->ns));
    for (size_t i = 1; schema != NULL && i < schema->index_count; i++) {
        builder_push(&indexes,
                     schema->indexes[i].rule == NULL ? value_document(schema->indexes[i].spec) : value_missing());
    }
    /* An index that is being built for a new rule has no steering, and the new collection will lack it. */
    for (size_t i = 0; schema != NULL && i < schema->index_count; i++) {
        const struct index *index = &schema->indexes[i];
        if (steering_is_set(&index->steering)) {
            builder_add(&removals, index->name, value_document(index->steering.settings));
        }
    }
    out->removals = builder_finish(&removals);
    out->options = schema == NULL || document_is_empty(schema->options)
                       ? document_empty()
                       : arena_copy(stage->base.arena, schema->options);
    if (schema == NULL && stage->series.size > 0) {
        out->options = document_with(stage->base.arena, out->options, "timeseries", value_document(stage->series));
        struct slice spec = timeseries_default_index_spec(out->options, stage->base.arena);
        builder_push(&indexes, spec.size > 0 ? value_document(spec) : value_missing());
    }
    out->indexes = builder_finish(&indexes);
    target_close(&target);
    return ok;
}

static bool steer_indexes(struct alter *alter, struct slice removals, struct error *err) {
    struct index_edit edits[INDEXES_MAX];
    size_t count = 0;
    FOR_EACH_FIELD (removal, removals) {
        const struct index *index = schema_index_named(alter->schema, removal.name);
        edits[count++] = (struct index_edit){.id = index->id, .spec = index->spec, .removal = removal.value.bytes};
    }
    return count == 0 || alter_apply(alter, (struct slice){0}, edits, count, err);
}

static bool build_indexes(struct operation *op, struct collection *collection, const struct layout *layout,
                          struct error *err) {
    struct slice specs[INDEXES_MAX];
    size_t count = 0;
    FOR_EACH_FIELD (spec, layout->indexes) {
        specs[count++] = spec.value.bytes;
    }
    struct alter alter;
    if (!alter_begin(op, collection, &alter, err)) {
        return false;
    }
    bool ok =
        (count == 0 || alter_build_indexes(&alter, specs, count, err)) && steer_indexes(&alter, layout->removals, err);
    alter_end(&alter);
    return ok;
}

/* An index or a lifetime that was added meanwhile must not be lost in silence. */
static bool check_unchanged(struct out_stage *stage, const struct layout *before, struct error *err) {
    struct layout now;
    return read_layout(stage, &now, err) &&
           ((slice_equal(now.options, before->options) && slice_equal(now.indexes, before->indexes) &&
             slice_equal(now.removals, before->removals)) ||
            error_set(err, ERROR_COMMAND_FAILED,
                      "the options or indexes of \"%s\" changed while $out ran; run it again", stage->destination.ns));
}

static bool replace_target(struct out_stage *stage, struct operation *op, struct error *err) {
    struct layout layout;
    struct collection *temporary = NULL;
    if (!read_layout(stage, &layout, err) || !temporary_create(stage->command->engine, stage->destination.database,
                                                               "agg_out", layout.options, &temporary, err)) {
        return false;
    }
    bool ok = build_indexes(op, temporary, &layout, err) &&
              fill_collection(op, temporary, stage->base.source.input, stage->command->bypass_validation, err) &&
              check_unchanged(stage, &layout, err) &&
              deliver_before_drop(op, stage->command->engine, stage->destination.ns, err) &&
              catalog_rename(op, temporary, stage->destination.ns, true, err);
    temporary_release(op, temporary, ok);
    return ok;
}

static bool out_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct out_stage *stage = (struct out_stage *)source;
    *out = (struct row){0};
    if (stage->done) {
        return true;
    }
    stage->done = true;
    return stage->command->explaining ? destination_drain(&stage->base, op, err) : replace_target(stage, op, err);
}

bool out_parse(struct parser *parser, struct value spec, struct error *err) {
    static const struct stage_type type = {.source = {.next = out_next, .explain = stage_explain}, .writes = true};
    struct value database = {0};
    struct value collection = {0};
    struct value series = {0};
    const struct stage_option options[] = {{"db", &database, BSON_TYPE_UTF8},
                                           {"coll", &collection, BSON_TYPE_UTF8},
                                           {"timeseries", &series, BSON_TYPE_DOCUMENT},
                                           {0}};
    if (spec.type == BSON_TYPE_UTF8) {
        collection = spec;
    } else if (!stage_read_options(parser, spec, options, ERROR_OUT_ARGUMENT, ERROR_IDL_UNKNOWN_FIELD, err)) {
        return false;
    } else if (value_is_missing(database) || value_is_missing(collection)) {
        return error_set(err, ERROR_IDL_FAILED_TO_PARSE, "$out takes a collection's name, or both db and coll");
    } else if (database.bytes.size == 0) {
        return error_set(err, ERROR_INVALID_NAMESPACE, "$out.db must not be empty");
    }
    struct out_stage *stage = STAGE_ADD(parser, &type, struct out_stage);
    stage->command = parser->scope.spec;
    return (value_is_missing(series) ||
            timeseries_read_settings(series.bytes, stage->base.arena, &stage->series, err)) &&
           destination_parse(parser, database, collection,
                             (struct destination_errors){ERROR_OUT_SYSTEM_COLLECTION, ERROR_OUT_INTERNAL_DATABASE},
                             &stage->destination, err);
}
