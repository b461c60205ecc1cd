#include "data/open.h"

#include "base/clock.h"
#include "base/logger.h"
#include "base/memory.h"
#include "data/history/internal.h"
#include "data/recover.h"
#include "data/replica_apply.h"
#include "data/ttl/held.h"
#include "log/log.h"
#include "store/batch.h"
#include "store/view.h"

enum {
    CACHE_BYTES_MIN = 32 * MIB,
    /* The kernel's page cache holds compressed blocks for nothing, so a large default would gain little. */
    DEFAULT_CACHE_BYTES_MAX = 512 * MIB,
};

#define HORIZON_KEY slice_from_text("horizon")

/* Stores where the horizon stands, or removes that record. It belongs to this copy's clock, so it bypasses the log. */
static bool save_horizon(struct engine *engine, int64_t horizon_ms, struct error *err) {
    struct store_batch *batch = store_batch_new(engine->store);
    uint8_t stored[sizeof horizon_ms];
    store_le64(stored, (uint64_t)horizon_ms);
    if (horizon_ms == HORIZON_NONE) {
        store_batch_delete(batch, META_TABLE(META_STATE), HORIZON_KEY);
    } else {
        store_batch_put(batch, META_TABLE(META_STATE), HORIZON_KEY, slice_of(stored, sizeof stored));
    }
    bool ok = store_write(engine->store, batch, err);
    store_batch_free(batch);
    return ok;
}

/* The record is used once. Left for a start after a crash, it could lie ahead of documents written since. */
static bool restore_horizon(struct engine *engine, struct error *err) {
    struct arena arena = {0};
    struct slice stored;
    bool ok = store_get(store_latest(engine->store), META_TABLE(META_STATE), HORIZON_KEY, &arena, &stored, err);
    int64_t pinned_ms = stored.size == sizeof pinned_ms ? (int64_t)load_le64(stored.data) : HORIZON_NONE;
    arena_free(&arena);
    engine->clock = clock_guard_open(engine->directory.path);
    engine->horizon = horizon_new(pinned_ms, engine->clock, &engine->reaper_alarm);
    return ok && (pinned_ms == HORIZON_NONE || save_horizon(engine, HORIZON_NONE, err));
}

static size_t cache_bytes_for(const struct engine_options *options) {
    size_t wanted = options->cache_bytes;
    return max_size(wanted > 0 ? wanted : min_size(memory_available() / 4, DEFAULT_CACHE_BYTES_MAX), CACHE_BYTES_MIN);
}

/* What a member finds unfinished may be the primary's work in progress, so it undoes nothing until it is elected. */
static bool open_log(struct engine *engine, const struct engine_options *options, struct error *err) {
    uint64_t latest_time = 0;
    if (!watches_open(engine, &latest_time, err)) {
        return false;
    }
    if (options->replica_set == NULL) {
        engine->log = log_open(engine->store, NULL);
        log_continue_after(engine->log, latest_time);
        return recover_undo_unfinished(engine, err);
    }
    engine->apply = replica_apply_new(engine);
    struct replica_options member = {.name = options->replica_set,
                                     .directory = &engine->directory,
                                     .store = engine->store,
                                     .operations = engine->operations,
                                     .hooks = replica_apply_hooks(engine->apply, options->reopen),
                                     .backend = options->consensus,
                                     .guard = options->link_guard,
                                     .latest_time = latest_time};
    bool ok = replica_open(&member, &engine->replica, err);
    engine->log = log_open(engine->store, engine->replica);
    return ok && replica_start(engine->replica, err);
}

bool engine_open(const struct engine_options *options, struct engine **out, struct error *err) {
    struct engine *engine = memory_zeroed(sizeof *engine);
    engine->operations = operations_new();
    engine->memory_bytes = cache_bytes_for(options);
    engine->client_wrote_us = clock_steady_us();
    engine->collections_max = options->collections_max;
    alarm_init(&engine->reaper_alarm);
    alarm_init(&engine->reclaimer_alarm);
    pthread_mutex_init(&engine->naming_mutex, NULL);
    pthread_rwlock_init(&engine->catalog_lock, NULL);
    for (size_t i = 0; i < OPEN_RETRY_LISTS; i++) {
        engine->open_retries[i] = (struct open_retries){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    }

    bool ok = directory_open(options->path, &engine->directory, err) &&
              replica_prepare_directory(&engine->directory, options->replica_set, err) &&
              store_open(&engine->directory, engine->memory_bytes, &engine->store, err) &&
              restore_horizon(engine, err) && recover_catalog(engine, err) && held_restore_limits(engine, err) &&
              open_log(engine, options, err);
    if (!ok) {
        engine_close(engine);
        *out = NULL;
        return false;
    }
    disk_start_serving(engine->directory.disk, &engine->reclaimer_alarm);
    *out = engine;
    return true;
}

void engine_begin_stop(struct engine *engine) {
    if (engine != NULL) {
        disk_stop_serving(engine->directory.disk);
    }
}

void engine_close(struct engine *engine) {
    if (engine == NULL) {
        return;
    }
    replica_close(engine->replica);
    replica_apply_free(engine->apply);
    struct error err;
    /* The flush spares the next start from replaying the write-ahead log. */
    if (engine->horizon != NULL && !(save_horizon(engine, horizon_now(engine->horizon), &err) &&
                                     held_save_limits(engine, &err) && store_flush(engine->store, &err))) {
        logger_write(LOGGER_ERROR, "STORE", "%s", err.message);
    }
    catalog_release_all(engine);
    horizon_free(engine->horizon);
    clock_guard_close(engine->clock);
    watches_close(engine->watches);
    log_close(engine->log);
    store_close(engine->store);
    directory_close(&engine->directory);
    operations_free(engine->operations);
    free(engine);
}
