#include "expiry/report.h"

#include <stdlib.h>

#include "data/clock/clock_guard.h"
#include "data/ttl/histogram.h"
#include "data/ttl/sweep.h"

static const int64_t span_ms[REPORT_SPAN_COUNT] = {MINUTE_MS, HOUR_MS, DAY_MS, WEEK_DAYS *DAY_MS};

static int compare_bins(const void *left, const void *right) {
    const struct histogram_bin *a = left;
    const struct histogram_bin *b = right;
    return (a->end_ms > b->end_ms) - (a->end_ms < b->end_ms);
}

/* The backlog, a bin that ends with each span and each step, and the rest. */
static struct histogram_bin *lay_out_bins(struct report_options options, int64_t now_ms, struct arena *arena,
                                          size_t *count) {
    struct histogram_bin *bins = ARENA_ARRAY(arena, struct histogram_bin, REPORT_SPAN_COUNT + options.steps + 2);
    *count = 0;
    for (size_t i = 0; i <= options.steps; i++) {
        bins[(*count)++].end_ms = now_ms + (int64_t)i * options.step_ms;
    }
    for (size_t i = 0; i < REPORT_SPAN_COUNT; i++) {
        bins[(*count)++].end_ms = now_ms + span_ms[i];
    }
    bins[(*count)++].end_ms = DEADLINE_NEVER;
    qsort(bins, *count, sizeof *bins, compare_bins);
    return bins;
}

static void add_up_coming(const struct histogram_bin *bins, size_t count, struct report_options options,
                          struct arena *arena, struct index_report *out) {
    int64_t *forecast = ARENA_ARRAY(arena, int64_t, options.steps);
    out->forecast = forecast;
    out->next_deadline_ms = bins[count - 1].first_ms;
    for (size_t i = 1; i < count - 1; i++) {
        int64_t ahead_ms = bins[i].end_ms - bins[0].end_ms;
        for (size_t span = 0; span < REPORT_SPAN_COUNT; span++) {
            out->due[span] += ahead_ms <= span_ms[span] ? bins[i].documents : 0;
        }
        if (ahead_ms <= (int64_t)options.steps * options.step_ms) {
            forecast[(ahead_ms - 1) / options.step_ms] += bins[i].documents;
        }
        out->next_deadline_ms = min_int64(out->next_deadline_ms, bins[i].first_ms);
        out->estimated |= bins[i].estimated;
    }
}

static int64_t since_ms(int64_t then_ms, int64_t now_ms) {
    return then_ms < now_ms ? add_saturating(now_ms, -max_int64(then_ms, -INT64_MAX)) : 0;
}

static void explain_lag(struct expiry *expiry, int64_t oldest_ms, int64_t now_ms, struct index_report *out) {
    struct expiry_settings settings = expiry_settings(expiry);
    int64_t waited_ms = since_ms(steering_kept_until_ms(out->index, oldest_ms), now_ms);
    out->lag_ms = since_ms(oldest_ms, now_ms);
    out->hold = settings.enabled ? steering_hold(out->index, oldest_ms, now_ms) : HOLD_BRAKE;
    if (out->hold == HOLD_NONE && !engine_is_writable(expiry_engine(expiry))) {
        out->hold = HOLD_SECONDARY;
    } else if (out->hold == HOLD_NONE && out->backlog > 0 && expiry_awaits_period(expiry)) {
        out->hold = HOLD_PERIOD;
    }
    out->overdue_ms = out->hold == HOLD_NONE ? waited_ms : 0;
}

static bool report_index(struct expiry *expiry, const struct index_reading *reading, struct report_options options,
                         int64_t now_ms, struct arena *arena, struct index_report *out, struct error *err) {
    const struct index *index = reading->index;
    struct arena scratch = {0};
    struct undated_count undated;
    size_t count = 0;
    struct histogram_bin *bins = lay_out_bins(options, now_ms, &scratch, &count);
    bool ok = histogram_take(reading, bins, count, err) && statistics_of_undated(reading, &undated, err);
    if (ok) {
        *out = (struct index_report){
            .index = index,
            .backlog = bins[0].documents,
            .backlog_bytes = bins[0].bytes,
            .estimated = bins[0].estimated,
            .never_expire = undated.documents,
            .never_expire_estimated = undated.estimated,
            .removed_documents = index->activity->removed_documents,
            .removed_bytes = index->activity->removed_bytes,
            .displaced = index->activity->displaced,
            .wrong_type_writes = index->activity->wrong_type_writes,
        };
        add_up_coming(bins, count, options, arena, out);
        explain_lag(expiry, bins[0].first_ms, now_ms, out);
        out->overdue_ms = max_int64(out->overdue_ms - sweep_slack_ms(reading->collection, index), 0);
    }
    arena_free(&scratch);
    return ok;
}

bool report_collection(struct expiry *expiry, struct operation *op, struct collection *collection,
                       struct report_options options, struct arena *arena, struct report *out, struct error *err) {
    ASSERT(options.steps <= REPORT_STEPS_MAX && (options.steps == 0 || options.step_ms > 0));
    const struct schema *schema = collection_schema(collection);
    schema_keep(schema, arena);
    schema_release(schema);
    *out = (struct report){.schema = schema, .now_ms = horizon_clock_ms(engine_horizon(expiry_engine(expiry)))};
    if (!schema->expires) {
        return true;
    }
    struct index_report *indexes = ARENA_ARRAY(arena, struct index_report, schema->index_count);
    out->indexes = indexes;
    for (const struct index *index = schema->indexes; index < schema->indexes + schema->index_count; index++) {
        struct index_reading reading = {op, collection, schema, index, options.entries_max, options.allowance};
        if (index_is_swept(index) &&
            !report_index(expiry, &reading, options, out->now_ms, arena, &indexes[out->index_count++], err)) {
            return false;
        }
    }
    return true;
}

int64_t report_clock_leap_ms(struct expiry *expiry) {
    return clock_guard_leap_ms(engine_clock(expiry_engine(expiry)));
}
