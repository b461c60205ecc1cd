/* data/horizon.h: the moment against which deadlines are judged. A document whose deadline is at or before the
 * horizon is gone for every reader and writer.
 *
 * In exact mode the horizon follows the wall clock. In periodic mode and under the brake it is HORIZON_NONE.
 *
 * Invariant:
 *   H1  But for the brake, the horizon falls only once everything up to it has been removed. Until then it is
 *       *held* ahead of where it should be: after the clock steps back, and on the way into periodic mode. */
#pragma once

#include "base/compiler.h"

#define HORIZON_NONE INT64_MIN
#define DEADLINE_NEVER INT64_MAX

enum horizon_mode { HORIZON_BRAKE, HORIZON_EXACT, HORIZON_PERIODIC };

struct horizon;

int64_t horizon_now(struct horizon *horizon);

static inline bool deadline_has_passed(int64_t deadline_ms, int64_t horizon_ms) {
    return deadline_ms <= horizon_ms && horizon_ms != HORIZON_NONE;
}
