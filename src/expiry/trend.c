#include "expiry/trend.h"

void trend_note(struct trend *trend, int64_t now_ms, bool is_after_gap, int64_t value) {
    for (int span = 0; span < TREND_SPAN_COUNT; span++) {
        int64_t step = now_ms / trend_step_ms(span);
        int64_t passed = trend->noted_ms > 0 ? step - trend->noted_ms / trend_step_ms(span) : TREND_STEPS;
        for (int64_t back = 0; back < min_int64(passed, TREND_STEPS); back++) {
            trend->peaks[span][(step + TREND_STEPS - back) % TREND_STEPS] =
                is_after_gap || trend->noted_ms == 0 ? TREND_UNSEEN : value;
        }
        int64_t *peak = &trend->peaks[span][step % TREND_STEPS];
        *peak = max_int64(*peak, value);
    }
    trend->noted_ms = now_ms;
    trend->latest = value;
}

struct trend_line trend_read(const struct trend *trend, enum trend_span span, int64_t end_ms) {
    struct trend_line line;
    int64_t noted = trend->noted_ms / trend_step_ms(span);
    for (int64_t i = 0; i < TREND_STEPS; i++) {
        int64_t step = end_ms / trend_step_ms(span) - (TREND_STEPS - 1) + i;
        bool is_kept = trend->noted_ms > 0 && step >= 0 && step <= noted && step > noted - TREND_STEPS;
        line.steps[i] = is_kept ? trend->peaks[span][step % TREND_STEPS] : TREND_UNSEEN;
    }
    return line;
}
