/* The report's estimates, its count of what never expires, and the trends. steering_test.c has its exact figures. */
#include "base/clock.h"
#include "data/ttl/statistics.h"
#include "doc/builder.h"
#include "expiry/report.h"
#include "expiry/trend.h"
#include "support/fixture.h"

enum { ENTRIES_MAX = 100, STEPS = 4 };

static struct index_report report_with(struct fixture *f, int64_t entries_max, int64_t *allowance) {
    struct report_options options = {
        .entries_max = entries_max, .allowance = allowance, .steps = STEPS, .step_ms = 6 * HOUR_MS};
    struct report report = {0};
    assert_ok(report_collection(f->expiry, &f->op, f->collection, options, &f->op.arena, &report, &err));
    ASSERT(report.index_count > 0);
    return report.indexes[0];
}

static struct index_report estimate(struct fixture *f) {
    return report_with(f, ENTRIES_MAX, &(int64_t){STATISTICS_STEP_MAX});
}

static void assert_near(int64_t estimated, int64_t exact) {
    assert_in_range(estimated, exact - exact / 20, exact + exact / 20);
}

static void assert_all_near(struct fixture *f, struct index_report estimated) {
    struct index_report exact = report_with(f, 0, NULL);
    assert_true(estimated.estimated && !exact.estimated && !exact.never_expire_estimated);
    assert_near(estimated.backlog, exact.backlog);
    assert_near(estimated.backlog_bytes, exact.backlog_bytes);
    assert_near(estimated.never_expire, exact.never_expire);
    assert_near(estimated.due[REPORT_DAY], exact.due[REPORT_DAY]);
    for (size_t i = 0; i < STEPS; i++) {
        assert_near(estimated.forecast[i], exact.forecast[i]);
    }
}

static struct slice dated(int32_t id, struct value at) {
    return document_with(test_arena(), json("{'_id': %d, 'user': %d}", id, id % 7), "at", at);
}

static void put_spread(struct fixture *f, int32_t from, int32_t to, int64_t first_ms, int64_t span_ms) {
    for (int32_t id = from; id < to; id++) {
        assert_ok(put_new(&f->op, f->collection, dated(id, value_date(first_ms + span_ms * (id - from) / (to - from))),
                          &err));
    }
}

static void replace(struct fixture *f, int32_t id, struct value at) {
    bool matched = false;
    assert_ok(put_over(&f->op, f->collection, value_int32(id), dated(id, at), &matched, &err));
    assert_true(matched);
}

TEST(estimates_hold_for_a_paused_partial_index_of_mixed_types_as_it_changes) {
    struct fixture *f = fixture_open(REAPER_HELD, "{}");
    fixture_index(f, "{'key': {'at': 1}, 'name': 'at', 'expireAfterSeconds': 0,"
                     " 'partialFilterExpression': {'user': {'$lt': 3}}}");
    fixture_steer(f, "at", json("{'paused': true}"));
    fixture_fill(f, 0, 2000, -DAY_MS);
    put_spread(f, 2000, 6000, HOUR_MS, DAY_MS);
    fixture_fill(f, 6000, 7000, 30LL * DAY_MS);
    for (int32_t id = 7000; id < 9000; id++) {
        assert_ok(put_new(&f->op, f->collection, dated(id, value_text("soon")), &err));
    }
    assert_all_near(f, estimate(f));

    assert_ok(engine_flush(f->engine, &err));
    for (int32_t id = 7000; id < 8000; id++) {
        replace(f, id, value_date(2 * HOUR_MS));
    }
    assert_all_near(f, estimate(f));
    fixture_restart_at(f, 7 * HOUR_MS);
    assert_all_near(f, estimate(f));
    fixture_close(f);
}

TEST(a_pass_goes_on_from_report_to_report_and_is_not_repeated_without_cause) {
    struct fixture *f = fixture_open(REAPER_HELD, "{}");
    fixture_index(f, "{'key': {'at': 1}, 'name': 'at', 'expireAfterSeconds': 0}");
    put_spread(f, 0, 4500, 1, DAY_MS);
    int64_t left[7];
    for (size_t i = 0; i < COUNT_OF(left); i++) {
        left[i] = 1000;
        report_with(f, ENTRIES_MAX, &left[i]);
    }
    assert_memory_equal(left, ((int64_t[]){0, 0, 0, 0, 500, 1000, 1000}), sizeof left);

    /* With no allowance the summary grows old, and still follows what is removed at one end and added at the other. */
    put_spread(f, 4500, 6000, DAY_MS, 8 * HOUR_MS);
    clock_set_wall_ms(5 * HOUR_MS);
    fixture_reap(f);
    assert_all_near(f, report_with(f, ENTRIES_MAX, NULL));
    fixture_close(f);
}

TEST(a_document_never_expires_only_if_no_index_gives_it_a_deadline) {
    struct fixture *f = fixture_open(REAPER_HELD, "{}");
    static const char *const undated[] = {"'other': 1",
                                          "'at': null",
                                          "'at': 7",
                                          "'at': []",
                                          "'at': ['a', 'b', 3]",
                                          "'at': {'$timestamp': {'t': 1, 'i': 1}}",
                                          "'at': {'$date': {'$numberLong': '9223372036854775807'}}",
                                          "'at': 'text', 'until': {'$date': 9000}"};
    for (int id = 0; id < (int)COUNT_OF(undated); id++) {
        assert_ok(put_new(&f->op, f->collection, json("{'_id': %d, %s}", id, undated[id]), &err));
    }
    assert_ok(put_new(&f->op, f->collection, json("{'_id': 'mixed', 'at': ['a', {'$date': 9000}]}"), &err));
    fixture_index(f, "{'key': {'at': -1}, 'name': 'at', 'expireAfterSeconds': 60}");
    assert_int_equal(estimate(f).never_expire, COUNT_OF(undated));
    fixture_index(f, "{'key': {'until': 1}, 'name': 'until', 'expireAfterSeconds': 0, 'sparse': true}");
    assert_int_equal(estimate(f).never_expire, COUNT_OF(undated) - 1);
    assert_false(estimate(f).never_expire_estimated);
    fixture_drop_index(f, "at");
    assert_int_equal(estimate(f).never_expire, 0); /* A sparse index leaves them out on purpose. */
    fixture_close(f);
}

static int64_t count_steps(const struct trend *trend, enum trend_span span, int64_t end_ms, int64_t value) {
    struct trend_line line = trend_read(trend, span, end_ms);
    int64_t count = 0;
    for (size_t i = 0; i < TREND_STEPS; i++) {
        count += line.steps[i] == value;
    }
    return count;
}

TEST(a_trend_keeps_a_spike_for_a_day_and_shows_what_it_has_not_seen) {
    struct trend trend = {0};
    assert_int_equal(count_steps(&trend, TREND_DAY, 1, TREND_UNSEEN), TREND_STEPS);
    int64_t now_ms = 1;
    for (; now_ms < 23 * HOUR_MS; now_ms += 20 * SECOND_MS) {
        trend_note(&trend, now_ms, false, now_ms == 1 + MINUTE_MS ? 500 : 3);
    }
    assert_int_equal(count_steps(&trend, TREND_DAY, trend.noted_ms, 500), 1);
    assert_int_equal(count_steps(&trend, TREND_DAY, trend.noted_ms, TREND_UNSEEN), 5);
    assert_int_equal(count_steps(&trend, TREND_TEN_MINUTES, trend.noted_ms, 3), TREND_STEPS);
    assert_int_equal(count_steps(&trend, TREND_TEN_MINUTES, trend.noted_ms + MINUTE_MS, TREND_UNSEEN), 12);

    now_ms = trend.noted_ms + 2 * HOUR_MS;
    trend_note(&trend, now_ms, true, 4);
    assert_int_equal(count_steps(&trend, TREND_DAY, now_ms, 500), 0);
    assert_int_equal(count_steps(&trend, TREND_DAY, now_ms, TREND_UNSEEN), 9);
    assert_int_equal(count_steps(&trend, TREND_HOUR, now_ms, TREND_UNSEEN), TREND_STEPS - 1);
    assert_int_equal(trend_read(&trend, TREND_HOUR, now_ms).steps[TREND_STEPS - 1], 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(estimates_hold_for_a_paused_partial_index_of_mixed_types_as_it_changes),
        cmocka_unit_test(a_pass_goes_on_from_report_to_report_and_is_not_repeated_without_cause),
        cmocka_unit_test(a_document_never_expires_only_if_no_index_gives_it_a_deadline),
        cmocka_unit_test(a_trend_keeps_a_spike_for_a_day_and_shows_what_it_has_not_seen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
