/* expiry/trend.h: the last day of one figure, in a fixed amount of memory. A zeroed trend is empty.
 *
 * Each *span* of the past is cut into the same number of steps. A step keeps the peak of its samples, so that a short
 * spike shows in the longest span too. Times are on a clock that never steps, and are positive. */
#pragma once

#include "base/compiler.h"

enum trend_span { TREND_TEN_MINUTES, TREND_HOUR, TREND_DAY, TREND_SPAN_COUNT };
enum { TREND_STEPS = 120, TREND_UNSEEN = -1 };

struct trend {
    int64_t noted_ms; /* Of the latest sample; 0 if there is none. */
    int64_t latest;
    int64_t peaks[TREND_SPAN_COUNT][TREND_STEPS];
};

/* One span, with the oldest step first. A step is TREND_UNSEEN if no sample covers it. */
struct trend_line {
    int64_t steps[TREND_STEPS];
};

static inline int64_t trend_step_ms(enum trend_span span) {
    static const int64_t spans_s[TREND_SPAN_COUNT] = {600, 3600, 86400};
    return spans_s[span] * 1000 / TREND_STEPS;
}

/* The shortest that is as long, or else the longest. */
static inline enum trend_span trend_span_for(int64_t duration_ms) {
    enum trend_span span = TREND_TEN_MINUTES;
    while (span < TREND_DAY && trend_step_ms(span) * TREND_STEPS < duration_ms) {
        span++;
    }
    return span;
}

/* Adds a sample, which is not negative. Unless it is after a gap, it also stands for the steps since the one before. */
void trend_note(struct trend *trend, int64_t now_ms, bool is_after_gap, int64_t value);
/* Its last step is the one that end_ms lies in. That is not before the latest sample. */
struct trend_line trend_read(const struct trend *trend, enum trend_span span, int64_t end_ms);
