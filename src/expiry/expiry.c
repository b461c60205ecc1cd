#include "expiry/expiry.h"

#include "base/clock.h"
#include "base/logger.h"
#include "base/memory.h"
#include "base/thread.h"
#include "data/garbage.h"
#include "data/rules/deliver.h"
#include "data/series/pack.h"
#include "data/ttl/evict.h"
#include "data/ttl/held.h"
#include "data/ttl/lease.h"
#include "data/ttl/sweep.h"
#include "expiry/couriers.h"
#include "expiry/packer.h"
#include "expiry/reaper.h"
#include "log/replica.h"

enum {
    /* In exact mode, deadlines that fall this close together share a pass. */
    PASS_GAP_US = 100000,
};

struct worker {
    pthread_t thread;
    bool started;
};

struct expiry {
    struct engine *engine;
    struct reaper reaper;
    struct reclaimer reclaimer;
    struct operation reaper_op;
    struct operation reclaimer_op;
    struct operation packer_op;
    struct worker packer_worker;
    struct worker reaper_worker;
    struct worker reclaimer_worker;
    struct worker lease_worker;
    struct couriers *couriers;
    atomic_bool has_failed; /* The last pass. */

    pthread_mutex_t mutex; /* Guards the rest, and keeps the horizon's mode in step with the settings. */
    struct expiry_settings settings;
    int64_t next_periodic_pass_us;
};

static void log_failure(const char *what, const struct error *err) {
    if (err->code != ERROR_INTERRUPTED_AT_SHUTDOWN) {
        logger_write(LOGGER_WARNING, "EXPIRY", "%s will be tried again: %s", what, err->message);
    }
}

static enum horizon_mode mode_for(struct expiry_settings settings) {
    if (!settings.enabled) {
        return HORIZON_BRAKE;
    }
    return settings.sleep_s == 0 ? HORIZON_EXACT : HORIZON_PERIODIC;
}

/* The caller holds the mutex. */
static void schedule_periodic_pass(struct expiry *expiry) {
    expiry->next_periodic_pass_us = clock_steady_us() + min_int64(expiry->settings.sleep_s, INT32_MAX) * 1000000;
}

/* Returns the settings that it replaced. */
static struct expiry_settings apply(struct expiry *expiry, struct expiry_settings settings) {
    pthread_mutex_lock(&expiry->mutex);
    struct expiry_settings old = expiry->settings;
    if (mode_for(old) == HORIZON_BRAKE) {
        held_forget_limits(expiry->engine);
    }
    expiry->settings = settings;
    schedule_periodic_pass(expiry);
    horizon_set_mode(engine_horizon(expiry->engine), mode_for(settings));
    pthread_mutex_unlock(&expiry->mutex);
    return old;
}

/* How long until a periodic pass is due. When one is, this starts the next period. */
static int64_t await_period_us(struct expiry *expiry) {
    pthread_mutex_lock(&expiry->mutex);
    int64_t left_us = expiry->next_periodic_pass_us - clock_steady_us();
    if (left_us <= 0) {
        schedule_periodic_pass(expiry);
    }
    pthread_mutex_unlock(&expiry->mutex);
    return left_us;
}

bool expiry_run_pass(struct expiry *expiry, struct error *err) {
    int64_t next_ms = 0;
    bool ok = reaper_pass(&expiry->reaper, &expiry->reaper_op, &next_ms, err);
    expiry->has_failed = !ok || expiry->reaper.resting.size > 0;
    alarm_set(sweep_alarm(expiry->engine), next_ms);
    return ok;
}

static bool release_horizon(struct expiry *expiry, struct error *err) {
    struct operation *op = &expiry->reaper_op;
    operation_begin(op, "none", "", (struct slice){0});
    bool ok = held_release_horizon(op, expiry->engine, err);
    operation_end(op);
    return ok;
}

/* Does what the mode asks for, and returns how long to stay asleep whatever the alarm says. */
static int64_t serve_alarm(struct expiry *expiry) {
    struct horizon *horizon = engine_horizon(expiry->engine);
    enum horizon_mode mode = horizon_mode(horizon);
    struct error err;
    bool ok = true;
    if (!engine_is_writable(expiry->engine)) {
        ok = release_horizon(expiry, &err); /* A secondary sleeps on; becoming primary sets the alarm. */
    } else if (mode == HORIZON_EXACT) {
        ok = expiry_run_pass(expiry, &err);
    } else if (mode == HORIZON_PERIODIC) {
        /* The period runs on the steady clock, which the alarm does not watch, so the reaper keeps looking. */
        alarm_set(sweep_alarm(expiry->engine), ALARM_NOW);
        if (await_period_us(expiry) <= 0) {
            ok = expiry_run_pass(expiry, &err);
        } else if (horizon_pinned_ms(horizon) != HORIZON_NONE) {
            ok = release_horizon(expiry, &err);
        } else {
            ok = reaper_resume(&expiry->reaper, &expiry->reaper_op, &err);
        }
    }
    if (!ok) {
        log_failure("the removal of expired documents", &err);
    }
    /* Collections that have failed rest by themselves (REAPER-3). */
    return ok || expiry->reaper.resting.size > 0 ? PASS_GAP_US : REAPER_RETRY_US;
}

static void *run_reaper(void *argument) {
    struct expiry *expiry = argument;
    struct alarm *alarm = sweep_alarm(expiry->engine);
    while (alarm_await(alarm) && alarm_snooze(alarm, serve_alarm(expiry))) {
    }
    return NULL;
}

static void *run_reclaimer(void *argument) {
    struct expiry *expiry = argument;
    struct alarm *alarm = garbage_alarm(expiry->engine);
    while (alarm_await(alarm) && alarm_snooze(alarm, reclaimer_period_us(&expiry->reclaimer))) {
        bool waiting = true;
        struct error err;
        if (!reclaimer_round(&expiry->reclaimer, &expiry->reclaimer_op, &waiting, &err)) {
            log_failure("giving back disk space", &err);
        }
        if (waiting) {
            alarm_set(alarm, ALARM_NOW);
        }
    }
    return NULL;
}

static void *run_packer(void *argument) {
    struct expiry *expiry = argument;
    struct alarm *alarm = packer_alarm(expiry->engine);
    alarm_set(alarm, ALARM_NOW);
    for (bool ok = true; alarm_await(alarm) && alarm_snooze(alarm, ok ? PACKER_PERIOD_US : REAPER_RETRY_US);) {
        struct error err;
        if (!(ok = packer_round(expiry->engine, &expiry->packer_op, &err))) {
            log_failure("the packing of readings", &err);
        }
    }
    return NULL;
}

static void *run_lease(void *argument) {
    struct expiry *expiry = argument;
    struct alarm *alarm = horizon_renewal_alarm(engine_horizon(expiry->engine));
    for (bool goes_on = true; goes_on && alarm_await(alarm); goes_on = alarm_snooze(alarm, PASS_GAP_US)) {
        lease_renew(expiry->engine);
    }
    return NULL;
}

static bool start_worker(struct expiry *expiry, struct worker *worker, const char *name, void *(*run)(void *),
                         struct error *err) {
    worker->started = thread_start(&worker->thread, name, run, expiry, err);
    return worker->started;
}

bool expiry_start(struct engine *engine, const struct expiry_options *options, struct expiry **out, struct error *err) {
    struct expiry *expiry = memory_zeroed(sizeof *expiry);
    expiry->engine = engine;
    expiry->settings = options->settings;
    expiry->reaper =
        (struct reaper){.engine = engine, .observer = options->observer, .observer_context = options->observer_context};
    expiry->reclaimer = (struct reclaimer){engine, .least_bytes = (int64_t)RECLAIM_LEAST_MEGABYTES * MIB};
    pthread_mutex_init(&expiry->mutex, NULL);
    operation_attach(&expiry->reaper_op, engine_operations(engine), "TTLMonitor", NULL);
    operation_attach(&expiry->reclaimer_op, engine_operations(engine), "DiskReclaimer", NULL);
    operation_attach(&expiry->packer_op, engine_operations(engine), "SeriesPacker", NULL);
    apply(expiry, options->settings);

    bool ok = options->manual || (start_worker(expiry, &expiry->reaper_worker, "reaper", run_reaper, err) &&
                                  start_worker(expiry, &expiry->reclaimer_worker, "reclaimer", run_reclaimer, err) &&
                                  start_worker(expiry, &expiry->packer_worker, "packer", run_packer, err) &&
                                  start_worker(expiry, &expiry->lease_worker, "lease", run_lease, err) &&
                                  couriers_start(engine, &expiry->couriers, err));
    if (!ok) {
        expiry_stop(expiry);
    }
    *out = ok ? expiry : NULL;
    return ok;
}

static void stop_worker(struct worker *worker) {
    if (worker->started) {
        pthread_join(worker->thread, NULL);
    }
}

void expiry_stop(struct expiry *expiry) {
    if (expiry == NULL) {
        return;
    }
    operations_shut_down(engine_operations(expiry->engine));
    garbage_stop_collecting(expiry->engine);
    alarm_cancel(sweep_alarm(expiry->engine));
    alarm_cancel(garbage_alarm(expiry->engine));
    alarm_cancel(horizon_renewal_alarm(engine_horizon(expiry->engine)));
    alarm_cancel(packer_alarm(expiry->engine));
    stop_worker(&expiry->packer_worker);
    stop_worker(&expiry->reaper_worker);
    stop_worker(&expiry->reclaimer_worker);
    stop_worker(&expiry->lease_worker);
    couriers_stop(expiry->couriers);
    operation_detach(&expiry->packer_op);
    operation_detach(&expiry->reaper_op);
    operation_detach(&expiry->reclaimer_op);
    buffer_free(&expiry->reaper.resting);
    free(expiry);
}

struct engine *expiry_engine(const struct expiry *expiry) {
    return expiry->engine;
}

struct expiry_settings expiry_settings(struct expiry *expiry) {
    pthread_mutex_lock(&expiry->mutex);
    struct expiry_settings settings = expiry->settings;
    settings.enabled = horizon_mode(engine_horizon(expiry->engine)) != HORIZON_BRAKE;
    pthread_mutex_unlock(&expiry->mutex);
    return settings;
}

bool expiry_awaits_period(struct expiry *expiry) {
    pthread_mutex_lock(&expiry->mutex);
    bool awaits = mode_for(expiry->settings) == HORIZON_PERIODIC && !expiry->has_failed &&
                  clock_steady_us() < expiry->next_periodic_pass_us + REAPER_RETRY_US;
    pthread_mutex_unlock(&expiry->mutex);
    return awaits;
}

/* Restores the old settings after a failure, unless somebody has changed them again: a brake pulled meanwhile must stay
 * on. */
static void revert(struct expiry *expiry, struct expiry_settings failed, struct expiry_settings old) {
    pthread_mutex_lock(&expiry->mutex);
    if (expiry->settings.enabled == failed.enabled && expiry->settings.sleep_s == failed.sleep_s) {
        expiry->settings = old;
        horizon_set_mode(engine_horizon(expiry->engine), mode_for(old));
    }
    pthread_mutex_unlock(&expiry->mutex);
}

bool expiry_configure(struct expiry *expiry, struct operation *op, struct expiry_settings settings, struct error *err) {
    bool stops_hiding = mode_for(expiry_settings(expiry)) == HORIZON_EXACT && mode_for(settings) == HORIZON_PERIODIC;
    if (stops_hiding && !held_check_none(op, expiry->engine, err)) {
        return false;
    }
    struct expiry_settings old = apply(expiry, settings);
    if (!settings.enabled) {
        return sweep_await_idle(op, expiry->engine, err);
    }
    /* Checked again for what expired in between, which a hiding limit has kept hidden. */
    if (!held_release_horizon(op, expiry->engine, err) || (stops_hiding && !held_check_none(op, expiry->engine, err))) {
        revert(expiry, settings, old);
        return false;
    }
    return true;
}

bool expiry_set_shared_brake(struct expiry *expiry, struct operation *op, bool is_on, struct error *err) {
    return replica_set_brake(engine_replica(expiry->engine), op, is_on, err) &&
           (!is_on || sweep_await_idle(op, expiry->engine, err));
}

bool expiry_purge(struct expiry *expiry, struct operation *op, struct collection *collection, uint32_t index_id,
                  int64_t *removed, struct error *err) {
    if (!expiry_settings(expiry).enabled) {
        return error_set(err, ERROR_OPERATION_FAILED,
                         "the brake is on (ttlMonitorEnabled is false), so nothing has expired; release it first");
    }
    struct sweep_order order = {sweep_limit(collection), .purges = true};
    return sweep_index(op, collection, index_id, order, removed, err) && held_lower_limit(op, collection, err) &&
           evict_purge(op, collection, index_id, removed, err) && deliver_pending(op, expiry->engine, collection, err);
}

int64_t expiry_accept_clock(struct expiry *expiry) {
    int64_t leap_ms = clock_guard_accept(engine_clock(expiry->engine));
    alarm_set(sweep_alarm(expiry->engine), ALARM_NOW);
    return leap_ms;
}

void expiry_steer_reclaimer(struct expiry *expiry, struct reclaiming order) {
    reclaimer_steer(&expiry->reclaimer, order);
}

bool expiry_compact(struct expiry *expiry, struct operation *op, struct collection *collection, struct error *err) {
    bool packs = collection_is_series(collection) && engine_is_writable(expiry->engine);
    bool ok = (!packs || pack_collection(op, collection, PACK_ALL, err)) &&
              garbage_collect(op, expiry->engine, (struct collection_list){.items = &collection, .count = 1}, err);
    expiry->reclaimer.compactions += ok;
    return ok;
}

struct expiry_metrics expiry_metrics(struct expiry *expiry) {
    struct sweep_totals totals = sweep_totals(expiry->engine);
    return (struct expiry_metrics){
        .deleted_documents = totals.documents,
        .deleted_keys = totals.keys,
        .examined_documents = expiry->reaper.examined_documents,
        .examined_keys = expiry->reaper.examined_keys,
        .duration_us = expiry->reaper.duration_us,
        .passes = expiry->reaper.passes,
        .sub_passes = expiry->reaper.turns,
        .range_deletes = totals.range_deletes,
        .compactions = expiry->reclaimer.compactions,
    };
}
