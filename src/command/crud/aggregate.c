/* The aggregate command. */
#include "command/core/batch.h"
#include "command/core/namespace.h"
#include "command/crud/explain.h"
#include "command/monitor/reports.h"
#include "doc/compare.h"
#include "query/pipeline/pipeline.h"
#include "query/target.h"

struct aggregate_args {
    struct slice pipeline;
    struct slice cursor;
    struct slice collation;
    struct slice let;
    struct value hint;
    struct value allow_disk_use;
    bool explain;
    bool bypass_validation;
};

static const struct option_spec aggregate_options[] = {
    {"pipeline", OPTION_ARRAY, offsetof(struct aggregate_args, pipeline), .required = true, .not_null = true},
    {"cursor", OPTION_DOCUMENT, offsetof(struct aggregate_args, cursor), .not_null = true},
    {"collation", OPTION_DOCUMENT, offsetof(struct aggregate_args, collation)},
    {"let", OPTION_DOCUMENT, offsetof(struct aggregate_args, let)},
    {"hint", OPTION_VALUE, offsetof(struct aggregate_args, hint)},
    {"allowDiskUse", OPTION_VALUE, offsetof(struct aggregate_args, allow_disk_use)},
    {"explain", OPTION_BOOL, offsetof(struct aggregate_args, explain), .unstable = true},
    {"bypassDocumentValidation", OPTION_FLAG, offsetof(struct aggregate_args, bypass_validation)},
    {0},
};

static const struct option_spec cursor_options[] = {
    {"batchSize", OPTION_INTEGER, 0, .initial = BATCH_FIRST_COUNT, .max = INT64_MAX},
    {0},
};

static struct slice list_operations(void *request, struct operations_wanted wanted) {
    return report_operations(request, wanted);
}

static bool list_sessions(void *request, bool all_users, struct slice users, struct slice *out, struct error *err) {
    return report_sessions(request, all_users, users, out, err);
}

static struct slice list_catalog(void *request) {
    return report_catalog(request);
}

static struct slice describe_storage(void *request, struct collection *collection, int64_t scale) {
    return report_storage(request, collection, scale);
}

static struct slice describe_latency(void *request, const char *ns) {
    return report_latency(request, ns);
}

static struct slice describe_scans(void *request, const char *ns) {
    return report_scans(request, ns);
}

static bool check_target(void *context, struct slice database, struct slice collection, struct error *err) {
    const struct request *request = context;
    struct arena *arena = request->arena;
    const char *ns = NULL;
    return namespace_check_database(database, err) &&
           namespace_join(arena, arena_copy_text(arena, database), collection, &ns, err) &&
           namespace_check_writable(ns, err) && target_refuse_oplog(request->service->engine, ns, err);
}

static bool check_args(const struct request *request, const struct aggregate_args *args, struct error *err) {
    if (request->collection == NULL && !value_equal(request->argument, value_int32(1), NULL)) {
        return error_set(err, value_is_number(request->argument) ? ERROR_BAD_VALUE : ERROR_INVALID_NAMESPACE,
                         "aggregate takes the name of a collection, or 1 for none");
    }
    if (request->demands.is_linearizable && pipeline_has_output(value_array(args->pipeline))) {
        return error_set(err, ERROR_INVALID_OPTIONS, "$out and $merge take no read concern \"linearizable\"");
    }
    if (!value_is_missing(args->allow_disk_use) && args->allow_disk_use.type != BSON_TYPE_BOOL) {
        return options_refuse_type("aggregate", "allowDiskUse", "bool", args->allow_disk_use, err);
    }
    return value_is_missing(args->hint) || args->hint.type == BSON_TYPE_UTF8 || args->hint.type == BSON_TYPE_DOCUMENT ||
           error_set(err, ERROR_FAILED_TO_PARSE, "hint takes an index's name or its pattern");
}

static bool open_pipeline(struct request *request, const struct aggregate_args *args, bool explaining,
                          struct arena *arena, struct source **out, struct error *err) {
    const struct parameters *parameters = &request->service->parameters;
    const struct pipeline_hooks hooks = {
        .context = request,
        .host = request->service->host_and_port,
        .operations = list_operations,
        .sessions = list_sessions,
        .catalog = list_catalog,
        .storage = describe_storage,
        .latency = describe_latency,
        .scans = describe_scans,
        .check_target = check_target,
    };
    const struct pipeline_spec spec = {
        .engine = request->service->engine,
        .database = request->database,
        .collection = request->collection,
        .stages = args->pipeline,
        .collation = args->collation,
        .let = args->let,
        .hint = args->hint,
        .sort_memory_bytes = (size_t)parameters->sort_memory_bytes,
        .group_memory_bytes = (size_t)parameters->group_memory_bytes,
        .allow_disk_use = value_is_missing(args->allow_disk_use) ? parameters->allow_disk_use != 0
                                                                 : value_is_true(args->allow_disk_use),
        .bypass_validation = args->bypass_validation,
        .explaining = explaining,
        .on_buckets = request->on_buckets,
        .input = report_member_collection(request),
        .hooks = &hooks,
    };
    return check_args(request, args, err) && pipeline_open(request->op, &spec, arena, out, err);
}

static bool aggregate_explain(struct request *request, const void *args, enum explain_verbosity verbosity,
                              struct error *err) {
    struct source *pipeline = NULL;
    return open_pipeline(request, args, true, request->arena, &pipeline, err) &&
           explain_pipeline(request, pipeline, verbosity, err);
}

static bool aggregate_run(struct request *request, const void *data, struct error *err) {
    const struct aggregate_args *args = data;
    int64_t batch_size = 0;
    if (!options_parse(cursor_options, "aggregate.cursor", args->cursor, request->arena, &batch_size, err)) {
        return false;
    }
    if (args->explain) {
        return explain_reply(request, request->body, args, EXPLAIN_QUERY_PLANNER, err);
    }
    if (args->cursor.size == 0) {
        return error_set(err, ERROR_FAILED_TO_PARSE, "aggregate needs the field cursor, which may be {}");
    }
    const char *ns =
        request->collection != NULL ? request->ns : arena_format(request->arena, "%s.aggregate", request->ns);
    struct cursor *cursor = cursor_new(ns);
    if (!open_pipeline(request, args, false, &cursor->arena, &cursor->source, err)) {
        cursor_free(cursor);
        return false;
    }
    cursor->stream = change_stream_of(cursor->source);
    cursor->tailable = cursor->stream != NULL;
    /* A pipeline that writes must do so now, under this command's write concern. */
    return batch_reply_first(request, cursor, pipeline_writes(cursor->source) ? 1 : batch_size, false, err);
}

const struct command command_aggregate = {
    .name = "aggregate",
    .run = aggregate_run,
    .explain = aggregate_explain,
    .options = aggregate_options,
    .args_size = sizeof(struct aggregate_args),
    .flags = COMMAND_ON_COLLECTION | COMMAND_OR_DATABASE | COMMAND_READS | COMMAND_WRITES | COMMAND_STABLE_API |
             COMMAND_TAKES_UUID | COMMAND_KNOWS_BUCKETS,
};
