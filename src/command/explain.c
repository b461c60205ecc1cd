#include "command/explain.h"

#include "base/clock.h"
#include "command/commands.h"
#include "query/find.h"
#include "query/pipeline/pipeline.h"

/* The reply repeats the command, unless that could make it too large. */
enum { ECHOED_COMMAND_SIZE_MAX = MIB };

static bool explain_run(struct request *request, struct source *source, enum explain_verbosity verbosity,
                        struct error *err) {
    struct row row = {.document = document_empty()};
    while (verbosity != EXPLAIN_QUERY_PLANNER && !row_is_end(row)) {
        if (!source_next(source, request->op, &row, err)) {
            return false;
        }
    }
    return true;
}

static void add_plan(struct request *request, const struct source *source, enum explain_verbosity verbosity) {
    struct builder *out = &request->reply;
    builder_open_document(out, "queryPlanner");
    builder_add(out, "namespace", value_text(request->ns));
    builder_open_document(out, "winningPlan");
    source_explain(source, false, out);
    builder_close(out);
    find_explain_choice(source, out);
    builder_close(out);
    if (verbosity == EXPLAIN_QUERY_PLANNER) {
        return;
    }
    struct operation_counts work = find_work(source);
    builder_open_document(out, "executionStats");
    builder_add(out, "executionSuccess", value_bool(true));
    builder_add(out, "nReturned", value_integer(source->returned));
    builder_add(out, "executionTimeMillis", value_integer((clock_steady_us() - request->op->status.started_us) / 1000));
    builder_add(out, "totalKeysExamined", value_integer(work.keys_examined));
    builder_add(out, "totalDocsExamined", value_integer(work.docs_examined));
    builder_open_document(out, "executionStages");
    source_explain(source, true, out);
    builder_close(out);
    builder_close(out);
}

bool explain_source(struct request *request, struct source *source, enum explain_verbosity verbosity,
                    struct error *err) {
    bool ok = explain_run(request, source, verbosity, err);
    if (ok) {
        add_plan(request, source, verbosity);
    }
    source_close(source);
    return ok;
}

bool explain_pipeline(struct request *request, struct source *pipeline, enum explain_verbosity verbosity,
                      struct error *err) {
    struct source *scan = pipeline_scan(pipeline);
    if (scan == pipeline) {
        return explain_source(request, pipeline, verbosity, err);
    }
    bool ok = explain_run(request, pipeline, verbosity, err);
    if (ok) {
        builder_open_array(&request->reply, "stages");
        if (scan != NULL) {
            builder_open_document(&request->reply, NULL);
            builder_open_document(&request->reply, "$cursor");
            add_plan(request, scan, verbosity);
            builder_close(&request->reply);
            builder_close(&request->reply);
        }
        pipeline_explain_stages(pipeline, verbosity != EXPLAIN_QUERY_PLANNER, &request->reply);
        builder_close(&request->reply);
    }
    source_close(pipeline);
    return ok;
}

struct explain_args {
    const char *verbosity;
};

static bool read_verbosity(const char *name, enum explain_verbosity *out, struct error *err) {
    static const char *const names[] = {[EXPLAIN_QUERY_PLANNER] = "queryPlanner",
                                        [EXPLAIN_EXECUTION_STATS] = "executionStats",
                                        [EXPLAIN_ALL_PLANS] = "allPlansExecution"};
    *out = EXPLAIN_ALL_PLANS;
    for (size_t i = 0; name != NULL && i < COUNT_OF(names); i++) {
        if (strcmp(name, names[i]) == 0) {
            *out = (enum explain_verbosity)i;
            return true;
        }
    }
    return name == NULL ||
           error_set(err, ERROR_BAD_VALUE, "verbosity is queryPlanner, executionStats or allPlansExecution, not \"%s\"",
                     name);
}

static bool explain_command_run(struct request *request, const void *data, struct error *err) {
    const struct explain_args *args = data;
    struct value explained = request->argument;
    enum explain_verbosity verbosity = EXPLAIN_ALL_PLANS;
    const void *inner_args = NULL;
    if (explained.type != BSON_TYPE_DOCUMENT) {
        return options_refuse_type("explain", "explain", "object", explained, err);
    }
    if (!read_verbosity(args->verbosity, &verbosity, err) ||
        !request_enter(request, explained.bytes, &inner_args, err)) {
        return false;
    }
    if (request->command->explain == NULL) {
        return error_set(err, ERROR_ILLEGAL_OPERATION, "%s has no plan to explain", request->command->name);
    }
    builder_add(&request->reply, "explainVersion", value_text("1"));
    if (!request->command->explain(request, inner_args, verbosity, err)) {
        return false;
    }
    if (explained.bytes.size <= ECHOED_COMMAND_SIZE_MAX) {
        builder_add(&request->reply, "command", explained);
    }
    return true;
}

static const struct option_spec explain_options[] = {
    {"verbosity", OPTION_STRING, offsetof(struct explain_args, verbosity)},
    {0},
};

const struct command command_explain = {.name = "explain",
                                        .run = explain_command_run,
                                        .options = explain_options,
                                        .args_size = sizeof(struct explain_args),
                                        .flags = COMMAND_READS | COMMAND_STABLE_API};
