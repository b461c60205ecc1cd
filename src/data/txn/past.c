#include "data/txn/past.h"

#include <utlist.h>

#include "base/clock.h"
#include "base/memory.h"
#include "data/core/state.h"
#include "data/ttl/lease.h"
#include "log/replica.h"

struct state {
    uint64_t time, next_time;
    int64_t replaced_us;
    struct snapshot *snapshot;
    struct state *prev, *next;
};

struct past {
    struct engine *engine;
    _Atomic int64_t window_ms;
    pthread_mutex_t mutex; /* Guards the rest. */
    uint64_t time;         /* Of the entry that was noted last, or 0. */
    int64_t horizon_ms;    /* Of that time. */
    struct state *states;  /* Oldest first. */
    size_t count;
};

struct past *past_new(struct engine *engine) {
    struct past *past = memory_zeroed(sizeof *past);
    *past = (struct past){.engine = engine, .mutex = PTHREAD_MUTEX_INITIALIZER, .horizon_ms = HORIZON_NONE};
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
    bool ends = oldest != NULL && (past->count > PAST_STATES_MAX || oldest->replaced_us <= before_us);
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

/* The last time of a set that has long been idle does not show what expired before the window. */
static int64_t within_window(const struct past *past, int64_t horizon_ms) {
    return max_int64(horizon_ms, add_saturating(horizon_now(past->engine->horizon), -past->window_ms));
}

void past_note_entry(struct past *past, uint64_t time) {
    struct engine *engine = past->engine;
    struct state *state = NULL;
    uint64_t replaced = replica_applied_time(engine->replica);
    if (past->window_ms > 0 && replaced != 0) {
        state = memory_resize(NULL, sizeof *state);
        *state = (struct state){replaced, time, clock_steady_us(),
                                snapshot_new(engine, within_window(past, past->horizon_ms))};
    }
    int64_t horizon_ms = snapshot_safe_horizon(engine, past->horizon_ms);
    pthread_mutex_lock(&past->mutex);
    past->time = time;
    past->horizon_ms = horizon_ms;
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

/* The store is read first: if no later entry has been noted after that, none was being written. */
static struct snapshot *take(struct past *past, uint64_t time, bool *is_present) {
    struct engine *engine = past->engine;
    struct snapshot *present =
        time == replica_applied_time(engine->replica) ? snapshot_new(engine, HORIZON_NONE) : NULL;
    pthread_mutex_lock(&past->mutex);
    *is_present = present != NULL && past->time <= time;
    struct snapshot *snapshot = *is_present ? snapshot_retain(present) : find_replaced(past, time);
    if (*is_present) {
        snapshot->horizon_ms = past->horizon_ms;
    }
    if (snapshot != NULL) {
        snapshot_hold(snapshot, SNAPSHOT_READ_HOLD);
    }
    pthread_mutex_unlock(&past->mutex);
    snapshot_release(present);
    return snapshot;
}

struct snapshot *past_get(struct past *past, uint64_t time) {
    bool is_present = false;
    struct snapshot *snapshot = take(past, time, &is_present);
    if (is_present) {
        snapshot->horizon_ms = within_window(past, snapshot->horizon_ms);
    }
    return snapshot;
}

/* Whether that time, with its horizon, hides the same documents as a read that began at began_ms or since. */
static bool is_current(struct engine *engine, uint64_t time, int64_t horizon_ms, int64_t began_ms) {
    int64_t now_ms = horizon_now(engine->horizon);
    began_ms = min_int64(began_ms, now_ms);
    return (began_ms <= horizon_ms && horizon_ms <= now_ms) ||
           (lease_next_deadline(engine, min_int64(horizon_ms, began_ms)) > max_int64(horizon_ms, began_ms) &&
            replica_time(engine->replica) == time);
}

static bool await_later(struct replica *replica, struct operation *op, uint64_t time, struct error *err) {
    if (replica_time(replica) > time) {
        return replica_await_time(replica, op, time + 1, err);
    }
    return op->term != 0 ? replica_commit(replica, op, NULL, err) : replica_ask_to_advance(replica, op, err);
}

bool past_get_present(struct past *past, struct operation *op, uint64_t *time, struct snapshot **out,
                      struct error *err) {
    struct engine *engine = past->engine;
    int64_t began_ms = horizon_now(engine->horizon);
    do {
        bool is_present = false;
        *time = replica_applied_time(engine->replica);
        *out = take(past, *time, &is_present);
        if (*out != NULL && is_current(engine, *time, (*out)->horizon_ms, began_ms)) {
            return true;
        }
        snapshot_release(*out);
    } while (operation_check_now(op, err) && await_later(engine->replica, op, *time, err));
    return false;
}
