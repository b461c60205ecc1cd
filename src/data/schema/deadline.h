/* data/schema/deadline.h: comparing a document's deadline with the horizon (data/clock/horizon.h). */
#pragma once

#include "base/compiler.h"

#define HORIZON_NONE INT64_MIN /* Nothing counts as expired. */
#define DEADLINE_NEVER INT64_MAX

static inline bool deadline_has_passed(int64_t deadline_ms, int64_t horizon_ms) {
    return deadline_ms <= horizon_ms && horizon_ms != HORIZON_NONE;
}
