#include "data/clock/horizon.h"

#include "base/clock.h"
#include "base/memory.h"
#include "data/clock/horizon_file.h"

enum { LEASE_MS = 1000, RENEWAL_LEAD_MS = LEASE_MS / 2 };

struct horizon {
    _Atomic enum horizon_mode mode;
    atomic_bool pins;
    /* The latest horizon that anybody has been given. It is raised before it is handed out, so whatever any reader
     * has hidden lies at or before it. */
    _Atomic int64_t given_ms;
    _Atomic int64_t bound_ms;
    /* The earliest stored deadline after the bound is no earlier than the lesser of these two: the one that the last
     * renewal found, and the earliest that has been written since that renewal began. */
    _Atomic int64_t found_ms, noted_ms;
    struct clock_guard *clock;
    struct alarm *reaper;
    struct alarm renewal;
    int64_t lease_ends_us; /* Of the bound that the start found. */

    pthread_mutex_t mutex; /* Guards the rest, and is held to change the mode or the bound. */
    struct horizon_file *file;
    bool has_started;
    enum horizon_mode own_mode;
    bool is_braked; /* By the replica set. */
};

static void save(struct horizon *horizon, int64_t bound_ms, int64_t lease_ms) {
    horizon_file_write(horizon->file, (struct saved_horizon){bound_ms, lease_ms});
    horizon->bound_ms = bound_ms;
}

struct horizon *horizon_open(const char *directory, struct clock_guard *clock, struct alarm *reaper) {
    struct saved_horizon saved;
    struct horizon_file *file = horizon_file_open(directory, &saved);
    int64_t left_ms = max_int64(add_saturating(saved.bound_ms, -clock_guard_now_ms(clock)), 0);
    struct horizon *horizon = memory_zeroed(sizeof *horizon);
    *horizon = (struct horizon){.mode = HORIZON_BRAKE,
                                .pins = true,
                                .given_ms = saved.bound_ms,
                                .bound_ms = saved.bound_ms,
                                .found_ms = INT64_MIN,
                                .noted_ms = DEADLINE_NEVER,
                                .clock = clock,
                                .reaper = reaper,
                                .lease_ends_us = clock_steady_us() + min_int64(left_ms, saved.lease_ms) * 1000,
                                .mutex = PTHREAD_MUTEX_INITIALIZER,
                                .file = file};
    alarm_init(&horizon->renewal);
    return horizon;
}

void horizon_import(struct horizon *horizon, int64_t bound_ms) {
    horizon->given_ms = bound_ms;
    save(horizon, bound_ms, 0);
}

void horizon_await_lease(struct horizon *horizon) {
    if (horizon->bound_ms != HORIZON_NONE) {
        alarm_snooze(&horizon->renewal, horizon->lease_ends_us - clock_steady_us());
    }
}

int64_t horizon_clock_ms(struct horizon *horizon) {
    return clock_guard_now_ms(horizon->clock);
}

static int64_t advance(struct horizon *horizon, bool *pinned) {
    enum horizon_mode mode = horizon->mode;
    /* Read before the clock: a member sets it only once the majority has confirmed its clock, so an unconfirmed time is
     * never remembered. */
    bool pins = horizon->pins;
    /* given_ms is read before the clock, so finding it ahead of the clock is a real step back and not a race. */
    int64_t given_ms = mode == HORIZON_BRAKE ? HORIZON_NONE : horizon->given_ms;
    int64_t wanted_ms = mode == HORIZON_EXACT ? horizon_clock_ms(horizon) : HORIZON_NONE;
    *pinned = given_ms > wanted_ms;
    while (pins && given_ms < wanted_ms && !atomic_compare_exchange_weak(&horizon->given_ms, &given_ms, wanted_ms)) {
    }
    return max_int64(given_ms, wanted_ms);
}

void horizon_close(struct horizon *horizon) {
    if (horizon == NULL) {
        return;
    }
    if (horizon->has_started) {
        bool pinned = false;
        advance(horizon, &pinned);
        save(horizon, horizon->given_ms, 0);
    }
    horizon_file_close(horizon->file);
    free(horizon);
}

/* HORIZON-2. A renewal moves a deadline from noted_ms to found_ms, so they are read in that order. */
static bool outruns_bound(const struct horizon *horizon, int64_t at_ms) {
    return at_ms > horizon->bound_ms && (at_ms >= horizon->noted_ms || at_ms >= horizon->found_ms) && horizon->pins;
}

/* Returns the horizon. It first saves a later bound, if HORIZON-2 would need one within lead_ms. The caller holds the
 * mutex. */
static int64_t cover(struct horizon *horizon, int64_t lead_ms, bool *pinned) {
    int64_t now_ms = advance(horizon, pinned);
    int64_t lease_ms = *pinned ? 0 : LEASE_MS;
    if (now_ms != HORIZON_NONE && outruns_bound(horizon, now_ms + min_int64(lead_ms, lease_ms))) {
        save(horizon, now_ms + lease_ms, lease_ms);
        alarm_set(&horizon->renewal, now_ms + lease_ms - RENEWAL_LEAD_MS);
    }
    return now_ms;
}

int64_t horizon_now(struct horizon *horizon) {
    bool pinned = false;
    int64_t now_ms = advance(horizon, &pinned);
    if (outruns_bound(horizon, now_ms)) {
        pthread_mutex_lock(&horizon->mutex);
        now_ms = cover(horizon, 0, &pinned);
        pthread_mutex_unlock(&horizon->mutex);
    }
    if (pinned) {
        alarm_set(horizon->reaper, ALARM_NOW);
    }
    return now_ms;
}

int64_t horizon_pinned_ms(struct horizon *horizon) {
    bool pinned = false;
    int64_t now_ms = advance(horizon, &pinned);
    return pinned ? now_ms : HORIZON_NONE;
}

int64_t horizon_removal_limit(struct horizon *horizon) {
    int64_t now_ms = horizon_now(horizon);
    return horizon->mode == HORIZON_PERIODIC ? max_int64(now_ms, horizon_clock_ms(horizon)) : now_ms;
}

enum horizon_mode horizon_mode(struct horizon *horizon) {
    return horizon->mode;
}

/* Lets the horizon fall. The bound is cleared first: once given_ms has fallen, live documents may be written with
 * deadlines before the old bound, and a start after a crash would hide them. The caller holds the mutex. */
static void fall(struct horizon *horizon) {
    horizon->noted_ms = INT64_MIN;
    if (atomic_exchange(&horizon->bound_ms, HORIZON_NONE) != HORIZON_NONE) {
        save(horizon, HORIZON_NONE, 0);
    }
    horizon->given_ms = HORIZON_NONE;
    alarm_set(&horizon->renewal, ALARM_NOW);
}

/* The caller holds the mutex. */
static void change_mode(struct horizon *horizon) {
    bool pinned = false;
    cover(horizon, 0, &pinned); /* What has expired up to this moment stays expired, seen or not. */
    horizon->mode = horizon->is_braked ? HORIZON_BRAKE : horizon->own_mode;
    if (horizon->mode == HORIZON_BRAKE) {
        fall(horizon);
    }
    horizon_note_deadline(horizon, INT64_MIN);
}

void horizon_set_mode(struct horizon *horizon, enum horizon_mode mode) {
    pthread_mutex_lock(&horizon->mutex);
    horizon->has_started = true;
    horizon->own_mode = mode;
    change_mode(horizon);
    pthread_mutex_unlock(&horizon->mutex);
}

void horizon_set_shared_brake(struct horizon *horizon, bool is_on) {
    pthread_mutex_lock(&horizon->mutex);
    horizon->is_braked = is_on;
    change_mode(horizon);
    pthread_mutex_unlock(&horizon->mutex);
}

void horizon_release(struct horizon *horizon, int64_t pinned_ms) {
    pthread_mutex_lock(&horizon->mutex);
    if (horizon->given_ms == pinned_ms) {
        fall(horizon);
    }
    pthread_mutex_unlock(&horizon->mutex);
}

void horizon_forget(struct horizon *horizon) {
    pthread_mutex_lock(&horizon->mutex);
    fall(horizon);
    pthread_mutex_unlock(&horizon->mutex);
}

void horizon_set_pinning(struct horizon *horizon, bool pins) {
    horizon->pins = pins;
}

void horizon_note_deadline(struct horizon *horizon, int64_t deadline_ms) {
    int64_t noted_ms = horizon->noted_ms;
    while (deadline_ms < noted_ms && !atomic_compare_exchange_weak(&horizon->noted_ms, &noted_ms, deadline_ms)) {
    }
    alarm_set(&horizon->renewal, add_saturating(deadline_ms, -RENEWAL_LEAD_MS));
    alarm_set(horizon->reaper, deadline_ms);
}

int64_t horizon_begin_renewal(struct horizon *horizon) {
    pthread_mutex_lock(&horizon->mutex);
    int64_t noted_ms = horizon->noted_ms;
    do {
        horizon->found_ms = min_int64(horizon->found_ms, noted_ms);
    } while (!atomic_compare_exchange_weak(&horizon->noted_ms, &noted_ms, DEADLINE_NEVER));
    int64_t bound_ms = horizon->bound_ms;
    pthread_mutex_unlock(&horizon->mutex);
    return bound_ms;
}

void horizon_end_renewal(struct horizon *horizon, int64_t next_deadline_ms) {
    pthread_mutex_lock(&horizon->mutex);
    horizon->found_ms = next_deadline_ms;
    bool pinned = false;
    cover(horizon, RENEWAL_LEAD_MS, &pinned);
    if (horizon->mode == HORIZON_EXACT && horizon->pins && next_deadline_ms != DEADLINE_NEVER) {
        int64_t covered_ms = max_int64(next_deadline_ms, horizon->bound_ms);
        alarm_set(&horizon->renewal, add_saturating(covered_ms, -RENEWAL_LEAD_MS));
    }
    pthread_mutex_unlock(&horizon->mutex);
}

struct alarm *horizon_renewal_alarm(struct horizon *horizon) {
    return &horizon->renewal;
}
