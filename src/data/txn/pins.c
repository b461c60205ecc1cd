#include "data/txn/pins.h"

#include "base/clock.h"
#include "base/memory.h"
#include "data/core/state.h"
#include "data/txn/past.h"
#include "log/log.h"

struct pin {
    uint64_t time;
    int64_t pinned_us;
    struct snapshot *snapshot;
    UT_hash_handle hh;
};

struct pins {
    struct engine *engine;
    pthread_mutex_t mutex;
    struct pin *by_time; /* Oldest first. */
};

struct pins *pins_new(struct engine *engine) {
    struct pins *pins = memory_zeroed(sizeof *pins);
    *pins = (struct pins){.engine = engine, .mutex = PTHREAD_MUTEX_INITIALIZER};
    return pins;
}

static void unpin(struct pins *pins, struct pin *pin) {
    HASH_DEL(pins->by_time, pin);
    snapshot_release(pin->snapshot);
    free(pin);
}

static void end_before(struct pins *pins, int64_t before_us) {
    pthread_mutex_lock(&pins->mutex);
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see that deleting the first entry moves the head.
    while (pins->by_time != NULL && pins->by_time->pinned_us <= before_us) {
        unpin(pins, pins->by_time);
    }
    pthread_mutex_unlock(&pins->mutex);
}

void pins_free(struct pins *pins) {
    if (pins != NULL) {
        end_before(pins, INT64_MAX);
        free(pins);
    }
}

/* NULL if that time is not pinned. The caller releases the result. */
static struct snapshot *find(struct pins *pins, uint64_t time) {
    struct pin *pin = NULL;
    pthread_mutex_lock(&pins->mutex);
    HASH_FIND(hh, pins->by_time, &time, sizeof time, pin);
    struct snapshot *snapshot = pin != NULL ? snapshot_retain(pin->snapshot) : NULL;
    pthread_mutex_unlock(&pins->mutex);
    return snapshot;
}

/* A new snapshot of the same time replaces the old, so that the last reader has as long as the first. */
static void add(struct pins *pins, uint64_t time, struct snapshot *snapshot) {
    struct pin *pin = NULL;
    pthread_mutex_lock(&pins->mutex);
    HASH_FIND(hh, pins->by_time, &time, sizeof time, pin);
    if (pin != NULL || HASH_COUNT(pins->by_time) == PINS_MAX) {
        unpin(pins, pin != NULL ? pin : pins->by_time);
    }
    pin = memory_zeroed(sizeof *pin);
    *pin = (struct pin){.time = time, .pinned_us = clock_steady_us(), .snapshot = snapshot_retain(snapshot)};
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): as in end_before().
    HASH_ADD(hh, pins->by_time, time, sizeof pin->time, pin);
    pthread_mutex_unlock(&pins->mutex);
}

static bool take_present(struct engine *engine, struct operation *op, uint64_t *time, struct snapshot **out,
                         struct error *err) {
    if (engine->past != NULL) {
        return past_get_present(engine->past, op, time, out, err);
    }
    *time = log_advance(engine->log);
    return snapshot_take(op, engine, SNAPSHOT_READ_HOLD, out, err);
}

bool pins_get(struct pins *pins, struct operation *op, uint64_t *time, struct snapshot **out, struct error *err) {
    struct engine *engine = pins->engine;
    if (*time == 0) {
        if (!take_present(engine, op, time, out, err)) {
            *out = NULL;
            return false;
        }
    } else if ((*out = find(pins, *time)) != NULL) {
        return true;
    } else if (engine->past != NULL && !past_get(engine->past, *time, out, err)) {
        return false;
    } else if (*out == NULL) {
        return error_set(err, ERROR_SNAPSHOT_TOO_OLD,
                         "this server no longer has a snapshot of that cluster time; read sooner, or raise the "
                         "parameter minSnapshotHistoryWindowInSeconds");
    }
    add(pins, *time, *out);
    return true;
}

void pins_trim(struct pins *pins, int64_t window_s, int64_t lifetime_s) {
    end_before(pins, clock_steady_us() - max_int64(window_s, lifetime_s) * 1000 * 1000);
    if (pins->engine->past != NULL) {
        past_trim(pins->engine->past, window_s);
    }
}
