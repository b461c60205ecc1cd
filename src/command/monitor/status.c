/* The serverStatus command. */
#include <stdio.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/clock.h"
#include "command/core/membership.h"
#include "command/core/namespace.h"
#include "command/core/sessions.h"
#include "command/core/transactions.h"
#include "command/monitor/refusals.h"
#include "command/monitor/reports.h"
#include "command/monitor/usage.h"
#include "data/history/history.h"

static void add_long(struct builder *out, const char *name, int64_t number) {
    builder_add(out, name, value_int64(number));
}

static void count_active_client(void *count, const struct operation_status *status) {
    *(int64_t *)count += status->active && status->client != NULL;
}

static void add_connections(struct service *service, struct builder *out) {
    int64_t current = service->connections.current;
    int64_t active = 0;
    operations_visit(engine_operations(service->engine), count_active_client, &active);
    builder_add(out, "current", value_integer(current));
    builder_add(out, "available", value_integer(max_int64(service->connections.max - current, 0)));
    builder_add(out, "totalCreated", value_integer(service->connections.created));
    builder_add(out, "rejected", value_integer(service->connections.rejected));
    builder_add(out, "active", value_integer(active));
}

static void add_catalog(struct service *service, struct builder *out) {
    struct arena arena = {0};
    struct collection_list all = catalog_list_unsorted(service->engine, &arena);
    int64_t collections = 0;
    int64_t capped = 0;
    int64_t clustered = 0;
    int64_t series = 0;
    int64_t views = 0;
    int64_t internal_collections = 0;
    int64_t internal_views = 0;
    for (size_t i = 0; i < all.count; i++) {
        const struct schema *schema = collection_schema(all.items[i]);
        if (strcmp(schema->database, "admin") == 0 || namespace_is_internal(schema->database) ||
            namespace_is_reserved(schema->name)) {
            ++*(schema->view_on != NULL ? &internal_views : &internal_collections);
        } else {
            ++*(schema->view_on != NULL ? &views : schema->series != NULL ? &series : &collections);
            capped += value_is_true(document_get(schema->options, "capped"));
            clustered += value_is_true(document_get(schema->options, "clusteredIndex"));
        }
        schema_release(schema);
    }
    arena_free(&arena);
    builder_add(out, "collections", value_integer(collections));
    builder_add(out, "capped", value_integer(capped));
    builder_add(out, "clustered", value_integer(clustered));
    builder_add(out, "timeseries", value_integer(series));
    builder_add(out, "views", value_integer(views));
    builder_add(out, "internalCollections", value_integer(internal_collections));
    builder_add(out, "internalViews", value_integer(internal_views));
}

static void add_sessions(struct service *service, struct builder *out) {
    builder_add(out, "activeSessionsCount", value_integer(sessions_count(service->sessions)));
}

static void add_transactions(struct service *service, struct builder *out) {
    struct arena arena = {0};
    struct buffer open = transactions_list(service->transactions, &arena);
    int64_t count = (int64_t)BUFFER_COUNT(&open, struct transaction_status);
    int64_t active = 0;
    for (int64_t i = 0; i < count; i++) {
        active += BUFFER_ITEMS(&open, struct transaction_status)[i].is_active;
    }
    arena_free(&arena);
    struct transactions_stats stats = transactions_stats(service->transactions);
    add_long(out, "currentActive", active);
    add_long(out, "currentInactive", count - active);
    add_long(out, "currentOpen", count);
    add_long(out, "totalAborted", stats.aborted);
    add_long(out, "totalCommitted", stats.committed);
    add_long(out, "totalStarted", stats.started);
}

static void add_network(struct service *service, struct builder *out) {
    struct usage_totals totals = usage_totals(service->usage);
    add_long(out, "bytesIn", totals.bytes_in);
    add_long(out, "bytesOut", totals.bytes_out);
    add_long(out, "numRequests", totals.messages);
}

static void add_opcounters(struct service *service, struct builder *out) {
    usage_add_operations(usage_totals(service->usage), out);
}

static void add_storage_engine(struct service *service, struct builder *out) {
    struct engine_stats stats = engine_stats(service->engine);
    builder_add(out, "name", value_text("rocksdb"));
    builder_add(out, "persistent", value_bool(true));
    builder_add(out, "readOnly", value_bool(false));
    add_long(out, "cacheBytesMax", stats.cache_bytes_max);
    add_long(out, "cacheBytes", stats.cache_bytes);
    add_long(out, "memtableBytes", stats.memtable_bytes);
    add_long(out, "tableFileBytes", stats.table_file_bytes);
    add_long(out, "writeAheadLogBytes", stats.log_bytes);
    add_long(out, "compactionDebtBytes", stats.compaction_debt_bytes);
    add_long(out, "diskTotalBytes", stats.disk_total_bytes);
    add_long(out, "diskFreeBytes", stats.disk_free_bytes);
    add_long(out, "diskFloorBytes", stats.disk_floor_bytes);
    add_long(out, "ballastBytes", stats.ballast_bytes);
    builder_add(out, "diskFull", value_bool(stats.is_disk_full));
    struct error failure;
    if (!engine_check_store(service->engine, &failure)) {
        builder_add(out, "failure", value_text(failure.message));
    }
}

static void add_memory(UNUSED struct service *service, struct builder *out) {
    char pages[128] = ""; /* The virtual size, then the resident size. */
    FILE *file = fopen("/proc/self/statm", "re");
    bool is_known = file != NULL && fgets(pages, sizeof pages, file) != NULL;
    if (file != NULL) {
        fclose(file);
    }
    char *rest = NULL;
    int64_t virtual_pages = strtoll(pages, &rest, 10);
    int64_t resident_pages = strtoll(rest, NULL, 10);
    builder_add(out, "bits", value_int32(sizeof(void *) * CHAR_BIT));
    builder_add(out, "resident", value_integer(resident_pages * sysconf(_SC_PAGESIZE) / MIB));
    builder_add(out, "virtual", value_integer(virtual_pages * sysconf(_SC_PAGESIZE) / MIB));
    builder_add(out, "supported", value_bool(is_known));
    add_long(out, "workingBytes", budget_used());
}

static void add_ttl_metrics(struct expiry_metrics ttl, struct builder *out) {
    builder_open_document(out, "ttl");
    add_long(out, "deletedDocuments", ttl.deleted_documents);
    add_long(out, "deletedKeys", ttl.deleted_keys);
    add_long(out, "durationMicros", ttl.duration_us);
    add_long(out, "examinedDocuments", ttl.examined_documents);
    add_long(out, "examinedKeys", ttl.examined_keys);
    add_long(out, "invalidTTLIndexSkips", 0); /* Ebb refuses to make a TTL index that it would have to skip. */
    add_long(out, "passes", ttl.passes);
    add_long(out, "subPasses", ttl.sub_passes);
    add_long(out, "rangeDeletes", ttl.range_deletes);
    add_long(out, "compactions", ttl.compactions);
    builder_close(out);
}

static void add_metrics(struct service *service, struct builder *out) {
    struct cursors_stats cursors = cursors_stats(service->cursors);
    struct usage_totals totals = usage_totals(service->usage);
    builder_open_document(out, "commands");
    usage_add_commands(service->usage, out);
    builder_close(out);

    builder_open_document(out, "cursor");
    add_long(out, "timedOut", cursors.timed_out);
    add_long(out, "totalOpened", cursors.opened);
    builder_open_document(out, "open");
    add_long(out, "noTimeout", cursors.no_timeout);
    add_long(out, "pinned", cursors.pinned);
    add_long(out, "total", cursors.open);
    builder_close(out);
    builder_close(out);

    builder_open_document(out, "document");
    add_long(out, "deleted", totals.deleted);
    add_long(out, "inserted", totals.inserted);
    add_long(out, "returned", totals.returned);
    add_long(out, "updated", totals.updated);
    builder_close(out);

    builder_open_document(out, "queryExecutor");
    add_long(out, "scanned", totals.keys_examined);
    add_long(out, "scannedObjects", totals.docs_examined);
    builder_close(out);
    add_ttl_metrics(expiry_metrics(service->expiry), out);
}

static void add_change_streams(struct service *service, struct builder *out) {
    struct history_size size;
    struct error err;
    if (history_size(service->engine, &size, &err)) {
        add_long(out, "watched", size.watches);
        add_long(out, "historyBytes", size.kept_bytes);
        add_long(out, "trimmedBytes", size.trimmed_bytes);
    }
}

static void add_unsupported(struct service *service, struct builder *out) {
    refusals_report(service->refusals, out);
}

static const struct {
    const char *name;
    void (*add)(struct service *service, struct builder *out);
} status_sections[] = {
    {"asserts", report_asserts},
    {"catalogStats", add_catalog},
    {"connections", add_connections},
    {"extra_info", report_process},
    {"globalLock", report_queues},
    {"logicalSessionRecordCache", add_sessions},
    {"network", add_network},
    {"opLatencies", report_latencies},
    {"opcounters", add_opcounters},
    {"storageEngine", add_storage_engine},
    {"mem", add_memory},
    {"metrics", add_metrics},
    {"changeStreams", add_change_streams},
    {"clockGuard", report_clock_guard},
    {"transactions", add_transactions},
    {"unsupported", add_unsupported},
};

static bool is_wanted(const struct request *request, const char *section) {
    struct value wanted = document_get(request->body, section);
    return value_is_missing(wanted) || value_is_true(wanted);
}

static bool server_status_run(struct request *request, UNUSED const void *args, UNUSED struct error *err) {
    struct builder *reply = &request->reply;
    int64_t uptime_ms = (clock_steady_us() - request->service->started_us) / 1000;
    int64_t uptime_s = uptime_ms / 1000;
    builder_add(reply, "host", value_text(request->service->host_and_port));
    builder_add(reply, "version", value_text(MONGODB_VERSION));
    builder_add(reply, "process", value_text("ebbd"));
    add_long(reply, "pid", getpid());
    builder_add(reply, "uptime", value_double((double)uptime_s));
    add_long(reply, "uptimeMillis", uptime_ms);
    add_long(reply, "uptimeEstimate", uptime_s);
    builder_add(reply, "localTime", value_date(clock_wall_ms()));
    for (size_t i = 0; i < COUNT_OF(status_sections); i++) {
        if (is_wanted(request, status_sections[i].name)) {
            builder_open_document(reply, status_sections[i].name);
            status_sections[i].add(request->service, reply);
            builder_close(reply);
        }
    }
    if (membership_replica(request) != NULL && is_wanted(request, "repl")) {
        builder_open_document(reply, "repl");
        membership_describe(membership_replica(request), "isWritablePrimary", reply);
        builder_close(reply);
    }
    return true;
}

const struct command command_server_status = {
    .name = "serverStatus", .run = server_status_run, .flags = COMMAND_ANY_FIELDS};
