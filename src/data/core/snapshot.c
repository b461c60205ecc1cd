#include "data/core/snapshot.h"

#include <utlist.h>

#include "base/memory.h"
#include "data/core/state.h"

void rescue_announce(struct rescues *rescues, struct rescue *rescue, int64_t deadline_ms) {
    pthread_mutex_lock(&rescues->mutex);
    if (!rescue->is_announced) {
        rescue->is_announced = true;
        DL_APPEND(rescues->list, rescue);
    }
    rescue->deadline_ms = deadline_ms;
    pthread_mutex_unlock(&rescues->mutex);
}

void rescue_end(struct rescues *rescues, struct rescue *rescue) {
    if (rescue->is_announced) {
        pthread_mutex_lock(&rescues->mutex);
        DL_DELETE(rescues->list, rescue);
        pthread_cond_broadcast(&rescues->ended);
        pthread_mutex_unlock(&rescues->mutex);
        rescue->is_announced = false;
    }
}

/* The caller holds the mutex. */
static int64_t earliest_rescue(const struct rescues *rescues) {
    int64_t earliest_ms = DEADLINE_NEVER;
    for (const struct rescue *rescue = rescues->list; rescue != NULL; rescue = rescue->next) {
        earliest_ms = min_int64(earliest_ms, rescue->deadline_ms);
    }
    return earliest_ms;
}

int64_t snapshot_safe_horizon(struct engine *engine, int64_t earlier_ms) {
    pthread_mutex_lock(&engine->rescues.mutex);
    int64_t now_ms = horizon_now(engine->horizon);
    int64_t safe_ms = add_saturating(earliest_rescue(&engine->rescues), -1);
    pthread_mutex_unlock(&engine->rescues.mutex);
    return min_int64(now_ms, max_int64(safe_ms, earlier_ms));
}

struct snapshot *snapshot_new(struct engine *engine, int64_t horizon_ms) {
    struct snapshot *snapshot = memory_zeroed(sizeof *snapshot);
    snapshot->engine = engine;
    snapshot->references = 1;
    snapshot->horizon_ms = horizon_ms;
    snapshot->schema_changes = engine->schema_changes;
    snapshot->view = store_snapshot(engine->store);
    return snapshot;
}

void snapshot_hold(struct snapshot *snapshot, const char *reason) {
    if (snapshot->hold.store == NULL) {
        store_hold_begin(snapshot->engine->store, &snapshot->hold, reason, snapshot->view);
    }
}

/* SNAPSHOT-1. The horizon is read after the data, so it is no earlier than that of any sweep in it. */
bool snapshot_take(struct operation *op, struct engine *engine, const char *reason, struct snapshot **out,
                   struct error *err) {
    struct rescues *rescues = &engine->rescues;
    struct snapshot *snapshot = NULL;
    bool ok = true;
    pthread_mutex_lock(&rescues->mutex);
    do {
        snapshot_release(snapshot);
        snapshot = snapshot_new(engine, HORIZON_NONE);
        snapshot->horizon_ms = horizon_now(engine->horizon);
    } while (deadline_has_passed(earliest_rescue(rescues), snapshot->horizon_ms) &&
             (ok = operation_wait(op, &rescues->ended, &rescues->mutex, err)));
    pthread_mutex_unlock(&rescues->mutex);
    if (ok) {
        snapshot_hold(snapshot, reason);
    } else {
        snapshot_release(snapshot);
    }
    *out = ok ? snapshot : NULL;
    return ok;
}

struct snapshot *snapshot_retain(struct snapshot *snapshot) {
    snapshot->references++;
    return snapshot;
}

void snapshot_release(struct snapshot *snapshot) {
    if (snapshot != NULL && --snapshot->references == 0) {
        store_view_close(snapshot->view);
        store_hold_end(&snapshot->hold);
        free(snapshot);
    }
}
