/* query/pipeline/table.c: every stage by name, and where each may stand. */
#include "query/pipeline/stage.h"
#include "query/score/score.h"
#include "query/window/window.h"

enum {
    ERROR_WRITE_IN_UNION = 31441,
    ERROR_STAGE_NOT_ONE_FIELD = 40323,
    ERROR_STAGE_UNKNOWN = 40324,
    ERROR_STAGE_IN_FACET = 40600,
    ERROR_STAGE_NOT_LAST = 40601,
    ERROR_STAGE_NOT_FIRST = 40602,
    ERROR_WRITE_IN_LOOKUP = 51047,
    ERROR_TOO_MANY_STAGES = 7749501,
};

enum stage_flag {
    STAGE_SOURCE = 1 << 0,        /* Makes its own documents, and so comes first. */
    STAGE_NO_COLLECTION = 1 << 1, /* Starts a pipeline that names no collection. */
    STAGE_WRITES = 1 << 2,        /* Comes last, and only in a command's own pipeline. */
    STAGE_IN_UPDATE = 1 << 3,
    STAGE_NOT_IN_FACET = 1 << 4,
    STAGE_IN_STREAM = 1 << 5, /* May follow $changeStream. */
    STAGE_STREAM = 1 << 6,    /* Reads a collection or none, and only in a command's own pipeline. */
    STAGE_NOT_IN_VIEW = 1 << 7,
    STAGE_FUSION = 1 << 8, /* Opens its collection itself, and checks that it comes first. */
};

struct stage_row {
    const char *name;
    stage_parse *parse;
    unsigned flags;
};

static const struct stage_row stage_rows[] = {
    {"$addFields", add_fields_parse, STAGE_IN_UPDATE | STAGE_IN_STREAM},
    {"$bucket", bucket_parse},
    {"$bucketAuto", bucket_auto_parse},
    {"$changeStream", change_stream_parse, STAGE_SOURCE | STAGE_STREAM},
    {"$changeStreamSplitLargeEvent", split_large_event_parse, STAGE_IN_STREAM},
    {"$collStats", coll_stats_parse, STAGE_SOURCE},
    {"$count", count_parse},
    {"$currentOp", current_op_parse, STAGE_SOURCE | STAGE_NO_COLLECTION},
    {"$densify", densify_parse},
    {"$documents", documents_parse, STAGE_SOURCE | STAGE_NO_COLLECTION},
    {"$facet", facet_parse, STAGE_NOT_IN_FACET},
    {"$fill", fill_parse, STAGE_IN_UPDATE | STAGE_IN_STREAM},
    {"$geoNear", geo_near_stage_parse, STAGE_NOT_IN_FACET},
    {"$graphLookup", graph_lookup_parse},
    {"$group", group_parse},
    {"$indexStats", index_stats_parse, STAGE_SOURCE},
    {"$limit", limit_parse},
    {"$listClusterCatalog", list_cluster_catalog_parse, STAGE_SOURCE | STAGE_NO_COLLECTION},
    {"$listLocalSessions", list_local_sessions_parse, STAGE_SOURCE | STAGE_NO_COLLECTION},
    {"$listSessions", list_sessions_parse, STAGE_SOURCE},
    {"$lookup", lookup_parse},
    {"$match", match_stage_parse, STAGE_IN_STREAM},
    {"$merge", merge_parse, STAGE_WRITES},
    {"$out", out_parse, STAGE_WRITES},
    {"$project", project_parse, STAGE_IN_UPDATE | STAGE_IN_STREAM},
    {"$rankFusion", rank_fusion_parse, STAGE_FUSION | STAGE_NOT_IN_VIEW | STAGE_NOT_IN_FACET},
    {"$redact", redact_parse, STAGE_IN_STREAM},
    {"$replaceRoot", replace_root_parse, STAGE_IN_UPDATE | STAGE_IN_STREAM},
    {"$replaceWith", replace_with_parse, STAGE_IN_UPDATE | STAGE_IN_STREAM},
    {"$sample", sample_parse},
    {"$score", score_parse, STAGE_NOT_IN_VIEW},
    {"$scoreFusion", score_fusion_parse, STAGE_FUSION | STAGE_NOT_IN_VIEW | STAGE_NOT_IN_FACET},
    {"$set", add_fields_parse, STAGE_IN_UPDATE | STAGE_IN_STREAM},
    {"$setWindowFields", set_window_fields_parse},
    {"$skip", skip_parse},
    {"$sort", sort_parse},
    {"$sortByCount", sort_by_count_parse},
    {"$unionWith", union_with_parse},
    {"$unset", unset_parse, STAGE_IN_UPDATE | STAGE_IN_STREAM},
    {"$unwind", unwind_parse},
};

static const char *const unsupported_stages[] = {
    "$listCatalog",    "$listSampledQueries", "$listSearchIndexes",
    "$planCacheStats", "$querySettings",      "$queryStats",
    "$search",         "$searchMeta",         "$shardedDataDistribution",
    "$vectorSearch",
};

const char *pipeline_stage_name(size_t position) {
    return position < COUNT_OF(stage_rows) ? stage_rows[position].name : NULL;
}

static const struct stage_row *row_named(struct slice name) {
    for (size_t i = 0; i < COUNT_OF(stage_rows); i++) {
        if (slice_is(name, stage_rows[i].name)) {
            return &stage_rows[i];
        }
    }
    return NULL;
}

static bool find_row(struct value stage, const struct stage_row **out, struct value *spec, struct error *err) {
    if (stage.type != BSON_TYPE_DOCUMENT) {
        return error_set(err, ERROR_TYPE_MISMATCH, "a stage must be a document, not %s", value_type_name(stage.type));
    }
    struct fields fields = fields_of(stage.bytes);
    struct field field;
    struct field second;
    if (!fields_next(&fields, &field) || fields_next(&fields, &second)) {
        return error_set(err, ERROR_STAGE_NOT_ONE_FIELD, "a stage must have exactly one field, such as $match");
    }
    *out = row_named(field.name);
    *spec = field.value;
    if (*out != NULL) {
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(unsupported_stages); i++) {
        if (slice_is(field.name, unsupported_stages[i])) {
            return error_set(err, ERROR_NOT_IMPLEMENTED, "the stage %s is not supported", unsupported_stages[i]);
        }
    }
    return error_unsupported(err, ERROR_STAGE_UNKNOWN, "Unrecognized pipeline stage \"%.*s\"", SLICE_ARGS(field.name));
}

static bool check_place(const struct stage_row *row, enum place place, struct error *err) {
    static const struct {
        const char *name;
        unsigned refused;
        int code;
    } places[] = {
        [PLACE_COMMAND] = {0},
        [PLACE_VIEW] = {"a view", STAGE_WRITES | STAGE_STREAM | STAGE_NOT_IN_VIEW, ERROR_OPTION_NOT_SUPPORTED_ON_VIEW},
        [PLACE_LOOKUP] = {"$lookup", STAGE_WRITES | STAGE_STREAM, ERROR_WRITE_IN_LOOKUP},
        [PLACE_UNION] = {"$unionWith", STAGE_WRITES | STAGE_STREAM, ERROR_WRITE_IN_UNION},
        [PLACE_FACET] = {"$facet", STAGE_WRITES | STAGE_SOURCE | STAGE_NOT_IN_FACET, ERROR_STAGE_IN_FACET},
        [PLACE_UPDATE] = {"an update", 0, ERROR_INVALID_OPTIONS},
    };
    if (place == PLACE_UPDATE ? !(row->flags & STAGE_IN_UPDATE) : row->flags & places[place].refused) {
        return error_set(err, places[place].code, "%s cannot be used in %s", row->name, places[place].name);
    }
    return true;
}

static bool check_position(const struct stage_row *row, size_t position, size_t count, struct error *err) {
    if ((row->flags & STAGE_SOURCE) && position > 0) {
        return error_set(err, ERROR_STAGE_NOT_FIRST, "%s must be the first stage of its pipeline", row->name);
    }
    if ((row->flags & STAGE_WRITES) && position + 1 < count) {
        return error_set(err, ERROR_STAGE_NOT_LAST, "%s must be the last stage of its pipeline", row->name);
    }
    return true;
}

/* `first` is NULL for an empty pipeline. */
static bool check_collection(const struct scope *scope, const struct stage_row *first, struct error *err) {
    bool takes_none = first != NULL && (first->flags & STAGE_NO_COLLECTION);
    if (scope->place == PLACE_FACET || scope->place == PLACE_UPDATE || takes_none == (scope->collection == NULL) ||
        (first != NULL && (first->flags & STAGE_STREAM))) {
        return true;
    }
    if (takes_none) {
        return error_set(err, ERROR_INVALID_NAMESPACE, "%s reads no collection, so its pipeline must name none",
                         first->name);
    }
    return error_set(err, scope->place == PLACE_COMMAND ? ERROR_INVALID_NAMESPACE : ERROR_FAILED_TO_PARSE,
                     "a pipeline must name a collection, or start with a stage such as $documents");
}

bool stages_parse(const struct scope *scope, struct slice stages, struct stage_list *out, bool *reads_input,
                  struct error *err) {
    size_t count = document_count(stages);
    *scope->stage_count += count;
    if (count > PIPELINE_STAGES_MAX || *scope->stage_count > PIPELINE_TOTAL_STAGES_MAX) {
        return error_set(err, ERROR_TOO_MANY_STAGES, "a pipeline may have at most %d stages, and %d with nested ones",
                         PIPELINE_STAGES_MAX, PIPELINE_TOTAL_STAGES_MAX);
    }
    struct parser parser = {.scope = *scope, .stages.arena = scope->env.arena};
    const struct stage_row *first = NULL;
    size_t position = 0;
    FOR_EACH_FIELD (stage, stages) {
        const struct stage_row *row = NULL;
        if (!find_row(stage.value, &row, &parser.spec, err) || !check_place(row, scope->place, err) ||
            !check_position(row, position, count, err) || (position == 0 && !check_collection(scope, row, err))) {
            return false;
        }
        first = position++ == 0 ? row : first;
        parser.name = row->name;
        if (!change_stream_admit(&parser, (row->flags & STAGE_IN_STREAM) != 0, err) ||
            !row->parse(&parser, parser.spec, err)) {
            return false;
        }
    }
    if (!change_stream_finish(&parser, err)) {
        return false;
    }
    *out =
        (struct stage_list){BUFFER_ITEMS(&parser.stages, struct stage *), BUFFER_COUNT(&parser.stages, struct stage *)};
    if (reads_input != NULL) {
        *reads_input = first == NULL || !(first->flags & (STAGE_SOURCE | STAGE_FUSION));
    }
    return first != NULL || check_collection(scope, NULL, err);
}

bool pipeline_check_names(struct slice stages, struct error *err) {
    FOR_EACH_FIELD (stage, stages) {
        const struct stage_row *row = NULL;
        struct value spec;
        if (!find_row(stage.value, &row, &spec, err)) {
            return false;
        }
    }
    return true;
}

bool pipeline_has_output(struct value stages) {
    struct value last = value_missing();
    FOR_EACH_FIELD (stage, stages.type == BSON_TYPE_ARRAY ? stages.bytes : document_empty()) {
        last = stage.value;
    }
    const struct stage_row *row = row_named(value_first_field(last).name);
    return row != NULL && (row->flags & STAGE_WRITES) != 0;
}

bool stages_start_with(struct slice stages, const char *name) {
    return !value_is_missing(value_get(document_at(stages, 0), name));
}
