#include "command/service.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "command/commands.h"
#include "command/core/sessions.h"
#include "command/core/transactions.h"
#include "command/housekeeper.h"
#include "command/monitor/profiler.h"
#include "command/monitor/refusals.h"
#include "command/monitor/trends.h"
#include "command/monitor/usage.h"
#include "data/brake_file.h"
#include "data/open.h"
#include "data/txn/pins.h"
#include "expiry/eraser.h"
#include "expiry/stream_retention.h"
#include "query/cursor.h"

static bool start_parts(struct service *service, const struct service_options *options, struct error *err) {
    struct engine_options engine = options->engine;
    engine.collections_max = service->parameters.collections_max;
    if (!engine_open(&engine, &service->engine, err)) {
        return false;
    }
    if (brake_file_is_there(service->engine)) {
        service->parameters.ttl_enabled = false;
    }
    clock_guard_set_tolerance(engine_clock(service->engine), service->parameters.clock_tolerance_s);
    service->cursors = cursors_new();
    service->transactions = transactions_new(service->cursors);
    service->pins = pins_new(service->engine);
    pins_trim(service->pins, service->parameters.snapshot_window_s, service->parameters.transaction_lifetime_s);
    service->sessions = sessions_new(service->cursors, service->transactions, service->parameters.sessions_max);
    service->profiler = profiler_new(service->engine);
    service->usage = usage_new(commands_name_at);
    service->refusals = refusals_new();
    struct expiry_options expiry = {.settings = parameters_expiry(&service->parameters),
                                    .observer = profiler_note_expiry,
                                    .observer_context = service->profiler,
                                    .manual = options->holds_reaper};
    struct stream_retention_limits history = {&service->parameters.history_bytes, &service->parameters.history_age_s,
                                              &service->parameters.backup_log_bytes, &service->parameters.backup_log_s};
    return expiry_start(service->engine, &expiry, &service->expiry, err) &&
           stream_retention_start(service->engine, history, &service->retention, err) &&
           eraser_start(service->engine, service->parameters.erase_within_s, &service->eraser, err) &&
           trends_start(service, !options->holds_reaper, &service->trends, err) && housekeeper_start(service, err);
}

bool service_open(const struct service_options *options, struct service **out, struct error *err) {
    struct service *service = memory_zeroed(sizeof *service);
    service->parameters = options->parameters;
    service->access = options->access;
    service->host = options->host;
    service->started_us = clock_steady_us();
    turn_init(&service->expiry_turn);
    turn_init(&service->accounts_turn);
    turn_init(&service->defaults_turn);
    turn_init(&service->fsync_turn);
    service->writes = GATE_OPEN;
    char name[HOST_NAME_MAX + 1] = "";
    snprintf(service->host_and_port, sizeof service->host_and_port, "%s:%u",
             gethostname(name, sizeof name) == 0 ? name : "localhost", (uint16_t)options->host.port);

    if (!start_parts(service, options, err)) {
        service_close(service);
        service = NULL;
    }
    *out = service;
    return service != NULL;
}

void service_close(struct service *service) {
    if (service == NULL) {
        return;
    }
    engine_begin_stop(service->engine);
    housekeeper_stop(service->housekeeper);
    trends_stop(service->trends);
    eraser_stop(service->eraser);
    stream_retention_stop(service->retention);
    expiry_stop(service->expiry);
    usage_free(service->usage);
    refusals_free(service->refusals);
    profiler_free(service->profiler);
    sessions_free(service->sessions);
    transactions_free(service->transactions);
    pins_free(service->pins);
    cursors_free(service->cursors);
    engine_close(service->engine);
    turn_destroy(&service->expiry_turn);
    turn_destroy(&service->accounts_turn);
    turn_destroy(&service->defaults_turn);
    turn_destroy(&service->fsync_turn);
    free(service);
}
