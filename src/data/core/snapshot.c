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

static bool is_rescuing(const struct rescues *rescues, int64_t horizon_ms) {
    for (const struct rescue *rescue = rescues->list; rescue != NULL; rescue = rescue->next) {
        if (deadline_has_passed(rescue->deadline_ms, horizon_ms)) {
            return true;
        }
    }
    return false;
}

/* SNAPSHOT-1. The horizon is read after the data, so it is no earlier than that of any sweep in it. */
bool snapshot_take(struct operation *op, struct engine *engine, const char *reason, struct snapshot **out,
                   struct error *err) {
    struct rescues *rescues = &engine->rescues;
    struct snapshot *snapshot = memory_zeroed(sizeof *snapshot);
    snapshot->engine = engine;
    snapshot->references = 1;
    bool ok = true;
    pthread_mutex_lock(&rescues->mutex);
    do {
        store_view_close(snapshot->view);
        snapshot->schema_changes = engine->schema_changes;
        snapshot->view = store_snapshot(engine->store);
        snapshot->horizon_ms = horizon_now(engine->horizon);
    } while (is_rescuing(rescues, snapshot->horizon_ms) &&
             (ok = operation_wait(op, &rescues->ended, &rescues->mutex, err)));
    pthread_mutex_unlock(&rescues->mutex);
    if (ok) {
        store_hold_begin(engine->store, &snapshot->hold, reason, snapshot->view);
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
