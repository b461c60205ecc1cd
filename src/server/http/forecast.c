#include "server/http/forecast.h"

enum { STEPS_MAX = 60, MINUTE_S = 60, HOUR_S = 60 * MINUTE_S, DAY_S = 24 * HOUR_S };

static const int64_t spans_s[REPORT_SPAN_COUNT] = {MINUTE_S, HOUR_S, DAY_S, 7 * DAY_S};

/* How far ahead the index's deadlines lie, as far as a report with no forecast tells. */
static int64_t reach_s(const struct index_report *report, int64_t now_ms) {
    int64_t lifetime_s = report->index->lifetime_s;
    if (report->next_deadline_ms == DEADLINE_NEVER) {
        return min_int64(lifetime_s, HOUR_S);
    }
    size_t span = 0;
    while (report->due[span] < report->due[REPORT_WEEK]) {
        span++;
    }
    int64_t next_s = (report->next_deadline_ms - now_ms) / 1000;
    /* Most dates are the time of a write, and then no deadline is further off than the lifetime. */
    if (lifetime_s > next_s && (span == 0 || lifetime_s > spans_s[span - 1])) {
        return lifetime_s;
    }
    return report->due[REPORT_WEEK] > 0 ? spans_s[span] : 2 * next_s;
}

/* Steps of a round length, as fine as will cover the span. */
static void plan_forecast(int64_t span_s, struct report_options *options) {
    static const int64_t steps_s[] = {1,          2,          5,           10,    15,        30,        60,
                                      120,        300,        600,         900,   1800,      HOUR_S,    2 * HOUR_S,
                                      3 * HOUR_S, 6 * HOUR_S, 12 * HOUR_S, DAY_S, 2 * DAY_S, 7 * DAY_S, 30 * DAY_S};
    size_t i = 0;
    while (i + 1 < COUNT_OF(steps_s) && steps_s[i] * STEPS_MAX < span_s) {
        i++;
    }
    options->step_ms = steps_s[i] * 1000;
    options->steps = (size_t)min_int64((span_s + steps_s[i] - 1) / steps_s[i], STEPS_MAX);
}

bool forecast_report(struct expiry *expiry, struct operation *op, struct collection *collection, int64_t span_s,
                     struct report_options *options, struct report *out, struct error *err) {
    if (span_s == FORECAST_TO_FIT) {
        if (!report_collection(expiry, op, collection, *options, &op->arena, out, err)) {
            return false;
        }
        span_s = MINUTE_S;
        for (size_t i = 0; i < out->index_count; i++) {
            span_s = max_int64(span_s, reach_s(&out->indexes[i], out->now_ms));
        }
    }
    if (span_s != FORECAST_NONE) {
        plan_forecast(span_s, options);
    }
    return report_collection(expiry, op, collection, *options, &op->arena, out, err);
}
