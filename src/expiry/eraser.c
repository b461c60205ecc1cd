#include "expiry/eraser.h"

#include <inttypes.h>

#include "base/alarm.h"
#include "base/clock.h"
#include "base/logger.h"
#include "base/memory.h"
#include "base/thread.h"
#include "data/core/state.h"
#include "data/erasure/erasure.h"
#include "data/erasure/marks.h"
#include "data/garbage.h"
#include "data/ttl/sweep.h"

enum {
    /* Each divides eraseWithinSeconds, to give a time. */
    START_PARTS = 2,
    SLACK_PARTS = 4,     /* Expired readings may wait in their blocks for this long, before they are removed. */
    PATIENCE_PARTS = 12, /* A reader is asked for its snapshot after this, and has at least as long again. */
    WORK_PARTS = 4,      /* Left for the round itself, once readers have had all the time that can be spared. */
    RECENT_PARTS = 4,    /* A round leaves results that a driver may yet ask for again. */
    RETRY_PARTS = 120,   /* After a failure. */
    RECENT_MAX_MS = 120 * 1000,
    WARNING_PERIOD_US = 60 * 1000 * 1000,
};

struct eraser {
    struct engine *engine;
    pthread_t thread;
    struct alarm alarm;
    struct operation op;
    int64_t next_warning_us;
    _Atomic int64_t within_ms, rounds, rewritten_bytes;

    pthread_mutex_t mutex; /* Guards the rest. */
    pthread_cond_t round_ended;
    bool is_in_round;
};

static bool take_turn(struct eraser *eraser, struct operation *op, struct error *err) {
    bool ok = true;
    pthread_mutex_lock(&eraser->mutex);
    while (ok && eraser->is_in_round) {
        ok = operation_wait(op, &eraser->round_ended, &eraser->mutex, err);
    }
    eraser->is_in_round |= ok;
    pthread_mutex_unlock(&eraser->mutex);
    return ok;
}

static bool is_due(struct eraser *eraser, int64_t age_ms) {
    struct marks_summary marks = marks_summarize(eraser->engine);
    return marks.is_owed && marks.age_ms >= age_ms;
}

/* A round takes the garbage of the collections that expire, which the reclaimer then need not rewrite again. */
static bool erase_with_garbage(struct eraser *eraser, struct operation *op, int64_t recent_ms, struct error *err) {
    struct collection_list all = catalog_list_unsorted(eraser->engine, &op->arena);
    int64_t *bytes = ARENA_ARRAY(&op->arena, int64_t, all.count);
    for (size_t i = 0; i < all.count; i++) {
        const struct schema *schema = collection_schema(all.items[i]);
        bytes[i] = schema->expires ? garbage_report(all.items[i]).bytes : 0;
        schema_release(schema);
    }
    bool ok = erasure_run_round(op, eraser->engine, recent_ms, &eraser->rewritten_bytes, err);
    eraser->rounds += ok;
    for (size_t i = 0; ok && i < all.count; i++) {
        ok = bytes[i] == 0 || garbage_forget(op, all.items[i], bytes[i], err);
    }
    return ok;
}

/* It does nothing unless a removal has reached that age. */
static bool run_round(struct eraser *eraser, struct operation *op, int64_t age_ms, int64_t recent_ms,
                      struct error *err) {
    if (!take_turn(eraser, op, err)) {
        return false;
    }
    bool ok = !is_due(eraser, age_ms) || erase_with_garbage(eraser, op, recent_ms, err);
    pthread_mutex_lock(&eraser->mutex);
    eraser->is_in_round = false;
    pthread_cond_broadcast(&eraser->round_ended);
    pthread_mutex_unlock(&eraser->mutex);
    return ok;
}

/* The reaper lets expired readings wait in their blocks for a while (sweep_slack_ms()). */
static bool sweep_readings(struct operation *op, struct collection *collection, struct error *err) {
    return !collection->is_series || !engine_is_writable(collection->engine) ||
           sweep_collection(op, collection, collection_horizon(collection), err);
}

bool eraser_run_now(struct eraser *eraser, struct operation *op, struct error *err) {
    return catalog_visit(op, eraser->engine, sweep_readings, err) && run_round(eraser, op, INT64_MIN, 0, err);
}

static void *run(void *argument) {
    struct eraser *eraser = argument;
    for (bool goes_on = true; goes_on && alarm_await(&eraser->alarm);) {
        int64_t within_ms = eraser->within_ms;
        struct error err;
        operation_begin(&eraser->op, "none", "", (struct slice){0});
        bool ok = run_round(eraser, &eraser->op, within_ms / START_PARTS,
                            min_int64(within_ms / RECENT_PARTS, RECENT_MAX_MS), &err);
        operation_end(&eraser->op);
        if (!ok && err.code != ERROR_INTERRUPTED_AT_SHUTDOWN) {
            logger_write(LOGGER_WARNING, "EXPIRY", "erasure will be tried again: %s", err.message);
            goes_on = alarm_snooze(&eraser->alarm, within_ms * 1000 / RETRY_PARTS);
        }
    }
    return NULL;
}

static void set_patience(struct eraser *eraser) {
    int64_t within_ms = eraser->within_ms;
    int64_t patience_ms = within_ms / PATIENCE_PARTS;
    bool is_urgent = is_due(eraser, within_ms - within_ms / WORK_PARTS);
    erasure_set_patience(eraser->engine, patience_ms, is_urgent ? patience_ms : within_ms);
}

void eraser_watch(struct eraser *eraser) {
    set_patience(eraser);
    if (!is_due(eraser, eraser->within_ms / START_PARTS)) {
        return;
    }
    alarm_set(&eraser->alarm, ALARM_NOW);
    if (eraser_stats(eraser).overdue_ms > 0 && clock_steady_us() >= eraser->next_warning_us) {
        eraser->next_warning_us = clock_steady_us() + WARNING_PERIOD_US;
        logger_write(LOGGER_WARNING, "EXPIRY",
                     "erasure is late: data that was removed more than eraseWithinSeconds (%" PRId64
                     ") ago may still be in the files; see docs/erasure.md",
                     eraser->within_ms / 1000);
    }
}

struct eraser_stats eraser_stats(struct eraser *eraser) {
    int64_t within_ms = eraser->within_ms;
    return (struct eraser_stats){within_ms, max_int64(marks_summarize(eraser->engine).age_ms - within_ms, 0),
                                 eraser->rounds, eraser->rewritten_bytes};
}

void eraser_set_deadline(struct eraser *eraser, int64_t within_s) {
    eraser->within_ms = within_s * 1000;
    sweep_limit_slack(eraser->engine, eraser->within_ms / SLACK_PARTS);
    set_patience(eraser);
}

static void eraser_free(struct eraser *eraser) {
    operation_detach(&eraser->op);
    free(eraser);
}

bool eraser_start(struct engine *engine, int64_t within_s, struct eraser **out, struct error *err) {
    struct eraser *eraser = memory_zeroed(sizeof *eraser);
    *eraser =
        (struct eraser){.engine = engine, .mutex = PTHREAD_MUTEX_INITIALIZER, .round_ended = PTHREAD_COND_INITIALIZER};
    alarm_init(&eraser->alarm);
    operation_attach(&eraser->op, engine_operations(engine), "Eraser", NULL);
    eraser_set_deadline(eraser, within_s);
    if (!thread_start(&eraser->thread, "eraser", run, eraser, err)) {
        eraser_free(eraser);
        return false;
    }
    *out = eraser;
    return true;
}

void eraser_stop(struct eraser *eraser) {
    if (eraser != NULL) {
        alarm_cancel(&eraser->alarm);
        operations_shut_down(engine_operations(eraser->engine));
        garbage_stop_collecting(eraser->engine);
        pthread_join(eraser->thread, NULL);
        eraser_free(eraser);
    }
}
