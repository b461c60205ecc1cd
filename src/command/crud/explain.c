#include "command/crud/explain.h"

#include "base/clock.h"
#include "query/find.h"
#include "query/pipeline/pipeline.h"

/* The reply repeats the command, unless that could make it too large. */
enum { ECHOED_COMMAND_SIZE_MAX = MIB };

static void add_server(struct service *service, struct builder *out) {
    const char *colon = strrchr(service->host_and_port, ':');
    builder_open_document(out, "serverInfo");
    builder_add(out, "host", value_string(slice_of(service->host_and_port, (size_t)(colon - service->host_and_port))));
    builder_add(out, "port", value_integer(strtoll(colon + 1, NULL, 10)));
    builder_add(out, "version", value_text(MONGODB_VERSION));
    builder_close(out);
    builder_open_document(out, "serverParameters");
    builder_add(out, "internalDocumentSourceGroupMaxMemoryBytes",
                value_integer(service->parameters.group_memory_bytes));
    builder_add(out, "internalQueryMaxBlockingSortMemoryUsageBytes",
                value_integer(service->parameters.sort_memory_bytes));
    builder_close(out);
}

bool explain_reply(struct request *request, struct slice command, const void *args, enum explain_verbosity verbosity,
                   struct error *err) {
    builder_add(&request->reply, "explainVersion", value_text("1"));
    if (!request->command->explain(request, args, verbosity, err)) {
        return false;
    }
    if (command.size <= ECHOED_COMMAND_SIZE_MAX) {
        builder_add(&request->reply, "command", value_document(command));
    }
    add_server(request->service, &request->reply);
    return true;
}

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
