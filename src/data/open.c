#include "data/open.h"

#include "base/clock.h"
#include "base/logger.h"
#include "base/memory.h"
#include "data/core/outbox.h"
#include "data/erasure/marks.h"
#include "data/followers.h"
#include "data/history/internal.h"
#include "data/recover.h"
#include "data/replica_apply.h"
#include "data/ttl/held.h"
#include "data/txn/past.h"
#include "log/log.h"
#include "log/redo/redo.h"
#include "store/batch.h"
#include "store/view.h"

enum {
    CACHE_BYTES_MIN = 32 * MIB,
    /* The kernel's page cache holds compressed blocks at no cost to Ebb, so a large default would gain little. */
    DEFAULT_CACHE_BYTES_MAX = 512 * MIB,
};

#define HORIZON_KEY slice_from_text("horizon")

/* Format 1 kept the horizon of a clean stop in the store. */
static bool open_horizon(struct engine *engine, struct error *err) {
    engine->clock = clock_guard_open(engine->directory.path);
    engine->horizon = horizon_open(engine->directory.path, engine->clock, &engine->reaper_alarm);
    struct arena arena = {0};
    struct slice stored;
    bool ok = store_get(store_latest(engine->store), META_TABLE(META_STATE), HORIZON_KEY, &arena, &stored, err);
    if (ok && stored.size == sizeof(int64_t)) {
        horizon_import(engine->horizon, (int64_t)load_le64(stored.data));
        struct store_batch *batch = store_batch_new(engine->store);
        store_batch_delete(batch, META_TABLE(META_STATE), HORIZON_KEY);
        ok = store_write(engine->store, batch, err) && store_sync(engine->store, err);
        store_batch_free(batch);
    }
    arena_free(&arena);
    return ok;
}

static size_t cache_bytes_for(const struct engine_options *options) {
    size_t wanted = options->cache_bytes;
    return max_size(wanted > 0 ? wanted : min_size(memory_available() / 4, DEFAULT_CACHE_BYTES_MAX), CACHE_BYTES_MIN);
}

/* On a member, an unfinished index build or temporary collection may be the primary's work in progress. So it undoes
 * nothing until it is elected. */
static bool open_log(struct engine *engine, const struct engine_options *options, struct error *err) {
    uint64_t latest_time = 0;
    if (!watches_open(engine, &latest_time, err)) {
        return false;
    }
    if (options->replica_set == NULL) {
        engine->log = log_open(engine->store, engine->redo, NULL);
        log_continue_after(engine->log, latest_time);
        return recover_undo_unfinished(engine, err);
    }
    horizon_set_pinning(engine->horizon, false);
    engine->past = past_new(engine);
    engine->apply = replica_apply_new(engine);
    struct replica_options member = {.name = options->replica_set,
                                     .directory = &engine->directory,
                                     .store = engine->store,
                                     .redo = engine->redo,
                                     .operations = engine->operations,
                                     .hooks = replica_apply_hooks(engine->apply, options->reopen),
                                     .backend = options->consensus,
                                     .guard = options->link_guard,
                                     .latest_time = latest_time};
    bool ok = replica_open(&member, &engine->replica, err);
    engine->log = log_open(engine->store, engine->redo, engine->replica);
    return ok && replica_start(engine->replica, err);
}

bool engine_open(const struct engine_options *options, struct engine **out, struct error *err) {
    struct engine *engine = memory_zeroed(sizeof *engine);
    engine->operations = operations_new();
    engine->followers = followers_new();
    engine->memory_bytes = cache_bytes_for(options);
    engine->client_wrote_us = clock_steady_us();
    engine->collections_max = options->collections_max;
    alarm_init(&engine->reaper_alarm);
    alarm_init(&engine->reclaimer_alarm);
    alarm_init(&engine->packer_alarm);
    engine->intents =
        (struct intents){.mutex = PTHREAD_MUTEX_INITIALIZER, .reservation_ended = PTHREAD_COND_INITIALIZER};
    engine->rescues = (struct rescues){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    pthread_mutex_init(&engine->naming_mutex, NULL);
    engine->statistics = (struct statistics_budget){.mutex = PTHREAD_MUTEX_INITIALIZER, .spent_until_us = INT64_MIN};
    pthread_rwlock_init(&engine->catalog_lock, NULL);
    for (size_t i = 0; i < OPEN_RETRY_LISTS; i++) {
        engine->open_retries[i] = (struct open_retries){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    }

    bool ok = directory_open(options->path, &engine->directory, err) &&
              replica_prepare_directory(&engine->directory, options->replica_set, err) &&
              store_open(&engine->directory, engine->memory_bytes, &engine->store, err) &&
              redo_open(engine->store, &engine->redo, err) && open_horizon(engine, err) && marks_open(engine, err) &&
              recover_catalog(engine, err) && outbox_open(engine, err) && held_restore_limits(engine, err) &&
              open_log(engine, options, err);
    if (!ok) {
        engine_close(engine);
        *out = NULL;
        return false;
    }
    if (engine->replica != NULL) {
        replica_apply_forget_horizon(engine);
    }
    store_watch_traffic(engine->store, engine->operations);
    horizon_await_lease(engine->horizon);
    disk_start_serving(engine->directory.disk, &engine->reclaimer_alarm);
    *out = engine;
    return true;
}

void engine_begin_stop(struct engine *engine) {
    if (engine != NULL) {
        disk_stop_serving(engine->directory.disk);
        engine_thaw(engine);
    }
}

void engine_close(struct engine *engine) {
    if (engine == NULL) {
        return;
    }
    replica_close(engine->replica);
    replica_apply_free(engine->apply);
    past_free(engine->past);
    struct error err;
    /* The flush spares the next start from replaying the write-ahead log. */
    if (engine->horizon != NULL && !store_flush(engine->store, &err)) {
        logger_write(LOGGER_ERROR, "STORE", "%s", err.message);
    }
    catalog_release_all(engine);
    buffer_free(&engine->intents.key);
    horizon_close(engine->horizon);
    clock_guard_close(engine->clock);
    watches_close(engine->watches);
    log_close(engine->log);
    redo_close(engine->redo);
    followers_free(engine->followers);
    store_close(engine->store);
    marks_close(engine);
    outbox_close(engine);
    directory_close(&engine->directory);
    operations_free(engine->operations);
    free(engine);
}
