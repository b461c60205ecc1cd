/* log/member/time.h: the BSON timestamps that name commits, in a set and on a single server. */
#pragma once

#include "base/compiler.h"

/* The time that follows this one: the clock's second in the high half, and a count in the low. */
static inline uint64_t log_time_after(uint64_t time, int64_t now_ms) {
    uint64_t now = (uint64_t)max_int64(now_ms / 1000, 0) << 32;
    return (now > time ? now : time) + 1;
}

/* The start of the second that a time falls in. */
static inline int64_t log_time_ms(uint64_t time) {
    return (int64_t)(time >> 32) * 1000;
}
