#include "server/http/forecast.h"

#include "data/ttl/histogram.h"

enum { STEPS_MAX = 60, MINUTE_S = 60, HOUR_S = 60 * MINUTE_S, DAY_S = 24 * HOUR_S, STEP_MAX_S = 30 * DAY_S };

/* How far ahead the index's deadlines lie. Those beyond the longest forecast are left out. */
static bool find_reach(const struct index_reading *reading, int64_t now_ms, int64_t *reach_s, struct error *err) {
    int64_t lifetime_s = reading->index->lifetime_s;
    int64_t last_ms = 0;
    if (!histogram_last_deadline(reading, now_ms + (int64_t)STEPS_MAX * STEP_MAX_S * 1000, &last_ms, err)) {
        return false;
    }
    int64_t last_s = last_ms > now_ms ? (last_ms - now_ms + 999) / 1000 : 0;
    /* Most dates are the time of a write, so deadlines reach about one lifetime ahead. Using the lifetime itself then
     * keeps the plot's scale steady. */
    *reach_s = last_s == 0               ? min_int64(lifetime_s, HOUR_S)
               : last_s > lifetime_s / 2 ? max_int64(last_s, lifetime_s)
                                         : last_s;
    return true;
}

static bool fit_span(struct operation *op, struct collection *collection, int64_t *span_s, struct error *err) {
    const struct schema *schema = collection_schema(collection);
    int64_t now_ms = horizon_clock_ms(engine_horizon(collection_engine(collection)));
    bool ok = true;
    *span_s = MINUTE_S;
    for (const struct index *index = schema->indexes; ok && index < schema->indexes + schema->index_count; index++) {
        int64_t reach_s = 0;
        ok = !index_is_swept(index) ||
             find_reach(&(struct index_reading){op, collection, schema, index}, now_ms, &reach_s, err);
        *span_s = max_int64(*span_s, reach_s);
    }
    schema_release(schema);
    return ok;
}

/* Steps of a round length, as fine as will cover the span. */
static void plan_forecast(int64_t span_s, struct report_options *options) {
    static const int64_t steps_s[] = {1,          2,          5,           10,    15,        30,        60,
                                      120,        300,        600,         900,   1800,      HOUR_S,    2 * HOUR_S,
                                      3 * HOUR_S, 6 * HOUR_S, 12 * HOUR_S, DAY_S, 2 * DAY_S, 7 * DAY_S, STEP_MAX_S};
    size_t i = 0;
    while (i + 1 < COUNT_OF(steps_s) && steps_s[i] * STEPS_MAX < span_s) {
        i++;
    }
    options->step_ms = steps_s[i] * 1000;
    options->steps = (size_t)min_int64((span_s + steps_s[i] - 1) / steps_s[i], STEPS_MAX);
}

bool forecast_report(struct expiry *expiry, struct operation *op, struct collection *collection, int64_t span_s,
                     struct report_options *options, struct report *out, struct error *err) {
    if (span_s == FORECAST_TO_FIT && !fit_span(op, collection, &span_s, err)) {
        return false;
    }
    if (span_s != FORECAST_NONE) {
        plan_forecast(span_s, options);
    }
    return report_collection(expiry, op, collection, *options, &op->arena, out, err);
}
