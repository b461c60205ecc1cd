/* The use of each collection: the top command, and $collStats' latencyStats and queryExecStats. */
#include "command/core/subject.h"
#include "command/monitor/reports.h"
#include "command/monitor/usage.h"

static void add_time(struct builder *out, const char *name, struct usage_time time) {
    builder_open_document(out, name);
    builder_add(out, "time", value_int64(time.duration_us));
    builder_add(out, "count", value_int64(time.count));
    builder_close(out);
}

struct slice report_latency(struct request *request, const char *ns) {
    struct usage_of_collection usage = usage_of_collection(request->service->usage, ns);
    struct builder stats = builder_document(request->arena);
    usage_add_latencies(usage.uses, &stats);
    return builder_finish(&stats);
}

struct slice report_scans(struct request *request, const char *ns) {
    struct usage_of_collection usage = usage_of_collection(request->service->usage, ns);
    struct builder stats = builder_document(request->arena);
    builder_open_document(&stats, "collectionScans");
    builder_add(&stats, "total", value_int64(usage.scans));
    builder_add(&stats, "nonTailable", value_int64(usage.scans - usage.tailable_scans));
    builder_close(&stats);
    return builder_finish(&stats);
}

static bool top_run(struct request *request, UNUSED const void *args, UNUSED struct error *err) {
    static const char *const kind_names[KIND_COUNT] = {
        [KIND_COMMAND] = "commands", [KIND_QUERY] = "queries", [KIND_GETMORE] = "getmore",
        [KIND_INSERT] = "insert",    [KIND_UPDATE] = "update", [KIND_REMOVE] = "remove",
    };
    struct builder *reply = &request->reply;
    struct collection_list list = catalog_list(request->service->engine, NULL, request->arena);
    builder_open_document(reply, "totals");
    builder_add(reply, "note", value_text("times are in microseconds"));
    for (size_t i = 0; i < list.count; i++) {
        const char *ns = subject_of(request, list.items[i]).schema->ns;
        struct usage_of_collection usage = usage_of_collection(request->service->usage, ns);
        struct usage_time total = {0};
        for (size_t use = 0; use < OPERATION_USE_COUNT; use++) {
            total.count += usage.uses[use].count;
            total.duration_us += usage.uses[use].duration_us;
        }
        builder_open_document(reply, ns);
        add_time(reply, "total", total);
        add_time(reply, "readLock", usage.uses[OPERATION_READS]);
        add_time(reply, "writeLock", usage.uses[OPERATION_WRITES]);
        for (size_t kind = 0; kind < KIND_COUNT; kind++) {
            add_time(reply, kind_names[kind], usage.kinds[kind]);
        }
        builder_close(reply);
    }
    builder_close(reply);
    return true;
}

const struct command command_top = {.name = "top", .run = top_run, .flags = COMMAND_ADMIN_ONLY | COMMAND_ANY_FIELDS};
