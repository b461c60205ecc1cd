/* data/clock/horizon.h: the moment against which deadlines are judged. A document whose deadline is at or before the
 * horizon is gone for every reader and writer.
 *
 * In exact mode the horizon follows the clock (data/clock/clock_guard.h). In periodic mode and under the brake it is
 * HORIZON_NONE. When the clock steps back, or the mode changes to periodic, a horizon that simply followed would show
 * expired documents again. So it stays *pinned* where it was until they are gone.
 *
 * Invariant:
 *   HORIZON-1  But for the brake, the horizon falls only once every document up to it has been removed, or is hidden by
 *              its collection's own limit (data/ttl/held.h). */
#pragma once

#include "base/alarm.h"
#include "data/clock/clock_guard.h"
#include "data/schema/deadline.h"

enum horizon_mode { HORIZON_BRAKE, HORIZON_EXACT, HORIZON_PERIODIC };

struct horizon;

/* Starts under the brake. `pinned_ms` is where the horizon stood at the last clean stop. `reaper` is set whenever the
 * horizon is found to be pinned. The clock is borrowed. */
struct horizon *horizon_new(int64_t pinned_ms, struct clock_guard *clock, struct alarm *reaper);
void horizon_free(struct horizon *horizon);

int64_t horizon_now(struct horizon *horizon);
/* The time that expiry goes by, whatever the mode. */
int64_t horizon_clock_ms(struct horizon *horizon);
/* What may be removed now: the horizon, or in periodic mode the clock. */
int64_t horizon_removal_limit(struct horizon *horizon);

enum horizon_mode horizon_mode(struct horizon *horizon);
void horizon_set_mode(struct horizon *horizon, enum horizon_mode mode);

/* Where the horizon is pinned, or HORIZON_NONE if it is not. */
int64_t horizon_pinned_ms(struct horizon *horizon);
/* HORIZON-1: lets it fall, if it still stands at pinned_ms. held_release_horizon() calls this. */
void horizon_release(struct horizon *horizon, int64_t pinned_ms);
