/* expiryReport: the state of TTL indexes. */
#include "command/ttl/expiry_report.h"

#include "command/access/access.h"
#include "command/core/subject.h"
#include "command/monitor/reports.h"
#include "command/monitor/trends.h"
#include "data/clock/clock_guard.h"
#include "data/ttl/statistics.h"
#include "doc/compare.h"
#include "expiry/report.h"
#include "log/replica.h"

enum { ALLOWANCE_AN_ENTRY = 500 }; /* What a report may read for statistics, for each of its maxEntries. */

#define AT(field) offsetof(struct report_args, field)
static const struct option_spec report_options[] = {
    {"forecast", OPTION_DOCUMENT, AT(forecast)},
    {"maxEntries", OPTION_INTEGER, AT(entries_max), .min = 1, .max = INT64_MAX},
    {"history", OPTION_BOOL, AT(history)},
    {"keyPattern", OPTION_DOCUMENT, AT(pattern)},
    {"name", OPTION_STRING, AT(name)},
    {"expireAfterSeconds", OPTION_VALUE, AT(lifetime)},
    {"partialFilterExpression", OPTION_DOCUMENT, AT(filter)},
    {"rule", OPTION_DOCUMENT, AT(rule)},
    {0},
};
#undef AT

struct forecast_args {
    int64_t step_s;
    int64_t steps;
};

static const struct option_spec forecast_options[] = {
    {"stepSeconds", OPTION_INTEGER, offsetof(struct forecast_args, step_s), .min = 1, .max = INT32_MAX,
     .required = true},
    {"steps", OPTION_INTEGER, offsetof(struct forecast_args, steps), .min = 1, .max = REPORT_STEPS_MAX,
     .required = true},
    {0},
};

void report_clock_guard(struct service *service, struct builder *out) {
    int64_t leap_ms = report_clock_leap_ms(service->expiry);
    builder_add(out, "tripped", value_bool(leap_ms > 0));
    add_count(out, "leapMillis", leap_ms);
    add_count(out, "toleranceSecs", service->parameters.clock_tolerance_s);
    if (engine_replica(service->engine) != NULL) {
        builder_add(out, "outvoted", value_bool(clock_guard_is_outvoted(engine_clock(service->engine))));
    }
}

void expiry_report_heading(struct request *request, int64_t now_ms) {
    struct builder *out = &request->reply;
    struct expiry_settings settings = expiry_settings(request->service->expiry);
    const char *mode = settings.sleep_s > 0 ? "periodic" : "exact";
    builder_add(out, "ns", request->collection != NULL ? value_text(request->ns) : value_missing());
    builder_add(out, "now", value_date(now_ms));
    builder_add(out, "mode", value_text(settings.enabled ? mode : "brake"));
    struct replica *replica = engine_replica(request->service->engine);
    builder_add(out, "replicaSetBrake", replica != NULL ? value_bool(replica_brake_is_on(replica)) : value_missing());
    builder_open_document(out, "clockGuard");
    report_clock_guard(request->service, out);
    builder_close(out);
}

static void add_coming(struct builder *out, const struct index_report *report, size_t steps) {
    static const char *const span_names[REPORT_SPAN_COUNT] = {"minute", "hour", "day", "week"};
    builder_open_document(out, "due");
    for (size_t i = 0; i < REPORT_SPAN_COUNT; i++) {
        add_count(out, span_names[i], report->due[i]);
    }
    builder_close(out);
    if (steps > 0) {
        builder_open_array(out, "forecast");
        for (size_t i = 0; i < steps; i++) {
            add_count(out, NULL, report->forecast[i]);
        }
        builder_close(out);
    }
    builder_add(out, "estimated", value_bool(report->estimated));
}

static void add_index(struct builder *out, const struct schema *schema, const struct index_report *report,
                      size_t steps) {
    const struct index *index = report->index;
    builder_open_document(out, NULL);
    builder_add(out, "ns", value_text(schema->ns));
    builder_add(out, "name", value_text(index->name));
    builder_add(out, "key", value_document(index->pattern));
    add_count(out, "expireAfterSeconds", index->lifetime_s);
    builder_add(out, "partialFilterExpression", document_get(index->spec, "partialFilterExpression"));
    builder_add(out, "nextDeadline",
                report->next_deadline_ms != DEADLINE_NEVER ? value_date(report->next_deadline_ms) : value_null());
    add_count(out, "backlog", report->backlog);
    add_count(out, "backlogBytes", report->backlog_bytes);
    add_count(out, "lagMillis", report->lag_ms);
    add_count(out, "overdueMillis", report->overdue_ms);
    builder_add(out, "heldBy", report->hold != HOLD_NONE ? value_text(hold_name(report->hold)) : value_null());
    builder_add(out, "removal", value_document(index->steering.settings));
    builder_open_document(out, "removed");
    add_count(out, "documents", report->removed_documents);
    add_count(out, "bytes", report->removed_bytes);
    builder_close(out);
    add_count(out, "displaced", report->displaced);
    add_count(out, "wrongTypeWrites", report->wrong_type_writes);
    add_count(out, "neverExpire", report->never_expire);
    builder_add(out, "neverExpireEstimated", value_bool(report->never_expire_estimated));
    if (report->never_expire > 0) {
        builder_open_document(out, "dryRun");
        builder_add(out, "expiryReport", value_text(schema->name));
        builder_add(out, "name", value_text(index->name));
        builder_close(out);
    }
    builder_add(out, "since", value_date(index->activity->since_ms));
    add_coming(out, report, steps);
    builder_close(out);
}

static bool add_collection(struct request *request, struct collection *collection, struct report_options options,
                           struct error *err) {
    struct arena arena = {0};
    struct report report;
    bool ok = operation_check(request->op, err) &&
              report_collection(request->service->expiry, request->op, collection, options, &arena, &report, err);
    for (size_t i = 0; ok && i < report.index_count; i++) {
        add_index(&request->reply, report.schema, &report.indexes[i], options.steps);
        ok = builder_size(&request->reply) <= DOCUMENT_SIZE_MAX ||
             error_set(err, ERROR_BSON_OBJECT_TOO_LARGE,
                       "the report would take more than 16 MB; ask for fewer collections or fewer steps");
    }
    arena_free(&arena);
    return ok;
}

/* Narrows the list to the collections that expire and that the client may ask about, and counts their TTL indexes. */
static int64_t choose_collections(struct request *request, struct collection_list all, struct buffer *chosen) {
    int64_t indexes = 0;
    for (size_t c = 0; c < all.count; c++) {
        const struct schema *schema = subject_of(request, all.items[c]).schema;
        struct resource resource = {schema->database, schema->name};
        if (schema->expires && (access_actions(request, resource) & ACTION_COLL_STATS) != 0) {
            *BUFFER_PUSH(chosen, struct collection *) = all.items[c];
            for (size_t i = 0; i < schema->index_count; i++) {
                indexes += index_is_swept(&schema->indexes[i]);
            }
        }
    }
    return indexes;
}

/* The sum over the chosen collections' indexes, in the steps that the server has seen. */
static void sum_backlogs(struct request *request, const struct buffer *chosen, enum trend_span span,
                         struct trend_line *sum) {
    for (size_t step = 0; step < TREND_STEPS; step++) {
        sum->steps[step] = min_int64(sum->steps[step], 0);
    }
    for (size_t c = 0; c < BUFFER_COUNT(chosen, struct collection *); c++) {
        const struct schema *schema = subject_of(request, BUFFER_ITEMS(chosen, struct collection *)[c]).schema;
        for (size_t i = 0; i < schema->index_count; i++) {
            struct trend_line line = trends_read(request->service->trends, &schema->indexes[i], FIGURE_BACKLOG, span);
            for (size_t step = 0; step < TREND_STEPS; step++) {
                sum->steps[step] += max_int64(line.steps[step], 0);
            }
        }
    }
}

/* `chosen` is NULL for the whole server. */
static void add_history(struct request *request, const struct buffer *chosen) {
    builder_open_array(&request->reply, "history");
    for (int span = 0; span < TREND_SPAN_COUNT; span++) {
        struct trend_line backlog = trends_read(request->service->trends, NULL, FIGURE_BACKLOG, span);
        if (chosen != NULL) {
            sum_backlogs(request, chosen, span, &backlog);
        }
        builder_open_document(&request->reply, NULL);
        trends_add_server(request->service->trends, span, &backlog, &request->reply);
        builder_close(&request->reply);
    }
    builder_close(&request->reply);
}

static bool report_state(struct request *request, const struct report_args *args, struct error *err) {
    struct engine *engine = request->service->engine;
    struct forecast_args forecast = {0};
    struct subject subject = {0};
    if ((args->history && !access_require(request, ACTION_SERVER_STATUS, (struct resource){"admin", ""}, err)) ||
        (args->forecast.size > 0 &&
         !options_parse(forecast_options, "expiryReport.forecast", args->forecast, request->arena, &forecast, err)) ||
        (request->collection != NULL && !subject_require(request, request->ns, &subject, err))) {
        return false;
    }
    const char *database = strcmp(request->database, "admin") == 0 ? NULL : request->database;
    struct collection_list all = subject.collection != NULL ? (struct collection_list){&subject.collection, 1}
                                                            : catalog_list(engine, database, request->arena);
    struct buffer chosen = {.arena = request->arena};
    int64_t indexes = max_int64(choose_collections(request, all, &chosen), 1);
    int64_t allowance = min_int64(args->entries_max, STATISTICS_STEP_MAX / ALLOWANCE_AN_ENTRY) * ALLOWANCE_AN_ENTRY;
    struct report_options options = {
        .allowance = &allowance,
        .entries_max = args->entries_max > 0 ? max_int64(args->entries_max / indexes, 1) : 0,
        .steps = (size_t)forecast.steps,
        .step_ms = forecast.step_s * SECOND_MS,
    };
    expiry_report_heading(request, horizon_clock_ms(engine_horizon(engine)));
    expiry_report_erasure(request);
    builder_open_array(&request->reply, "indexes");
    for (size_t i = 0; i < BUFFER_COUNT(&chosen, struct collection *); i++) {
        if (!add_collection(request, BUFFER_ITEMS(&chosen, struct collection *)[i], options, err)) {
            return false;
        }
    }
    builder_close(&request->reply);
    expiry_report_rules(request, database, subject.collection);
    if (args->history) {
        add_history(request, database != NULL || subject.collection != NULL ? &chosen : NULL);
    }
    return builder_size(&request->reply) <= DOCUMENT_SIZE_MAX ||
           error_set(err, ERROR_BSON_OBJECT_TOO_LARGE,
                     "the report would take more than 16 MB; ask for fewer collections");
}

static bool report_run(struct request *request, const void *arguments, struct error *err) {
    const struct report_args *args = arguments;
    if (request->collection == NULL && !value_equal(request->argument, value_int32(1), NULL)) {
        return error_set(err, ERROR_INVALID_NAMESPACE, "expiryReport needs the name of a collection, or 1 for all");
    }
    bool is_dry_run = args->pattern.size > 0 || args->name != NULL || !value_is_nullish(args->lifetime) ||
                      args->filter.size > 0 || args->rule.size > 0;
    return is_dry_run ? expiry_report_dry_run(request, args, err) : report_state(request, args, err);
}

const struct command command_expiry_report = {.name = "expiryReport",
                                              .run = report_run,
                                              .options = report_options,
                                              .args_size = sizeof(struct report_args),
                                              .flags = COMMAND_ON_COLLECTION | COMMAND_OR_DATABASE};
