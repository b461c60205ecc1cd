#include "data/clock/horizon.h"

#include "base/memory.h"

struct horizon {
    _Atomic enum horizon_mode mode;
    /* The latest horizon that anybody has been given. It is raised before it is handed out, so whatever any reader
     * has hidden lies at or before it. */
    _Atomic int64_t mark_ms;
    struct clock_guard *clock;
    struct alarm *reaper;
};

struct horizon *horizon_new(int64_t pinned_ms, struct clock_guard *clock, struct alarm *reaper) {
    struct horizon *horizon = memory_zeroed(sizeof *horizon);
    *horizon = (struct horizon){.mode = HORIZON_BRAKE, .mark_ms = pinned_ms, .clock = clock, .reaper = reaper};
    return horizon;
}

void horizon_free(struct horizon *horizon) {
    free(horizon);
}

int64_t horizon_clock_ms(struct horizon *horizon) {
    return clock_guard_now_ms(horizon->clock);
}

static int64_t advance(struct horizon *horizon, bool *pinned) {
    enum horizon_mode mode = horizon->mode;
    /* The mark is read before the clock, so a mark ahead of the clock is a real step back and not a race. */
    int64_t mark_ms = mode == HORIZON_BRAKE ? HORIZON_NONE : horizon->mark_ms;
    int64_t wanted_ms = mode == HORIZON_EXACT ? horizon_clock_ms(horizon) : HORIZON_NONE;
    *pinned = mark_ms > wanted_ms;
    while (mark_ms < wanted_ms && !atomic_compare_exchange_weak(&horizon->mark_ms, &mark_ms, wanted_ms)) {
    }
    return max_int64(mark_ms, wanted_ms);
}

int64_t horizon_now(struct horizon *horizon) {
    bool pinned = false;
    int64_t now_ms = advance(horizon, &pinned);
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

void horizon_set_mode(struct horizon *horizon, enum horizon_mode mode) {
    horizon_now(horizon); /* What has expired up to this moment stays expired, seen or not. */
    horizon->mode = mode;
    if (mode == HORIZON_BRAKE) {
        horizon->mark_ms = HORIZON_NONE;
    }
    alarm_set(horizon->reaper, ALARM_NOW);
}

void horizon_release(struct horizon *horizon, int64_t pinned_ms) {
    atomic_compare_exchange_strong(&horizon->mark_ms, &pinned_ms, HORIZON_NONE);
}
