#include "command/housekeeper.h"

#include "base/alarm.h"
#include "base/clock.h"
#include "base/logger.h"
#include "base/memory.h"
#include "base/spares.h"
#include "base/thread.h"
#include "command/access/accounts.h"
#include "command/core/sessions.h"
#include "command/core/transactions.h"
#include "command/monitor/usage.h"
#include "data/clock/clock_guard.h"
#include "data/core/retry.h"
#include "data/txn/pins.h"
#include "expiry/eraser.h"
#include "expiry/stream_retention.h"
#include "query/cursor.h"

enum { PERIOD_US = 1000 * 1000, ROUNDS_A_MINUTE = 60 };

struct housekeeper {
    pthread_t thread;
    struct alarm alarm;
};

/* Under fsyncLock a write would hold this thread, and with it every time-out, until fsyncUnlock. */
static bool may_write(const struct engine *engine) {
    return engine_is_writable(engine) && !engine_is_frozen(engine);
}

static void prune_retry_records(struct engine *engine, int64_t timeout_us) {
    if (!may_write(engine)) {
        return;
    }
    struct operation op;
    struct error err;
    operation_attach(&op, engine_operations(engine), "SessionReaper", NULL);
    if (!retry_prune(&op, engine, horizon_clock_ms(engine_horizon(engine)) - timeout_us / 1000, &err)) {
        logger_write(LOGGER_WARNING, "REPL", "old retryable writes will be forgotten later: %s", err.message);
    }
    operation_detach(&op);
}

/* Users of format 1 have no version stored beside them. True once there is nothing left to do. */
static bool note_accounts_version(struct engine *engine) {
    struct operation op;
    struct error ignored;
    operation_attach(&op, engine_operations(engine), "AccountsVersion", NULL);
    operation_begin(&op, "insert", "", (struct slice){0});
    bool is_done = may_write(engine) && accounts_note_version(&op, engine, &ignored);
    operation_end(&op);
    operation_detach(&op);
    return is_done;
}

static void *housekeeper_main(void *argument) {
    struct service *service = argument;
    bool has_accounts_version = false;
    for (uint64_t round = 1; alarm_snooze(&service->housekeeper->alarm, PERIOD_US); round++) {
        int64_t now_us = clock_steady_us();
        clock_guard_watch(engine_clock(service->engine));
        eraser_watch(service->eraser);
        stream_retention_watch(service->retention);
        spares_trim();
        cursors_time_out(service->cursors, now_us, service->parameters.cursor_timeout_ms);
        transactions_abort_old(service->transactions, now_us - service->parameters.transaction_lifetime_s * 1000 * 1000,
                               operations_term(engine_operations(service->engine)));
        pins_trim(service->pins, service->parameters.snapshot_window_s, service->parameters.transaction_lifetime_s);
        has_accounts_version = has_accounts_version || note_accounts_version(service->engine);
        if (round % ROUNDS_A_MINUTE == 0) {
            int64_t timeout_us = service->parameters.session_timeout_minutes * 60 * 1000 * 1000;
            sessions_time_out(service->sessions, engine_operations(service->engine), now_us - timeout_us);
            usage_forget_missing(service->usage, service->engine);
            prune_retry_records(service->engine, timeout_us);
        }
    }
    return NULL;
}

bool housekeeper_start(struct service *service, struct error *err) {
    service->housekeeper = memory_zeroed(sizeof *service->housekeeper);
    alarm_init(&service->housekeeper->alarm);
    if (!thread_start(&service->housekeeper->thread, "housekeeper", housekeeper_main, service, err)) {
        free(service->housekeeper);
        service->housekeeper = NULL;
    }
    return service->housekeeper != NULL;
}

void housekeeper_stop(struct housekeeper *housekeeper) {
    if (housekeeper != NULL) {
        alarm_cancel(&housekeeper->alarm);
        pthread_join(housekeeper->thread, NULL);
        free(housekeeper);
    }
}
