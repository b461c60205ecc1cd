#include "server/http/overview.h"

#include "base/clock.h"
#include "command/core/namespace.h"
#include "command/monitor/trends.h"
#include "command/monitor/usage.h"
#include "data/erasure/erasure.h"
#include "data/ttl/statistics.h"
#include "doc/readable.h"
#include "expiry/eraser.h"
#include "expiry/rule_report.h"
#include "log/replica.h"

enum {
    ENTRIES_MAX = 200 * 1000, /* Read in all, unless there are so many indexes that each would get less than: */
    ENTRIES_MIN = 64,
    PATIENCE_US = 10 * 1000 * 1000,
};

static void add_count(struct builder *out, const char *name, int64_t count) {
    builder_add(out, name, value_int64(count));
}

static void add_traffic(struct service *service, struct builder *out) {
    struct usage_totals totals = usage_totals(service->usage);
    add_count(out, "connections", service->connections.current);
    add_count(out, "connectionsRefused", service->connections.rejected);
    add_count(out, "bytesIn", totals.bytes_in);
    add_count(out, "bytesOut", totals.bytes_out);
    builder_open_document(out, "operations");
    usage_add_operations(totals, out);
    builder_close(out);
}

/* The cause is left to the log, since it may quote a key. */
static bool store_has_failed(struct engine *engine) {
    struct error cause;
    return !engine_check_store(engine, &cause);
}

static void add_storage(struct engine *engine, struct builder *out) {
    struct engine_stats stats = engine_stats(engine);
    add_count(out, "tableFileBytes", stats.table_file_bytes);
    add_count(out, "logBytes", stats.log_bytes);
    add_count(out, "memtableBytes", stats.memtable_bytes);
    add_count(out, "cacheBytes", stats.cache_bytes);
    add_count(out, "compactionDebtBytes", stats.compaction_debt_bytes);
    add_count(out, "diskTotalBytes", stats.disk_total_bytes);
    add_count(out, "diskFreeBytes", stats.disk_free_bytes);
    builder_add(out, "diskFull", value_bool(stats.is_disk_full));
    builder_add(out, "storeFailed", value_bool(store_has_failed(engine)));
}

static void add_erasure(struct service *service, struct builder *out) {
    struct erasure_state state = erasure_state(service->engine, out->bytes.arena);
    struct eraser_stats stats = eraser_stats(service->eraser);
    add_count(out, "erasedThroughMillis", state.through_ms);
    add_count(out, "eraseWithinMillis", stats.within_ms);
    add_count(out, "erasureOverdueMillis", stats.overdue_ms);
    builder_add(out, "erasureHeld", value_bool(state.holds.size > 0));
    add_count(out, "erasureRounds", stats.rounds);
    add_count(out, "erasureBytes", stats.rewritten_bytes);
}

static void add_replica(struct replica *replica, struct builder *out) {
    static const char *const state_names[] = {
        [MEMBER_STARTUP] = "startup", [MEMBER_PRIMARY] = "primary", [MEMBER_SECONDARY] = "secondary",
        [MEMBER_COPYING] = "copying", [MEMBER_DOWN] = "down",       [MEMBER_REMOVED] = "removed",
    };
    struct replica_view view;
    replica_view(replica, &view);
    builder_add(out, "setName", value_text(replica_name(replica)));
    builder_add(out, "state", value_text(state_names[view.state]));
    builder_add(out, "knowsPrimary", value_bool(view.primary[0] != '\0'));
    add_count(out, "members", (int64_t)view.config.member_count);
    add_count(out, "term", (int64_t)view.term);
    add_count(out, "appliedSeconds", (int64_t)(replica_time(replica) >> 32));
}

const char *overview_trouble(struct engine *engine) {
    struct replica *replica = engine_replica(engine);
    enum member_state state = replica != NULL ? replica_state(replica) : MEMBER_PRIMARY;
    if (state != MEMBER_PRIMARY && state != MEMBER_SECONDARY) {
        return "this member is neither primary nor secondary; see rs.status()";
    }
    if (engine_disk_is_full(engine)) {
        return "the disk is full, so writes are refused; reads and expiry go on";
    }
    return store_has_failed(engine) ? "the store fails every write; see the log" : NULL;
}

static void add_server(struct service *service, struct builder *out) {
    struct expiry_settings settings = expiry_settings(service->expiry);
    const char *trouble = overview_trouble(service->engine);
    int64_t leap_ms = report_clock_leap_ms(service->expiry);
    builder_add(out, "host", value_text(service->host_and_port));
    add_count(out, "port", service->host.port);
    builder_add(out, "version", value_text(EBB_VERSION));
    add_count(out, "uptimeMillis", (clock_steady_us() - service->started_us) / 1000);
    builder_add(out, "mode", value_text(!settings.enabled ? "brake" : settings.sleep_s > 0 ? "periodic" : "exact"));
    builder_add(out, "clockGuardTripped", value_bool(leap_ms > 0));
    add_count(out, "clockLeapMillis", leap_ms);
    add_count(out, "removedDocuments", expiry_metrics(service->expiry).deleted_documents);
    builder_add(out, "trouble", trouble != NULL ? value_text(trouble) : value_missing());
    add_erasure(service, out);
    add_traffic(service, out);
    add_storage(service->engine, out);
    if (engine_replica(service->engine) != NULL) {
        add_replica(engine_replica(service->engine), out);
    }
}

static void add_steering(const struct index_report *report, struct builder *out) {
    const struct steering *steering = &report->index->steering;
    const char *hold = hold_name(report->hold);
    builder_add(out, "held", value_bool(hold != NULL));
    builder_add(out, "heldBy", hold != NULL ? value_text(hold) : value_missing());
    builder_add(out, "paused", value_bool(steering->paused));
    add_count(out, "maxPerSecond", steering->documents_a_second);
    add_count(out, "keepMillis", steering->keep_ms);
    builder_add(out, "hasHours", value_bool(steering->opens_ms != steering->closes_ms));
    builder_add(out, "hours", document_get(steering->settings, "hours"));
}

static void add_coming(const struct index_report *report, struct report_options options, struct builder *out) {
    static const char *const spans[REPORT_SPAN_COUNT] = {"minute", "hour", "day", "week"};
    if (report->next_deadline_ms != DEADLINE_NEVER) {
        add_count(out, "nextDeadlineMillis", report->next_deadline_ms);
    }
    builder_open_document(out, "due");
    for (size_t i = 0; i < REPORT_SPAN_COUNT; i++) {
        add_count(out, spans[i], report->due[i]);
    }
    builder_close(out);
    add_count(out, "stepMillis", options.step_ms);
    builder_open_array(out, "forecast");
    for (size_t i = 0; i < options.steps; i++) {
        builder_push(out, value_integer(report->forecast[i]));
    }
    builder_close(out);
}

/* Which trends to add. */
struct look_back {
    struct trends *trends;
    int span;
};

/* To fit, it is the shortest span that reaches back to the start. */
static struct look_back choose_past(struct service *service, int wanted) {
    int64_t uptime_ms = (clock_steady_us() - service->started_us) / 1000;
    return (struct look_back){service->trends, wanted == PAST_TO_FIT ? (int)trend_span_for(uptime_ms) : wanted};
}

static void add_server_past(struct look_back past, struct builder *out) {
    if (past.span == PAST_NONE) {
        return;
    }
    struct trend_line backlog = trends_read(past.trends, NULL, FIGURE_BACKLOG, past.span);
    add_count(out, "removedPerSecond", trends_latest(past.trends, FIGURE_REMOVAL_RATE));
    add_count(out, "operationsPerSecond", trends_latest(past.trends, FIGURE_OPERATION_RATE));
    add_count(out, "exactBacklogMax", TRENDS_EXACT_BACKLOG_MAX);
    builder_open_document(out, "past");
    trends_add_server(past.trends, past.span, &backlog, out);
    builder_close(out);
}

static void add_index_past(struct look_back past, const struct index *index, struct builder *out) {
    static const char *const names[FIGURE_COUNT] = {
        [FIGURE_BACKLOG] = "backlog", [FIGURE_DISK] = "diskBytes", [FIGURE_DATA] = "dataBytes"};
    if (past.span == PAST_NONE) {
        return;
    }
    builder_open_document(out, "past");
    for (int figure = FIGURE_BACKLOG; figure < FIGURE_COUNT; figure++) {
        struct trend_line line = trends_read(past.trends, index, figure, past.span);
        trends_add_line(out, names[figure], &line);
    }
    builder_close(out);
}

static void add_index(const struct index_report *report, struct report_options options, struct look_back past,
                      struct builder *out) {
    builder_open_document(out, NULL);
    builder_add(out, "name", value_text(report->index->name));
    add_count(out, "lifetimeSeconds", report->index->lifetime_s);
    add_count(out, "backlog", report->backlog);
    add_count(out, "backlogBytes", report->backlog_bytes);
    add_count(out, "lagMillis", report->lag_ms);
    add_count(out, "overdueMillis", report->overdue_ms);
    add_count(out, "removedDocuments", report->removed_documents);
    add_count(out, "removedBytes", report->removed_bytes);
    add_count(out, "displaced", report->displaced);
    add_count(out, "wrongTypeWrites", report->wrong_type_writes);
    builder_add(out, "estimated", value_bool(report->estimated));
    if (report->index->trims) {
        builder_add(out, "trims", value_bool(true));
    } else {
        add_count(out, "neverExpire", report->never_expire);
        builder_add(out, "neverExpireEstimated", value_bool(report->never_expire_estimated));
    }
    add_index_past(past, report->index, out);
    add_steering(report, out);
    add_coming(report, options, out);
    builder_close(out);
}

static void add_collection(struct collection *collection, const struct report *report, struct report_options options,
                           struct look_back past, struct builder *out) {
    const struct schema *schema = report->schema;
    struct collection_size size = collection_size(collection);
    builder_open_document(out, NULL);
    builder_add(out, "db", value_text(schema->database));
    builder_add(out, "name", value_text(schema->name));
    add_count(out, "nowMillis", report->now_ms);
    add_count(out, "documents", size.documents);
    add_count(out, "dataBytes", size.bytes);
    add_count(out, "diskBytes", collection_total_disk_bytes(collection, schema));
    builder_open_array(out, "indexes");
    for (size_t i = 0; i < report->index_count; i++) {
        add_index(&report->indexes[i], options, past, out);
    }
    builder_close(out);
    builder_close(out);
}

static int64_t count_ttl_indexes(struct collection_list list) {
    int64_t count = 0;
    for (size_t i = 0; i < list.count; i++) {
        const struct schema *schema = collection_schema(list.items[i]);
        for (size_t position = 0; position < schema->index_count; position++) {
            count += index_is_swept(&schema->indexes[position]);
        }
        schema_release(schema);
    }
    return count;
}

static bool add_collections(struct service *service, struct operation *op, int64_t span_s, struct look_back past,
                            struct builder *out, struct error *err) {
    struct collection_list list = catalog_list(service->engine, NULL, &op->arena);
    int64_t entries_max = max_int64(ENTRIES_MAX / max_int64(count_ttl_indexes(list), 1), ENTRIES_MIN);
    int64_t allowance = STATISTICS_STEP_MAX;
    builder_open_array(out, "collections");
    for (size_t i = 0; i < list.count; i++) {
        struct report_options options = {.entries_max = entries_max, .allowance = &allowance};
        struct report report;
        if (!operation_check(op, err) ||
            !forecast_report(service->expiry, op, list.items[i], span_s, &options, &report, err)) {
            if (err->code != ERROR_NAMESPACE_NOT_FOUND) {
                return false;
            }
        } else if (report.index_count > 0) {
            add_collection(list.items[i], &report, options, past, out);
        }
    }
    builder_close(out);
    return true;
}

/* Of a failure it gives only the code's name, since the message may quote a document. */
static void add_rule(const struct rule_report *report, struct builder *out) {
    struct value failure =
        report->failure.code != 0 ? value_text(error_code_name(report->failure.code)) : value_missing();
    builder_open_document(out, NULL);
    builder_add(out, "db", value_text(arena_copy_text(out->bytes.arena, namespace_database(report->ns))));
    builder_add(out, "collection", value_text(namespace_collection(report->ns)));
    builder_add(out, "name", value_text(report->name));
    builder_add(out, "kind", value_text(rule_kind_name(report->kind)));
    builder_add(out, "index", report->is_lifted ? value_missing() : value_text(report->index_name));
    builder_add(out, "waiting", value_bool(report->waits));
    add_count(out, "documents", report->documents);
    if (report->target != NULL) {
        builder_add(out, "target", value_text(report->target));
        add_count(out, "pending", report->pending);
        add_count(out, "lagMillis", report->lag_ms);
        builder_add(out, "failing", value_bool(report->failure.code != 0));
        builder_add(out, "failure", failure);
    }
    builder_add(out, "misfits", report->kind == RULE_ROLL_UP ? value_int64(report->misfits) : value_missing());
    builder_add(out, "scansTarget", report->kind == RULE_CASCADE ? value_bool(report->scans_target) : value_missing());
    builder_add(out, "overBudget", report->kind == RULE_EVICT ? value_bool(report->is_over_budget) : value_missing());
    builder_close(out);
}

static void add_rules(struct engine *engine, struct arena *scratch, struct builder *out) {
    struct rule_reports reports = rule_reports(engine, NULL, NULL, scratch);
    builder_open_array(out, "rules");
    for (size_t i = 0; i < reports.count; i++) {
        add_rule(&reports.items[i], out);
    }
    builder_close(out);
}

bool overview_take(struct service *service, struct overview_options options, struct arena *arena, struct slice *out,
                   struct error *err) {
    struct builder overview = builder_document(arena);
    struct operation op;
    operation_attach(&op, engine_operations(service->engine), "HTTPStatus", NULL);
    operation_begin(&op, "command", "", (struct slice){0});
    op.deadline_us = clock_steady_us() + PATIENCE_US;
    add_server(service, &overview);
    struct look_back past = choose_past(service, options.past);
    add_server_past(past, &overview);
    add_rules(service->engine, &op.arena, &overview);
    bool ok = add_collections(service, &op, options.span_s, past, &overview, err);
    operation_end(&op);
    operation_detach(&op);
    *out = ok ? document_readable(arena, builder_finish(&overview)) : (struct slice){0};
    return ok;
}
