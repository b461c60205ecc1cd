#include "expiry/couriers.h"

#include "base/logger.h"
#include "base/memory.h"
#include "base/thread.h"
#include "data/rules/deliver.h"

enum { COURIERS_MAX = 8 };

struct couriers {
    struct engine *engine;
    pthread_mutex_t mutex; /* Guards the rest. */
    pthread_t threads[COURIERS_MAX];
    size_t count;
    size_t busy;
    bool has_stopped;
};

static void *run_courier(void *argument);

/* The caller holds the mutex. */
static bool add_courier(struct couriers *couriers, struct error *err) {
    bool ok = thread_start(&couriers->threads[couriers->count], "courier", run_courier, couriers, err);
    couriers->count += ok;
    return ok;
}

static void set_busy(struct couriers *couriers, bool is_busy) {
    struct error err;
    pthread_mutex_lock(&couriers->mutex);
    couriers->busy = is_busy ? couriers->busy + 1 : couriers->busy - 1;
    if (couriers->busy == couriers->count && couriers->count < COURIERS_MAX && !couriers->has_stopped &&
        !add_courier(couriers, &err)) {
        logger_write(LOGGER_WARNING, "EXPIRY", "the targets of expiry rules may have to take turns: %s", err.message);
    }
    pthread_mutex_unlock(&couriers->mutex);
}

/* Shows the rule in currentOp. */
static bool deliver_in_view(struct delivery *delivery, struct error *err) {
    const char *kind = delivery->route.kind == RULE_CASCADE   ? "remove"
                       : delivery->route.kind == RULE_ARCHIVE ? "insert"
                                                              : "update";
    operation_describe(delivery->op, kind, delivery->route.target_ns, delivery->rule->spec);
    bool ok = deliver_by_rule(delivery, err);
    operation_describe(delivery->op, "none", "", (struct slice){0});
    return ok;
}

static void *run_courier(void *argument) {
    struct couriers *couriers = argument;
    struct operation op;
    struct outbox_turn turn;
    operation_attach(&op, engine_operations(couriers->engine), "ExpiryCourier", NULL);
    while (outbox_await_work(couriers->engine, &turn)) {
        struct error err;
        set_busy(couriers, true);
        operation_begin(&op, "none", "", (struct slice){0});
        op.term = turn.term;
        /* A failure stays with its queue, which reports it and rests. */
        UNUSED bool ok = delivery_run(&op, couriers->engine, &turn, deliver_in_view, &err);
        operation_end(&op);
        set_busy(couriers, false);
    }
    operation_detach(&op);
    return NULL;
}

bool couriers_start(struct engine *engine, struct couriers **out, struct error *err) {
    struct couriers *couriers = *out = memory_resize(NULL, sizeof *couriers);
    *couriers = (struct couriers){engine, PTHREAD_MUTEX_INITIALIZER};
    pthread_mutex_lock(&couriers->mutex);
    bool ok = add_courier(couriers, err);
    pthread_mutex_unlock(&couriers->mutex);
    return ok;
}

void couriers_stop(struct couriers *couriers) {
    if (couriers == NULL) {
        return;
    }
    pthread_mutex_lock(&couriers->mutex);
    couriers->has_stopped = true;
    pthread_mutex_unlock(&couriers->mutex);
    outbox_stop_work(couriers->engine);
    for (size_t i = 0; i < couriers->count; i++) {
        pthread_join(couriers->threads[i], NULL);
    }
    free(couriers);
}
