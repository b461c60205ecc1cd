#include "data/txn/pins.h"

#include <sched.h>

#include "base/clock.h"
#include "base/memory.h"
#include "data/core/state.h"
#include "log/log.h"
#include "log/replica.h"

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

void pins_free(struct pins *pins) {
    if (pins != NULL) {
        pins_end_before(pins, INT64_MAX);
        free(pins);
    }
}

static void unpin(struct pins *pins, struct pin *pin) {
    HASH_DEL(pins->by_time, pin);
    snapshot_release(pin->snapshot);
    free(pin);
}

void pins_end_before(struct pins *pins, int64_t before_us) {
    pthread_mutex_lock(&pins->mutex);
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see that deleting the first entry moves the head.
    while (pins->by_time != NULL && pins->by_time->pinned_us <= before_us) {
        unpin(pins, pins->by_time);
    }
    pthread_mutex_unlock(&pins->mutex);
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

/* False, unless it `replaces`, if that time is pinned already. */
static bool add(struct pins *pins, uint64_t time, struct snapshot *snapshot, bool replaces) {
    struct pin *pin = NULL;
    pthread_mutex_lock(&pins->mutex);
    HASH_FIND(hh, pins->by_time, &time, sizeof time, pin);
    bool adds = pin == NULL || replaces;
    if (adds) {
        if (pin != NULL || HASH_COUNT(pins->by_time) == PINS_MAX) {
            unpin(pins, pin != NULL ? pin : pins->by_time);
        }
        pin = memory_zeroed(sizeof *pin);
        *pin = (struct pin){.time = time, .pinned_us = clock_steady_us(), .snapshot = snapshot_retain(snapshot)};
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): as in pins_end_before().
        HASH_ADD(hh, pins->by_time, time, sizeof pin->time, pin);
    }
    pthread_mutex_unlock(&pins->mutex);
    return adds;
}

/* On a member, the snapshot is of one time only if no entry was being applied meanwhile. */
static bool take_present(struct operation *op, struct engine *engine, uint64_t *time, struct snapshot **out,
                         struct error *err) {
    while (operation_check(op, err)) {
        *time = log_advance(engine->log);
        if (!snapshot_take(op, engine, "snapshotRead", out, err)) {
            return false;
        }
        if (engine->replica == NULL || replica_time(engine->replica) == *time) {
            return true;
        }
        snapshot_release(*out);
        sched_yield();
    }
    return false;
}

/* Time stands still in an idle set, but documents go on expiring, so an earlier pin of the same time will not do. A
 * primary moves the time on. A secondary cannot, and gives that time the later horizon. */
static bool pin_present(struct pins *pins, struct operation *op, uint64_t *time, struct snapshot **out,
                        struct error *err) {
    struct engine *engine = pins->engine;
    while (take_present(op, engine, time, out, err)) {
        if (add(pins, *time, *out, op->term == 0)) {
            return true;
        }
        snapshot_release(*out);
        if (!replica_commit(engine->replica, op, NULL, err)) {
            break;
        }
    }
    return false;
}

bool pins_get(struct pins *pins, struct operation *op, uint64_t *time, struct snapshot **out, struct error *err) {
    if (*time == 0) {
        return pin_present(pins, op, time, out, err);
    }
    *out = find(pins, *time);
    if (*out == NULL && pins->engine->replica != NULL) {
        uint64_t now = 0;
        struct snapshot *present = NULL;
        if (!take_present(op, pins->engine, &now, &present, err)) {
            return false;
        }
        if (now == *time) {
            add(pins, now, present, false);
        }
        snapshot_release(present);
        *out = find(pins, *time);
    }
    return *out != NULL ||
           error_set(
               err, ERROR_SNAPSHOT_TOO_OLD,
               "this server has no snapshot of that cluster time; it keeps only those that it has given to a read "
               "with read concern \"snapshot\", for minSnapshotHistoryWindowInSeconds");
}
