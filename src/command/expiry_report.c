/* expiryReport: the state of TTL indexes, or the dry run of a rule. */
#include "command/collection_options.h"
#include "command/commands.h"
#include "command/index_spec.h"
#include "command/reports.h"
#include "command/subject.h"
#include "doc/compare.h"
#include "expiry/preview.h"
#include "expiry/report.h"

struct report_args {
    struct slice forecast;
    int64_t entries_max;
    struct slice pattern;
    const char *name;
    struct value lifetime;
    struct slice filter;
};

#define AT(field) offsetof(struct report_args, field)
static const struct option_spec report_options[] = {
    {"forecast", OPTION_DOCUMENT, AT(forecast)},
    {"maxEntries", OPTION_INTEGER, AT(entries_max), .min = 1, .max = INT64_MAX},
    {"keyPattern", OPTION_DOCUMENT, AT(pattern)},
    {"name", OPTION_STRING, AT(name)},
    {"expireAfterSeconds", OPTION_VALUE, AT(lifetime)},
    {"partialFilterExpression", OPTION_DOCUMENT, AT(filter)},
    {0},
};
#undef AT

struct forecast_args {
    int64_t step_s;
    int64_t steps;
};

static const struct option_spec forecast_options[] = {
    {"stepSeconds", OPTION_INTEGER, offsetof(struct forecast_args, step_s), .min = 1, .max = INT32_MAX, .required = true},
    {"steps", OPTION_INTEGER, offsetof(struct forecast_args, steps), .min = 1, .max = REPORT_STEPS_MAX, .required = true},
    {0},
};

static void add_count(struct builder *out, const char *name, int64_t count) {
    builder_add(out, name, value_integer(count));
}

void report_clock_guard(struct service *service, struct builder *out) {
    int64_t leap_ms = report_clock_leap_ms(service->expiry);
    builder_add(out, "tripped", value_bool(leap_ms > 0));
    add_count(out, "leapMillis", leap_ms);
    add_count(out, "toleranceSecs", service->parameters.clock_tolerance_s);
}

static void add_heading(struct request *request, int64_t now_ms) {
    struct builder *out = &request->reply;
    struct expiry_settings settings = expiry_settings(request->service->expiry);
    const char *mode = settings.sleep_s > 0 ? "periodic" : "exact";
    builder_add(out, "ns", request->collection != NULL ? value_text(request->ns) : value_missing());
    builder_add(out, "now", value_date(now_ms));
    builder_add(out, "mode", value_text(settings.enabled ? mode : "brake"));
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

static void add_index(struct builder *out, const char *ns, const struct index_report *report, size_t steps) {
    const struct index *index = report->index;
    builder_open_document(out, NULL);
    builder_add(out, "ns", value_text(ns));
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
        add_index(&request->reply, report.schema->ns, &report.indexes[i], options.steps);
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
                indexes += index_expires(&schema->indexes[i]);
            }
        }
    }
    return indexes;
}

static bool report_state(struct request *request, const struct report_args *args, struct error *err) {
    struct engine *engine = request->service->engine;
    struct forecast_args forecast = {0};
    struct subject subject = {0};
    if ((args->forecast.size > 0 &&
         !options_parse(forecast_options, "expiryReport.forecast", args->forecast, request->arena, &forecast, err)) ||
        (request->collection != NULL && !subject_require(request, request->ns, &subject, err))) {
        return false;
    }
    const char *database = strcmp(request->database, "admin") == 0 ? NULL : request->database;
    struct collection_list all = subject.collection != NULL ? (struct collection_list){&subject.collection, 1}
                                                            : catalog_list(engine, database, request->arena);
    struct buffer chosen = {.arena = request->arena};
    int64_t indexes = max_int64(choose_collections(request, all, &chosen), 1);
    struct report_options options = {
        .entries_max = args->entries_max > 0 ? max_int64(args->entries_max / indexes, 1) : 0,
        .steps = (size_t)forecast.steps,
        .step_ms = forecast.step_s * SECOND_MS,
    };
    add_heading(request, horizon_clock_ms(engine_horizon(engine)));
    builder_open_array(&request->reply, "indexes");
    for (size_t i = 0; i < BUFFER_COUNT(&chosen, struct collection *); i++) {
        if (!add_collection(request, BUFFER_ITEMS(&chosen, struct collection *)[i], options, err)) {
            return false;
        }
    }
    builder_close(&request->reply);
    return true;
}

/* *out is NULL for an index that is not yet made, as one with a filter of the request's own is taken to be. */
static bool find_existing(const struct schema *schema, const struct report_args *args, const struct index **out,
                          struct error *err) {
    *out = NULL;
    if ((args->name != NULL) == (args->pattern.size > 0) || (args->name != NULL && args->filter.size > 0)) {
        return error_set(err, ERROR_INVALID_OPTIONS,
                         "a dry run needs either a keyPattern, which may come with a partialFilterExpression, or the "
                         "name of an index");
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
    struct value lifetime = value_is_nullish(args->lifetime) ? document_get(spec, "expireAfterSeconds") : args->lifetime;
    if (value_is_missing(lifetime)) {
        return error_set(err, ERROR_INVALID_OPTIONS, "a dry run needs expireAfterSeconds, unless the index has some");
    }
    if (existing == &schema->indexes[0] && schema->clustered) {
        int64_t seconds = 0;
        bool ok = lifetime_read(lifetime, &seconds, err);
        *out = document_with(arena, spec, "expireAfterSeconds", value_int64(seconds));
        return ok;
    }
    struct index_context context = {.arena = arena, .collation = existing != NULL ? NULL : schema->collation};
    return index_spec_normalize(&context, document_with(arena, spec, "expireAfterSeconds", lifetime), out, err);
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

/* Sample ids are data, and so is what a filter of the client's choice counts. */
static bool dry_run(struct request *request, const struct report_args *args, struct error *err) {
    if (request->collection == NULL || args->forecast.size > 0 || args->entries_max > 0) {
        return error_set(err, ERROR_INVALID_OPTIONS,
                         "a dry run needs the name of a collection, and takes neither forecast nor maxEntries");
    }
    struct subject subject;
    const struct index *existing = NULL;
    struct slice spec;
    struct preview preview;
    if (!access_require(request, ACTION_FIND, (struct resource){request->database, request->collection}, err) ||
        !subject_require(request, request->ns, &subject, err) || !find_existing(subject.schema, args, &existing, err) ||
        !make_spec(request, subject.schema, existing, args, &spec, err) ||
        !preview_rule(request->op, subject.collection, spec, &preview, err)) {
        return false;
    }
    add_heading(request, preview.now_ms);
    builder_add(&request->reply, "index", existing != NULL ? value_text(existing->name) : value_missing());
    add_preview(&request->reply, &preview);
    return builder_size(&request->reply) <= DOCUMENT_SIZE_MAX ||
           error_set(err, ERROR_BSON_OBJECT_TOO_LARGE, "the advice would take more than 16 MB; use a smaller filter");
}

static bool report_run(struct request *request, const void *arguments, struct error *err) {
    const struct report_args *args = arguments;
    if (request->collection == NULL && !value_equal(request->argument, value_int32(1), NULL)) {
        return error_set(err, ERROR_INVALID_NAMESPACE, "expiryReport needs the name of a collection, or 1 for all");
    }
    bool is_dry_run =
        args->pattern.size > 0 || args->name != NULL || !value_is_nullish(args->lifetime) || args->filter.size > 0;
    return is_dry_run ? dry_run(request, args, err) : report_state(request, args, err);
}

const struct command command_expiry_report = {.name = "expiryReport",
                                              .run = report_run,
                                              .options = report_options,
                                              .args_size = sizeof(struct report_args),
                                              .flags = COMMAND_ON_COLLECTION | COMMAND_OR_DATABASE};
