#include "data/txn/past.h"

#include <utlist.h>

#include "base/clock.h"
#include "base/memory.h"
#include "data/core/state.h"
#include "data/ttl/lease.h"
#include "log/replica.h"

#define HORIZON_KEY slice_from_text("entryHorizon")

struct state {
    uint64_t time, next_time;
    int64_t replaced_us;
    struct snapshot *snapshot;
    struct state *prev, *next;
};

struct past {
    struct engine *engine;
    _Atomic int64_t window_ms;
    int64_t staged_ms;     /* The last horizon that this member put in an entry. */
    pthread_mutex_t mutex; /* Guards the rest. */
    uint64_t time;         /* Of the entry that was noted last, or 0. */
    struct state *states;  /* Oldest first. */
    size_t count;
};

struct past *past_new(struct engine *engine) {
    struct past *past = memory_zeroed(sizeof *past);
    *past = (struct past){.engine = engine, .mutex = PTHREAD_MUTEX_INITIALIZER, .staged_ms = HORIZON_NONE};
    return past;
}

void past_free(struct past *past) {
    if (past != NULL) {
        past_trim(past, 0);
        free(past);
    }
}

/* False if the oldest state is to stay. One at a time, so that the applier does not wait for many. */
static bool end_oldest(struct past *past, int64_t before_us) {
    pthread_mutex_lock(&past->mutex);
    struct state *oldest = past->states;
    bool ends = oldest != NULL && (past->count > PAST_STATES_MAX || oldest->replaced_us <= before_us ||
                                   store_view_is_wanted(oldest->snapshot->view));
    if (ends) {
        DL_DELETE(past->states, oldest);
        past->count--;
    }
    pthread_mutex_unlock(&past->mutex);
    if (ends) {
        snapshot_release(oldest->snapshot);
        free(oldest);
    }
    return ends;
}

void past_trim(struct past *past, int64_t window_s) {
    past->window_ms = window_s * 1000;
    int64_t before_us = clock_steady_us() - window_s * 1000 * 1000;
    while (end_oldest(past, before_us)) {
    }
}

void past_stage_horizon(struct past *past, struct store_batch *batch) {
    past->staged_ms = snapshot_safe_horizon(past->engine, past->staged_ms);
    /* If a schema lock leaves no horizon safe, that of the entry before stands. */
    if (past->staged_ms != HORIZON_NONE || horizon_now(past->engine->horizon) == HORIZON_NONE) {
        uint8_t value[sizeof(int64_t)];
        store_be64(value, (uint64_t)past->staged_ms);
        store_batch_put(batch, META_TABLE(META_STATE), HORIZON_KEY, slice_of(value, sizeof value));
    }
}

/* The earliest horizon that a past state may have. Without it, the last entry of a set that has long been idle would
 * show documents that expired long ago. */
static int64_t horizon_floor(const struct past *past) {
    return add_saturating(horizon_now(past->engine->horizon), -past->window_ms);
}

void past_note_entry(struct past *past, uint64_t time) {
    struct state *state = NULL;
    uint64_t replaced = replica_applied_time(past->engine->replica);
    if (past->window_ms > 0 && replaced != 0) {
        state = memory_resize(NULL, sizeof *state);
        *state = (struct state){replaced, time, clock_steady_us(), snapshot_new(past->engine, horizon_floor(past))};
    }
    pthread_mutex_lock(&past->mutex);
    past->time = time;
    if (state != NULL) {
        DL_APPEND(past->states, state);
        past->count++;
    }
    pthread_mutex_unlock(&past->mutex);
    end_oldest(past, INT64_MIN);
}

/* The caller holds the mutex. Recent times are the likelier. */
static struct snapshot *find_replaced(const struct past *past, uint64_t time) {
    if (past->states == NULL || time < past->states->time) {
        return NULL;
    }
    const struct state *state = past->states->prev;
    while (state->time > time) {
        state = state->prev;
    }
    return time < state->next_time ? snapshot_retain(state->snapshot) : NULL;
}

/* Gives the snapshot the horizon that its entry stored, unless that is earlier than the one it has. A second call
 * changes nothing, so it is safe on a snapshot that is shared already. */
static bool load_horizon(struct snapshot *snapshot, struct error *err) {
    struct arena arena = {0};
    struct slice stored;
    bool ok = store_get(snapshot->view, META_TABLE(META_STATE), HORIZON_KEY, &arena, &stored, err);
    if (ok && stored.size == sizeof(int64_t)) {
        int64_t entry_ms = (int64_t)load_be64(stored.data);
        if (entry_ms > snapshot->horizon_ms || (entry_ms == HORIZON_NONE && snapshot->horizon_ms != HORIZON_NONE)) {
            snapshot->horizon_ms = entry_ms;
        }
    }
    arena_free(&arena);
    return ok;
}

/* The store is read first: if no later entry has been noted after that, none was being written. */
static bool take(struct past *past, uint64_t time, int64_t floor_ms, struct snapshot **out, struct error *err) {
    struct engine *engine = past->engine;
    struct snapshot *present = time == replica_applied_time(engine->replica) ? snapshot_new(engine, floor_ms) : NULL;
    pthread_mutex_lock(&past->mutex);
    *out = present != NULL && past->time <= time ? snapshot_retain(present) : find_replaced(past, time);
    if (*out != NULL) {
        snapshot_hold(*out, SNAPSHOT_READ_HOLD);
    }
    bool ok = *out == NULL || load_horizon(*out, err);
    pthread_mutex_unlock(&past->mutex);
    snapshot_release(present);
    if (!ok) {
        snapshot_release(*out);
        *out = NULL;
    }
    return ok;
}

bool past_get(struct past *past, uint64_t time, struct snapshot **out, struct error *err) {
    return take(past, time, horizon_floor(past), out, err);
}

/* Whether the entry of that time, with its horizon, hides all that a read which began at began_ms must not see. If only
 * one of the two hides anything, the mode has changed or differs on the primary. Then only an entry that was made for
 * this read (`is_fresh`) will do. */
static bool is_current(struct engine *engine, uint64_t time, int64_t horizon_ms, int64_t began_ms, bool is_fresh) {
    began_ms = min_int64(began_ms, horizon_now(engine->horizon));
    bool modes_differ = (horizon_ms == HORIZON_NONE) != (began_ms == HORIZON_NONE);
    return (modes_differ ? is_fresh : horizon_ms >= began_ms) ||
           (lease_next_deadline(engine, min_int64(horizon_ms, began_ms)) > max_int64(horizon_ms, began_ms) &&
            replica_time(engine->replica) == time);
}

bool past_get_present(struct past *past, struct operation *op, uint64_t *time, struct snapshot **out,
                      struct error *err) {
    struct replica *replica = past->engine->replica;
    int64_t began_ms = horizon_now(past->engine->horizon);
    bool is_fresh = false;
    bool ok = true;
    while (ok && take(past, *time = replica_applied_time(replica), HORIZON_NONE, out, err)) {
        bool is_kept = *out != NULL;
        if (is_kept && is_current(past->engine, *time, (*out)->horizon_ms, began_ms, is_fresh)) {
            return true;
        }
        snapshot_release(*out);
        is_fresh |= is_kept;
        ok = operation_check_now(op, err) && (!is_kept        ? replica_await_time(replica, op, *time + 1, err)
                                              : op->term != 0 ? replica_commit(replica, op, NULL, err)
                                                              : replica_ask_to_advance(replica, op, err));
    }
    return false;
}
