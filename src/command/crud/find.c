/* The find command. */
#include "command/core/batch.h"
#include "command/crud/reading.h"
#include "data/schema/rules.h"
#include "query/by_id.h"

struct find_args {
    struct reading reading;
    int64_t batch_size;
    bool single_batch;
    bool await_data;
    bool no_cursor_timeout;
};

static bool check_args(const struct request *request, const struct find_args *args, const struct target *target,
                       struct error *err) {
    const struct find_spec *find = &args->reading.find;
    struct value allow_disk_use = args->reading.allow_disk_use;
    if (!value_is_missing(allow_disk_use) && allow_disk_use.type != BSON_TYPE_BOOL) {
        return options_refuse_type("find", "allowDiskUse", "bool", allow_disk_use, err);
    }
    if (args->await_data && !find->tailable) {
        return error_set(err, ERROR_FAILED_TO_PARSE, "awaitData needs tailable: true");
    }
    if (find->tailable && args->single_batch) {
        return error_set(err, ERROR_BAD_VALUE, "a cursor cannot be both tailable and singleBatch");
    }
    if (collection_is_series(target->collection) && (find->tailable || find->returns_key || find->shows_record_id)) {
        return error_set(err, ERROR_INVALID_PIPELINE_OPERATOR,
                         "a time-series collection takes no tailable, returnKey or showRecordId");
    }
    if (reading_is_pipeline(request, target) && !request->on_buckets &&
        (find->tailable || args->no_cursor_timeout || find->returns_key || find->shows_record_id ||
         !document_is_empty(find->min) || !document_is_empty(find->max))) {
        return error_set(
            err, ERROR_INVALID_PIPELINE_OPERATOR,
            "%s is read as a view, which takes no tailable, noCursorTimeout, returnKey, showRecordId, min or max",
            target->ns);
    }
    return !find->tailable || target->schema == NULL || target->schema->capped ||
           error_set(err, ERROR_BAD_VALUE, "a tailable cursor needs a capped collection, which %s is not", target->ns);
}

/* Whether the options leave nothing to do but read one document, should the filter name one. */
static bool may_go_by_id(const struct find_args *args, const struct target *target) {
    const struct find_spec *find = &args->reading.find;
    struct slice projection = find->projection;
    if (find->returns_key || find->shows_record_id ||
        (projection.size > 0 && memmem(projection.data, projection.size, "$meta", strlen("$meta")) != NULL)) {
        return false; /* Only a plan gives metadata. */
    }
    return target->schema != NULL && args->batch_size > 0 && find->skip == 0 && value_is_missing(find->hint) &&
           document_is_empty(find->sort) && find->min.size == 0 && find->max.size == 0 &&
           document_is_empty(args->reading.collation);
}

/* For find_spec.sliding. Explain does not slide. */
static const struct schema *sliding_of(const struct target *target) {
    return target->schema != NULL && rules_include(target->schema, RULE_BIT(RULE_SLIDE)) ? target->schema : NULL;
}

static bool reply_by_id(struct request *request, const struct target *target, struct reading reading, struct by_id id,
                        struct error *err) {
    struct slice document;
    reading.find.sliding = sliding_of(target);
    bool needs_environment = !id.is_whole || reading.find.projection.size > 0 || reading.let.size > 0;
    if ((needs_environment && !reading_prepare(request, target, &reading, request->arena, err)) ||
        !by_id_find(request->op, target->collection, id, &reading.find, &document, err) ||
        !cursor_check_size(document, err)) {
        return false;
    }
    request->report.plan_summary = "IDHACK";
    batch_reply_one(request, document);
    return true;
}

static struct reading reading_of(const struct find_args *args) {
    struct reading reading = args->reading;
    reading.find.use = ROWS_DELIVERED;
    return reading;
}

static void move_into_arena(struct reading *reading, struct arena *arena) {
    struct find_spec *find = &reading->find;
    struct slice *documents[] = {&find->filter, &find->sort,         &find->projection, &find->min,
                                 &find->max,    &reading->collation, &reading->let};
    for (size_t i = 0; i < COUNT_OF(documents); i++) {
        if (documents[i]->size > 0) {
            *documents[i] = arena_copy(arena, *documents[i]);
        }
    }
    find->hint = value_copy(arena, find->hint);
}

static bool reply_by_cursor(struct request *request, const struct target *target, const struct find_args *args,
                            struct error *err) {
    struct reading reading = reading_of(args);
    struct cursor *cursor = cursor_new(target->ns);
    move_into_arena(&reading, &cursor->arena);
    if ((reading.find.sliding = sliding_of(target)) != NULL) {
        schema_keep(target->schema, &cursor->arena);
    }
    /* As in MongoDB, a cursor on an empty collection is not tailable: it ends at once. */
    cursor->tailable =
        reading.find.tailable && target->collection != NULL && collection_size(target->collection).documents > 0;
    cursor->awaited = cursor->tailable && args->await_data ? collection_retain(target->collection) : NULL;
    cursor->limit = reading.find.limit;
    cursor->no_timeout = args->no_cursor_timeout;
    if (!reading_open(request, target, &reading, &cursor->arena, &cursor->source, err)) {
        cursor_free(cursor);
        return false;
    }
    return batch_reply_first(request, cursor, args->batch_size, args->single_batch, err);
}

static bool reply(struct request *request, const struct target *target, const struct find_args *args,
                  struct error *err) {
    if (!reading_is_pipeline(request, target) && may_go_by_id(args, target)) {
        struct by_id id =
            by_id_of(target->schema, args->reading.find.filter, target->schema->collation, request->arena);
        if (id.record.size > 0) {
            return reply_by_id(request, target, args->reading, id, err);
        }
    }
    return reply_by_cursor(request, target, args, err);
}

static bool find_run(struct request *request, const void *args, struct error *err) {
    struct target target = target_open(request->op, request->service->engine, request->ns);
    bool ok = check_args(request, args, &target, err) && reply(request, &target, args, err);
    target_close(&target);
    return ok;
}

static bool find_explain(struct request *request, const void *data, enum explain_verbosity verbosity,
                         struct error *err) {
    const struct find_args *args = data;
    struct reading reading = reading_of(args);
    struct target target = target_open(request->op, request->service->engine, request->ns);
    bool ok = check_args(request, args, &target, err) && reading_explain(request, &target, &reading, verbosity, err);
    target_close(&target);
    return ok;
}

static const struct option_spec find_options[] = {
    {"filter", OPTION_DOCUMENT, offsetof(struct find_args, reading.find.filter), .not_null = true},
    {"limit", OPTION_INTEGER, offsetof(struct find_args, reading.find.limit), .max = INT64_MAX},
    {"singleBatch", OPTION_BOOL, offsetof(struct find_args, single_batch), .not_null = true},
    {"batchSize", OPTION_INTEGER, offsetof(struct find_args, batch_size), .initial = BATCH_FIRST_COUNT,
     .max = INT64_MAX},
    {"projection", OPTION_DOCUMENT, offsetof(struct find_args, reading.find.projection), .not_null = true},
    {"sort", OPTION_DOCUMENT, offsetof(struct find_args, reading.find.sort), .not_null = true},
    {"skip", OPTION_INTEGER, offsetof(struct find_args, reading.find.skip), .max = INT64_MAX},
    {"hint", OPTION_VALUE, offsetof(struct find_args, reading.find.hint)},
    {"min", OPTION_DOCUMENT, offsetof(struct find_args, reading.find.min), .not_null = true, .unstable = true},
    {"max", OPTION_DOCUMENT, offsetof(struct find_args, reading.find.max), .not_null = true, .unstable = true},
    {"collation", OPTION_DOCUMENT, offsetof(struct find_args, reading.collation), .not_null = true},
    {"let", OPTION_DOCUMENT, offsetof(struct find_args, reading.let)},
    {"allowDiskUse", OPTION_VALUE, offsetof(struct find_args, reading.allow_disk_use)},
    {"tailable", OPTION_BOOL, offsetof(struct find_args, reading.find.tailable), .not_null = true, .unstable = true},
    {"awaitData", OPTION_BOOL, offsetof(struct find_args, await_data), .not_null = true, .unstable = true},
    {"noCursorTimeout", OPTION_BOOL, offsetof(struct find_args, no_cursor_timeout), .not_null = true, .unstable = true},
    {"returnKey", OPTION_BOOL, offsetof(struct find_args, reading.find.returns_key), .not_null = true,
     .unstable = true},
    {"showRecordId", OPTION_BOOL, offsetof(struct find_args, reading.find.shows_record_id), .not_null = true,
     .unstable = true},
    {"allowPartialResults", OPTION_BOOL, .discarded = true, .not_null = true},
    {"oplogReplay", OPTION_BOOL, .discarded = true, .not_null = true, .unstable = true},
    {"readOnce", OPTION_BOOL, .discarded = true, .unstable = true},
    {0},
};

const struct command command_find = {.name = "find",
                                     .run = find_run,
                                     .explain = find_explain,
                                     .options = find_options,
                                     .args_size = sizeof(struct find_args),
                                     .flags = COMMAND_ON_COLLECTION | COMMAND_READS | COMMAND_STABLE_API |
                                              COMMAND_TAKES_UUID | COMMAND_KNOWS_BUCKETS,
                                     .kind = KIND_QUERY};
