/* data/horizon.h: the moment against which deadlines are judged. A document whose deadline is at or before the
 * horizon is gone for every reader and writer.
 *
 * In exact mode the horizon follows the clock (data/clock_guard.h). In periodic mode and under the brake it is
 * HORIZON_NONE.
 *
 * Invariant:
 *   H1  But for the brake, the horizon falls only once everything up to it has been removed, or left under a floor
 * (data/held.h). Until then it is *held* ahead of where it should be: after the clock steps back, and on the way into
 * periodic mode. */
#pragma once

#include "base/alarm.h"
#include "data/clock_guard.h"

#define HORIZON_NONE INT64_MIN
#define DEADLINE_NEVER INT64_MAX

enum horizon_mode { HORIZON_BRAKE, HORIZON_EXACT, HORIZON_PERIODIC };

struct horizon;

/* Starts under the brake. `held_ms` is where the horizon stood at the last clean stop. `reaper` is set whenever the
 * horizon is found to be held. The clock is borrowed. */
struct horizon *horizon_new(int64_t held_ms, struct clock_guard *clock, struct alarm *reaper);
void horizon_free(struct horizon *horizon);

int64_t horizon_now(struct horizon *horizon);
/* The time that expiry goes by, whatever the mode. */
int64_t horizon_clock_ms(struct horizon *horizon);
/* What may be removed now: the horizon, or in periodic mode the clock. */
int64_t horizon_removal_limit(struct horizon *horizon);

enum horizon_mode horizon_mode(struct horizon *horizon);
void horizon_set_mode(struct horizon *horizon, enum horizon_mode mode);

/* Where the horizon is held, or HORIZON_NONE if it is not. */
int64_t horizon_held_ms(struct horizon *horizon);
/* H1: lets it fall, if it still stands at held_ms. sweep_settle() calls this. */
void horizon_release(struct horizon *horizon, int64_t held_ms);

static inline bool deadline_has_passed(int64_t deadline_ms, int64_t horizon_ms) {
    return deadline_ms <= horizon_ms && horizon_ms != HORIZON_NONE;
}
